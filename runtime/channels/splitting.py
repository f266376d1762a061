"""Long replies. They are cut at white space, since text splitters would cut within an address."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator

from .adapter import units


def split(text: str, limit: int, escape: Callable[[str], str]) -> Iterator[str]:
    """Parts that are no longer than the limit once they are escaped."""
    # A line's indentation belongs to it, unless that alone would fill a part.
    gaps, start = re.compile(rf"\s*\n|\s*\Z|\s{{{limit},}}| ?"), 0
    while (gap := gaps.match(text, start)) and (start := gap.end()) < len(text):
        part = _fitting(text[start : start + limit], limit, escape)
        if start + len(part) < len(text):
            breaks = (part.rfind(mark, len(part) // 2) for mark in ("\n\n", "\n", " "))
            part = part[: next((at for at in breaks if at > 0), None)]
        start += len(part)
        if part.strip():
            yield part


def _fitting(text: str, limit: int, escape: Callable[[str], str]) -> str:
    def size(length: int) -> int:
        return units(escape(text[:length]))

    if size(len(text)) <= limit:
        return text
    return text[: bisect_right(range(1, len(text)), limit, key=size)]
