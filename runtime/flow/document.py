"""Reads a flow document into nodes, edges and graphs, keeping all that is right in a wrong one."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Annotated, Literal

from pydantic import Field, ValidationError

from .described import Described
from .errors import Problem, refusal, suggest
from .naming import FLOW_ID
from .node import Catalog, Container, Node
from .settings import Common, OptionalSchema, Setting, explain
from .values import Json, JsonObject, excerpt, is_list, is_object

MAX_FILE_BYTES = 10 * 2**20
MAX_NODES = 10_000
MAX_NESTING = 32
START, END, ERROR = "start", "end", "error"
NODE_ID = "[A-Za-z_][A-Za-z0-9_]*"
RESERVED = frozenset(
    {START, END, "result", "call", "secrets", "input", "prev", "state", "run", "self"}
    | {"and", "or", "not", "in", "is", "if", "elif", "else", "for", "endif", "endfor"}
    | {"true", "false", "none", "null", "True", "False", "None"}
)
# Not every reader of JSON Schema knows Unicode's classes.
_PORTABLE_ID = Field(json_schema_extra={"pattern": r"^\w[\w.-]*$"})


class Edge(Described):
    """An order between two nodes of one graph."""

    source: str = Field(alias="from")
    port: str | None = None
    """Which of the source's named ports it leaves from."""
    target: str = Field(alias="to")


class GraphFields(Described):
    """Nodes, and the edges between them, from `start` to `end`."""

    nodes: list[Json]
    edges: list[Json]
    output: Json = None
    """The result. The default is `prev` at `end`."""


class FlowFields(GraphFields):
    """A Wirework flow."""

    schema_url: str | None = Field(default=None, alias="$schema")
    format: Literal[1]
    id: Annotated[str, Field(pattern=FLOW_ID.pattern, max_length=FLOW_ID.longest), _PORTABLE_ID]
    """The name by which it is run."""
    name: str | None = None
    description: str | None = None
    input: OptionalSchema = None
    """A JSON Schema for the input. Its defaults are filled in."""
    output_schema: OptionalSchema = None
    """A JSON Schema for the result."""
    state: JsonObject = {}
    """Defaults for the thread's state."""
    triggers: list[Json] | JsonObject = []
    """The schedules and webhooks that start it, once they are switched on."""
    scorers: list[Json] = []
    """What scores its runs, such as `[{"type": "relevance", "sample": 0.1}]`."""
    layout: JsonObject = {}
    """What only the canvas needs."""


@dataclass(slots=True, weakref_slot=True, eq=False)
class NodeSpec:
    """A node as written."""

    id: str
    kind: type[Node] | None
    """None if the type is unknown."""
    settings: JsonObject
    """Its type's settings, with the defaults that are expressions."""
    common: JsonObject
    authored: Node | None
    """None if a setting is wrong."""
    body: Graph | None = None
    _marked: list[tuple[str, Setting, Json]] | None = field(default=None, init=False, repr=False)

    def marked_settings(self) -> list[tuple[str, Setting, Json]]:
        """The name, marks and value of each known setting that it has."""
        if self._marked is None:
            marks = (self.kind.settings() if self.kind else {}) | Common.settings()
            given = (self.settings | self.common).items()
            self._marked = [(name, marks[name], value) for name, value in given if name in marks]
        return self._marked

    def attachments(self) -> Iterator[tuple[str, str, str]]:
        """The setting, role and id of each node that is attached to this one."""
        for name, mark, value in self.marked_settings():
            if mark.attaches:
                ids = value if is_list(value) else [value]
                yield from ((name, mark.attaches, id) for id in ids if isinstance(id, str))

    def sub_flows(self) -> Iterator[tuple[str, str]]:
        """The setting and id of each flow that it runs."""
        for name, mark, value in self.marked_settings():
            if mark.widget == "flow" and isinstance(value, str):
                yield name, value


@dataclass(slots=True, eq=False)
class Graph:
    nodes: dict[str, NodeSpec]
    edges: list[Edge]
    has_output: bool
    output: Json


@dataclass(slots=True, eq=False)
class Flow:
    id: str
    fields: FlowFields
    graph: Graph
    nodes: dict[str, NodeSpec]
    """Every node, at any depth."""
    document: JsonObject


class Known:
    """The parts of a flow that were read without a problem. Threads may share it."""

    def __init__(self) -> None:
        self.nodes: dict[str, NodeSpec] = {}
        """By the text of each."""
        self.edges: dict[str | None, tuple[list[Json], list[Edge]]] = {}
        """By the owner of each graph: its latest edges, as given and as read."""

    def keep_only(self, flow: Flow) -> None:
        self.nodes = {k: s for k, s in self.nodes.copy().items() if flow.nodes.get(s.id) is s}
        self.edges = {}


def id_mistake(node_id: Json) -> str | None:
    """Why this cannot be a node's id."""
    if not (isinstance(node_id, str) and re.fullmatch(NODE_ID, node_id)):
        rule = "Use letters, digits and _, and do not start with a digit."
        return f"{excerpt(node_id)} cannot be a node's id. {rule}"
    if node_id in RESERVED:
        return f"'{node_id}' is a reserved name. Give the node another id."
    return None


def require_flow(document: Json) -> JsonObject:
    """Refuse what is not a flow at all, or is one of a later format."""
    if not (is_object(document) and document.keys() & {"format", "nodes", "edges"}):
        keys = '"format", "id", "nodes" and "edges"'
        message = f"A flow is an object with the keys {keys}, not {excerpt(document)}."
        raise refusal("schema", message)
    if isinstance(version := document.get("format"), int) and version > 1:
        message = f"The flow has format {version}, and this Wirework reads format 1. Upgrade it."
        raise refusal("schema", message)
    return document


def read_flow(
    document: Json, catalog: Catalog, known: Known | None = None
) -> tuple[Flow, list[Problem]]:
    """The flow, and the problems in its form. It is refused outright only if it cannot be read.

    Whoever reads a flow again and again passes the same `known`, which spares unchanged parts.
    """
    document = require_flow(document)
    reader = _Reader(catalog, known)
    fields = reader.fields(FlowFields, document, None, "")
    graph = reader.graph(fields, None, 0)
    return Flow(str(document.get("id")), fields, graph, reader.nodes, document), reader.problems


class _Reader:
    def __init__(self, catalog: Catalog, known: Known | None) -> None:
        self.catalog, self.known = catalog, known
        self.nodes: dict[str, NodeSpec] = {}
        self.problems: list[Problem] = []
        self.count = 0

    def fields[M: Described](
        self, model: type[M], given: JsonObject, node: str | None, prefix: str
    ) -> M:
        """The model, without the keys that are wrong."""
        try:
            return model.model_validate(given)
        except ValidationError as invalid:
            keys = [known.alias or name for name, known in model.model_fields.items()]
            for place, message in explain(invalid.errors(), given, keys):
                self.problems.append(Problem("schema", message, node, prefix + place))
            wrong = {error["loc"][0] for error in invalid.errors()}
            return model.model_construct(**{k: given[k] for k in keys if k in given.keys() - wrong})

    def graph(self, fields: GraphFields, owner: str | None, depth: int) -> Graph:
        if depth > MAX_NESTING:
            raise refusal("too_large", f"'{owner}' is nested more than {MAX_NESTING} levels deep.")
        prefix = "body." if owner else ""
        graph = Graph({}, [], "output" in fields.model_fields_set, fields.output)
        self.count += len(getattr(fields, "nodes", ()))
        if self.count > MAX_NODES:
            message = f"The flow has more than {MAX_NODES:,} nodes. Move some into sub-flows."
            raise refusal("too_large", message)
        for place, given in self.objects(fields, "nodes", owner, prefix):
            if spec := self.known_node(given, owner, place, depth):
                graph.nodes[spec.id] = spec
        graph.edges = self.edges(fields, owner, prefix)
        return graph

    def edges(self, fields: GraphFields, owner: str | None, prefix: str) -> list[Edge]:
        listed: list[Json] = getattr(fields, "edges", [])
        if self.known and (last := self.known.edges.get(owner)) and last[0] == listed:
            return last[1]
        distinct: dict[tuple[str, str | None, str], Edge] = {}
        problems = len(self.problems)
        for place, given in self.objects(fields, "edges", owner, prefix):
            edge = self.fields(Edge, given, owner, f"{place}.")
            if {"source", "target"} <= edge.model_fields_set:
                distinct.setdefault((edge.source, edge.port, edge.target), edge)
        edges = list(distinct.values())
        if self.known and len(self.problems) == problems:
            self.known.edges[owner] = listed, edges
        return edges

    def objects(
        self, fields: GraphFields, key: str, owner: str | None, prefix: str
    ) -> Iterator[tuple[str, JsonObject]]:
        for index, given in enumerate(getattr(fields, key, ())):
            place = f"{prefix}{key}[{index}]"
            if is_object(given):
                yield place, given
            else:
                message = f"{excerpt(given)} should be an object."
                self.problems.append(Problem("schema", message, owner, place))

    def known_node(
        self, given: JsonObject, owner: str | None, place: str, depth: int
    ) -> NodeSpec | None:
        if self.known is None or "body" in given:
            return self.node(given, owner, place, depth)
        if (spec := self.known.nodes.get(text := repr(given))) and spec.id not in self.nodes:
            return self.nodes.setdefault(spec.id, spec)
        problems = len(self.problems)
        if (spec := self.node(given, owner, place, depth)) and len(self.problems) == problems:
            self.known.nodes[text] = spec
        return spec

    def node(self, given: JsonObject, owner: str | None, place: str, depth: int) -> NodeSpec | None:
        settings = dict(given)
        node_id, type_name = settings.pop("id", None), settings.pop("type", None)
        if not isinstance(node_id, str):
            self.problems.append(Problem("schema", "A node needs an 'id', as text.", owner, place))
            return None

        def report(code: str, message: str, setting: str) -> None:
            self.problems.append(Problem(code, message, node_id, setting))

        if mistake := id_mistake(node_id):
            report("schema", mistake, "id")
            if node_id in (START, END):
                return None
        if node_id in self.nodes:
            report("duplicate_id", f"Two nodes have the id '{node_id}'. Rename one.", "id")
            return None
        common = {key: settings.pop(key) for key in Common.settings() if key in settings}
        for setting, message in Common.mistakes(common) if common else ():
            report("schema", message, setting)
        kind = self.catalog.get(type_name) if isinstance(type_name, str) else None
        spec = self.nodes[node_id] = NodeSpec(node_id, kind, settings, common, None)
        if kind is None:
            hint = suggest(type_name, self.catalog)
            if isinstance(type_name, str):
                report("unknown_type", f"There is no node type '{type_name}'.{hint}", "type")
            else:
                report("schema", f"A node needs a 'type', as text.{hint}", "type")
            return spec
        if issubclass(kind, Container):
            if is_object(body := settings.pop("body", None)):
                fields = self.fields(GraphFields, body, node_id, "body.")
                spec.body = self.graph(fields, node_id, depth + 1)
            else:
                report("schema", "It needs a 'body': an object with 'nodes' and 'edges'.", "body")
        spec.settings = kind.expression_defaults() | settings
        mistakes = list(kind.mistakes(spec.settings))
        for setting, message in mistakes:
            report("schema", message, setting)
        if not mistakes:
            spec.authored = kind.authored(spec.settings)
        return spec
