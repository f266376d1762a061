"""The chat panel."""

# Reflex leaves its props, Vars and callbacks untyped.
# pyright: reportUnknownMemberType=false, reportUnknownVariableType=false
# pyright: reportUnknownLambdaType=false, reportUnknownArgumentType=false

from typing import Any

import reflex as rx

from ..canvas.cards import status_icon
from ..canvas.components import icon
from ..canvas.page_components import pulse
from ..canvas.recorder import Recorder
from ..sessions.threads import DICTATION_URL, FILES_URL
from ..state.chat import MESSAGE_BOX, ChatState
from ..state.editor import EditorState
from .parts import button, dropdown, empty, file_button, icon_button, notice

State: Any = ChatState
Editor: Any = EditorState


def _chip(file: Any, *more: rx.Component) -> rx.Component:
    # Without `reload_document`, it would be taken for one of the studio's pages.
    link = rx.el.a(icon("paperclip", 12), file.name, href=file.url, reload_document=True)
    return rx.el.span(link, *more, class_name="chip")


def _file(file: Any) -> rx.Component:
    # A reply that has just come to a spoken message plays by itself.
    plays = file.ref == State.playing
    player = rx.el.audio(
        src=file.url, controls=True, auto_play=plays, preload="none", aria_label=file.name
    )
    return rx.cond(file.is_audio, player, _chip(file))


def _call(part: Any) -> rx.Component:
    def value(label: str, text: Any) -> rx.Component:
        shown = rx.el.pre(text, tab_index=0)
        return rx.cond(text, rx.el.div(rx.el.h4(label), shown, class_name="value"))

    summary = rx.el.summary(icon("wrench", 13), rx.el.code(part.text), status_icon(part.status))
    return rx.el.details(summary, value("Arguments", part.args), value("Result", part.result))


def _markdown(html: Any) -> rx.Component:
    # `to_html` lets no markup through, and a second cleaning would take the links' targets.
    return rx.html(html, sanitize=False, class_name="markdown")


def _part(part: Any) -> rx.Component:
    content: Any = rx.match(
        part.kind,
        ("reply", _markdown(part.text)),
        ("call", _call(part)),
        ("error", notice(part.text)),
        ("setup", notice(part.text, " ", rx.el.p(rx.el.a("Connect a model", href="/setup")))),
        ("holding", rx.el.p(part.text, " ", rx.el.a("Open the inbox", href="/inbox"))),
        rx.cond(part.text, rx.el.p(part.text)),
    )
    can_resume = (State.resumable == part.run) & ~State.is_busy
    after = rx.el.div(
        rx.cond(can_resume, button("Try again", "rotate-cw", "small", on_click=State.resume)),
        button(
            "Steps", "list-tree", "quiet small", on_click=Editor.command_on("open_run", part.run)
        ),
        class_name="after",
    )
    files = rx.el.div(rx.foreach(part.files, _file), class_name="chips")
    return rx.el.div(content, files, rx.cond(part.run, after), data_kind=part.kind)


def _log() -> rx.Component:
    examples = rx.foreach(
        State.examples,
        lambda text: rx.el.button(
            text, on_click=State.send({"message": text}), class_name="example"
        ),
    )
    words = "It runs as it is on the canvas, saved or not."
    streamed = rx.el.div(_markdown(State.settled + State.streamed), data_kind="reply")
    dots = rx.el.div(*(rx.el.i() for _ in range(3)), class_name="dots", title="Working")
    parts = rx.el.div(
        rx.cond(
            State.has_earlier, button("Show earlier", "", "small", on_click=State.show_earlier)
        ),
        rx.foreach(State.past, _part),
        rx.foreach(State.live, _part),
        rx.cond(State.streamed, streamed, rx.cond(State.is_busy, dots)),
        class_name="parts",
    )
    is_begun = (State.past.length() + State.live.length()) > 0
    return rx.el.div(
        rx.cond(is_begun, parts, empty("messages-square", "Chat with this flow", words, examples)),
        class_name="log",
        role="log",
        aria_label="Conversation",
        aria_busy=State.is_busy,
        tab_index=0,
    )


def _threads() -> rx.Component:
    choice = dropdown(
        rx.el.option("New thread", value=""),
        rx.foreach(State.threads, lambda thread: rx.el.option(thread.title, value=thread.id)),
        value=State.thread,
        on_change=State.open,
        aria_label="Thread",
    )
    new = icon_button("New thread", "square-pen", on_click=State.open(""))
    return rx.el.div(choice, new, class_name="threads")


def _composer() -> rx.Component:
    def attached(file: Any) -> rx.Component:
        remove = icon_button(f"Remove {file.name}", "x", on_click=State.detach(file.ref))
        return _chip(file, remove)

    box = rx.el.textarea(
        id=MESSAGE_BOX,
        name="message",
        default_value=State.unsent,
        placeholder="Type a message",
        aria_label="Message",
        enter_key_submit=True,
        auto_focus=True,
        rows=1,
        on_blur=State.keep,
    )
    picker = file_button(
        "Attach files",
        "paperclip",
        "quiet square",
        url=FILES_URL,
        multiple=True,
        on_done=State.attach,
    )
    stop = button("", "square", "square", title="Stop", aria_label="Stop", on_click=State.stop)
    send = button("", "arrow-up", "primary square", title="Send", aria_label="Send", type="submit")
    microphone = Recorder.create(
        url=rx.cond(State.takes_speech, FILES_URL, DICTATION_URL), on_done=State.say
    )
    refs = State.attached.map(lambda file: file.ref).join(",")
    return rx.el.form(
        rx.el.input(type="hidden", name="thread", value=State.thread),
        rx.el.input(type="hidden", name="files", value=refs),
        rx.el.div(rx.foreach(State.attached, attached), class_name="chips"),
        rx.el.div(picker, box, microphone, rx.cond(State.is_busy, stop, send), class_name="line"),
        on_submit=State.send,
        reset_on_submit=True,
        class_name="composer",
    )


def chat_panel() -> rx.Component:
    cannot = empty(
        "message-circle-off",
        "This flow takes no message",
        "A flow can chat if its input is text, or is left open. This one asks for something else.",
        button("Run it with a form", "play", on_click=Editor.command("show_run")),
    )
    refusal = rx.cond(State.refusal, rx.el.div(notice(State.refusal), class_name="refusal"))
    return rx.el.div(
        rx.cond(State.can_chat, rx.fragment(_threads(), _log(), refusal, _composer()), cannot),
        pulse(State.pace, State.poll),
        on_mount=State.load,
        class_name="chat",
    )
