"""HTML as Markdown, which keeps its headings, lists and tables."""

import re
import sys
from collections import Counter, defaultdict
from textwrap import indent
from typing import Any

from bs4 import BeautifulSoup, Tag
from markdownify import MarkdownConverter

from ..flow.errors import Failure
from .tables import require_room

_MOST_MARKUP_BYTES = 30 * 2**20
# The parsers hold about a kilobyte for each, however few bytes it is written in.
_MOST_ELEMENTS = 500_000
_NOT_CONTENT = {"script", "style", "template", "noscript", "svg", "nav", "title"}
# HTML lets a page leave out these end tags, which Python's parser does not know.
_ENDED_BY = {
    "p": {"p"},
    "li": {"p", "li"},
    **dict.fromkeys(("dt", "dd"), frozenset({"p", "dt", "dd"})),
    **dict.fromkeys(("td", "th"), frozenset({"p", "td", "th"})),
    "tr": {"p", "td", "th", "tr", "caption", "colgroup"},
    **dict.fromkeys(
        ("thead", "tbody", "tfoot"),
        frozenset({"p", "td", "th", "tr", "caption", "colgroup", "thead", "tbody", "tfoot"}),
    ),
}
_EXPONENT = re.compile(r"[-+\u2212]?\d")
_WIDEST_CELL = 1000
_Converter: Any = MarkdownConverter


def from_html(name: str, html: str) -> str:
    require_small(name, len(html))
    # An end tag that ends nothing still divides the text.
    require_few(name, max(ends := html.count("</"), html.count("<") - ends))
    try:
        page = _Page(html, "html.parser", store_line_numbers=False)
        return _Markdown(name).convert_soup(page).strip()
    except RecursionError:
        raise Failure(f"{name} is nested too deeply. Save it as text or as a PDF.") from None


def require_small(name: str, size: int) -> None:
    if size > _MOST_MARKUP_BYTES:
        raise Failure(f"{name} holds more than the limit of 30 MB of markup. Split it.")


def require_few(name: str, elements: int) -> None:
    if elements > _MOST_ELEMENTS:
        raise Failure(
            f"{name} has more than the limit of {_MOST_ELEMENTS:,} elements, such as cells and "
            "paragraphs. Split it, or save a long table as CSV."
        )


class _Page(BeautifulSoup):
    def handle_starttag(self, name: str, *args: Any, **options: Any) -> Tag | None:
        self.endData()
        while self.currentTag and self.currentTag.name in _ENDED_BY.get(name, ()):
            self.popTag()
        # It could not be converted, and each level makes the rest slower to parse.
        if len(self.tagStack) > sys.getrecursionlimit():
            raise RecursionError
        tag = super().handle_starttag(name, *args, **options)
        if tag and tag.is_empty_element:
            # Or the parser would list each <br>, and search that list at every end tag.
            self.popTag()
            return None
        return tag


class _Markdown(_Converter):
    """Counts items, rows and columns as it goes. Looking back for each takes quadratic time."""

    def __init__(self, name: str) -> None:
        # Unescaped and unwrapped, so that what is read and searched is what the page says.
        plain = {"escape_asterisks": False, "escape_underscores": False, "wrap_width": None}
        _Converter.__init__(self, heading_style="atx", wrap=True, **plain)
        self._name, self._cells = name, 0
        # By an element's id: the items of a list, the rows of a table, or the columns of a row.
        self._seen: Counter[int] = Counter()
        # By the id of a group of rows: for each column, the row at which a tall cell has ended.
        self._free_at: defaultdict[int, dict[int, int]] = defaultdict(dict)

    def process_tag(self, node: Tag, parent_tags: set[str] | None = None) -> str:
        if node.name in _NOT_CONTENT or node.has_attr("hidden"):
            return ""
        return _Converter.process_tag(self, node, parent_tags)

    def convert_img(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        return " ".join(str(el.get("alt") or "").split())

    def convert_input(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        if el.get("type") not in ("checkbox", "radio"):
            return text
        return "[x]" if el.has_attr("checked") else "[ ]"

    def convert_sup(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        """Or ten to the sixth would be 106."""
        return f"^{text}" if _EXPONENT.match(text) else text

    def convert_li(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        bullet = "- "
        if el.parent and el.parent.name == "ol":
            start = _number(el.parent, "start")
            number = _number(el, "value", start + self._seen[id(el.parent)])
            bullet, self._seen[id(el.parent)] = f"{number}. ", number + 1 - start
        elif el.contents and getattr(el.contents[0], "name", None) in ("ul", "ol"):
            # It only holds a list: one that begins at a lower level, or that of the item before.
            return indent(text.strip(), "  " if el.find_previous_sibling("li") else "") + "\n"
        lines = indent(text.strip(), " " * len(bullet)).lstrip()
        return f"{bullet}{lines}\n" if lines else "\n"

    def convert_td(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        """A merged cell leaves blank ones, so that those after it stay in their columns."""
        text = text.strip().replace("\n", " ")
        if _is_nested(parent_tags):
            return f"{text} "
        row, group = id(el.parent), id(el.parent and el.parent.parent)
        free_at, first = self._free_at[group], self._seen[row]
        start = first
        while free_at.get(start, 0) > self._seen[group]:
            start += 1
        self._seen[row] = end = start + min(max(_number(el, "colspan"), 1), _WIDEST_CELL)
        self._cells += end - first
        require_room(self._name, self._cells)
        if (height := _number(el, "rowspan")) > 1:
            free_at |= dict.fromkeys(range(start, end), self._seen[group] + height)
        return f"{' |' * (start - first)} {text.replace('|', r'\|')}{' |' * (end - start)}"

    convert_th = convert_td

    def convert_tr(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        if _is_nested(parent_tags):
            return f"{text.strip()}\n"
        group, columns = el.parent, self._seen.pop(id(el), 0)
        table = group.parent if group and group.name in ("thead", "tbody", "tfoot") else group
        rule = "" if self._seen[id(table)] else f"|{' --- |' * columns}\n"
        self._seen.update({id(group), id(table)})
        return f"|{text}\n{rule}"


def _is_nested(parent_tags: set[str]) -> bool:
    """Markdown has no table within a table, so the inner one becomes its cell's text."""
    return "td" in parent_tags or "th" in parent_tags


def _number(element: Tag, attribute: str, default: int = 1) -> int:
    given = str(element.get(attribute, ""))
    return int(given) if given.isdecimal() and len(given) < 10 else default
