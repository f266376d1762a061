"""Draws and removes edges and attachments."""

from collections.abc import Iterable

import networkx as nx

from ...runtime.catalog import installed_node_types
from ...runtime.flow.document import END, START
from ...runtime.flow.errors import refusal
from ...runtime.flow.values import JsonObject, is_list
from .outline import Outline, entries, kind_of, objects
from .widgets import variants


def connect(outline: Outline, source: str, port: str | None, target: str) -> None:
    (owner, first), (other, second) = outline.locate(source), outline.locate(target)
    if owner != other:
        cure = "Wire the frame itself. Nodes inside it can read earlier ones by name."
        raise refusal("unknown_node", f"A wire cannot cross the side of a frame. {cure}")
    if second == START or first == END:
        raise refusal("schema", "Wires lead from Start to End: none enters Start or leaves End.")
    graph = outline.graphs[owner]
    order: nx.DiGraph[str] = nx.DiGraph()
    order.add_nodes_from((first, second))
    order.add_edges_from((str(e.get("from")), str(e.get("to"))) for e in objects(graph, "edges"))
    if nx.has_path(order, second, first):
        cure = "To repeat nodes, put them in a loop."
        raise refusal("cycle", f"That wire would lead back to '{first}'. {cure}")
    if not any(_is(edge, first, port, second) for edge in objects(graph, "edges")):
        named = {} if port is None else {"port": port}
        entries(graph, "edges").append({"from": first, **named, "to": second})


def disconnect(outline: Outline, source: str, port: str | None, target: str) -> None:
    (owner, first), (_, second) = outline.locate(source), outline.locate(target)
    graph = outline.graphs[owner]
    _remove(graph, (e for e in objects(graph, "edges") if _is(e, first, port, second)))


def is_wired(outline: Outline, node_id: str) -> bool:
    return bool(_touching(outline.graphs[outline.owners[node_id]], node_id))


def is_attached(outline: Outline, node_id: str) -> bool:
    return any(node_id in attached(*socket) for socket in outline.sockets())


def isolate(outline: Outline, *node_ids: str) -> None:
    """Remove every edge that touches one of the nodes."""
    by_owner: dict[str, list[str]] = {}
    for node_id in node_ids:
        by_owner.setdefault(outline.owners[node_id], []).append(node_id)
    for owner, ids in by_owner.items():
        _remove(outline.graphs[owner], _touching(outline.graphs[owner], *ids))


def follow_ports(
    outline: Outline, node_id: str, before: tuple[str, ...], after: tuple[str, ...]
) -> None:
    """Keep the edges of a port that was renamed, and drop those of one that was removed."""
    graph = outline.graphs[outline.owners[node_id]]
    gone, new = [p for p in before if p not in after], [p for p in after if p not in before]
    if len(gone) != 1 or not after:
        return
    edges = [
        e for e in objects(graph, "edges") if (e.get("from"), e.get("port")) == (node_id, *gone)
    ]
    if not new:
        _remove(graph, edges)
    for edge in edges if new else ():
        edge["port"] = new[0]


def attach(outline: Outline, host_id: str, setting: str, node_id: str) -> None:
    host, node = (outline.nodes[outline.locate(key)[1]] for key in (host_id, node_id))
    host_kind, kind = kind_of(host), kind_of(node)
    role = host_kind and host_kind.settings()[setting].attaches
    if host is node or not (host_kind and kind and role in kind.roles):
        fitting = sorted(k.type for k in installed_node_types().values() if role in k.roles)
        message = f"'{node_id}' cannot be attached to '{host_id}' as a {role}."
        raise refusal("schema", f"{message} These types can: {', '.join(fitting)}.")
    calls: nx.DiGraph[str] = nx.DiGraph()
    calls.add_nodes_from((host_id, node_id))
    calls.add_edges_from((h["id"], str(n)) for h, s in outline.sockets() for n in attached(h, s))
    if nx.has_path(calls, node_id, host_id):
        raise refusal("cycle", f"'{node_id}' already calls '{host_id}', so they would never stop.")
    schema = host_kind.model_json_schema()
    if not any(v.get("type") == "array" for v in variants(schema["properties"][setting], schema)):
        host[setting] = node_id
    elif node_id not in (ids := attached(host, setting)):
        host[setting] = [*ids, node_id]
    # A node that is dropped into a frame is wired as a step, which an attached one seldom is.
    graph = outline.graphs[owner := outline.owners[node_id]]
    as_dropped = [{"from": START, "to": node_id}, {"from": node_id, "to": END}]
    if owner and _touching(graph, node_id) == as_dropped:
        isolate(outline, node_id)


def detach(host: JsonObject, setting: str, node_id: str) -> None:
    if node_id not in (ids := attached(host, setting)):
        return
    if others := [other for other in ids if other != node_id]:
        host[setting] = others
    else:
        del host[setting]


def attached(host: JsonObject, setting: str) -> list[str]:
    value = host.get(setting)
    return value if is_list(value) else [value] if value else []


def _is(edge: JsonObject, source: str, port: str | None, target: str) -> bool:
    return (edge.get("from"), edge.get("port"), edge.get("to")) == (source, port, target)


def _touching(graph: JsonObject, *node_ids: str) -> list[JsonObject]:
    ids, edges = set(node_ids), objects(graph, "edges")
    return [e for e in edges if str(e.get("from")) in ids or str(e.get("to")) in ids]


def _remove(graph: JsonObject, edges: Iterable[JsonObject]) -> None:
    if doomed := set(map(id, edges)):
        graph["edges"] = [edge for edge in graph["edges"] if id(edge) not in doomed]
