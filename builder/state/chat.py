"""The chat panel's state. The work is done by a `Conversation`, which is kept outside Reflex."""

# Reflex leaves its `**props` untyped.
# pyright: reportUnknownMemberType=false

from collections.abc import Awaitable
from functools import partial
from typing import Any

import reflex as rx

from ...nodes.voice.transcribe import Transcribe
from ...runtime.chat import takes_text
from ...runtime.flow.errors import Refused
from ...runtime.runs.runner import new_id
from ..sessions.chat import Conversation
from ..sessions.markdown import MOST_CHARACTERS, in_two, to_html
from ..sessions.threads import Attachment, Part, Thread, attachment, list_threads
from .editor import EditorState
from .shared import flow_in_view, sentence, served, show, tell

MESSAGE_BOX = "chat_message"
_MOST_IDLE = 20
_FRAME_MS, _WAITING_MS, _CHARACTERS_A_MS = 80, 1000, 100
_conversations: dict[tuple[str, str], Conversation] = {}


class ChatState(rx.State):
    flow: str = ""
    thread: str = ""
    threads: list[Thread] = []
    can_chat: bool = True
    takes_speech: bool = False
    """Whether a recording goes to the flow. If not, it is turned into text for the box."""
    playing: str = ""
    """The ref of the reply that is to play by itself."""
    _has_spoken: bool = False
    examples: list[str] = []
    past: list[Part] = []
    live: list[Part] = []
    settled: str = ""
    streamed: str = ""
    """The end of the reply's HTML, after `settled`. Most frames send only this."""
    has_earlier: bool = False
    is_busy: bool = False
    resumable: str = ""
    """The id of the latest run, if it can be resumed."""
    pace: int = 0
    """Milliseconds until the page should ask again, or 0."""
    unsent: str = ""
    attached: list[Attachment] = []
    refusal: str = ""
    """Why the message was not sent."""

    def _conversation(self) -> Conversation:
        if self.flow != (flow := flow_in_view(self)):
            self.flow, self.thread = flow, new_id()
        key = self.flow, self.thread
        _conversations[key] = _conversations.pop(key, None) or Conversation(served(), *key)
        for old in [k for k, one in _conversations.items() if not one.is_replying][:-_MOST_IDLE]:
            del _conversations[old]
        return _conversations[key]

    async def _show(self, work: Awaitable[None], *, lists: bool = False) -> Any:
        outcome = None
        try:
            await work
            if lists:
                show(self, threads=await served().read(partial(list_threads, flow=self.flow)))
        except Refused as refused:
            outcome = tell(refused)
        talk = self._conversation()
        text, status = talk.streamed(), talk.latest.status
        settled, streamed = in_two(to_html(text), self.settled)
        pace = _WAITING_MS if status in ("waiting", "running") else 0
        if talk.is_replying:
            pace = _FRAME_MS + min(len(text), MOST_CHARACTERS) // _CHARACTERS_A_MS
        if self._has_spoken and not talk.is_replying:
            self._has_spoken, self.playing = False, talk.speech()
        show(
            self,
            past=talk.past,
            live=talk.live_parts(),
            settled=settled,
            streamed=streamed,
            has_earlier=talk.has_earlier,
            is_busy=talk.is_replying or status == "running",
            resumable=talk.run_id if status in ("failed", "interrupted") else "",
            pace=pace,
        )
        return outcome

    @rx.event
    async def load(self) -> Any:
        try:
            drawn = served().draft(flow := flow_in_view(self)).flow
            if self.flow != flow:
                threads = await served().read(partial(list_threads, flow=flow))
                self.flow, self.thread = flow, threads[0].id if threads else new_id()
                self.unsent, self.attached = "", []
        except Refused as refused:
            return tell(refused)
        schema = drawn.fields.input or {}
        self.refusal, self.playing = "", ""
        self.takes_speech = any(spec.kind is Transcribe for spec in drawn.nodes.values())
        self.can_chat = takes_text(schema)
        self.examples = [one for one in schema.get("examples", ()) if isinstance(one, str)][:3]
        return await self._show(self._conversation().refresh(), lists=True)

    @rx.event
    async def poll(self) -> Any:
        if self.flow != flow_in_view(self):
            return ChatState.load if self.router.url.path.startswith("/flows/") else None
        return await self._show(self._conversation().refresh())

    @rx.event
    async def open(self, thread: str) -> Any:
        self.thread, self.refusal, self.playing = thread or new_id(), "", ""
        self._has_spoken = False
        return await self._show(self._conversation().refresh(), lists=True)

    @rx.event
    async def show_earlier(self) -> Any:
        return await self._show(self._conversation().refresh(earlier=True))

    @rx.event
    def keep(self, text: str) -> None:
        self.unsent = text

    @rx.event
    async def send(self, form: dict[str, Any]) -> Any:
        """The form names the thread and the files, since it may have waited out a restart."""
        return await self._send(form, is_spoken=False)

    async def _send(self, form: dict[str, Any], *, is_spoken: bool) -> Any:
        self.unsent = message = str(form.get("message", "")).strip()
        refs = [ref for ref in str(form.get("files", "")).split(",") if ref]
        if not (message or refs):
            return None
        self.flow, self.thread = flow_in_view(self), form.get("thread") or self.thread or new_id()

        async def start() -> None:
            try:
                files = [await served().project.files.find(ref) for ref in refs]
                await self._conversation().send(message, [file for file in files if file])
            except Refused as refused:
                self.refusal = sentence(refused)
            else:
                self.unsent, self.attached, self.refusal = "", [], ""
                self._has_spoken, self.playing = is_spoken, ""

        return await self._show(start(), lists=True) or self._follow()

    def _follow(self) -> Any:
        editor: Any = EditorState
        run_id = self._conversation().run_id
        return editor.command_on("follow_run", run_id) if run_id else None

    @rx.event
    async def resume(self) -> Any:
        return await self._show(self._conversation().resume()) or self._follow()

    @rx.event
    async def stop(self) -> Any:
        return await self._show(self._conversation().stop())

    @rx.event
    def attach(self, outcome: dict[str, str]) -> Any:
        return self._attach(outcome)

    def _attach(self, outcome: dict[str, str]) -> Any:
        if "error" in outcome:
            return tell(outcome["error"])
        self.attached = [*self.attached, attachment(outcome)]
        return None

    @rx.event
    async def say(self, outcome: dict[str, str]) -> Any:
        """A recording is sent at once, with what has been typed and attached."""
        if problem := self._attach(outcome):
            return problem
        refs = ",".join(file.ref for file in self.attached)
        sent = await self._send({"message": outcome["message"], "files": refs}, is_spoken=True)
        emptied = None if self.refusal else rx.set_value(MESSAGE_BOX, "")
        return [event for event in (sent, emptied) if event is not None]

    @rx.event
    def detach(self, ref: str) -> None:
        self.attached = [file for file in self.attached if file.ref != ref]
