"""A flow as it is being edited: its history, and the copy that outlives a tab or a restart."""

import asyncio
import json
from collections import deque
from collections.abc import Generator
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path
from threading import Lock

from ...runtime.catalog import installed_node_types
from ...runtime.config import Config
from ...runtime.flow.document import MAX_FILE_BYTES, Flow, Known, read_flow, require_flow
from ...runtime.flow.errors import Problem, Refused
from ...runtime.flow.values import JsonObject, is_object
from ...runtime.project import Project
from ...runtime.runs.library import FlowFile, flow_bytes, replace_file
from ..editing.layout import arrange
from ..editing.scene import draw
from .pins import Pins
from .versions import EarlierVersions

_MOST_UNDONE, _MOST_CHARACTERS_UNDONE = 100, 10 * MAX_FILE_BYTES


def draft_path(project: Project, flow_id: str) -> Path:
    # A broken file's id can be any text, which is no safe file name.
    name = sha256(flow_id.encode(errors="replace")).hexdigest()[:24]
    return project.services.get(Config).data_folder() / "drafts" / f"{name}.json"


def document_of(file: FlowFile) -> JsonObject:
    if file.problem:
        raise Refused(file.problem)
    return require_flow(file.document)


def _causes(flow: Flow, problems: list[Problem]) -> list[Problem]:
    """Of a row of nodes that is cut off, only the first is flagged. A blank flow is no mistake."""
    cut_off = {problem.node for problem in problems if problem.code == "unreachable"}
    specs = flow.nodes.values() if cut_off else ()
    graphs = [flow.graph, *(spec.body for spec in specs if spec.body)]
    later = {e.target for graph in graphs for e in graph.edges if e.source in cut_off}
    later |= {id for spec in specs if spec.id in cut_off for _, _, id in spec.attachments()}
    return [
        problem
        for problem in problems
        if not (problem.code == "unreachable" and problem.node in later)
        if flow.nodes or problem.code != "may_end_empty"
    ]


class Draft:
    """All tabs of a flow share one, so that none can save over another's work."""

    def __init__(self, project: Project, flow_id: str) -> None:
        self.project, self.id = project, flow_id
        self._path = draft_path(project, flow_id)
        self.pins = Pins(self._path.parents[1] / "pins" / self._path.name)
        self.versions = EarlierVersions(self._path.parents[1] / "versions" / self._path.stem)
        self._keeping = Lock()
        self._past: deque[str] = deque(maxlen=_MOST_UNDONE)
        self._future: list[str] = []
        self._typing_in: str | None = None
        self._checked: tuple[str, list[Problem]] | None = None
        self._meaning = ""
        self._known = Known()
        self.is_outdated = False
        """Whether the file has changed under unsaved edits."""
        file = project.library.find(flow_id)
        self._saved, self._revision = json.dumps(document_of(file)), file.revision
        self._become(self._saved)
        with suppress(OSError, ValueError, KeyError, Refused):
            kept = json.loads(self._path.read_bytes())
            self._become(json.dumps(kept["document"]))
            if self.is_dirty:
                self._revision = kept["revision"]
                self._past.append(self._saved)
        self._kept = self._text

    @property
    def is_dirty(self) -> bool:
        return self._text != self._saved

    @property
    def can_undo(self) -> bool:
        return bool(self._past)

    @property
    def can_redo(self) -> bool:
        return bool(self._future)

    def _become(self, text: str) -> None:
        document: JsonObject = json.loads(text)
        flow, _ = read_flow(document, installed_node_types(), self._known)
        undoable = min(_MOST_UNDONE, _MOST_CHARACTERS_UNDONE // len(text))
        if len(self._known.nodes) > len(flow.nodes) + undoable:
            self._known.keep_only(flow)
        layout = document.get("layout")
        self.boxes = arrange(flow, layout if is_object(layout) else {})
        self.scene = draw(flow, self.boxes, self.project.services.get(Config).options.default_model)
        self._text, self.document, self.flow = text, document, flow
        self._meaning = json.dumps(document | {"layout": None})

    def problems(self) -> list[Problem]:
        meaning, flow, checked = self._meaning, self.flow, self._checked
        if not checked or checked[0] != meaning:
            found = self.project.versions.problems(flow.document, self._known)
            checked = self._checked = meaning, _causes(flow, found)
        return checked[1]

    async def settle(self) -> None:
        """Check the edits and put them on disk, without holding up runs and other pages."""
        is_checked = self._checked and self._checked[0] == self._meaning
        jobs = [self.problems] * (not is_checked) + [self.keep] * (self._kept != self._text)
        jobs += [self.pins.keep] * self.pins.have_changed
        outcomes = await asyncio.gather(*map(asyncio.to_thread, jobs), return_exceptions=True)
        for outcome in outcomes:
            if isinstance(outcome, BaseException):
                raise outcome

    @contextmanager
    def edit(self, typing_in: str | None = None) -> Generator[JsonObject]:
        """A copy to change, kept unless the block raises. Typing in one field is one undo."""
        yield (document := json.loads(before := self._text))
        if (text := json.dumps(document)) == before:
            return
        if len(text) > max(len(before), MAX_FILE_BYTES):
            # This refuses a flow that could be neither saved nor downloaded.
            flow_bytes(document)
        self._become(text)
        if typing_in is None or typing_in != self._typing_in:
            self._past.append(before)
            while sum(map(len, self._past)) > _MOST_CHARACTERS_UNDONE:
                self._past.popleft()
        self._future.clear()
        self._typing_in = typing_in

    def restore(self, version: str) -> None:
        """Put an earlier version on the canvas, as an edit that can be undone."""
        earlier = self.versions.document(version)
        with self.edit() as document:
            document.clear()
            document.update(earlier | {"id": self.id})

    def undo(self) -> None:
        if self._past:
            self._future.append(self._text)
            self._return_to(self._past.pop())

    def redo(self) -> None:
        if self._future:
            self._past.append(self._text)
            self._return_to(self._future.pop())

    def _return_to(self, text: str) -> None:
        self._typing_in = None
        self._become(text)

    def keep(self) -> None:
        with self._keeping:
            self._kept = self._text
            self._write(self._kept)

    def _write(self, text: str) -> None:
        if text != self._saved:
            kept = f'{{"revision": "{self._revision}", "document": {text}}}'
            try:
                replace_file(self._path, kept.encode())
            except Refused:
                message = (
                    "The edit is made, but .wirework/ cannot keep a copy. Save or download it."
                )
                raise Refused(Problem("not_saved", message)) from None
        else:
            with suppress(OSError):
                self._path.unlink()

    def save(self) -> None:
        # This runs in a thread, while another tab may go on editing.
        document = json.loads(text := self._text)
        try:
            with self._keeping:
                file = self.project.library.save(document, self._revision)
                before, self._saved, self._revision = self._saved, text, file.revision
        except Refused as refused:
            self.is_outdated = refused.problems[0].code == "conflict"
            raise
        self._typing_in, self.is_outdated = None, False
        self.versions.keep(json.loads(before))
        self.versions.keep(document)
        self.keep()

    def revert(self) -> None:
        """Take the file as it is now. Undo brings the edits back."""
        file = self.project.library.find(self.id)
        text, before = json.dumps(document_of(file)), self._text
        if text != self._saved:
            self.versions.keep(json.loads(self._saved))
        self._become(text)
        self._saved, self._revision, self.is_outdated = text, file.revision, False
        if text != before:
            self._past.append(before)
        self.keep()

    def hand_over(self, heir: Draft, document: JsonObject) -> None:
        """Pass the unsaved `document`, the pins and the versions to the flow under a new id."""
        with heir.edit() as new:
            new.clear()
            new.update(document)
        heir.keep()
        heir.pins.all, self.pins.all = self.pins.all, {}
        heir.pins.keep()
        self.pins.keep()
        self.versions.move_to(heir.versions)

    def refresh(self) -> None:
        """Notice what has changed outside: this file, or the tools and flows that it names."""
        self._checked = None
        if self._keeping.locked():
            return
        try:
            is_changed = self.project.library.find(self.id).revision != self._revision
        except Refused:
            if self.is_dirty:
                return
            raise
        if is_changed and not self.is_dirty:
            self.revert()
        else:
            self.is_outdated = is_changed
