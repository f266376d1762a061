"""Counts a DOCX's lists as Word does. The file holds the rules, and not the numbers."""

import re
from collections import defaultdict
from string import ascii_uppercase
from typing import NamedTuple
from xml.etree.ElementTree import Element

from .word_xml import attribute, child, is_on, value

_LEVELS, _LONGEST_CHAIN, _LONGEST_PATTERN = 9, 20, 100
_PLACEHOLDER = re.compile(r"%([1-9])")
# Each digit as positions in its place's letters for one, five and ten.
_ROMAN_DIGITS = ("", "0", "00", "000", "01", "1", "10", "100", "1000", "02")
_ROMAN_PLACES = ("M", "CDM", "XLC", "IVX")


class Item(NamedTuple):
    depth: int
    number: str | None
    """None for a bullet."""


class _Level(NamedTuple):
    start: int
    form: str
    pattern: str
    restarted_by: int
    """How many of the highest levels restart it."""
    is_legal: bool
    """Higher levels are shown in digits, so that 1.1 follows Article I."""
    style: str


class _List(NamedTuple):
    definition: str
    """Lists with the same one go on with each other's count."""
    levels: dict[int, _Level]
    restarts: set[int]
    """The levels that start afresh when this list next uses them."""


class Lists:
    def __init__(self, numbering: Element, styles: Element) -> None:
        self._styles = {key: each for each in styles if (key := attribute(each, "styleId"))}
        self._counts: defaultdict[str, dict[int, int]] = defaultdict(dict)
        nums = {key: each for each in numbering if (key := attribute(each, "numId"))}
        definitions = {attribute(each, "abstractNumId"): each for each in numbering}
        levels = {key: _levels(each) for key, each in definitions.items()}
        self._lists: dict[str, _List] = {}
        for key, num in nums.items():
            definition = value(num, "abstractNumId")
            if style := value(definitions.get(definition), "numStyleLink"):
                linked = value(self._styles.get(style), "pPr", "numPr", "numId")
                definition = value(nums.get(linked), "abstractNumId")
            self._lists[key] = _list(num, definition, levels.get(definition, {}))

    def count(self, paragraph: Element) -> Item | None:
        """To be given every paragraph, in order. None if it is in no list."""
        found, depth = self._place(paragraph)
        if not found or depth not in found.levels:
            return None
        counts = self._counts[found.definition]
        if depth in found.restarts:
            found.restarts.remove(depth)
            counts.pop(depth, None)
        for other, level in found.levels.items():
            if other < depth:
                counts.setdefault(other, level.start)
            elif other == depth:
                counts[depth] = counts.get(depth, level.start - 1) + 1
            elif depth < level.restarted_by:
                counts.pop(other, None)
        return Item(depth, _number(found.levels, depth, counts))

    def _place(self, paragraph: Element) -> tuple[_List | None, int]:
        """Its list and level, each from the nearest of itself and the styles that it inherits."""
        key = depth = ""
        holder, style = paragraph, value(paragraph, "pPr", "pStyle")
        styles: list[str] = []
        while holder is not None and len(styles) < _LONGEST_CHAIN:
            key = key or value(holder, "pPr", "numPr", "numId")
            depth = depth or value(holder, "pPr", "numPr", "ilvl")
            styles.append(style)
            holder = self._styles.get(style)
            style = value(holder, "basedOn")
        if not (found := self._lists.get(key)):
            return None, 0
        linked = {level.style: at for at, level in found.levels.items() if level.style}
        return found, _integer(depth, next((linked[s] for s in styles if s in linked), 0))


def _list(num: Element, definition: str, levels: dict[int, _Level]) -> _List:
    found = _List(definition, dict(levels), set())
    for override in num.iterfind("{*}lvlOverride"):
        found.levels.update(_levels(override))
        depth, start = _integer(attribute(override, "ilvl"), 0), value(override, "startOverride")
        if start and depth in found.levels:
            found.levels[depth] = found.levels[depth]._replace(start=_integer(start, 0))
            found.restarts.add(depth)
    return found


def _levels(parent: Element) -> dict[int, _Level]:
    return {
        depth: _Level(
            _integer(value(level, "start"), 0),
            value(level, "numFmt"),
            value(level, "lvlText")[:_LONGEST_PATTERN],
            _integer(value(level, "lvlRestart"), depth),
            is_on(child(level, "isLgl")),
            value(level, "pStyle"),
        )
        for level in parent.iterfind("{*}lvl")
        if (depth := _integer(attribute(level, "ilvl"), 0)) < _LEVELS
    }


def _number(levels: dict[int, _Level], depth: int, counts: dict[int, int]) -> str | None:
    def filled(placeholder: re.Match[str]) -> str:
        if (at := int(placeholder[1]) - 1) > depth or at not in levels:
            return ""
        form = levels[at].form
        keeps_form = not own.is_legal or form in ("decimalZero", "none")
        return _numeral(counts[at], form if keeps_form else "decimal")

    own = levels[depth]
    return None if own.form == "bullet" else _PLACEHOLDER.sub(filled, own.pattern).strip()


def _numeral(count: int, form: str) -> str:
    """Digits stand in for words and for other scripts."""
    match form:
        case "none" | "bullet":
            return ""
        case "decimalZero":
            return f"{count:02}"
        case "lowerLetter" | "lowerRoman":
            return _numeral(count, form.replace("lower", "upper")).lower()
        case "upperLetter" if 0 < count <= 780:
            # After Z come AA and BB.
            return ascii_uppercase[(count - 1) % 26] * ((count + 25) // 26)
        case "upperRoman" if 0 < count < 4000:
            places = zip(_ROMAN_PLACES, map(int, f"{count:04}"), strict=True)
            return "".join(place[int(at)] for place, n in places for at in _ROMAN_DIGITS[n])
        case _:
            return str(count)


def _integer(text: str, default: int) -> int:
    return int(text) if text.isdecimal() and len(text) < 10 else default
