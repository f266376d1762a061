"""Finds personal data and secrets by their form. Import it, and call it, off the event loop."""

import sys
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from ipaddress import ip_address
from typing import Any

import regex
from phonenumbers import Leniency, PhoneMetadata, PhoneNumberMatch, PhoneNumberMatcher

from .credentials import find_secrets
from .findings import Finding

Span = tuple[int, int]

# Each of these swaps keeps the text's length, so that places in it hold for the original.
_ESCAPED_BREAK = regex.compile(r"\\[nrt]")
_LOOKALIKES = str.maketrans(
    {chr(code): chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)}
    | dict.fromkeys("\u00a0\u2007\u2009\u202f\u3000", " ")
    | dict.fromkeys("\u2010\u2011\u2012\u2013\u2212", "-")
)
_EMAIL = regex.compile(r"(?<![\w.%+-])[\w.%+-]++(?:'[\w.%+-]++)?@(?:[\w-]++\.){1,8}\p{L}{2,}")
_EMAIL_IN_URL = regex.compile(r"(?<![\w.+-])[\w.+-]++%40(?:[\w-]++\.){1,8}\p{L}{2,}")
_DIGIT_GROUPS = regex.compile(
    r"(?<![0-9A-Za-z]|[0-9]\.)(?:[0-9]{4}(?:\.[0-9]{4}){3}|[0-9]++(?:(?: - |  |[ -])[0-9]++)*+)"
)
_GROUP = regex.compile(r"[0-9]+")
_IBAN = regex.compile(r"(?i)(?<![A-Z0-9])[A-Z]{2}[0-9]{2}(?: ?[A-Z0-9]){11,30}", regex.ASCII)
_SSN = regex.compile(
    r"(?<![0-9-])(?!000|666|9)[0-9]{3}([- ])(?!00)[0-9]{2}\1(?!0000)[0-9]{4}(?!-?[0-9])"
    r"|(?i:\b(?:SSN|social security(?: number| no)?)(?: is)?)\W{1,4}\K[0-9]{9}(?![0-9])"
)
_IP = regex.compile(
    r"(?<![\w.])(?:[0-9]{1,3}\.){3}[0-9]{1,3}(?!\w|\.[0-9])"
    r"|(?<![\w:])(?=[0-9a-f]{4}:)(?:[0-9a-f]{0,4}:){2,7}[0-9a-f]{1,4}(?![\w:])",
    regex.ASCII | regex.IGNORECASE,
)
# The library knows only numbers that are in service. These are written as phone numbers anyway.
_PHONE_FORM = regex.compile(
    r"(?<![\w+.-])(?:\+[1-9](?:[ ()-]{0,2}[0-9]){8,14}"
    r"|(?:1[ .-])?(?:\([0-9]{3}\) ?|[0-9]{3}[.-])[0-9]{3}[.-][0-9]{4})(?![.-]?[0-9])",
    regex.ASCII,
)
_INVISIBLE = regex.compile(r"\p{Cf}")
_DECIMAL = regex.compile(r"[0-9]+\.[0-9]+")
# The library copies the rest of its text at each date and time, so it is given a piece at a time.
# A piece ends where no phone number can be: at a line's end, a quote, or between two words.
_PIECE = regex.compile(r'(?s).{2000}.*?(?:[\n"]|\p{L}{2} (?=\p{L}{2}))|.+')
_SHORTEST_FROM_ABROAD = len("+431234")


def find(text: str, kinds: Iterable[str], regions: list[str]) -> list[Finding]:
    if text.isascii():
        return _find(text, kinds, regions)
    plain = text.translate(_LOOKALIKES)
    # Text from pages and PDFs has soft hyphens and the like, which would split what is looked for.
    gaps = [found.start() - count for count, found in enumerate(_INVISIBLE.finditer(text))]
    found = _find(_INVISIBLE.sub("", plain), kinds, regions) if gaps else []
    return _find(plain, kinds, regions) + [
        Finding(start + bisect_right(gaps, start), end + bisect_right(gaps, end - 1), kind)
        for start, end, kind in found
    ]


def _find(plain: str, kinds: Iterable[str], regions: list[str]) -> list[Finding]:
    finders: dict[str, tuple[str, Callable[[str], Iterable[Span]]]] = {
        "email": (
            "email address",
            lambda text: (*_spans(_EMAIL, text), *_spans(_EMAIL_IN_URL, text)),
        ),
        "card": ("card number", _cards),
        "iban": ("IBAN", _ibans),
        "ssn": ("social security number", lambda text: _spans(_SSN, text)),
        "ip": ("IP address", _addresses),
        "phone": ("phone number", lambda text: _phones(text, regions)),
        "secret": ("secret", find_secrets),
    }
    # In JSON, a line break is written \n, and that n would pass for a part of the next word.
    readings = dict.fromkeys([_ESCAPED_BREAK.sub("  ", plain), plain])
    return [
        Finding(*span, label)
        for kind, (label, finder) in finders.items()
        if kind in kinds
        for reading in list(readings)[: 2 if kind == "secret" else 1]
        for span in finder(reading)
    ]


def _spans(pattern: Any, text: str) -> Iterator[Span]:
    return (match.span() for match in pattern.finditer(text, concurrent=True))


def _cards(text: str) -> Iterator[Span]:
    """A number may be followed or led by others, such as its expiry date."""
    for start, end in _spans(_DIGIT_GROUPS, text):
        groups = list(_GROUP.finditer(text, start, end)) if end - start >= 13 else []
        for first, opening in enumerate(groups):
            if opening[0][0] not in "23456" or len(opening[0]) < 4:
                continue
            digits = ""
            for group in groups[first : first + 5]:
                digits += group[0]
                if 13 <= len(digits) <= 19 and _passes_luhn(digits):
                    yield opening.start(), group.end()
                if len(group[0]) < 4:
                    break


def _passes_luhn(digits: str) -> bool:
    doubled = (sum(divmod(2 * int(digit), 10)) for digit in digits[-2::-2])
    return (sum(doubled) + sum(map(int, digits[::-2]))) % 10 == 0


def _ibans(text: str) -> Iterator[Span]:
    for match in _IBAN.finditer(text, overlapped=True, concurrent=True):
        # The match may run on into the next words.
        for end in range(match.start() + 15, match.end() + 1):
            code, following = text[match.start() : end].replace(" ", ""), text[end : end + 1]
            if len(code) < 15 or (following.isascii() and following.isalnum()):
                continue
            number = "".join(str(int(character, 36)) for character in code[4:] + code[:4])
            if int(number) % 97 == 1 and sum(map(str.isdigit, code)) >= 10:
                yield match.start(), end
                break


def _addresses(text: str) -> Iterator[Span]:
    for start, end in _spans(_IP, text):
        try:
            ip_address(text[start:end])
        except ValueError:
            continue
        yield start, end


def _phones(text: str, regions: list[str]) -> Iterator[Span]:
    yield from _spans(_PHONE_FORM, text)
    for region in regions or [None]:
        shortest = _shortest_phone(region)
        for start, end in _spans(_PIECE, text):
            for match in _Matcher(text[start:end], region, shortest):
                if not _DECIMAL.fullmatch(match.raw_string):
                    yield start + match.start, start + match.end


class _Matcher(PhoneNumberMatcher):
    """In a row of numbers the library parses each one, however short. This passes those by."""

    def __init__(self, text: str, region: str | None, shortest: int) -> None:
        # By default it stops, without a word, after 65,535 numbers of other kinds.
        super().__init__(text, region, Leniency.STRICT_GROUPING, sys.maxsize, shortest)
        self._shortest = shortest

    def _parse_and_verify(self, candidate: str, offset: int) -> PhoneNumberMatch | None:
        if len(candidate) < self._shortest:
            return None
        return super()._parse_and_verify(candidate, offset)


def _shortest_phone(region: str | None) -> int:
    """Trying every year and price as a phone number would be most of the guard's work."""
    plan = PhoneMetadata.metadata_for_region(region) if region else None
    usual = plan and plan.general_desc
    lengths = (*usual.possible_length, *usual.possible_length_local_only) if usual else ()
    return min((*lengths, _SHORTEST_FROM_ABROAD))
