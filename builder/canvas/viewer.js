// A canvas that can only be looked at: the flow as it ran, with each node's status.
import { createElement as h, useEffect, useMemo, useState } from "react";
import { Background, Controls, ReactFlow } from "@xyflow/react";
import "@xyflow/react/base.css";

// The foot is left to the zoom buttons.
const FIT = { padding: { x: "2%", top: "16px", bottom: "52px" }, maxZoom: 1 };
const NO_MARK = {};

export function Viewer({ card, frame, terminal, scene, chosen, onChoose }) {
  const [nodeTypes] = useState(() => ({
    card: ({ data }) => card(data),
    frame: ({ data }) => frame(data),
    terminal: ({ data }) => terminal(data),
  }));
  const markOf = (item) => scene.marks?.[item.id] ?? NO_MARK;
  const [nodes, setNodes] = useState([]);
  useEffect(() => {
    setNodes((old) => {
      const measured = new Map(old.map((node) => [node.id, node.measured]));
      return (scene.nodes ?? []).map((node) => ({
        ...node,
        measured: measured.get(node.id),
        selected: node.id === chosen,
        data: { ...node.data, mark: markOf(node) },
      }));
    });
  }, [scene, chosen]);
  const edges = useMemo(
    () =>
      (scene.wires ?? []).map((wire) => ({
        ...wire,
        className: `${wire.kind} ${markOf(wire).status ?? ""}`,
      })),
    [scene],
  );
  return h(
    ReactFlow,
    {
      nodes,
      edges,
      nodeTypes,
      onNodesChange: (changes) => setNodes((old) => changes.applyTo(old)),
      onNodeClick: (_, node) => onChoose(node.id),
      fitView: true,
      fitViewOptions: FIT,
      minZoom: 0.1,
      nodesDraggable: false,
      nodesConnectable: false,
      nodesFocusable: false,
      edgesFocusable: false,
      elementsSelectable: false,
      elevateNodesOnSelect: false,
      deleteKeyCode: null,
    },
    h(Background, { gap: 20, size: 1.5 }),
    h(Controls, { showInteractive: false, fitViewOptions: FIT, orientation: "horizontal" }),
  );
}
