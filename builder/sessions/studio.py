"""What all pages share: the project, its drafts, and the runs that were started here."""

import asyncio
from collections.abc import Callable, Coroutine
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

from sqlalchemy import Connection

from ...runtime.catalog import installed_node_types
from ...runtime.config import Config
from ...runtime.flow.document import Flow, read_flow
from ...runtime.flow.errors import refusal
from ...runtime.flow.events import Event, Result
from ...runtime.flow.naming import FLOW_ID, words_in
from ...runtime.flow.values import JsonObject
from ...runtime.project import Project
from ...runtime.runs.library import parse_flow, read_bytes, replace_file
from ...runtime.runs.stored import StoredRun
from ...runtime.store.database import Database, StoreError
from ...runtime.store.records import get_documents
from ...runtime.tools.toolbox import Toolbox
from ..editing.nodes import free_name
from ..editing.slots import Choices
from .draft import Draft, draft_path
from .trace import Trace

_MOST_TRACES = 20
_SECONDS_TO_REFUSE = 0.5


def _names_of(stored: StoredRun) -> JsonObject:
    return {"run": stored.info().for_expressions(), "state": stored.state}


class Studio:
    def __init__(self, project: Project) -> None:
        self.project = project
        self._drafts: dict[str, Draft] = {}
        self._traces: dict[str, Trace] = {}
        self._tasks: set[asyncio.Task[Result]] = set()

    def draft(self, flow_id: str) -> Draft:
        if flow_id not in self._drafts:
            self._drafts[flow_id] = Draft(self.project, flow_id)
        self._drafts[flow_id].refresh()
        return self._drafts[flow_id]

    def choices(self) -> Choices:
        tools = self.project.services.get(Toolbox).all()
        return Choices(
            {name: (tool.description, tool.params) for name, tool in tools.items()},
            [file.id for file in self.project.library.files() if not file.problem],
            self.project.services.get(Config).options.default_model,
        )

    async def read[T](self, query: Callable[[Connection], T]) -> T:
        try:
            return await self.project.services.get(Database).read(query)
        except StoreError as error:
            raise refusal("store", str(error)) from None

    async def stored_flow(self, version: str) -> Flow:
        """A flow as it was when a run began."""
        documents = await self.read(partial(get_documents, version=version))
        return (await asyncio.to_thread(read_flow, documents[0], self.project.catalog))[0]

    def add(self, document: JsonObject, name: str) -> str:
        """Save a flow under a free id that is like `name`, so that nothing is replaced."""
        base = name if FLOW_ID.allows(name) else "_".join(words_in(name.lower()))
        files = self.project.library.files()
        taken = {name for file in files for name in (file.id, file.path.stem)}
        flow_id = free_name(base[:90] or "flow", taken)
        self.project.library.save(document | {"id": flow_id})
        self.drop_draft(flow_id)
        return flow_id

    def drop_draft(self, flow_id: str) -> None:
        self._drafts.pop(flow_id, None)
        draft_path(self.project, flow_id).unlink(missing_ok=True)

    def duplicate(self, flow_id: str) -> str:
        draft = self.draft(flow_id)
        name = f"{draft.flow.fields.name or flow_id} (copy)"
        return self.add(draft.document | {"name": name}, f"{flow_id}_copy")

    def delete(self, flow_id: str) -> Path:
        """Give the place of a copy of its file, from which it can be imported again."""
        path, data = self.project.library.find(flow_id).path, self.project.services.get(Config)
        kept = data.data_folder() / "deleted" / f"{path.stem}-{datetime.now():%Y%m%d-%H%M%S}.json"
        replace_file(kept, read_bytes(path))
        try:
            path.unlink()
        except OSError as error:
            raise refusal("not_saved", f"{path.name} was not deleted: {error.strerror}.") from None
        self.drop_draft(flow_id)
        return kept.relative_to(self.project.root)

    def create(self, name: str) -> str:
        name = name.strip() or "Untitled flow"
        layout = {"start": [0, 0], "end": [388, 0]}
        blank: JsonObject = {"format": 1, "name": name, "nodes": [], "edges": [], "layout": layout}
        return self.add(blank, name.lower())

    def take_in(self, data: bytes, file_name: str) -> str:
        """Import a flow file. One with problems is let in, so that it can be mended here."""
        flow, _ = read_flow(parse_flow(data, file_name), installed_node_types())
        given = flow.document.get("id")
        name = given if isinstance(given, str) else file_name.removesuffix(".json")
        return self.add(flow.document, name)

    async def drive(self, trace: Trace, start: Callable[..., Coroutine[Any, Any, Result]]) -> None:
        """Return once a run is under way, or raise its refusal. The run outlives the page."""
        started = asyncio.Event()

        def hear(event: Event) -> None:
            trace.hear(event)
            started.set()

        task = asyncio.create_task(start(on_event=hear))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        task.add_done_callback(lambda _: started.set())
        # An answer to a run that is going on brings no event to this listener.
        is_live = trace.result.run_id and trace.result.status == "running"
        waiting = asyncio.create_task(started.wait())
        await asyncio.wait([waiting], timeout=_SECONDS_TO_REFUSE if is_live else None)
        waiting.cancel()
        if task.done():
            task.result()
        self._remember(trace)

    async def trace(self, run_id: str, flow: Flow) -> Trace:
        trace = self._traces.get(run_id) or Trace(flow)
        await self.catch_up(trace, run_id)
        self._remember(trace)
        return trace

    async def catch_up(self, trace: Trace, run_id: str) -> None:
        if trace.is_driven:
            return
        changes, record = trace.changes, await self.project.record(run_id)
        # Each stop has a time of its own, so a run that waits anew differs too.
        if record == trace.record and record.status != "running":
            return
        result, stored = await self.project.result(run_id), await self.project.traces.get(run_id)
        if not trace.names:
            start = (await self.project.journal(run_id))[:1]
            trace.names = stored.mask(_names_of(StoredRun(stored.record, start, [])))
        if trace.changes == changes:
            trace.read(stored)
            trace.settle(result)
            trace.record = record

    def _remember(self, trace: Trace) -> None:
        self._traces[trace.result.run_id] = trace
        idle = [run_id for run_id, other in self._traces.items() if not other.is_driven]
        for run_id in idle[:-_MOST_TRACES]:
            del self._traces[run_id]
