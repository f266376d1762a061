"""What the pages around the editor share: the bar, and one dialog at a time."""

# Reflex leaves its `**props` untyped.
# pyright: reportUnknownMemberType=false

from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from contextlib import contextmanager, suppress
from typing import Any

import reflex as rx

from ...runtime.flow.errors import Failure, Refused
from ...runtime.store.listing import count_waits
from ..sessions.dialogs import Dialog
from .shared import served, show


class ShellState(rx.State):
    folder: str = ""
    waiting: int = 0
    dialog: Dialog = Dialog()
    mistake: str = ""
    """What is wrong with what was typed in the dialog."""
    failure: str = ""
    """Why the page cannot show all that it should."""

    @rx.event
    async def count(self) -> None:
        with suppress(Refused):
            show(self, waiting=await served().read(count_waits))

    @rx.event
    def arrive(self) -> None:
        """A dialog that was left open must not be answered on another page."""
        self.folder, self.dialog, self.mistake = served().project.root.name or "/", Dialog(), ""

    @rx.event
    def dismiss(self) -> None:
        self.dialog, self.mistake = Dialog(), ""

    @contextmanager
    def _loading(self) -> Generator[None]:
        show(self, failure="")
        try:
            yield
        except (Refused, Failure) as error:
            self.failure = str(error)

    @contextmanager
    def _submitting(self) -> Generator[Dialog]:
        """The dialog closes, or else it says why not and keeps what was typed."""
        try:
            yield self.dialog
        except (Refused, Failure) as error:
            self.mistake = str(error)
        else:
            self.dialog, self.mistake = Dialog(), ""


class SearchState(ShellState):
    """A page whose search is slow enough to show that it is going on."""

    query: str = ""
    is_searching: bool = False

    async def _search(
        self, form: dict[str, Any], find: Callable[[str], Awaitable[Any]]
    ) -> AsyncGenerator[None]:
        self.query = texts_of(form).get("query", "").strip()
        if self.query:
            show(self, is_searching=True, found=[])
            yield
            with self._loading():
                show(self, found=await find(self.query))
            self.is_searching = False


def texts_of(form: dict[str, Any]) -> dict[str, str]:
    return {name: str(value) for name, value in form.items() if value}
