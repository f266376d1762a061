"""One tab's running of a flow: the input form, the run in view, and its waits."""

import asyncio
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from functools import partial

from ...runtime.flow.document import read_flow
from ...runtime.flow.errors import Refused, refusal
from ...runtime.flow.events import Wait
from ...runtime.flow.schemas import with_defaults
from ...runtime.flow.values import Json, JsonObject, is_object
from ...runtime.store.records import RunRecord
from ...runtime.telemetry.wording import duration
from ..editing.field import Field, read_key
from ..editing.slots import Slot, value_slots
from . import trials
from .editor import Editor
from .filling import INPUT_FORM, Filling, WaitCard, answer_slots
from .recall import UNKNOWN, outcome_of
from .trace import Trace
from .wording import moment

_MOST_WAITS, _MOST_SEARCHED = 10, 10
_THREAD_HELP = "Runs in one thread share their memory and state. Empty starts a new one each time."


@dataclass(frozen=True)
class PastRun:
    id: str
    status: str
    started: str
    note: str


def past_run(run: RunRecord) -> PastRun:
    took = duration(run.stopped_at - run.started_at) if run.stopped_at else ""
    return PastRun(run.id, run.status, moment(run.started_at), took)


class RunPanel:
    def __init__(self, editor: Editor) -> None:
        self._editor, self._studio, self._project = editor, editor.studio, editor.studio.project
        self._filling = Filling()
        self.trace: Trace | None = None
        self.opened = ""
        """The node whose input and output are in view."""
        self.back = 0
        """How many executions of it back from the latest."""
        self.openings = 0
        """Counts the calls of `open_form`, so that the page unfolds the form each time."""
        self.has_input = False
        """Whether the form has started a run, so that Run need not show it again."""
        self.history: list[PastRun] = []

    def _input_schema(self) -> JsonObject:
        return self._editor.draft.flow.fields.input or {}

    def _input_slots(self) -> list[Slot]:
        thread = Slot(("thread",), "Thread", "line", _THREAD_HELP, advanced=True)
        return [*value_slots(("input",), self._input_schema()), thread]

    def _wait(self, wait_id: str) -> Wait:
        for wait in self.trace.result.waits if self.trace else ():
            if wait.id == wait_id:
                return wait
        raise refusal("unknown_wait", "That question is no longer open.")

    def change(self, key: str, action: str, text: str) -> None:
        form, _ = read_key(key)
        slots = self._input_slots() if form == INPUT_FORM else answer_slots(self._wait(form))
        self._filling.change(key, action, text, slots)

    def input_fields(self) -> list[Field]:
        schema = self._input_schema()
        if INPUT_FORM not in self._filling.values and (
            given := with_defaults(schema, schema.get("default", {}))
        ):
            self._filling.values[INPUT_FORM] = {"input": deepcopy(given)}
        return self._filling.fields(INPUT_FORM, self._input_slots())

    def _input(self) -> Json:
        schema = self._input_schema()
        given = self._filling.filled(INPUT_FORM, self._input_slots(), "input", schema)
        if is_object(given) and (known := schema.get("properties")):
            return with_defaults(schema, {k: v for k, v in given.items() if k in known})
        return given

    def _document(self, unpinned: str = "") -> JsonObject:
        """The flow as it is on the canvas, saved or not. A node that is to run loses its pin."""
        self._editor.require_well_typed()
        draft = self._editor.draft
        pins, owners = draft.pins.of(draft.flow), self._editor.recall().owners
        while unpinned:
            pins.pop(unpinned, None)
            unpinned = owners.get(unpinned, "")
        return trials.with_pins(draft.document, pins)

    async def _run(self, document: JsonObject, given: Json) -> None:
        thread = self._filling.values.get(INPUT_FORM, {}).get("thread")
        await self._follow(document, partial(self._project.run, document, given, thread=thread))

    def open_form(self) -> None:
        self.openings += 1

    async def start(self) -> None:
        await self._run(self._document(), self._input())
        self.has_input = True

    async def start_alone(self, node: str) -> None:
        recall = self._editor.recall(but=node)
        with suppress(Refused):
            recall.input = self._input()
        scope = recall.latest(node)
        document = await asyncio.to_thread(trials.alone, self._document(node), node, scope)
        given = scope.lookup("input")
        await self._run(document, {} if given is UNKNOWN else given)
        self._editor.trials[node], self.opened, self.back = self._current(), node, 0

    async def fork(self, node: str) -> None:
        run_id = (self._editor.last_run or self._current()).result.run_id
        document = self._document(node)
        await self._follow(document, partial(self._project.fork, run_id, node, flow=document))

    async def _follow(self, document: JsonObject, start: Json) -> None:
        is_draft = document is self._editor.draft.document
        flow = (
            self._editor.draft.flow if is_draft else read_flow(document, self._project.catalog)[0]
        )
        await self._studio.drive(trace := Trace(flow), start)
        self._show(trace)
        await self.refresh()

    def _show(self, trace: Trace) -> None:
        self.trace, self.opened, self.openings = trace, "", 0
        if not trace.is_alone:
            self._editor.last_run, self._editor.trials = trace, {}

    def _current(self) -> Trace:
        if self.trace is None:
            raise refusal("unknown_run", "No run is open. Choose one under History.")
        return self.trace

    def pin(self, node: str) -> None:
        """Pin the output that is in view, or unpin."""
        pins, done = self._editor.draft.pins.all, self._current().steps.get(node)
        outcome = outcome_of(done[-1 - self.back % len(done)]) if done else None
        if not pins.pop(node, None) and outcome:
            pins[node] = outcome

    async def resume(self) -> None:
        trace = self._current()
        await self._studio.drive(trace, partial(self._project.resume, trace.result.run_id))

    async def answer(self, wait_id: str, approved: bool) -> None:
        trace, answer = self._current(), self._filling.answer(self._wait(wait_id), approved)
        resume = partial(self._project.resume, trace.result.run_id, wait=wait_id, answer=answer)
        await self._studio.drive(trace, resume)
        trace.result.waits = [other for other in trace.result.waits if other.id != wait_id]

    async def cancel(self) -> None:
        trace = self._current()
        trace.settle(await self._project.cancel(trace.result.run_id))

    async def _load(self, run_id: str) -> Trace:
        """With the version of the flow that it ran."""
        flow = await self._studio.stored_flow((await self._project.record(run_id)).version)
        return await self._studio.trace(run_id, flow)

    async def open(self, run_id: str) -> None:
        self._show(await self._load(run_id))

    async def recall_last_run(self) -> None:
        """So that expressions have values from the start."""
        await self.list_runs()
        for run in self.history[:_MOST_SEARCHED]:
            if not self._editor.last_run and not (trace := await self._load(run.id)).is_alone:
                self._editor.last_run = trace

    async def refresh(self) -> None:
        if self.trace:
            await self._studio.catch_up(self.trace, self.trace.result.run_id)

    async def list_runs(self) -> None:
        self.history = list(map(past_run, await self._project.runs(self._editor.draft.id)))

    def waits(self) -> list[WaitCard]:
        waits = self.trace.result.waits[:_MOST_WAITS] if self.trace else ()
        return [self._filling.card(wait, self._editor.draft.flow) for wait in waits]
