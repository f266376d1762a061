"""The editor: the palette, the canvas and the side panel."""

# Reflex leaves its props, Vars and callbacks untyped.
# pyright: reportUnknownMemberType=false, reportUnknownVariableType=false
# pyright: reportUnknownLambdaType=false, reportUnknownArgumentType=false

from typing import Any

import reflex as rx

from ..canvas import cards
from ..canvas.components import Canvas, icon, in_browser, view
from ..sessions.editor import Header, Inspector
from ..sessions.problems import ProblemRow
from ..state.editor import EditorState
from ..state.home import HomeState
from .chat import chat_panel
from .fields import folded, form
from .history import history_panel, versions_panel
from .parts import button, empty, icon_button, logo, notice, theme_switch, with_code
from .run_panel import run_panel
from .shell import page_dialog
from .snippets import snippets_panel
from .triggers import triggers_panel

State: Any = EditorState
Home: Any = HomeState
_HEADER = view("header", Header, Header())
_PANEL = view("where", dict[str, str], {"panel": ""})["panel"]


def _command(label: Any, symbol: str, name: str, **props: Any) -> rx.Component:
    return icon_button(label, symbol, on_click=State.command(name), **props)


def _bar() -> rx.Component:
    header = _HEADER
    problems = rx.el.button(
        icon(rx.cond(header.problems, "triangle-alert", "circle-check"), 15),
        rx.match(
            header.problems, (0, "No problems"), (1, "1 problem"), f"{header.problems} problems"
        ),
        class_name="button quiet",
        data_severity=rx.cond(header.errors, "error", rx.cond(header.problems, "warning", "none")),
        on_click=State.command("problems"),
    )
    return rx.el.header(
        rx.el.a(logo(), "Flows", href="/", class_name="crumb"),
        rx.el.span("/", class_name="slash"),
        rx.el.h1(header.name),
        rx.el.span(
            rx.cond(header.is_dirty, "Unsaved changes", "Saved"),
            class_name=rx.cond(header.is_dirty, "tag amber", "tag"),
            role="status",
            aria_label="Save status",
        ),
        rx.el.span(class_name="spacer"),
        problems,
        rx.el.span(class_name="divider"),
        _command("Undo", "undo-2", "undo", disabled=~header.can_undo),
        _command("Redo", "redo-2", "redo", disabled=~header.can_redo),
        _command("Tidy up", "wand-sparkles", "tidy"),
        icon_button("Flow settings", "settings-2", on_click=State.command_on("inspect", "")),
        icon_button("Download", "download", on_click=State.download),
        theme_switch(),
        rx.el.span(class_name="divider"),
        button("Save", "save", on_click=State.command("save"), title="Ctrl+S"),
        button("Triggers", "zap", on_click=State.command("triggers")),
        button("Chat", "message-circle", on_click=State.command("chat")),
        button("Run", "play", "primary", on_click=State.command("run"), title="Ctrl+Enter"),
        class_name="bar",
    )


def _palette_item(look: Any) -> rx.Component:
    return rx.el.button(
        cards.tile(look.icon, look.group),
        rx.el.span(look.label),
        rx.el.small(look.help.split("\n")[0].replace("`", ""), aria_hidden=True),
        custom_attrs={"aria-description": look.help},
        draggable=True,
        data_node_type=look.type,
    )


def _palette() -> rx.Component:
    search = rx.el.input(
        placeholder="Search nodes", aria_label="Search nodes", type="search", on_change=State.search
    )
    groups = rx.foreach(
        State.palette,
        lambda group: rx.el.section(rx.el.h4(group.label), rx.foreach(group.looks, _palette_item)),
    )
    return rx.el.nav(
        rx.el.div(icon("search", 14), search, class_name="search"),
        rx.el.div(rx.cond(State.palette, groups, rx.el.p("No node matches.")), class_name="groups"),
        class_name="palette",
        aria_label="Nodes",
    )


def _stage() -> rx.Component:
    outdated = notice(
        "The file has changed since you opened it, so your edits cannot be saved over it.",
        rx.el.div(
            button("Save mine as a copy", look="small", on_click=State.save_copy),
            button("Use the file", look="small", on_click=State.command("revert")),
            class_name="actions",
        ),
        severity="warning",
    )
    hint = (
        "Click a node on the left to add it, or drop it anywhere. Most flows start with an Agent."
    )
    canvas = Canvas.create(
        card=cards.card(),
        frame=cards.frame(),
        terminal=cards.terminal(),
        on_edit=State.receive,
        on_ask=State.ask,
        on_command=State.command,
        on_choose=State.choose,
        on_return=State.go_back,
        on_ready=State.load,
    )
    return rx.el.main(
        canvas,
        rx.cond(_HEADER.is_empty, rx.el.p(icon("mouse-pointer-2"), hint, class_name="hint")),
        rx.cond(_HEADER.is_outdated, outdated),
        class_name="stage",
    )


def _edit(key: Any, action: Any, text: Any) -> Any:
    return in_browser("store", "editField", key, action, text)


def _inspector() -> rx.Component:
    inspector = view("inspector", Inspector, Inspector())
    is_pinned = inspector.pinned.length() > 0
    pin = rx.cond(is_pinned, "Unpin its output", "Pin its output")
    actions = rx.fragment(
        _command("Run this node alone", "step-forward", "run_alone"),
        _command(pin, "pin", "pin", aria_pressed=is_pinned),
        icon_button("Duplicate", "copy", on_click=in_browser("actions", "act", "duplicate")),
        icon_button("Delete", "trash-2", on_click=in_browser("actions", "act", "remove")),
    )
    change = button("Change the ID", look="quiet small", on_click=Home.ask_for_id(_HEADER.id))
    flow_id = rx.el.p("ID ", rx.el.code(_HEADER.id), change, class_name="about flow-id")
    return rx.el.div(
        rx.el.div(
            cards.tile(inspector.look.icon, inspector.look.group),
            rx.el.h2(inspector.title),
            rx.cond(inspector.node, actions),
            class_name="subject",
        ),
        rx.cond(inspector.node, with_code(inspector.look.help, "about"), flow_id),
        rx.foreach(inspector.notes, lambda note: notice(note, severity="warning")),
        rx.cond(is_pinned, rx.el.div(form(inspector.pinned, _edit), class_name="pinned")),
        form(inspector.fields, _edit),
        folded("Advanced", form(inspector.advanced, _edit)),
        custom_attrs={"key": inspector.key},
    )


def _problem(problem: Any) -> rx.Component:
    return rx.el.button(
        icon("triangle-alert", 15),
        rx.el.div(rx.el.strong(problem.place), rx.el.p(problem.message)),
        class_name="notice",
        data_severity=problem.severity,
        on_click=State.command_on("mend", problem.target),
    )


def _panel() -> rx.Component:
    def tab(label: str, name: str, command: str = "") -> rx.Component:
        press = State.command(command or name)
        in_view = rx.cond(_PANEL == "versions", "history", _PANEL)
        return rx.el.button(label, role="tab", aria_selected=in_view == name, on_click=press)

    tabs = rx.el.div(
        tab("Settings", "settings"),
        tab("Run", "run", "show_run"),
        tab("Chat", "chat"),
        tab("History", "history"),
        tab("Problems", "problems"),
        tab("API", "snippets"),
        rx.cond(_PANEL == "triggers", tab("Triggers", "triggers")),
        role="tablist",
    )
    problems = view("problems", list[ProblemRow], [])
    fine = empty("circle-check", "No problems", "The flow is checked after each edit.")
    content: Any = rx.match(
        _PANEL,
        ("settings", _inspector()),
        ("run", run_panel()),
        ("chat", chat_panel()),
        ("snippets", snippets_panel(_HEADER.is_dirty)),
        ("triggers", triggers_panel(_edit)),
        ("history", history_panel()),
        ("versions", versions_panel()),
        rx.cond(problems, rx.foreach(problems, _problem), fine),
    )
    return rx.el.aside(
        rx.el.div(tabs, _command("Close the panel", "x", "close"), class_name="tabs"),
        rx.el.div(content, class_name="content", role="tabpanel", key=_PANEL),
        class_name="panel nokey",
    )


def editor_page() -> rx.Component:
    back = rx.el.a("Back to the flows", href="/", class_name="button")
    failure = empty("file-x", "This flow cannot be opened", rx.el.p(State.failure), back)
    body = rx.el.div(_palette(), _stage(), rx.cond(_PANEL, _panel()), class_name="workspace")
    return rx.el.div(
        _bar(),
        body,
        page_dialog(Home.submit),
        rx.cond(State.failure, rx.el.div(failure, class_name="failure")),
        class_name="studio",
        aria_busy=_HEADER.id == "",
        on_mount=Home.arrive,
    )
