"""The terms of a text: what two texts must share to match by their words."""

import unicodedata
from array import array
from importlib import import_module
from typing import Any
from zlib import crc32

import regex

_stemming: Any = import_module("Stemmer")
# These scripts join words, or join endings to them.
_UNSPACED = regex.compile(
    r"[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Hiragana}\p{Katakana}\u30fc\p{Han}\p{Hangul}]+"
)
_WORD = regex.compile(r"[\p{L}\p{N}][\p{L}\p{N}\p{M}]*")
# As Python's strings, all of a long text's words would take a hundred times its size.
_SLICE = regex.compile(r".{1,16384}[\p{L}\p{N}\p{M}]{0,16384}", regex.DOTALL)
_ACCENTS = regex.compile("[\u0300-\u036f]")
_COMMON = frozenset(
    """a about after all also am an and any are as at be because been before being both but by can
    could did do does doing for from had has have having he her here hers him his how i if in into
    is it its me more most my no not of on or other our out over s she so some such t than that the
    their them then there these they this those to too up us very was we were what when where which
    while who whom whose why will with would you your""".split()  # noqa: SIM905
)


def terms(text: str) -> array[int]:
    """A number for each word's stem. Unspaced scripts give each character and each pair."""
    found = array("I")
    for part in _SLICE.finditer(text):
        found.extend(_terms(part[0]))
    return found


def _terms(text: str) -> list[int]:
    if not text.isascii():
        bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", text))
        text = _UNSPACED.sub(_pieces, unicodedata.normalize("NFC", bare))
    words = [word for word in _WORD.findall(text.casefold()) if word not in _COMMON]
    # A stemmer may not be shared by threads.
    return [crc32(stem.encode()) for stem in _stemming.Stemmer("english", 0).stemWords(words)]


def _pieces(match: regex.Match[str]) -> str:
    run = match[0]
    pairs = (run[start : start + 2] for start in range(len(run) - 1))
    return f" {' '.join([*run, *pairs])} "
