"""Finds where a text repeats another, whatever its case, spacing and punctuation."""

from collections import deque

import regex

from ..flow.naming import LETTER_MARKS
from .findings import Finding

KIND = "protected text"
# Chinese, Japanese and Thai put no spaces between words, so there each character counts as one.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_LETTER = rf"[\p{{L}}\p{{N}}--{_UNSPACED}]"
_WORD = regex.compile(rf"(?V1)[{_UNSPACED}]|{_LETTER}[{_LETTER}{LETTER_MARKS}]*+")


def find_repeats(text: str, protected: str, least_words: int) -> list[Finding]:
    """A protected text that has fewer words than `least_words` counts if all of it is repeated."""
    words = [word.casefold() for word in _WORD.findall(protected)]
    length = min(least_words, len(words))
    runs = {tuple(words[start : start + length]) for start in range(len(words) - length + 1)}
    latest, starts = deque[str](maxlen=length), deque[int](maxlen=length)
    findings: list[Finding] = []
    for word in _WORD.finditer(text) if words else ():
        latest.append(word[0].casefold())
        starts.append(word.start())
        if tuple(latest) in runs:
            overlaps = findings and starts[0] <= findings[-1].end
            findings.append(
                Finding(findings.pop().start if overlaps else starts[0], word.end(), KIND)
            )
    return findings
