"""A flow as the nodes and edges that React Flow draws."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from inspect import getdoc
from weakref import WeakKeyDictionary

from ...runtime.flow.document import END, ERROR, START, Flow, Graph, NodeSpec
from ...runtime.flow.node import Node
from ...runtime.flow.values import Json, JsonObject, as_text, is_list, is_object
from .layout import Box, named_ports, sockets_of
from .notes import notes_in
from .outline import TOP, canvas_key
from .widgets import label_of

OUT, IN, ROLE, PORT, SOCKET = "out", "in", "role", "port:", "socket:"
"""The ids of handles. The last two are followed by a port's or a setting's name."""
_FIRST_GROUPS = "agents", "tools", "memory", "control", "data", "people"


@dataclass(frozen=True)
class Look:
    """How a node type is shown."""

    type: str = ""
    label: str = ""
    group: str = ""
    icon: str = "circle-question-mark"
    help: str = ""


def rank_of(group: str) -> int:
    """Where a group stands among the nodes to add: what most flows need comes first."""
    return (*_FIRST_GROUPS, group).index(group)


@cache
def look_of(kind: type[Node] | None) -> Look:
    if kind is None:
        return Look(label="Unknown type", help="No installed package has this type of node.")
    return Look(kind.type, label_of(kind.type), kind.group, kind.icon, getdoc(kind) or "")


@dataclass
class Scene:
    nodes: dict[str, JsonObject] = field(default_factory=dict[str, JsonObject])
    wires: dict[str, JsonObject] = field(default_factory=dict[str, JsonObject])


def draw(flow: Flow, boxes: dict[str, Box], default_model: str | None) -> Scene:
    scene = Scene()
    for key, (box, text) in notes_in(flow.fields.layout).items():
        scene.nodes[key] = _drawn("note", box, -1, {"title": "Note", "text": text})
    attached = {id for spec in flow.nodes.values() for _, _, id in spec.attachments()}
    for owner, graph, depth in _graphs(TOP, flow.graph, 0):
        ports = named_ports(graph)
        failing = {edge.source for edge in graph.edges if edge.port == ERROR}
        plain = {edge.source for edge in graph.edges if edge.port is None}
        wired = {end for edge in graph.edges for end in (edge.source, edge.target)}
        known = {START, *graph.nodes, END}
        for name in (START, *graph.nodes, END):
            key, spec = canvas_key(owner, name), graph.nodes.get(name)
            data = {"title": name.title(), "name": name}
            if spec:
                card = _card if spec.body else _known_card
                data = card(spec, tuple(ports[name]), default_model) | {
                    "has_out": name in plain or not (ports[name] or _always_fails(spec)),
                    "catches": name in failing,
                    "attached": name in attached,
                }
                if name in attached and name not in wired:
                    data["only_attached"] = True
            type = "terminal" if not spec else "frame" if spec.body else "card"
            scene.nodes[key] = _drawn(type, boxes[key], depth, data)
            if owner:
                scene.nodes[key]["parentId"] = owner
        for edge in graph.edges:
            if {edge.source, edge.target} <= known:
                handle = OUT if edge.port is None else PORT + edge.port
                ends = canvas_key(owner, edge.source), canvas_key(owner, edge.target)
                _wire(scene, ends[0], handle, ends[1], IN, ERROR if edge.port == ERROR else "order")
    for spec in flow.nodes.values():
        for setting, _, node_id in spec.attachments():
            if node_id in flow.nodes:
                _wire(scene, spec.id, SOCKET + setting, node_id, ROLE, "attachment")
    return scene


def port_of(handle: str) -> str | None:
    return None if handle == OUT else handle.removeprefix(PORT)


def title_of(spec: NodeSpec) -> str:
    return as_text(spec.common.get("title") or spec.id)


def _always_fails(spec: NodeSpec) -> bool:
    return bool(spec.kind and spec.kind.always_fails)


def _graphs(owner: str, graph: Graph, depth: int) -> Iterator[tuple[str, Graph, int]]:
    yield owner, graph, depth
    for spec in graph.nodes.values():
        if spec.body:
            yield from _graphs(spec.id, spec.body, depth + 1)


def _wire(scene: Scene, source: str, handle: str, target: str, inlet: str, style: str) -> None:
    key = f"{source}>{handle}>{target}"
    ends = {"source": source, "sourceHandle": handle, "target": target, "targetHandle": inlet}
    scene.wires[key] = ends | {"kind": style}


def _drawn(type: str, box: Box, depth: int, data: JsonObject) -> JsonObject:
    return {
        "type": type,
        "position": {"x": round(box.x), "y": round(box.y)},
        "width": round(box.width),
        "height": round(box.height),
        "depth": depth,
        "data": data,
    }


def _card(spec: NodeSpec, ports: tuple[str, ...], default_model: str | None) -> JsonObject:
    look, hints = look_of(spec.kind), _port_hints(spec) if ports else {}
    title, summary, sockets = title_of(spec), _summary(spec, default_model), sockets_of(spec)
    return {
        "title": title,
        # The icon says what it is, so the little room goes to what sets it apart.
        "summary": summary if summary and summary != title else look.label,
        "type": look.type,
        "icon": look.icon,
        "group": look.group,
        "ports": [{"name": port, "hint": hints.get(port, "")} for port in ports],
        "sockets": sockets,
        "roles": {name: spec.kind.settings()[name].attaches for name in sockets if spec.kind},
        "attachable": bool(spec.kind and spec.kind.roles),
    }


_cards = WeakKeyDictionary[NodeSpec, tuple[object, JsonObject]]()
"""A draft keeps the specs of the nodes that an edit has not changed. Old ones may be large."""


def _known_card(spec: NodeSpec, ports: tuple[str, ...], default_model: str | None) -> JsonObject:
    known, given = _cards.get(spec), (ports, default_model)
    if not known or known[0] != given:
        known = _cards[spec] = given, _card(spec, *given)
    return known[1]


def _brief(value: Json) -> str:
    text = " ".join(as_text(value)[:80].split())
    return text[2:-2].strip() if re.fullmatch(r"{{[^{}]*}}", text) else text


def _port_hints(spec: NodeSpec) -> dict[str, str]:
    """What leads to each port, such as its condition."""
    hints: dict[str, str] = {}
    for value in spec.settings.values():
        for item in value if is_list(value) else ():
            if is_object(item) and "port" in item:
                rest = next((part for key, part in item.items() if key != "port"), "")
                hints[as_text(item["port"])] = "always" if rest is True else _brief(rest)
    return hints


def _summary(spec: NodeSpec, default_model: str | None) -> str:
    """The first setting that says something about this node in particular."""
    if spec.kind is None:
        return ""
    if "guardrail" in spec.kind.roles:
        # Most of what a guard finds needs no model, so the default one would mislead.
        return _brief(getattr(spec.authored, "action", ""))
    if spec.settings.get("approval") is True and spec.settings.get("tool") == title_of(spec):
        return "Asks for approval"
    for name, mark in spec.kind.settings().items():
        value = spec.settings.get(name)
        if mark.widget == "model" and not mark.advanced and (model := value or default_model):
            return _brief(model[0] if is_list(model) else model)
        declared = spec.kind.model_fields.get(name)
        is_default = declared and value == declared.default
        if mark.attaches or mark.advanced or mark.widget in ("code", "schema") or is_default:
            continue
        if value and is_object(value) and mark.widget != "arguments":
            return _brief(", ".join(value))
        if value and isinstance(value, str):
            return f"{name} {_brief(value)}" if mark.widget == "condition" else _brief(value)
        if type(value) in (int, float):
            return f"{name} {value}"
    return ""
