"""Copies nodes as a small flow document, and pastes such a document into another."""

import re
from collections.abc import Iterator
from copy import deepcopy

from ...runtime.catalog import installed_node_types
from ...runtime.flow.document import END, RESERVED, START, read_flow
from ...runtime.flow.errors import Refused, refusal
from ...runtime.flow.values import JsonObject, is_object, parse_json
from . import nodes, notes, wiring
from .layout import Box, arrange, clear_of, written
from .outline import TOP, Outline, entries, layout_keys, objects
from .renaming import rename_all


def copied(outline: Outline, keys: list[str], boxes: dict[str, Box]) -> JsonObject:
    """The nodes with all that is inside them, the wires between them, and the notes."""
    wanted = set(keys)
    chosen = [key for key in outline.nodes if key in wanted]
    inside = {inner for key in chosen for inner in list(outline.within(key))[1:]}
    tops = dict.fromkeys(key for key in chosen if key not in inside)
    edges = [edge for graph in outline.graphs.values() for edge in objects(graph, "edges")]
    layout: JsonObject = {}
    for node_id in (*tops, *inside):
        for key in filter(boxes.__contains__, layout_keys(node_id)):
            box = boxes[key]
            size = (box.width, box.height) if key in outline.graphs else ()
            layout[key] = [round(n) for n in (box.x, box.y, *size)]
    given = outline.document.get("layout")
    if is_object(given):
        layout |= {key: given[key] for key in notes.notes_in(given) if key in wanted}
    return deepcopy(
        {
            "format": 1,
            "nodes": [outline.nodes[key] for key in tops],
            "edges": [e for e in edges if str(e.get("from")) in tops and str(e.get("to")) in tops],
            "layout": layout,
        }
    )


def read(text: str) -> JsonObject:
    try:
        flow, _ = read_flow(parse_json(text, "The clipboard"), installed_node_types())
    except Refused as refused:
        if refused.problems[0].code == "too_large":
            raise
        message = "The clipboard holds no nodes. Copy some, or the text of a flow's file."
        raise refusal("bad_input", message) from None
    return flow.document


def paste(
    outline: Outline, part: JsonObject, owner: str, at: tuple[float, float], others: list[Box]
) -> list[str]:
    """Put the nodes at the first free spot from `at` down, and give their keys."""
    flow, _ = read_flow(_with_free_ids(Outline(part), outline), installed_node_types())
    copy = Outline(part)
    boxes, stickies = arrange(flow, copy.layout), notes.notes_in(copy.layout)
    tops = [key for key in flow.graph.nodes if key in copy.nodes]
    if not (covered := [*(boxes[key] for key in tops), *(box for box, _ in stickies.values())]):
        return []
    left, top = min(box.x for box in covered), min(box.y for box in covered)
    size = max(box.right for box in covered) - left, max(box.bottom for box in covered) - top
    spot = clear_of(Box(*at, *size), others)
    right, down = spot.x - left, spot.y - top
    outline.layout.update({k: v for k, v in written(flow, boxes).items() if k not in (START, END)})
    for host, setting in list(copy.sockets()):
        for node_id in wiring.attached(host, setting):
            if str(node_id) not in copy.nodes and str(node_id) not in outline.nodes:
                wiring.detach(host, setting, node_id)
    ends = {START, END} if owner == TOP and not outline.nodes else set[str]()
    for key in tops:
        nodes.enter(outline, copy.nodes[key], owner, wired=len(tops) == 1)
        nodes.place(outline, key, owner, boxes[key].x + right, boxes[key].y + down)
    for key in ends if any(edge.source == START for edge in flow.graph.edges) else ():
        nodes.place(outline, key, TOP, boxes[key].x + right, boxes[key].y + down)
    known = {*tops, *ends}
    kept = (e for e in objects(part, "edges") if {str(e.get("from")), str(e.get("to"))} <= known)
    entries(outline.graphs[owner], "edges").extend(kept)
    return tops + [
        notes.add(outline.layout, box.x + right, box.y + down, copy.layout[key])
        for key, (box, _) in stickies.items()
    ]


def _with_free_ids(copy: Outline, home: Outline) -> JsonObject:
    taken = {*home.nodes, *copy.nodes, *RESERVED}
    names: dict[str, str] = {}
    free: dict[str, Iterator[str]] = {}
    for old in filter(home.nodes.__contains__, copy.nodes):
        base = re.sub(r"_\d+$", "", old)
        names[old] = next(free.setdefault(base, nodes.free_names(base, taken)))
        taken.add(names[old])
    rename_all(copy, names)
    return copy.document
