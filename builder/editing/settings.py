"""The slots of a flow's own keys, and those of a node, which derive from its class."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import get_args

from pydantic import BaseModel

from ...runtime.catalog import installed_node_types
from ...runtime.flow.document import END, START, FlowFields
from ...runtime.flow.node import Node
from ...runtime.flow.schemas import resolve
from ...runtime.flow.scorers import JUDGED, Scorer
from ...runtime.flow.settings import PREV, Common, Setting
from ...runtime.flow.values import Json, JsonObject, as_text, is_list, is_object
from . import wiring
from .field import Path
from .outline import TOP, Outline, kind_of, objects
from .paths import value_at
from .slots import Choices, Slot, item_schema, new_item, parts_of, spread
from .widgets import ABSENT, Widget, label_of, variants, widget_for

_STARTING_CODE = 'def main():\n    return "Hello"\n'
_MOST_ATTACHABLE, _MOST_LISTED = 20, 40
_ENDS = START, END


@cache
def _schema_of(model: type[BaseModel]) -> JsonObject:
    """With the editor that each field of its records asks for, as `widget`."""
    schema = model.model_json_schema()
    for record in _records_in(model):
        parts = schema.get("$defs", {}).get(record.__name__, {}).get("properties", {})
        for name, field in record.model_fields.items() if parts else ():
            marks = (mark for mark in field.metadata if isinstance(mark, Setting))
            parts[field.alias or name]["widget"] = next((m.widget for m in marks), None)
    return schema


def _records_in(kind: object, depth: int = 8) -> Iterator[type[BaseModel]]:
    inner = get_args(kind)
    if isinstance(kind, type) and issubclass(kind, BaseModel):
        yield kind
        inner = tuple(field.annotation for field in kind.model_fields.values())
    for part in inner if depth else ():
        yield from _records_in(part, depth - 1)


def flow_slots(outline: Outline) -> list[Slot]:
    document = outline.document
    known = _schema_of(FlowFields)["properties"]

    def slot(name: str, widget: Widget, advanced: bool = False) -> Slot:
        help = known.get(name, {}).get("description", "")
        return Slot((name,), label_of(name), widget, help, advanced=advanced)

    slots = [
        slot("name", "line"),
        slot("description", "text"),
        replace(slot("input", "schema"), help="What a run is given. Nodes read it as `input`."),
        replace(slot("output", "value"), completes=True),
        slot("output_schema", "schema", advanced=True),
        slot("state", "pairs", advanced=True),
        *_scorer_slots(outline),
        *_undrawn(outline, TOP, ()),
    ]
    drawn = {
        "format",
        "id",
        "nodes",
        "edges",
        "layout",
        "triggers",
        *(slot.path[0] for slot in slots),
    }
    rest = [name for name in {**known, **document} if name not in drawn]
    return slots + [slot(name, "line" if name == "$schema" else "json", True) for name in rest]


def _scorer_slots(outline: Outline) -> list[Slot]:
    help = "Each gives the flow's runs a score from 0 to 1."
    head, schema = Slot(("scorers",), "Scorers", "json", help, advanced=True), _schema_of(Scorer)
    slots: list[Slot] = []
    for slot in spread(head, {"type": "array", "items": schema}, schema, outline.document):
        name, kind = slot.path[-1], value_at(outline.document, (*slot.path[:2], "type"))
        applies = {"model": kind in JUDGED, "function": kind == "python"}.get(str(name), True)
        if name == "node" and len(outline.nodes) <= _MOST_LISTED:
            slot = replace(slot, widget="choice", options=list(outline.nodes))
        if applies or value_at(outline.document, slot.path) is not ABSENT:
            slots.append(replace(slot, widget="model") if name == "model" else slot)
    return slots


def _undrawn(outline: Outline, owner: str, path: Path) -> Iterator[Slot]:
    """The nodes and wires of a graph that are too wrong for the canvas to show."""
    graph, help = outline.graphs[owner], "It cannot be drawn. Mend it, or clear it to remove it."
    own = {name: node for name, node in outline.nodes.items() if outline.owners[name] == owner}
    for key in ("nodes", "edges"):
        for index, entry in enumerate(given) if is_list(given := graph.get(key)) else ():
            if not is_object(entry):
                is_drawn = False
            elif key == "nodes":
                is_drawn = own.get(name := str(entry.get("id"))) is entry and name not in _ENDS
            else:
                ends = str(entry.get("from")), str(entry.get("to"))
                is_drawn = all(end in own or end in _ENDS for end in ends)
                is_drawn = is_drawn and entry.keys() <= {"from", "port", "to"}
            if not is_drawn:
                label = f"{'Node' if key == 'nodes' else 'Wire'} {index + 1} of the file"
                yield Slot((*path, key, index), label, "json", help)


def _idle_use(outline: Outline, node_id: str) -> str | None:
    """The way in which a node is not used, if it is used in the other."""
    is_attached = wiring.is_attached(outline, node_id)
    if is_attached == wiring.is_wired(outline, node_id):
        return None
    return "step" if is_attached else "attached"


def node_slots(outline: Outline, node_id: str, choices: Choices) -> list[Slot]:
    node = outline.nodes[node_id]
    kind = kind_of(node)
    idle = _idle_use(outline, node_id) if kind and kind.roles else "attached"
    slots: list[Slot] = []
    for model in (kind, Common) if kind else (Common,):
        root = _schema_of(model)
        for slot, part in parts_of((), root, root):
            mark = model.settings()[name := str(slot.path[0])]
            if idle and mark.use == idle and name not in node:
                continue
            completes = mark.fill != "never" and not (mark.advanced and slot.widget == "number")
            # A description is a comment, except to an agent that has the node as a tool.
            is_aside = name == "description" and (idle == "attached" or not _is_tool(kind))
            slot = replace(slot, advanced=mark.advanced or is_aside, keeps_empty=slot.required)
            slot = replace(slot, completes=completes)
            if mark.attaches:
                slots.append(replace(slot, widget="attach", options=_fitting(outline, node, mark)))
            elif mark.widget:
                slots += _marked(slot, mark, node, choices, is_attached=idle == "step")
            else:
                slots += spread(slot, part, root, node)
    if node_id in outline.graphs:
        help = "The result of the nodes inside. The default is `prev` at their end."
        body = Slot(("body", "output"), "Body output", "value", help, completes=True)
        slots += [body, *_undrawn(outline, node_id, ("body",))]
    [title] = (slot for slot in slots if slot.path == ("title",))
    names = [replace(title, help="", default=node_id), Slot(("id",), "ID", "name")]
    if not kind:
        types = sorted(installed_node_types())
        names.append(Slot(("type",), "Type", "choice", options=types, required=True))
    slots = names + [slot for slot in slots if slot is not title]
    known = {"type", *(slot.path[0] for slot in slots)}
    help = "This node does not take this setting. Clear it to remove it." if kind else ""
    return slots + [Slot((name,), name, "json", help) for name in node if name not in known]


def _is_tool(kind: type[Node] | None) -> bool:
    return bool(kind and "tool" in kind.roles)


def _fitting(outline: Outline, host: JsonObject, mark: Setting) -> list[Json]:
    """Without steps: they can be attached on the canvas, but that is seldom meant."""
    edges = (e for graph in outline.graphs.values() for e in objects(graph, "edges"))
    steps = {str(edge.get("to")) for edge in edges}
    return [
        node_id
        for node_id, node in outline.nodes.items()
        if node_id not in steps and node is not host
        if (kind := kind_of(node)) and mark.attaches in kind.roles
    ][:_MOST_ATTACHABLE]


def _marked(
    slot: Slot, mark: Setting, node: JsonObject, choices: Choices, *, is_attached: bool
) -> list[Slot]:
    match mark.widget:
        case "flow":
            return [replace(slot, widget="choice", options=choices.flows)]
        case "model":
            help = "Pick or type one. Several, with commas between them, are tried in order."
            default = choices.model or "provider/name"
            return [replace(slot, widget="model", help=help, default=default)]
        case "arguments":
            return _argument_slots(slot, node, choices, is_attached)
        case widget:
            return [replace(slot, widget=widget)]


def tool_of(node: JsonObject) -> str | None:
    marks = kind.settings() if (kind := kind_of(node)) else {}
    return next((as_text(node.get(n, "")) for n in marks if marks[n].widget == "tool"), None)


def _argument_slots(
    slot: Slot, node: JsonObject, choices: Choices, is_attached: bool
) -> list[Slot]:
    tool, given = tool_of(node), node.get(str(slot.path[0]), {})
    slot = replace(slot, label="Arguments") if slot.path == ("args",) else slot
    if tool == "" and not given:
        return []
    if tool not in choices.tools or not is_object(given):
        return [replace(slot, widget="pairs")]
    description, params = choices.tools[tool]
    slots = [part for part, _ in parts_of(slot.path, params, params)]
    strays = [name for name in given if name not in params.get("properties", {})]
    slots += [Slot((*slot.path, name), name, "value", named=True) for name in strays]
    # Any argument may be an expression, so one that is not plain is edited as any value is.
    plain = "line", "number", "choice", "switch"
    slots = [part if part.widget in plain else replace(part, widget="value") for part in slots]
    slots = [replace(part, completes=True, depth=1, examples=[]) for part in slots]
    help = description.partition("\n")[0][:200]
    if is_attached and slots:
        help = f"{help} The agent gives those that you leave empty.".strip()
        slots = [replace(part, required=False) for part in slots]
    return [replace(slot, widget="group", help=help), *slots]


def starting_settings(kind: type[Node]) -> JsonObject:
    """Something to edit for each setting that a new node must have."""
    root = _schema_of(kind)
    settings: JsonObject = {}
    for name in root.get("required", ()):
        schema = resolve(root["properties"][name], root)
        if item := item_schema(schema, root):
            settings[name] = [new_item(name, item, root, [])]
        elif kind.settings()[name].widget == "code":
            settings[name] = _STARTING_CODE
        elif schema.get("type") == "object":
            settings[name] = {}
        elif widget_for(variants(schema, root), root) == "value":
            settings[name] = PREV
    return settings
