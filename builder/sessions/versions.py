"""The earlier versions of a flow's file, and how one differs from the canvas."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from time import time_ns

from ...runtime.flow.document import require_flow
from ...runtime.flow.errors import Refused
from ...runtime.flow.values import Json, JsonObject, as_text
from ...runtime.runs.library import flow_bytes, parse_flow, read_bytes, replace_file
from ..editing.outline import Outline, objects
from ..editing.widgets import ABSENT, label_of
from .wording import moment

_MOST_KEPT, _MOST_CHANGES, _MOST_CHARACTERS = 50, 100, 2000


@dataclass(frozen=True)
class VersionRow:
    id: str
    when: str


@dataclass(frozen=True)
class Change:
    what: str
    then: str = ""
    now: str = ""


class EarlierVersions:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def _files(self) -> list[Path]:
        return sorted(self._folder.glob("[0-9]*.json"), reverse=True)

    def rows(self) -> list[VersionRow]:
        return [VersionRow(path.stem, moment(path.stat().st_mtime)) for path in self._files()]

    def keep(self, document: JsonObject) -> None:
        """A save does not fail for want of its history."""
        with suppress(Refused, OSError):
            data, files = flow_bytes(document), self._files()
            if not files or files[0].read_bytes() != data:
                replace_file(self._folder / f"{time_ns()}.json", data)
            for old in self._files()[_MOST_KEPT:]:
                old.unlink()

    def move_to(self, other: EarlierVersions) -> None:
        with suppress(OSError):
            other._folder.mkdir(parents=True, exist_ok=True)
            for path in self._files():
                path.replace(other._folder / path.name)

    def document(self, version: str) -> JsonObject:
        path = self._folder / f"{int(version)}.json"
        return require_flow(parse_flow(read_bytes(path), "That version"))


def changes(then: JsonObject, now: JsonObject) -> list[Change]:
    """What was done to `then` to make `now`."""
    found = list(_changes(Outline(then), Outline(now)))
    more = [Change(f"And {len(found) - _MOST_CHANGES:,} more")] * (len(found) > _MOST_CHANGES)
    return found[:_MOST_CHANGES] + more


def _changes(then: Outline, now: Outline) -> Iterator[Change]:
    yield from _settings("Flow", then.document, now.document, {"nodes", "edges", "layout"})
    for node_id in {**then.nodes, **now.nodes}:
        if node_id not in now.nodes or node_id not in then.nodes:
            yield Change(f"{'Added' if node_id in now.nodes else 'Removed'} the node {node_id}")
            continue
        if then.owners[node_id] != now.owners[node_id]:
            yield Change(f"Moved {node_id} to {now.owners[node_id] or 'the top level'}")
        yield from _settings(node_id, then.nodes[node_id], now.nodes[node_id], {"body"})
        bodies = then.graphs.get(node_id, {}), now.graphs.get(node_id, {})
        yield from _settings(f"{node_id} · Body", *bodies, {"nodes", "edges"})
    before, after = _wires(then), _wires(now)
    yield from (Change(f"Removed the wire {wire}") for wire in before if wire not in after)
    yield from (Change(f"Added the wire {wire}") for wire in after if wire not in before)
    if then.document.get("layout") != now.document.get("layout"):
        yield Change("Changed positions or notes")


def _settings(name: str, then: JsonObject, now: JsonObject, but: set[str]) -> Iterator[Change]:
    for key in {**then, **now}:
        old, new = _text(then.get(key, ABSENT)), _text(now.get(key, ABSENT))
        if key not in but and (old != new or then.get(key) != now.get(key)):
            yield Change(f"{name} · {label_of(key)}", old, new)


def _text(value: Json) -> str:
    return "" if value is ABSENT else as_text(value)[:_MOST_CHARACTERS]


def _wires(outline: Outline) -> dict[str, None]:
    return {
        f"{edge.get('from')}{port} → {edge.get('to')}{f' in {owner}' if owner else ''}": None
        for owner, graph in outline.graphs.items()
        for edge in objects(graph, "edges")
        for port in [f" ({edge['port']})" if "port" in edge else ""]
    }
