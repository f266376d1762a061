"""Joins two changes that were made to the same value without knowing of each other."""

from collections import Counter
from difflib import Match, SequenceMatcher
from itertools import accumulate

import orjson

from ..flow.values import Json, JsonObject, is_list, is_object

_MOST_COMPARISONS = 5_000_000


def patched(value: Json, patch: Json) -> Json:
    """JSON Merge Patch (RFC 7396): objects are merged, null removes, and the rest replaces."""
    if not is_object(patch):
        return patch
    old: JsonObject = value if is_object(value) else {}
    new = old | {key: patched(old.get(key), part) for key, part in patch.items()}
    return {key: part for key, part in new.items() if part is not None}


def merged(base: Json, theirs: Json, ours: Json) -> Json:
    """`theirs`, with what `ours` changed in `base`. Where both set one field, ours holds."""
    if ours == base:
        return theirs
    if theirs == base:
        return ours
    if is_object(theirs) and is_object(ours):
        old: JsonObject = base if is_object(base) else {}
        both = {k: merged(old.get(k), theirs.get(k), ours.get(k)) for k in theirs | ours}
        return {key: part for key, part in both.items() if part is not None}
    if is_list(theirs) and is_list(ours):
        versions: list[list[Json]] = [base if is_list(base) else [], theirs, ours]
        keyed = (
            [orjson.dumps(x, option=orjson.OPT_SORT_KEYS).decode() for x in v] for v in versions
        )
        return list(map(orjson.loads, _merged_items(*keyed)))
    return ours


def merged_text(base: str, theirs: str, ours: str) -> str:
    """The same, line by line. Where both changed one line, both of their lines are kept."""
    if theirs == base:
        return ours
    return "\n".join(_merged_items(*(text.splitlines() for text in (base, theirs, ours))))


def _merged_items(base: list[str], theirs: list[str], ours: list[str]) -> list[str]:
    result: list[str] = []
    for old, one, other in zip(
        [None, *base], _fates(base, theirs), _fates(base, ours), strict=True
    ):
        both = [*one, *(item for item in other if item not in one)]
        result += [item for item in both if item != old or (old in one and old in other)]
    return result


class _Matcher(SequenceMatcher[str]):
    """Many changes among equal items take cubic time. Past a budget, the rest is paired in order.

    `autojunk` would be quick too, but misplaces even one change among repeated lines.
    """

    def __init__(self, base: list[str], changed: list[str]) -> None:
        super().__init__(None, base, changed, autojunk=False)
        counts = Counter(changed)
        self._costs = [0, *accumulate(counts[item] for item in base)]
        self._comparisons = 0

    def find_longest_match(
        self, alo: int = 0, ahi: int | None = None, blo: int = 0, bhi: int | None = None
    ) -> Match:
        self._comparisons += self._costs[-1 if ahi is None else ahi] - self._costs[alo]
        if self._comparisons > _MOST_COMPARISONS:
            return Match(alo, blo, 0)
        return super().find_longest_match(alo, ahi, blo, bhi)


def _fates(base: list[str], changed: list[str]) -> list[list[str]]:
    """What was put before the first item, and then what became of each."""
    fates: list[list[str]] = [[] for _ in range(len(base) + 1)]
    for _, start, end, new_start, new_end in _Matcher(base, changed).get_opcodes():
        for offset, item in enumerate(changed[new_start:new_end], 1):
            fates[min(start + offset, end)].append(item)
    return fates
