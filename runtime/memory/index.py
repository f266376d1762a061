"""A corpus made searchable: its vectors in LanceDB, and its words and their order in memory."""

from math import log

import numpy as np

from .bert import Matrix
from .embedder import WAITING, WITHOUT_VECTOR
from .rows import Array, Embedded, Rows
from .table import Table
from .vectors import Vectors

_MOST_QUERY_TERMS = 32
_SATURATION, _LENGTH_SHARE = 1.2, 0.5
_ROW_BITS = 32
_SAMPLE = 256


class Index:
    def __init__(self, table: Table) -> None:
        self.vectors = Vectors(table)
        self.size = self.next_number = 0
        self._columns: dict[str, Array] = {"number": np.empty(0, np.int64)}
        self.models: set[int] = set()
        # Sorted, each as term << 32 | row. New ones go to the second, which is quick to sort again.
        self._postings: list[Array] = [np.empty(0, np.uint64)] * 2
        self._by_place: tuple[Array, Array] | None = None
        self._likeness, self._changes = 0.0, 0

    def __getitem__(self, name: str) -> Array:
        """A fact of each row."""
        return self._columns[name][: self.size]

    @property
    def bytes(self) -> int:
        return sum(array.nbytes for array in (*self._columns.values(), *self._postings))

    def add(self, new: Embedded) -> None:
        self.vectors.add(new)
        self._add(new[0])

    def adopt(self, table: Table) -> None:
        """Search this version of the table from now on, with what another process put in it."""
        saved, models = table.contents()
        if saved.max(initial=-1) >= self.next_number:
            self._add(table.from_number(self.next_number))
        self.vectors.adopt(table, saved, self["number"])
        if WAITING in self.models:
            _, rows, at = np.intersect1d(self["number"], saved, True, True)
            self["model"][rows] = models[at]
            self.models = set(np.unique(self["model"]).tolist())

    def _add(self, rows: Rows) -> None:
        start = self.size
        for name, values in rows.facts.items():
            self._append(name, values)
        self.size += len(rows.facts["number"])
        self.next_number = int(rows.facts["number"][-1]) + 1
        self.models |= set(np.unique(rows.facts["model"]).tolist())
        # In place where it can be, since one long text has millions.
        new = np.left_shift(rows.terms, _ROW_BITS, dtype=np.uint64)
        new |= np.arange(start, self.size, dtype=np.uint32).repeat(rows.facts["terms"])
        old, recent = self._postings
        if 32 * (len(recent) + len(new)) > len(old):
            old, recent = np.concatenate([old, recent, new]), np.empty(0, np.uint64)
            old.sort()
        else:
            recent = np.sort(np.concatenate([recent, new]))
        self._postings = [old, recent]
        self._by_place = None
        self._changes += self.size - start

    def _append(self, name: str, values: Array) -> None:
        column, end = self._columns.get(name), self.size + len(values)
        if column is None or end > len(column):
            # With room to spare, so that a new turn does not copy all the old ones.
            grown = np.empty(end + end // 4, values.dtype)
            if column is not None:
                grown[: self.size] = column[: self.size]
            column = self._columns[name] = grown
        column[self.size : end] = values

    def keep(self, kept: Array) -> None:
        """Drop the rows that are not marked."""
        self.vectors.drop(self["number"][~kept])
        self._columns = {name: self[name][kept] for name in self._columns}
        renumbered = (kept.cumsum() - 1).astype(np.uint64)
        for part, postings in enumerate(self._postings):
            rows = postings.astype(np.uint32)
            self._postings[part] = (postings - rows + renumbered[rows])[kept[rows]]
        self.size = int(kept.sum())
        self._by_place = None

    def by_meaning(
        self, query: dict[int, Matrix], places: list[range] | None, count: int
    ) -> tuple[Array, Array]:
        """The rows that are nearest to each of the query's vectors, and their cosines."""
        found, cosines = [np.empty(0, np.intp)], [np.empty(0, np.float32)]
        for model, vector in query.items():
            # A condition slows LanceDB, and a text without a vector is near to nothing anyway.
            only = None if self.models - WITHOUT_VECTOR == {model} else model
            numbers, near = self.vectors.nearest(vector, count, only, places)
            rows = self["number"].searchsorted(numbers)
            fits = self["model"][rows] == model
            found.append(rows[fits])
            cosines.append(near[fits])
        return np.concatenate(found), np.concatenate(cosines)

    def by_words(self, terms: set[int]) -> list[tuple[Array, Array]]:
        """For each of the rarest terms, the rows that have it and its BM25 weight in each."""
        having = sorted(filter(len, map(self._rows_with, terms)), key=len)[:_MOST_QUERY_TERMS]
        usual = sum(map(len, self._postings)) / self.size
        weighted: list[tuple[Array, Array]] = []
        for repeated in having:
            starts = np.flatnonzero(np.diff(repeated, prepend=-1))
            rows, counts = repeated[starts], np.diff(starts, append=len(repeated))
            rarity = log(1 + (self.size - len(rows) + 0.5) / (len(rows) + 0.5))
            length = 1 - _LENGTH_SHARE + _LENGTH_SHARE * self["terms"][rows] / usual
            weighted.append((rows, rarity * counts / (counts + _SATURATION * length)))
        return weighted

    def _rows_with(self, term: int) -> Array:
        lowest = term << _ROW_BITS
        bounds = np.array([lowest, lowest + 2**_ROW_BITS - 1], np.uint64)
        parts = [part[slice(*part.searchsorted(bounds))] for part in self._postings]
        return np.concatenate(parts).astype(np.uint32).astype(np.intp)

    def around(self, rows: Array, reach: int) -> Array:
        """For each row, the rows from `reach` places before it to as many after. -1 is none."""
        if self._by_place is None:
            order = np.argsort(self["place"], kind="stable")
            self._by_place = order, self["place"][order]
        order, places = self._by_place
        own, offsets = self["place"][rows], np.arange(-reach, reach + 1)
        at = (places.searchsorted(own)[:, None] + offsets).clip(0, self.size - 1)
        return np.where(places[at] == own[:, None] + offsets, order[at], -1)

    def likeness_of_neighbours(self) -> float:
        """By how much a text is nearer in meaning to the next but one than to a distant text."""
        # A few more texts hardly change it, and reading the sample takes longer than a search.
        if 8 * self._changes >= self.size:
            rows = np.linspace(0, self.size - 1, min(self.size, _SAMPLE)).astype(np.intp)
            # The next but one, because in a dialogue that is by the same speaker.
            later = self.around(rows, 2)[:, -1]
            pairs = np.concatenate([rows[later >= 0], later[later >= 0]])
            self._likeness = self._gain(pairs) if len(pairs) else 0
            self._changes = 0
        return self._likeness

    def _gain(self, pairs: Array) -> float:
        first, second = np.split(self.vectors.of(self["number"][pairs]), 2)
        return float((first * (second - np.roll(second, len(first) // 2, 0))).sum()) / len(first)
