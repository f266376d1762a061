"""One open editor page. It remembers what the page has, so that only changes are sent."""

import asyncio
import json
from contextlib import suppress
from secrets import token_hex
from typing import Any, Literal, get_args

from ...runtime.flow.document import START
from ...runtime.flow.errors import Refused
from ...runtime.flow.values import JsonObject
from ..editing.notes import NOTE
from ..editing.scene import look_of, rank_of
from . import run_views
from .editor import FLOW_FORM, NODE_FORM, Editor
from .packing import key_start, known_fields, packed
from .patches import patch
from .problems import card_marks, problem_rows
from .run_panel import RunPanel
from .studio import Studio
from .triggers import TriggerPanel
from .versions import changes

Panel = Literal[
    "", "settings", "run", "chat", "history", "versions", "problems", "snippets", "triggers"
]


class Tab:
    def __init__(self, studio: Studio, flow_id: str) -> None:
        self.editor = Editor(studio, flow_id)
        self.runs = RunPanel(self.editor)
        self.triggers = TriggerPanel(self.editor)
        self.panel: Panel = ""
        self.version = ""
        """The earlier version that is compared with the canvas."""
        self.is_watching = False
        self._heard = self._serial = 0
        self._name = token_hex(4)
        """By which a page knows that the studio has restarted."""
        self.forget_page()

    def forget_page(self) -> None:
        """The page is new, or has reconnected: send it everything."""
        self._sent: JsonObject = {}
        self._selected = ""
        self.requests: JsonObject = {"reset": self._name}
        """What else the canvas is asked to do with its next update."""

    async def go_back(self, where: dict[str, str]) -> None:
        """Show what the page showed before this tab was made."""
        self.forget_page()
        self.requests["is_back"] = True
        self.panel = next((name for name in get_args(Panel) if name == where["panel"]), "")
        self.editor.selected = where["node"]
        with suppress(Refused):
            await self.runs.list_runs()
            if where["run"]:
                await self.runs.open(where["run"])

    def receive(self, number: int, oldest: int, edit: JsonObject) -> None:
        """The page numbers its edits, and sends each again until it hears that it has arrived.

        `oldest` is the first of which it has not heard. So each is made once, and in order.
        """
        self._heard = max(self._heard, oldest - 1)
        is_next = number == self._heard + 1
        self.requests["heard"] = self._heard = self._heard + is_next
        if is_next and edit["op"] == "field":
            self.change(edit["key"], edit["action"], edit["text"])
        elif is_next:
            self.gesture(edit)

    def change(self, key: str, action: str, text: str) -> None:
        """The focus goes on to a row that is added, since its button may be gone."""
        before = self._rows() if action == "add" else None
        self.editor.change(key, action, text)
        if before and (new := [row for row in self._rows() if row not in before]):
            self.requests["begin"] = next((key for key, kind in new if kind != "item"), "")

    def _rows(self) -> list[tuple[str, str]]:
        form = self.editor.inspector()
        return [(one.key, one.widget) for one in (*form.pinned, *form.fields, *form.advanced)]

    def gesture(self, gesture: JsonObject) -> None:
        # The page has moved these by itself, so it must put them back if the edit is refused.
        if gesture["op"] in ("move", "resize"):
            self.requests["redraw"] = True
        added = self.editor.gesture(gesture)
        if len(added) == 1 and not added[0].startswith(NOTE):
            self.inspect(added[0])
            self.requests["follow"] = gesture["op"] == "add" and not gesture.get("dropped")
        elif added:
            self.editor.selected = self._selected = ""
            self.requests |= {"select": added, "reveal": added[0]}
        elif gesture["op"] == "delete" and gesture["nodes"] and self.panel == "settings":
            self.panel = ""

    def choose(self, key: str) -> None:
        """The canvas has selected a node, or nothing."""
        self.editor.selected = self._selected = key
        ran = (START, *self.runs.trace.steps) if self.runs.trace else ()
        if self.panel == "run" and key in ran:
            self.runs.opened, self.runs.back = key, 0
            self.requests["step"] = key
        elif key and not key.startswith(NOTE):
            self.inspect(key)

    def inspect(self, key: str) -> None:
        """Show the settings of a node, or of the flow."""
        self.editor.selected = self.requests["reveal"] = key
        self.panel = "settings"

    def _versions(self) -> dict[str, Any]:
        draft = self.editor.draft
        rows = draft.versions.rows()
        version = self.version if any(row.id == self.version for row in rows) else ""
        found = changes(draft.versions.document(version), draft.document) if version else []
        return {"versions": rows, "version": version, "changes": found}

    def _run(self) -> dict[str, Any]:
        runs, draft = self.runs, self.editor.draft
        pins = draft.pins.of(draft.flow)
        views = {"inputs": runs.input_fields(), "waits": runs.waits(), "openings": runs.openings}
        if not (trace := runs.trace):
            return views | {"pins": list(pins), "run": run_views.RunSummary()}
        return views | {
            "pins": list(pins),
            "run": run_views.summary(trace),
            "steps": run_views.steps(trace, draft.flow, runs.opened),
            "detail": run_views.detail(trace, runs.opened, runs.back, runs.opened in pins),
        }

    async def _form(self) -> JsonObject:
        inspector = await self.editor.with_previews(self.editor.inspector())
        form = NODE_FORM + inspector.node if inspector.node else FLOW_FORM
        return vars(inspector) | {
            "look": inspector.look.type or inspector.look,
            "start": key_start(form),
            "fields": [packed(one, form) for one in inspector.fields],
            "advanced": [packed(one, form) for one in inspector.advanced],
        }

    async def _views(self) -> dict[str, Any]:
        """Those of the panel that is in view."""
        match self.panel:
            case "settings":
                return {"form": await self._form()}
            case "problems":
                return {"problems": problem_rows(self.editor.draft)}
            case "history":
                return {"history": self.runs.history}
            case "versions":
                return await asyncio.to_thread(self._versions)
            case "triggers":
                return {"triggers": await self.triggers.cards()}
            case "run":
                return self._run()
            case _:
                return {}

    async def update(self) -> JsonObject:
        """The argument of `wirework.update` in store.js, or nothing if the page is up to date."""
        blanks = None if "known" in self._sent else await asyncio.to_thread(known_fields)
        views, draft, trace = await self._views(), self.editor.draft, self.runs.trace
        run_id = trace.result.run_id if trace else ""
        views["where"] = {"panel": self.panel, "node": self.editor.selected, "run": run_id}
        views["header"] = self.editor.header()
        if blanks:
            views["known"] = blanks
            kinds = sorted(
                self.editor.studio.project.catalog.values(), key=lambda k: rank_of(k.group)
            )
            views["types"] = [vars(look_of(kind)) | {"roles": sorted(kind.roles)} for kind in kinds]
        problems, statuses = (
            card_marks(self.editor.draft),
            run_views.marks_of(trace, draft.scene) if trace else {},
        )
        marks = {k: problems.get(k, {}) | statuses.get(k, {}) for k in problems.keys() | statuses}
        now = self._sent | json.loads(json.dumps(views, default=vars))
        now |= {"nodes": draft.scene.nodes, "wires": draft.scene.wires, "marks": marks}
        update, self.requests = self.requests, {}
        if changed := patch(self._sent, now):
            update["patch"], self._sent = changed, now
        if self.editor.selected != self._selected:
            self._selected = self.editor.selected
            update["select"] = [self._selected]
        if update:
            update["serial"] = self._serial = self._serial + 1
        return update
