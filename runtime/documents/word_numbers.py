"""Carries Word's automatic numbers through mammoth, which would drop them, into its HTML."""

import re
from xml.etree.ElementTree import Element, SubElement

from .word_lists import Item, Lists
from .word_xml import child, is_on, namespace, text_run

# Mammoth gets only these two lists, and each number as text in a style of its own.
_BULLETS, _NUMBERS, _STYLE = "bullet", "decimal", "AutomaticNumber"
NUMBER_STYLE = f"r.{_STYLE} => data"
_NUMBERED_ITEM = re.compile(r"<li><data>(\d+)\. </data>")
# Any other number, such as 4.2 or (a), begins a paragraph, and shows its depth by its form.
_MARKDOWN_NUMBER = re.compile(r"[1-9]\d{0,8}\.")
_MAMMOTH_LEVELS = 5


def write_numbers(part: Element, lists: Lists) -> None:
    word, first = namespace(part), None
    for paragraph in list(part.iter(f"{word}p")):
        first = paragraph if first is None else first
        mark = child(paragraph, "pPr", "rPr")
        # With its mark deleted, it is the beginning of the next paragraph.
        if child(mark, "del") is not None:
            continue
        item = lists.count(paragraph) if child(mark, "moveFrom") is None else None
        # Word counts hidden, empty paragraphs to make a list begin at a later number.
        if item and not (is_on(child(mark, "vanish")) and not any(paragraph.itertext())):
            _write(item, paragraph, first)
        first = None


def two_lists(word: str) -> Element:
    """The numbering part that `write_numbers` refers to."""
    root = Element(f"{word}numbering")
    for kind in (_BULLETS, _NUMBERS):
        _set(SubElement(root, f"{word}num", {f"{word}numId": kind}), abstractNumId=kind)
        definition = SubElement(root, f"{word}abstractNum", {f"{word}abstractNumId": kind})
        for depth in range(_MAMMOTH_LEVELS):
            _set(SubElement(definition, f"{word}lvl", {f"{word}ilvl": str(depth)}), numFmt=kind)
    return root


def with_item_values(html: str) -> str:
    return _NUMBERED_ITEM.sub(r'<li value="\1">', html)


def _write(item: Item, paragraph: Element, first: Element) -> None:
    word, settings = namespace(paragraph), child(paragraph, "pPr")
    if item.number:
        run = text_run(word, f"{item.number} ")
        _set(SubElement(run, f"{word}rPr"), rStyle=_STYLE)
        first.insert(0, run)
    if settings is not None and (item.number is None or _MARKDOWN_NUMBER.fullmatch(item.number)):
        # Before the document's own, which names a list that mammoth does not get.
        settings.insert(0, place := Element(f"{word}numPr"))
        depth = min(item.depth, _MAMMOTH_LEVELS - 1)
        _set(place, numId=_NUMBERS if item.number else _BULLETS, ilvl=str(depth))


def _set(parent: Element, **values: str) -> None:
    word = namespace(parent)
    for name, value in values.items():
        SubElement(parent, word + name, {f"{word}val": value})
