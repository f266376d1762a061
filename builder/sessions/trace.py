"""What each node did in a run, from its events or from its journal."""

import re
from dataclasses import dataclass, field, replace
from time import time

from ...runtime.flow.document import ERROR, Flow
from ...runtime.flow.events import Event, Result, Usage, Wait
from ...runtime.flow.values import Json, JsonObject
from ...runtime.store.records import RunRecord
from ...runtime.telemetry import spans
from ..editing.widgets import ABSENT

STAND_IN, ALONE = "Stands in for a node of the canvas.", "One node of the canvas, run alone."
"""The descriptions by which the studio knows what it has derived, also in a stored run."""
_STATUS = {
    "node_started": "running",
    "node_finished": "succeeded",
    "node_failed": "failed",
    "node_retrying": "running",
    "node_skipped": "skipped",
    "node_stopped": "stopped",
}


@dataclass(slots=True)
class Step:
    """One execution of a node."""

    path: str
    status: str = "running"
    input: Json = ABSENT
    settings: Json = None
    output: Json = ABSENT
    ports: tuple[str, ...] = ()
    error: str = ""
    text: str = ""
    thought: str = ""
    calls: dict[str, JsonObject] = field(default_factory=dict[str, JsonObject])
    usage: Usage | None = None
    began_at: float | None = None
    seconds: float | None = None


class Trace:
    def __init__(self, flow: Flow) -> None:
        self.result = Result("", "running")
        self.input: Json = ABSENT
        self.names: JsonObject = {}
        """What its expressions saw as `run` and `state`."""
        self.flow, self.is_alone = flow, flow.fields.description == ALONE
        specs = flow.nodes.values()
        self.stand_ins = {s.id for s in specs if s.common.get("description") == STAND_IN}
        self.usage: dict[str, Usage] = {}
        """By node, with what the nodes inside it or attached to it used."""
        self.total = Usage()
        self.warnings: dict[str, None] = {}
        self.steps: dict[str, list[Step]] = {}
        """By node, in the order in which they started."""
        self.said: list[str] = []
        self.is_driven = False
        """Whether this process is working on the run, and so hears its events."""
        self.changes = 0
        self.record: RunRecord | None = None
        """The run's row, as it was just before its journal was last read."""
        self._by_path: dict[str, Step] = {}
        self._open: dict[str, Step] = {}
        self._sub_flows = {spec.id for spec in flow.nodes.values() if any(spec.sub_flows())}

    def at(self, path: str) -> Step | None:
        return self._by_path.get(path)

    def _spend(self, path: str, usage: Usage) -> None:
        self.total.add(usage)
        parts = path.split("/")
        for depth, part in enumerate(parts):
            self.usage.setdefault(node := _node_in(part), Usage()).add(usage)
            if step := self._by_path.get("/".join([*parts[:depth], part.partition("[")[0]])):
                step.usage = step.usage or Usage()
                step.usage.add(usage)
            if node in self._sub_flows:
                break

    def _step(self, path: str) -> Step | None:
        """None within a sub-flow, whose nodes are not on this canvas."""
        if path not in self._by_path:
            *outer, node = map(_node_in, path.split("/"))
            if self._sub_flows.intersection(outer):
                return None
            self.steps.setdefault(node, []).append(self._by_path.setdefault(path, Step(path)))
        return self._by_path[path]

    def hear(self, event: Event) -> None:
        self.changes += 1
        if event.type == "run_started":
            self.result, self.input = Result(event.run_id, "running"), event.input
            self.is_driven = True
        elif event.result:
            self.is_driven = False
            self.settle(event.result)
        elif event.wait:
            self.result.waits.append(event.wait)
        elif event.usage and event.path:
            self._spend(event.path, event.usage)
        elif event.type == "warning":
            self.warnings[event.text] = None
        elif event.type == "say":
            self.said.append(event.text)
        elif event.path and (step := self._step(event.path)):
            self._advance(step, event)
        if self.result.waits and event.type in ("node_finished", "node_failed", "node_stopped"):
            within = f"{event.path}/"
            self.result.waits = [w for w in self.result.waits if not w.path.startswith(within)]

    def _advance(self, step: Step, event: Event) -> None:
        step.status = _STATUS.get(event.type, step.status)
        match event.type:
            case "node_started":
                step.input, step.settings, step.began_at = event.input, event.settings, time()
                step.error = step.text = step.thought = ""
            case "text":
                step.text += event.text
            case "reasoning":
                step.thought += event.text
            case "tool_call" | "tool_result" if call := event.call:
                shown = step.calls.setdefault(call["id"], {"tool": call["name"]})
                shown |= {"args": call["args"]} if "args" in call else {}
                shown |= {"result": event.text} if event.type == "tool_result" else {}
            case "text_discarded":
                step.text = ""
            case "node_finished":
                step.output, step.ports, step.error = event.output, event.ports or (), ""
                if ERROR in step.ports:
                    step.status, step.error = "failed", event.output["error"]
            case "node_failed":
                step.error, step.ports = event.error or "", (ERROR,)
            case _:
                step.error = event.error or step.error
        if step.status == "running":
            self._open[step.path] = step
        elif self._open.pop(step.path, None) and step.began_at:
            step.seconds = time() - step.began_at

    def read(self, stored: spans.Trace) -> None:
        """Add what other processes did. The journal has each node's output, and not its input."""
        self.input = stored.mask(stored.root.input)
        self.usage, self.total = {}, replace(stored.root.usage)
        for span, _ in stored.root.walk():
            if span.kind not in ("node", "tool"):
                continue
            has_ended = span.status in ("succeeded", "failed")
            is_waiting = span.status == "waiting"
            step = self._step(span.path) if has_ended or is_waiting else self.at(span.path)
            if not step:
                continue
            if is_waiting:
                self._open[step.path] = step
            if span.usage.total_tokens:
                step.usage = replace(span.usage)
                self.usage.setdefault(span.node, Usage()).add(span.usage)
            if has_ended:
                self._open.pop(step.path, None)
                step.status, step.error = span.status, stored.mask(span.error)
                step.ports = (ERROR,) if span.error else span.ports
                if not span.error:
                    step.output = stored.mask(span.output)
                step.seconds = span.seconds if step.seconds is None else step.seconds

    def settle(self, result: Result) -> None:
        self.result = Result(
            *(result.run_id, result.status, result.output, result.error),
            list(result.waits),
            result.usage,
        )
        self.changes += 1
        for wait in result.waits:
            if step := self._step(_path_of(wait)):
                self._open[step.path] = step
        if result.status != "running":
            for step in self._open.values():
                step.status = "waiting" if result.status == "waiting" else "stopped"

    def status_of(self, node: str) -> str:
        """One word for all of a node's executions."""
        if any(wait.node == node for wait in self.result.waits):
            return "waiting"
        found = {step.status for step in self.steps.get(node, ())}
        order = "running", "waiting", "failed", "stopped", "succeeded", "skipped"
        return next((status for status in order if status in found), "")


def _node_in(segment: str) -> str:
    return re.split(r"[\[:]", segment)[0]


def _path_of(wait: Wait) -> str:
    return wait.path.rpartition("/:")[0] or wait.path
