"""Adds, moves and deletes nodes."""

import re
from collections.abc import Container as Names
from collections.abc import Iterator
from itertools import count

from ...runtime.flow.document import END, RESERVED, START, id_mistake
from ...runtime.flow.errors import refusal
from ...runtime.flow.node import Container, Node
from ...runtime.flow.values import JsonObject, is_list
from . import wiring
from .layout import HEAD, PADDING
from .outline import Outline, canvas_key, entries, kind_of, layout_keys, objects, ports_of
from .settings import starting_settings


def free_names(base: str, taken: Names[str]) -> Iterator[str]:
    names = (base if number == 1 else f"{base}_{number}" for number in count(1))
    return (name for name in names if name not in taken)


def free_name(base: str, taken: Names[str]) -> str:
    return next(free_names(base, taken))


def add(outline: Outline, kind: type[Node], owner: str, *, wired: bool, tool: str = "") -> str:
    """A node that is made for a `tool` is named after it."""
    name = re.sub(r"\W", "_", tool.removesuffix(".*"), flags=re.ASCII)
    name = re.sub(r"\W", "_", kind.type) if id_mistake(name) else name
    node_id = free_name(name, outline.nodes.keys() | RESERVED)
    node = {"id": node_id, "type": kind.type, **starting_settings(kind)}
    node |= {"tool": tool} if tool else {}
    if issubclass(kind, Container):
        node["body"] = {"nodes": [], "edges": []}
    enter(outline, node, owner, wired=wired)
    return node_id


def move(outline: Outline, key: str, owner: str, x: float, y: float) -> None:
    """Edges stay inside their graph, so a node that changes graph loses its own."""
    home, name = outline.locate(key)
    if key in outline.nodes and owner != home:
        if owner in outline.within(name):
            raise refusal("cycle", "A frame cannot go inside itself.")
        _leave(outline, {name})
        enter(outline, outline.nodes[name], owner, wired=True)
    place(outline, key, owner, x, y)


def place(outline: Outline, key: str, owner: str, x: float, y: float) -> None:
    if owner:
        x, y = max(x, PADDING // 2), max(y, HEAD + PADDING // 2)
    size = old[2:] if is_list(old := outline.layout.get(key)) else []
    outline.layout[key] = [round(x), round(y), *size]


def enter(outline: Outline, node: JsonObject, owner: str, *, wired: bool) -> None:
    """With `wired`, a frame's first node and each arm of a parallel get their wires."""
    if owner not in outline.graphs:
        raise refusal("unknown_node", f"The frame '{owner}' is no longer in the flow.")
    graph = outline.graphs[owner]
    frame = kind_of(outline.nodes[owner]) if owner else None
    takes_arms = frame and issubclass(frame, Container) and frame.keys_result
    gets_wires = (
        wired
        and frame
        and (takes_arms or not (objects(graph, "nodes") or objects(graph, "edges")))
        and not wiring.is_attached(outline, node["id"])
    )
    entries(graph, "nodes").append(node)
    outline.nodes[node["id"]], outline.owners[node["id"]] = node, owner
    if gets_wires:
        wiring.connect(outline, canvas_key(owner, START), None, node["id"])
        if not ports_of(kind_of(node), node):
            wiring.connect(outline, node["id"], None, canvas_key(owner, END))


def _leave(outline: Outline, node_ids: set[str]) -> None:
    wiring.isolate(outline, *node_ids)
    gone = {id(outline.nodes[node_id]) for node_id in node_ids}
    for owner in {outline.owners[node_id] for node_id in node_ids}:
        graph = outline.graphs[owner]
        graph["nodes"] = [node for node in graph["nodes"] if id(node) not in gone]


def delete(outline: Outline, node_ids: list[str]) -> None:
    doomed = {inner for top in node_ids if top in outline.nodes for inner in outline.within(top)}
    _leave(outline, doomed)
    for host, setting in list(outline.sockets()):
        for node_id in doomed.intersection(map(str, wiring.attached(host, setting))):
            wiring.detach(host, setting, node_id)
    for node_id in doomed:
        for key in layout_keys(node_id):
            outline.layout.pop(key, None)
