"""The home page's state."""

# Reflex leaves its `**props` untyped.
# pyright: reportUnknownMemberType=false

from asyncio import to_thread
from typing import Any

import reflex as rx

from ...runtime.config import Config
from ...runtime.flow.errors import Refused
from ...runtime.runs.templates import add_template, templates
from ..sessions import moving
from ..sessions.dialogs import Dialog, Input
from ..sessions.shelf import PAGE, FlowCard, deletion, editor_url, flow_card, flow_cards, matching
from .editor import EditorState
from .shared import confirm, served, tell
from .shell import ShellState, texts_of


class HomeState(ShellState):
    is_loaded: bool = False
    query: str = ""
    flows: list[FlowCard] = []
    more: int = 0
    """How many flows match besides those that are shown."""
    templates: list[FlowCard] = []
    needs_model: bool = False
    import_error: str = ""
    _most: int = PAGE
    _flows: list[FlowCard] = []
    _templates: list[FlowCard] = []

    async def _read(self) -> None:
        project = served().project
        self._flows = await to_thread(flow_cards, project)
        cards = (flow_card(project, file) for file in templates())
        self._templates = sorted(cards, key=lambda card: card.needs_model)
        self._narrow()
        with self._loading():
            (config := project.services.get(Config)).refresh()
            self.needs_model = not config.options.default_model

    def _narrow(self) -> None:
        found = matching(self.get_value("_flows"), self.query)
        self.flows, self.more = found[: self._most], max(len(found) - self._most, 0)
        self.templates = matching(self.get_value("_templates"), self.query)

    @rx.event
    async def load(self) -> None:
        self.query, self.import_error, self._most = "", "", PAGE
        await self._read()
        self.is_loaded = True

    @rx.event
    def search(self, query: str) -> None:
        self.query, self._most = query, PAGE
        self._narrow()

    @rx.event
    def show_more(self) -> None:
        self._most += PAGE
        self._narrow()

    @rx.event
    def ask_name(self) -> None:
        name = Input("name", "Name", placeholder="Triage a ticket")
        self.dialog = Dialog("New flow", "create", inputs=[name], submit="Create")

    @rx.event
    async def ask_to_delete(self, flow_id: str) -> Any:
        try:
            self.dialog = await to_thread(deletion, served().project, flow_id)
        except Refused as refused:
            return tell(refused)
        return None

    @rx.event
    def ask_for_id(self, flow_id: str) -> None:
        self.dialog = moving.dialog(flow_id)

    @rx.event
    async def submit(self, form: dict[str, Any]) -> Any:
        with self._submitting() as dialog:
            if dialog.action == "move":
                await moving.move(served(), dialog.subject, new := form.get("id", "").strip())
                return rx.redirect(f"{editor_url(new)}?panel=settings", replace=True)
            if dialog.action == "create":
                return rx.redirect(editor_url(served().create(texts_of(form).get("name", ""))))
            if dialog.action == "delete":
                kept = served().delete(dialog.subject)
                await self._read()
                return confirm(f"Deleted. A copy is in {kept}.")
        return None

    @rx.event
    async def duplicate(self, flow_id: str) -> Any:
        try:
            served().duplicate(flow_id)
        except Refused as refused:
            return tell(refused)
        return await self._read()

    @rx.event
    def use_template(self, template_id: str) -> Any:
        try:
            return rx.redirect(editor_url(add_template(served().project.library, template_id).id))
        except Refused as refused:
            return tell(refused)

    @rx.event
    def imported(self, outcome: dict[str, str]) -> Any:
        self.import_error = outcome.get("error", "")
        return None if self.import_error else rx.redirect(outcome["url"])

    @rx.event
    def follow_link(self) -> Any:
        """A link to the editor may ask for a run, with `?run=ID`, or for a panel."""
        editor: Any = EditorState
        asked = self.router.url.query_parameters
        if run := asked.get("run"):
            return editor.command_on("open_run", run)
        panel = asked.get("panel")
        return editor.command(panel) if panel in ("chat", "settings") else None
