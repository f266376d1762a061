"""Reads a dataset's rows for a flow, from CSV or JSON Lines."""

import io
import json
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path
from unicodedata import normalize

import regex

from ..documents.decoding import decoded
from ..documents.tables import read_rows
from ..flow.document import Flow
from ..flow.errors import Failure, Refused, refusal
from ..flow.expressions.paths import ABSENT
from ..flow.schemas import from_text, resolve
from ..flow.values import Json, JsonObject, excerpt, is_list, is_object, parse_json
from ..store.files import read_path
from .cells import ANY_JSON, Cell, typed, without_thousands
from .furniture import cases_among

SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson", ".json", ".txt")
MOST_ROWS = 100_000
ORIGIN = "from_run"
"""The key of a row that says which run it was made from, and whose."""
_ALIASES = {"expectedoutput": "expected", "expectedanswer": "expected"}
# A script's own marks tell words apart. Those of none, such as the dot of a folded İ, do not.
_NOT_SPELLING = regex.compile(r"[^\p{L}\p{N}\p{M}]|\p{Script=Inherited}")
_FIELD_READ = regex.compile(r"""\binput(?:\.(\w+)|\[\\?['"]([^'"\\]+))""")


@dataclass(frozen=True, slots=True)
class Row:
    input: Json
    expected: Json
    """ABSENT if the row has none."""


def read_dataset(path: Path, flow: Flow) -> list[Row]:
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
        raise refusal("bad_input", f"{path.name} is a workbook. Save its sheet as CSV.")
    try:
        text = decoded(path.name, read_path(path))
        is_json = path.suffix.lower() in (".jsonl", ".ndjson", ".json")
        is_table = not (is_json or text.lstrip().startswith('{"'))
        name, most = path.name, 2 * MOST_ROWS
        records = read_rows(name, text, most) if is_table else json_lines(name, text, most)
    except Failure as failure:
        raise refusal("bad_input", failure.message) from None
    # A table that was cut short must not come under the limit by losing its repeated headers.
    if is_table and len(records) < most:
        records = cases_among(path.name, records)
    if not records:
        raise refusal("bad_input", f"{path.name} has no rows. Check that it is the right file.")
    if len(records) > MOST_ROWS:
        raise refusal("too_large", f"{path.name} has more than {MOST_ROWS:,} rows. Split it.")
    reader = _Reader(path.name, flow, is_table)
    if is_table:
        reader.read_whole_numbers(records)
    return [reader.row(record) for record in records]


def json_lines(name: str, text: str, most_rows: int | None = None) -> list[JsonObject]:
    """An object on each line. One list of objects is read too."""
    if text.lstrip().startswith("["):
        listed: Json = parse_json(text, name, "bad_input")
        values = [(f"{name}, item {at}", item) for at, item in enumerate(listed[:most_rows], 1)]
    else:
        lines = ((f"{name}, line {at}", line) for at, line in enumerate(io.StringIO(text), 1))
        filled = ((place, line.rstrip("\n")) for place, line in lines if line.strip())
        values = [(place, _line(place, line)) for place, line in islice(filled, most_rows)]
    for place, value in values:
        if not is_object(value):
            form = '{"input": ..., "expected": ...}'
            raise refusal("bad_input", f"{place}: {excerpt(value)} is not an object like {form}.")
    return [value for _, value in values]


def _line(place: str, line: str) -> Json:
    try:
        return parse_json(line, place, "bad_input")
    except Refused as refused:
        message = str(refused).replace("at line 1 column", "at column")
        raise refusal("bad_input", f"{message} Each row stands on one line.") from None


@lru_cache(maxsize=1024)
def _plain(name: str) -> str:
    return _NOT_SPELLING.sub("", normalize("NFC", name.casefold()))


class _Reader:
    def __init__(self, name: str, flow: Flow, is_table: bool) -> None:
        self._name, self._is_table, self._root = name, is_table, flow.fields.input or {}
        self._schema = resolve(self._root, self._root)
        self._fields: JsonObject = self._schema.get("properties", {})
        written = json.dumps(flow.document, ensure_ascii=False)
        read = ["".join(found) for found in _FIELD_READ.findall(written)]
        titles = {resolve(f, self._root).get("title", ""): key for key, f in self._fields.items()}
        self._names = _ALIASES | {_plain(title): key for title, key in titles.items() if title}
        self._names |= {_plain(key): key for key in ("input", "expected", *read, *self._fields)}

    def _key(self, header: str) -> str:
        return header if header in self._fields else self._names.get(_plain(header), header)

    def read_whole_numbers(self, records: list[JsonObject]) -> None:
        """Only its column tells whether 2.000 is two or two thousand."""
        for header in records[0]:
            whole = self._schema if self._key(header) == "input" else {}
            field = resolve(self._fields.get(self._key(header), whole), self._root)
            if field.get("type") == "integer":
                cells = without_thousands([record[header] for record in records])
                for record, cell in zip(records, cells, strict=True):
                    record[header] = cell

    def row(self, record: JsonObject) -> Row:
        named: JsonObject = {}
        for header, value in record.items():
            if (key := self._key(header)) in named:
                raise refusal("bad_input", f"{self._name} has two columns for '{key}'. Remove one.")
            named[key] = value
        expected = named.pop("expected", ABSENT)
        if ORIGIN not in self._fields:
            named.pop(ORIGIN, None)
        if self._is_table and expected is not ABSENT:
            expected = Cell(expected)
        return Row(self._input(named), expected)

    def _input(self, named: JsonObject) -> Json:
        if "input" in named:
            whole = self._whole(named["input"])
            # The flow's input may itself have a field of that name.
            if "input" not in self._fields or (is_object(whole) and "input" in whole):
                return whole
        elif self._schema.get("type", "object") != "object" and not self._fields:
            if len(named) == 1:
                return self._whole(*named.values())
            raise self._unnamed(named, "'input'")
        if self._fields:
            if self._fields.keys().isdisjoint(named) and (named or self._schema.get("required")):
                raise self._unnamed(named, f"'input', or the fields {', '.join(self._fields)}")
            if self._schema.get("additionalProperties") is False:
                named = {key: value for key, value in named.items() if key in self._fields}
        if not self._is_table:
            return named
        required = self._schema.get("required", ())
        return {
            key: typed(cell, resolve(self._fields.get(key), self._root), self._root)
            for key, cell in named.items()
            if cell or key in required or key not in self._fields
        }

    def _whole(self, given: Json) -> Json:
        if not self._is_table:
            return given
        if self._schema.keys() & {"type", "anyOf", "oneOf", "enum"}:
            return typed(given, self._schema, self._root)
        value = from_text(given, ANY_JSON, {})
        return value if is_object(value) or is_list(value) else given

    def _unnamed(self, named: JsonObject, wanted: str) -> Refused:
        found = excerpt(list(named), 200)
        message = f"{self._name} has no column for the input. It has {found}, and needs {wanted}."
        return refusal("bad_input", message)
