"""Markdown as HTML that runs nothing and loads nothing."""

from collections.abc import Sequence
from functools import lru_cache
from html import escape
from time import thread_time
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore
from markdown_it.token import Token

MOST_CHARACTERS = 100_000
_LONGEST_END = 1200
_MOST_SECONDS, _MOST_CHARACTERS_OF_LINKS = 1, 10 * MOST_CHARACTERS
_LINK = '<a href="{}" target="_blank" rel="noopener noreferrer">'


class _TooCostly(Exception):
    """Some short texts take many seconds, or give gigabytes of HTML."""


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return url.lower().startswith(("http://", "https://", "mailto:"))


def _link(_: Any, tokens: Sequence[Token], index: int, *__: Any) -> str:
    return _LINK.format(escape(str(tokens[index].attrs["href"])))


def _image(_: Any, tokens: Sequence[Token], index: int, *__: Any) -> str:
    """A link, since loading an image would send its address, and what a model put in it."""
    image = tokens[index]
    link = _LINK.format(escape(str(image.attrs["src"])))
    return f"{link}Image: {escape(image.content or str(image.attrs['src']))}</a>"


def _watch_the_time(state: Any, *_: Any) -> bool:
    if thread_time() > state.env["deadline"]:
        raise _TooCostly
    return False


def _weigh_links(state: StateCore) -> None:
    """Each use of a reference repeats its address."""
    parts = (part for token in state.tokens for part in token.children or ())
    if sum(len(str(v)) for part in parts for v in part.attrs.values()) > _MOST_CHARACTERS_OF_LINKS:
        raise _TooCostly


_parser = _Parser("js-default", {"breaks": True})
_parser.block.ruler.before("table", "time", _watch_the_time)
_parser.inline.ruler.before("text", "time", _watch_the_time)
_parser.core.ruler.push("links", _weigh_links)
_parser.add_render_rule("link_open", _link)
_parser.add_render_rule("image", _image)


def shortened(text: str, most: int = MOST_CHARACTERS) -> str:
    more = len(text) - most
    return f"{text[:most]}\n… and {more:,} more characters" if more > 0 else text


@lru_cache(maxsize=16)
def to_html(text: str) -> str:
    text = shortened(text)
    try:
        html: str = _parser.render(text, {"deadline": thread_time() + _MOST_SECONDS})
    except _TooCostly:
        html = f"<pre>{escape(text)}</pre>"
    # What scrolls sideways must be reachable by keyboard. Raw HTML is escaped, so these are ours.
    return html.replace("<pre>", '<pre tabindex="0">').replace("<table>", '<table tabindex="0">')


def in_two(html: str, settled: str) -> tuple[str, str]:
    """A growing text's start, which stays `settled` for as long as it can, and its short end."""
    is_kept = html.startswith(settled) and 0 < len(html) - len(settled) <= _LONGEST_END
    cut = len(settled) if is_kept else max(len(html) - _LONGEST_END // 8, 0)
    return html[:cut], html[cut:]
