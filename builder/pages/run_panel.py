"""The panel for running a flow."""

# Reflex leaves its props, Vars and callbacks untyped.
# pyright: reportUnknownMemberType=false, reportUnknownVariableType=false
# pyright: reportUnknownLambdaType=false, reportUnknownArgumentType=false

from typing import Any

import reflex as rx

from ..canvas.cards import status_icon, tile
from ..canvas.components import TextBox, icon, view
from ..canvas.page_components import pulse
from ..editing.field import Field
from ..sessions.filling import WaitCard
from ..sessions.run_views import RunSummary, StepDetail, StepRow
from ..state.editor import EditorState
from .fields import form
from .parts import answer_buttons, button, icon_button, notice

State: Any = EditorState
_WAITING_MS = 2000
_RUN, _DETAIL = view("run", RunSummary, RunSummary()), view("detail", StepDetail, StepDetail())


def _download(file: Any) -> rx.Component:
    link = rx.el.a(icon("download", 12), file.name, href=file.url, reload_document=True)
    return rx.el.span(link, class_name="chip")


def shown_value(shown: Any) -> rx.Component:
    text = rx.el.pre(
        shown.text, data_text=shown.is_text, aria_label=shown.label, role="region", tab_index=0
    )
    files = rx.el.div(rx.foreach(shown.files, _download), class_name="chips")
    return rx.el.div(rx.el.h4(shown.label), files, text, class_name="value")


def _wait(wait: Any) -> rx.Component:
    presses = (State.command_on(command, wait.id) for command in ("reject", "approve"))
    return rx.el.div(
        rx.el.h4(icon("hourglass", 13), wait.title),
        rx.el.p(wait.prompt, class_name="prompt"),
        form(wait.fields, State.fill),
        rx.el.div(answer_buttons(wait, *presses), class_name="actions"),
        class_name="wait",
        key=wait.id,
    )


def _detail() -> rx.Component:
    detail = _DETAIL
    passes = rx.el.div(
        icon_button("Earlier", "chevron-left", on_click=State.command("earlier")),
        TextBox.create(
            kind="name",
            label="Pass",
            value=detail.number.to_string(),
            on_commit=lambda number: State.command_on("go_to_pass", number),
        ),
        f"of {detail.total}",
        icon_button("Later", "chevron-right", on_click=State.command("later")),
        class_name="passes",
    )

    def action(label: Any, symbol: str, command: str) -> rx.Component:
        return button(label, symbol, "small", on_click=State.command_on(command, detail.node))

    actions = rx.el.div(
        action("Edit", "pencil", "inspect"),
        rx.cond(
            detail.can_pin, action(rx.cond(detail.is_pinned, "Unpin", "Pin"), "pin", "pin_step")
        ),
        action("Redo from here", "redo-dot", "fork"),
        class_name="actions",
    )
    return rx.el.div(
        rx.cond(detail.total > 1, passes),
        rx.cond(detail.note, rx.el.p(detail.note, class_name="note")),
        rx.cond(detail.error, notice(detail.error)),
        rx.foreach(detail.shown, shown_value),
        rx.cond(detail.total > 0, actions),
        class_name="detail",
    )


def _step(step: Any) -> rx.Component:
    is_open = _DETAIL.node == step.node
    line = rx.el.button(
        tile(step.icon, step.group),
        rx.el.span(step.title, class_name="title"),
        rx.el.span(step.note, class_name="note"),
        status_icon(step.status),
        class_name="row",
        aria_expanded=is_open,
        on_click=State.command_on("open_step", step.node),
    )
    streamed = rx.fragment(
        rx.cond(step.thought, rx.el.div(step.thought, class_name="streamed thought", tab_index=0)),
        rx.cond(step.text, rx.el.div(step.text, class_name="streamed", tab_index=0)),
    )
    return rx.el.li(line, streamed, rx.cond(is_open, _detail()), key=step.node, data_step=step.node)


def _outcome() -> rx.Component:
    run = _RUN
    can_resume = (run.status == "failed") | (run.status == "interrupted")
    is_unfinished = (run.status == "running") | (run.status == "waiting")
    heading = rx.el.div(
        status_icon(run.status),
        rx.el.strong(run.status, role="status", aria_label="Run status"),
        rx.el.span(run.note, class_name="note"),
        rx.el.span(class_name="spacer"),
        rx.cond(can_resume, button("Resume", "play", "small", on_click=State.command("resume"))),
        rx.cond(is_unfinished, button("Stop", "square", "small", on_click=State.command("cancel"))),
        class_name="outcome",
    )
    earlier = f"{run.hidden_steps} earlier ones are not listed. Select one on the canvas to see it."
    culprit = rx.cond(run.error_node, rx.el.strong(run.error_node, ": "))
    return rx.el.section(
        heading,
        rx.cond(run.error, notice(culprit, run.error)),
        rx.foreach(run.warnings, lambda text: notice(text, severity="warning")),
        rx.foreach(run.said, lambda text: rx.el.p(text, class_name="said")),
        rx.foreach(view("waits", list[WaitCard], []), _wait),
        rx.foreach(run.shown, shown_value),
        rx.el.h4("Steps"),
        rx.cond(run.hidden_steps, rx.el.p(earlier, class_name="help")),
        rx.el.ol(
            rx.foreach(view("steps", dict[str, StepRow], {}).values(), _step), class_name="rows"
        ),
        rx.el.p("Run ", rx.el.code(run.id), class_name="help"),
        rx.el.a("Open the trace", href=f"/runs/{run.id}", class_name="button small"),
        class_name="run",
    )


def _pin(node: Any) -> rx.Component:
    unpin = icon_button(f"Unpin {node}", "x", on_click=State.command_on("pin", node))
    return rx.el.span(node, unpin, class_name="chip")


def run_panel() -> rx.Component:
    start = button("Start run", "play", "primary wide", on_click=State.command("run"))
    openings, pins = view("openings", int, 0), view("pins", list[str], [])
    is_open = (_RUN.id == "") | (openings > 0)
    pinned = rx.el.div(icon("pin", 13), "Pinned:", rx.foreach(pins, _pin), class_name="chips pins")
    inputs = rx.el.details(
        rx.el.summary(icon("chevron-right", 14), rx.cond(_RUN.id, "New run", "Input")),
        form(view("inputs", list[Field], []), State.fill),
        start,
        class_name="folded inputs",
        # A new key folds the form again for each run, to leave the room to its outcome.
        custom_attrs={"open": is_open, "key": f"{_RUN.id}{openings}"},
    )
    # Someone else may answer, from a chat or another process.
    watching = rx.cond(_RUN.status == "waiting", pulse(_WAITING_MS, State.command("catch_up")))
    return rx.fragment(rx.cond(pins, pinned), inputs, rx.cond(_RUN.id, _outcome()), watching)
