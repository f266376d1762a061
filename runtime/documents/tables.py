"""CSV, as spreadsheets save it and as they can safely open it."""

import csv
import io
import re
from collections import Counter
from itertools import islice

from ..flow.errors import Failure
from ..flow.values import MAX_VALUE_BYTES, Json, as_text, excerpt, is_list, is_object

_DELIMITERS = ",;\t|"
_SAMPLE_CHARACTERS, _SAMPLE_ROWS = 2**16, 50
_DECLARED = re.compile(r'"?sep=(.)"?[,;]*\n', re.IGNORECASE)
_TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt):?", re.IGNORECASE)
_COMMA_NUMBER = re.compile(r"[-+]?(\d+|\d{1,3}([. \xa0\u202f]\d{3})+)(,\d+)?")
_PLAINLY_DECIMAL = re.compile(r"(,(\d{1,2}|\d{4,})|^[-+]?0,\d+|[. \xa0\u202f]\d{3},\d+)$")
_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)*([eE][-+]?\d+)?")
# Hardly the name of a column, as a year may be.
_VALUE = re.compile(r"(?!(19|20)\d\d$)[-+]?\d+([.,]\d+)?|\S+@\S+")
_FORMULA = re.compile(r"\s*[-+=@\uff0d\uff0b\uff1d\uff20]|[\t\r]")
# A spreadsheet that expects another delimiter begins a cell at each of these.
_INNER_FORMULA = re.compile(r"""(?<=[;,\t\r\n])(?=[ "]{0,20}(=|[-+@][^\r\n(|]{0,200}[(|]))""")
csv.field_size_limit(MAX_VALUE_BYTES)


def read_rows(name: str, text: str, most_rows: int | None = None) -> list[dict[str, str]]:
    """An object for each row, keyed by the header. Cells stay text, so "007" keeps its zeros.

    Some way past `most_rows` it stops, for a caller that would refuse so many.
    """
    declared = _DECLARED.match(text := _unfenced(text))
    text = text[declared.end() :] if declared else text
    delimiter = declared[1] if declared else _delimiter(text)
    most = most_rows and most_rows + _SAMPLE_ROWS
    rows = _filled_rows(name, text, delimiter, 2 if declared else 1, most)
    if not rows:
        raise Failure(f"{name} has no rows. Check that it is the right file.")
    start = _header_position([cells for _, cells in rows[:_SAMPLE_ROWS]])
    if start and any(map(_VALUE.fullmatch, rows[start][1])):
        raise Failure(
            f"{name}, line {rows[start][0]}: it is unclear whether this row is the header or "
            "data. Make the header the first line, with a name for every column."
        )
    header, body = rows[start][1], [cells for _, cells in rows[start + 1 :]]
    for line, cells in rows[start + 1 :]:
        if any(cells[len(header) :]):
            raise Failure(
                f"{name}, line {line}: the row has more cells than the header, which has "
                f"{len(header)}. Put a cell that contains {excerpt(delimiter)} in double quotes."
            )
    require_room(name, len(body) * len(header))
    columns: dict[str, list[str]] = {}
    repeats: Counter[str] = Counter()
    for position, title in enumerate(header):
        column = [_unguarded(row[position]) if position < len(row) else "" for row in body]
        if title or any(column):
            key = first = " ".join(_unguarded(title).split()) or f"column {position + 1}"
            while key in columns:
                repeats[first] += 1
                key = f"{first} {repeats[first] + 1}"
            columns[key] = _with_points(column) if delimiter in ";\t" else column
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def require_room(name: str, cells: int) -> None:
    if cells > MAX_VALUE_BYTES // 8:
        raise Failure(f"{name} has more than 4 million cells. Split it into smaller files.")


def total_row(rows: list[dict[str, str]]) -> str | None:
    """The label of a last row that seems to add up the others."""
    label = next(filter(None, rows[-1].values()), "") if len(rows) > 1 else ""
    return label if _TOTAL.fullmatch(label) else None


def _unfenced(text: str) -> str:
    """Without the lines of backticks that a model puts around a table."""
    first, _, rest = text.strip().partition("\n")
    return rest.removesuffix("```") if first.startswith("```") and rest.endswith("```") else text


def _delimiter(text: str) -> str:
    first, *rest = text[:_SAMPLE_CHARACTERS].split("\n")[:_SAMPLE_ROWS]
    # With one column, a spreadsheet that writes decimal commas has no semicolon to show.
    if "," not in first and all(map(_COMMA_NUMBER.fullmatch, filter(None, rest))) and any(rest):
        return "\t" if "\t" in first else ";"
    return max(_DELIMITERS, key=lambda delimiter: _fit(text, delimiter))


def _fit(text: str, delimiter: str) -> tuple[bool, float, int]:
    """How well a delimiter cuts the first rows into equally many cells."""
    reader = csv.reader(io.StringIO(text[:_SAMPLE_CHARACTERS]), delimiter=delimiter)
    rows = list(islice((row for row in reader if "".join(row).strip()), _SAMPLE_ROWS))
    if not (widths := Counter(len(row) for row in rows if len(row) > 1)):
        return False, 0, 0
    [(width, count)] = widths.most_common(1)
    return 2 * widths.total() >= len(rows) or len(rows[0]) > 1, count / len(rows), width


def _filled_rows(
    name: str, text: str, delimiter: str, first_line: int, most: int | None
) -> list[tuple[int, list[str]]]:
    """Each row that is not blank, with the number of the line where it begins."""
    # A quote that is never closed swallows this last row.
    lines = io.StringIO(f"{text}\n\0")
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows: list[tuple[int, list[str]]] = []
    line, filled = first_line, 0
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                if most and len(rows) > most:
                    return rows
                require_room(name, filled)
                filled += len(cells) - cells.count("")
                rows.append((line, cells))
            line = reader.line_num + first_line
    except csv.Error as error:
        raise Failure(f"{name}, line {line}: {error}. Save it again as CSV.") from None
    line, last = rows.pop()
    if last != ["\0"]:
        raise Failure(f'{name}, line {line}: a quote (") is never closed. Close it or remove it.')
    return rows


def _header_position(rows: list[list[str]]) -> int:
    """Titles and remarks above a table fill one cell, or far fewer than its rows do."""
    filled = [sum(map(bool, cells)) for cells in rows]
    usual = sorted(filled)[len(filled) // 2]
    if max(filled) == 1 or (usual == 1 and len(rows[0]) == 1 and filled[-1] == 1):
        return 0
    start = next(at for at, count in enumerate(filled) if count > 1 and 2 * count > usual)
    # Above a column of the rows' names the header is often blank.
    if start and len(above := rows[start - 1]) == 2 and not above[0] and rows[start][0]:
        return start - 1
    return start


def _with_points(column: list[str]) -> list[str]:
    """A column of numbers such as 1.234,50 as 1234.50. Any other column stays as it is."""
    cells = list(filter(None, column))
    if all(map(_COMMA_NUMBER.fullmatch, cells)) and any(map(_PLAINLY_DECIMAL.search, cells)):
        return [re.sub(r"[.\s]", "", cell).replace(",", ".") for cell in column]
    return column


def _unguarded(cell: str) -> str:
    return cell[1:] if cell[:1] == "'" and _FORMULA.match(cell, 1) else cell


def written_rows(content: Json, delimiter: str) -> str:
    """CSV from a list of objects, a list of lists, one object, or text that is CSV already."""
    rows: list[Json]
    if isinstance(content, str):
        rows = list(csv.reader(io.StringIO(_unfenced(content), newline=None), delimiter=delimiter))
    else:
        rows = content if is_list(content) else [content]
    if rows and all(map(is_object, rows)):
        header = list(dict.fromkeys(key for row in rows for key in row))
        if len(rows) * len(header) > MAX_VALUE_BYTES:
            raise Failure(
                "The rows have too many different keys for one table. Give each the same."
            )
        rows = [header, *([row.get(key) for key in header] for row in rows)]
    for number, row in enumerate(rows, 1):
        if not is_list(row):
            cure = "Give a list in which every row is an object, or every row is a list."
            raise Failure(f"Row {number} of the CSV is {excerpt(row)}. {cure}")
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(map(_guarded, row) for row in rows)
    return text.getvalue()


def _guarded(value: Json) -> str:
    """A spreadsheet shows what follows an apostrophe as text, and never runs it."""
    if type(value) in (int, float):
        return repr(value)
    text = "" if value is None else as_text(value)
    if _NUMBER.fullmatch(text):
        return text
    text = _INNER_FORMULA.sub("'", text)
    return f"'{text}" if _FORMULA.match(text) else text
