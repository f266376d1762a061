"""What the index keeps of each text. The text itself stays in SQL."""

import re
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .bert import Matrix
from .corpus import Entry
from .embedder import Embedder, unit
from .words import terms

type Array = NDArray[Any]
FACTS = {
    "number": np.int64,
    "place": np.int64,
    "model": np.uint8,
    "terms": np.uint32,
    "bytes": np.uint32,
    "asks": np.bool_,
    "ends_asking": np.bool_,
    "label": np.uint32,
}
_LABEL = re.compile(r"([^\W\d][^:\n]{0,30})(?:: |\uff1a)")
_MARKS = ("?", "\uff1f", "\u061f")
_ENDING = 200


class Rows(NamedTuple):
    facts: dict[str, Array]
    """A column for each of FACTS. `label` is the term of a speaker's name before a colon."""
    terms: Array
    """The terms of all rows in turn. The fact `terms` says how many are each row's."""


type Embedded = tuple[Rows, Matrix]
"""Rows and their unit vectors."""


def chosen(embedded: Embedded | None, marked: Array) -> Embedded | None:
    if not embedded or not marked.any():
        return None
    (facts, words), vectors = embedded
    some = {name: values[marked] for name, values in facts.items()}
    return Rows(some, words[marked.repeat(facts["terms"])]), vectors[marked]


def joined(parts: list[Embedded]) -> Embedded:
    facts = {name: np.concatenate([rows.facts[name] for rows, _ in parts]) for name in FACTS}
    words = np.concatenate([rows.terms for rows, _ in parts])
    return Rows(facts, words), np.concatenate([vectors for _, vectors in parts])


def rows_for(entries: list[Entry], embedder: Embedder, in_use: set[int]) -> Embedded:
    """`in_use` is the models of the corpus's earlier texts."""
    found = [terms(entry.text) for entry in entries]
    models = embedder.models_for([entry.text for entry in entries], in_use)
    listed = [
        (number, place, model, len(words), len(text.encode()), *_traits(text))
        for (number, place, text), model, words in zip(entries, models, found, strict=True)
    ]
    columns = zip(FACTS.items(), zip(*listed, strict=True), strict=True)
    facts: dict[str, Array] = {name: np.array(values, kind) for (name, kind), values in columns}
    vectors = np.empty((len(entries), embedder.dimensions), np.float32)
    for model in set(models):
        its = np.flatnonzero(facts["model"] == model)
        vectors[its] = embedder.embed([entries[row].text for row in its.tolist()], model)
    return Rows(facts, np.concatenate(found, dtype=np.uint32)), unit(vectors)


def _traits(text: str) -> tuple[bool, bool, int]:
    ending, label = text[-_ENDING:].rstrip(), _LABEL.match(text)
    names = terms(label[1] if label else "")
    return any(mark in ending for mark in _MARKS), ending.endswith(_MARKS), names[0] if names else 0


def within(values: Array, spans: list[range]) -> Array:
    """Whether each value lies in one of the spans, which do not overlap."""
    edges = sorted(edge for span in spans for edge in (span.start, span.stop))
    return np.searchsorted(np.array(edges, np.int64), values, side="right") % 2 == 1
