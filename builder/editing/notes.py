"""Sticky notes. They live in `layout`, so they make no new version of a flow."""

from itertools import count

from ...runtime.flow.values import JsonObject, is_object
from .layout import Box, numbers_in

NOTE = "note:"
"""What a note's key starts with. No node's id can."""
_SIZE = 220, 112


def notes_in(layout: JsonObject) -> dict[str, tuple[Box, str]]:
    return {
        key: (Box(*box), entry["text"])
        for key, entry in layout.items()
        if key.startswith(NOTE) and is_object(entry) and isinstance(entry.get("text"), str)
        if len(box := numbers_in(entry.get("box"))) == 4
    }


def add(layout: JsonObject, x: float, y: float, like: JsonObject | None = None) -> str:
    key = next(key for number in count(1) if (key := f"{NOTE}{number}") not in layout)
    layout[key] = dict(like or {"text": "", "box": [0, 0, *_SIZE]})
    place(layout, key, x, y)
    return key


def place(layout: JsonObject, key: str, x: float, y: float, *size: float) -> None:
    if notes_in({key: layout.get(key)}):
        layout[key]["box"] = [round(n) for n in (x, y, *(size or layout[key]["box"][2:]))]


def line_up(layout: JsonObject) -> None:
    """Put the notes in a row above a flow that was arranged afresh."""
    x = 0.0
    for key, (box, _) in notes_in(layout).items():
        place(layout, key, x, -box.height - 40)
        x += box.width + 24
