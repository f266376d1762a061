// The browser owns the drag. Finished gestures go up, and only what changed comes down.
import { createElement as h, memo, useEffect, useMemo, useRef, useState } from "react";
import { ReactFlow, ReactFlowProvider, useReactFlow } from "@xyflow/react";
import "@xyflow/react/base.css";
import { act, bindActions, isSocket, wireOf } from "./actions.js";
import { Grid, Overview, SelectionBar, Tools } from "./controls.js";
import { MANY, Note, drawNodes, drawWires, nodeType } from "./drawing.js";
import { PickerHost } from "./picker.js";
import { HelpSheet, actionOf, isTyping } from "./shortcuts.js";
import { current, isSending, keepLinked, send, server, subscribe } from "./store.js";
import { viewing } from "./viewing.js";
import { flushTyping, rowOf } from "./widgets.js";

const GRID = [4, 4];
const DELETE_KEYS = ["Backspace", "Delete"];
const DRAGGED_TYPE = "application/x-wirework-node";
const [NODES_FOR_A_MAP, PANEL_MS, LEAST_PULL] = [16, 80, 24];
const FIRST_FIELD = ".panel .field :is(input, select, [contenteditable=true])";

const pointOf = (event) => {
  const { clientX: x, clientY: y } = event.changedTouches?.[0] ?? event;
  return { x, y };
};

/** The server removes a node or a wire, so that one whose removal it refuses stays. */
function withoutRemovals(changes) {
  for (const removal of changes.getByType("remove")) changes.remove(removal);
  return (old) => changes.applyTo(old);
}

function focusField(key) {
  const row = rowOf(key);
  row?.closest("details")?.setAttribute("open", "");
  row?.scrollIntoView({ block: "center" });
  const control = row?.querySelector("[contenteditable=true], select, input:not(.name)");
  (row
    ? (control ?? row.querySelector("input, button"))
    : document.querySelector(FIRST_FIELD)
  )?.focus();
}

/** Unless the person has already gone on to another field. */
function beginIn(key) {
  if (!document.activeElement.matches("body, button")) return;
  const control = rowOf(key)?.querySelector("input, select, [contenteditable=true]");
  control?.focus();
  control?.select?.();
}

const showStep = (id) =>
  document.querySelector(`[data-step="${CSS.escape(id)}"]`)?.scrollIntoView({ block: "nearest" });

function makeBoard(flow, element, { setNodes, setEdges, setMap, setHelp }) {
  const view = viewing(flow, element);
  let [chosen, page, pointer, pulledFrom] = [""];
  const select = (ids) => setNodes((old) => drawNodes(old, current(), { select: ids }));
  const actions = bindActions(flow, view, {
    select,
    toggleMap: () => setMap((isShown) => !isShown),
    showHelp: () => setHelp(true),
  });

  function moveOf({ id, position }) {
    const node = flow.getNode(id);
    const home = view.corner(node.parentId);
    const [x, y] = [home.x + position.x, home.y + position.y];
    const grip = { x: x + Math.min(node.width, 200) / 2, y: y + 28 };
    const stays = node.type === "terminal" || node.type === "note";
    const owner = stays ? (node.parentId ?? "") : view.frameAt(grip, id);
    return [id, owner, x - view.corner(owner).x, y - view.corner(owner).y];
  }

  const isLoose = ({ id, type }) =>
    type === "card" && !flow.getEdges().some((wire) => wire.source === id || wire.target === id);
  let [isInsertable, aimed] = [false];

  function draw(news) {
    const views = current();
    if (!views.nodes) return;
    const ids = news.select?.filter((id) => id in views.nodes);
    if (ids) chosen = ids.length === 1 ? ids[0] : "";
    const redraw = (news.redraw || news.reset) && !isSending();
    setNodes((old) => drawNodes(old, views, { redraw, select: ids }));
    setEdges((old) => drawWires(old, views));
    const soon = (work, given) => setTimeout(() => element.current && work(given), PANEL_MS);
    if (page !== (page = location.pathname)) {
      setMap(Object.keys(views.nodes).length > NODES_FOR_A_MAP);
      view.frameFlow();
      // A panel that the page comes back with has yet to take its room.
      if (views.where.panel) soon(view.frameFlow);
    }
    if (!news.reset && news.patch?.form?.key) document.querySelector(".panel .content")?.scrollTo(0, 0);
    if (news.step) soon(showStep, news.step);
    if ("focus" in news) soon(focusField, news.focus);
    if (news.begin) soon(beginIn, news.begin);
    if (news.fit) soon(view.settle);
    else if (news.reveal) soon(news.follow ? view.follow : view.reveal, news.reveal);
  }

  const listeners = {
    keydown(event) {
      const isLeaving = event.key === "Escape" && event.target.closest?.(".panel, .sticky");
      // In code, Escape and then Tab goes on to the next field.
      if (
        isLeaving &&
        !event.target.closest(".code") &&
        !document.querySelector(".cm-tooltip, dialog")
      )
        actions.leave();
      const action = actionOf(event);
      if (!action) return;
      event.preventDefault();
      event.stopPropagation();
      flushTyping(true);
      act(action);
    },
    paste(event) {
      const text = event.clipboardData.getData("text/plain");
      if (isTyping(event) || !text) return;
      const { x, y } = pointer ?? view.middle();
      send({ op: "paste", text, ...view.spot({ x: x - 80, y: y - 24 }, pointer ? undefined : "") });
    },
    dragstart(event) {
      const type = event.target.dataset?.nodeType;
      if (type) event.dataTransfer.setData(DRAGGED_TYPE, type);
    },
    dragend: () => view.aimAtWire(),
    click(event) {
      const type = event.target.closest?.("[data-node-type]")?.dataset.nodeType;
      if (type) actions.addAfter(type);
    },
    focus: (event) => event.target === window && server.onCommand("refresh"),
  };

  const handlers = {
    onNodesChange(changes) {
      setNodes(withoutRemovals(changes));
      const moved = changes.getByType("position").filter((c) => c.dragging === false);
      if (moved.length)
        send({ op: "move", moves: moved.map(moveOf), wire: aimed && wireOf(aimed) });
      if (moved.length) aimed = view.aimAtWire();
      for (const { id, dimensions, resizing } of changes.getByType("dimensions"))
        if (resizing === false) send({ op: "resize", id, ...dimensions });
    },
    onEdgesChange: (changes) => setEdges(withoutRemovals(changes)),
    onNodeDragStart: (_, node, nodes) => (isInsertable = nodes.length === 1 && isLoose(node)),
    onNodeDrag: (event) => isInsertable && (aimed = view.aimAtWire(pointOf(event))),
    onDelete({ nodes, edges }) {
      // A node's wires go with it, and naming them all would only make the message long.
      const ids = nodes.map((node) => node.id);
      send({ op: "delete", nodes: ids, wires: edges.filter((wire) => wire.selected).map(wireOf) });
    },
    isValidConnection: (wire) => isSocket(wire.sourceHandle) === (wire.targetHandle === "role"),
    onConnect: (wire) => send({ op: "connect", wire: wireOf(wire) }),
    onConnectStart: (event) => (pulledFrom = pointOf(event)),
    onConnectEnd(event, { isValid, fromHandle: from }) {
      const point = pointOf(event);
      const under = document.elementFromPoint(point.x, point.y);
      if (isValid || !from || from.id === "role" || !under?.closest(".react-flow")) return;
      // A wire may be let go anywhere on a card.
      const other = under.closest(".card, .head, .terminal")?.closest(".react-flow__node")
        .dataset.id;
      const isForward = from.type === "source";
      const loose = isForward
        ? { source: from.nodeId, sourceHandle: from.id }
        : { target: from.nodeId };
      const isPulled = Math.hypot(point.x - pulledFrom.x, point.y - pulledFrom.y) > LEAST_PULL;
      if (!other && isPulled) actions.addOnWire(loose, point);
      else if (other && other !== from.nodeId && isForward)
        send({ op: "connect", wire: { ...loose, target: other } });
    },
    onSelectionChange({ nodes }) {
      const id = nodes.length === 1 ? nodes[0].id : "";
      if (id !== chosen) server.onChoose((chosen = id));
    },
    onNodeClick(event, node) {
      const handle = event.target.closest(".source")?.dataset.handleid;
      if (handle) actions.addOnWire({ source: node.id, sourceHandle: handle });
      else if (node.id === chosen) server.onChoose(node.id);
    },
    onNodeDoubleClick: (_, node) => node.type !== "note" && server.onCommand("settings"),
    onMouseMove: (event) => (pointer = pointOf(event)),
    onMouseLeave: () => (pointer = undefined),
    onDragOver(event) {
      event.preventDefault();
      view.aimAtWire(pointOf(event));
    },
    onDrop(event) {
      event.preventDefault();
      const type = event.dataTransfer.getData(DRAGGED_TYPE);
      const wire = view.aimAtWire(pointOf(event));
      const owner = wire && (flow.getNode(wire.source).parentId ?? "");
      const at = view.spot(pointOf(event), owner);
      if (type) send({ op: "add", type, wire: wire && wireOf(wire), dropped: true, ...at });
    },
  };
  return { draw, listeners, handlers };
}

const Board = memo(({ renderers }) => {
  const flow = useReactFlow();
  const element = useRef();
  const [nodes, setNodes] = useState([]);
  const [edges, setEdges] = useState([]);
  const [hasMap, setMap] = useState(false);
  const [hasHelp, setHelp] = useState(false);
  const nodeTypes = useMemo(() => {
    const drawn = Object.entries(renderers).map(([type, render]) => [type, nodeType(render)]);
    return { ...Object.fromEntries(drawn), note: Note };
  }, []);
  const [isReady, setReady] = useState(false);
  const board = useMemo(
    () => isReady && makeBoard(flow, element, { setNodes, setEdges, setMap, setHelp }),
    [isReady],
  );

  useEffect(() => {
    if (!board) return;
    const mounted = new AbortController();
    for (const [name, listener] of Object.entries(board.listeners))
      window.addEventListener(name, listener, { capture: true, signal: mounted.signal });
    for (const stop of [subscribe(board.draw), keepLinked()])
      mounted.signal.addEventListener("abort", stop);
    board.draw({});
    return () => mounted.abort();
  }, [board]);

  const selected = nodes.filter((node) => node.selected);
  const wire = !selected.length && edges.find((edge) => edge.selected);
  const hasBar = wire || selected.length > 1 || selected[0]?.type === "note";
  return h(
    ReactFlow,
    {
      ...board.handlers,
      ref: element,
      nodes,
      edges,
      nodeTypes,
      onInit: () => setReady(true),
      onlyRenderVisibleElements: nodes.length > MANY,
      minZoom: 0.05,
      maxZoom: 1.75,
      snapToGrid: true,
      snapGrid: GRID,
      connectionRadius: 28,
      connectOnClick: false,
      deleteKeyCode: DELETE_KEYS,
      elevateNodesOnSelect: false,
      elevateEdgesOnSelect: false,
      zoomOnDoubleClick: false,
      attributionPosition: "top-right",
    },
    h(Grid),
    h(Tools),
    hasMap && h(Overview),
    hasBar &&
      h(SelectionBar, { count: selected.length, isWire: wire && wire.kind !== "attachment" }),
    hasHelp && h(HelpSheet, { onDismiss: () => setHelp(false) }),
  );
});

export function Canvas({ card, frame, terminal, ...handlers }) {
  Object.assign(server, handlers);
  const [renderers] = useState({ card, frame, terminal });
  return h(ReactFlowProvider, null, h(Board, { renderers }), h(PickerHost));
}
