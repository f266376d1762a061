"""The evaluation page: datasets, experiments side by side, and the scores of live runs."""

# Reflex leaves its props, Vars and callbacks untyped.
# pyright: reportUnknownMemberType=false, reportUnknownVariableType=false
# pyright: reportUnknownLambdaType=false, reportUnknownArgumentType=false

from typing import Any

import reflex as rx

from ..canvas.cards import status_icon
from ..canvas.components import icon
from ..canvas.page_components import pulse
from ..sessions.experiments import DATASETS_URL
from ..state.evals import EvalsState
from .parts import button, dropdown, empty, file_button, notice, tag
from .shell import choice, heading, shell

State: Any = EvalsState
_WATCH_MS = 500


def _marks(marks: Any, *more: Any) -> rx.Component:
    return rx.el.div(rx.foreach(marks, lambda m: tag(m.text, m.tone)), *more, class_name="marks")


def _side(side: Any) -> rx.Component:
    export = rx.el.a(
        icon("download", 14),
        "CSV",
        href=side.export_url,
        target="_blank",
        class_name="button small",
    )
    stop = button("Stop", "square", "small", on_click=State.stop(side.id))
    return rx.el.th(
        rx.el.div(
            status_icon(side.status),
            rx.el.strong(side.title),
            rx.cond(side.status == "running", stop, export),
            class_name="named",
        ),
        _marks(side.marks, rx.el.span(side.progress, class_name="faint")),
        rx.el.p(side.spent, class_name="faint"),
        rx.cond(side.problem, notice(side.problem, severity="warning")),
        scope="col",
    )


def _cell(cell: Any) -> rx.Component:
    spent = rx.el.a(cell.spent, href=cell.url, title="Open the run", class_name="faint")
    reasons = rx.foreach(
        cell.marks, lambda mark: rx.cond(mark.reason, rx.el.p(mark.reason, class_name="faint"))
    )
    return rx.el.td(
        rx.el.p(cell.text, data_failed=cell.is_error),
        _marks(cell.marks, rx.cond(cell.url, spent)),
        reasons,
    )


def _line(line: Any) -> rx.Component:
    expected = rx.el.p(f"Expected: {line.expected}", class_name="faint")
    return rx.el.tr(
        rx.el.td(line.number, class_name="faint"),
        rx.el.td(rx.el.p(line.input), rx.cond(line.expected, expected)),
        rx.foreach(line.cells, _cell),
    )


def _results() -> rx.Component:
    rivals = dropdown(
        rx.el.option("Nothing", value=""),
        rx.foreach(State.rivals, lambda e: rx.el.option(f"{e.title} · {e.note}", value=e.id)),
        value=State.second,
        on_change=lambda second: State.choose(State.first, second),
    )
    differing = rx.el.input(
        type="checkbox", checked=State.only_differing, on_change=lambda _: State.toggle_differing()
    )
    only = rx.cond(State.second, "Only rows whose scores differ", "Only rows that score below 1")
    head = rx.el.tr(
        rx.el.th("Row", scope="col"), rx.el.th("Input", scope="col"), rx.foreach(State.sides, _side)
    )
    more = button(f"Show more ({State.more})", "", "wide", on_click=State.show_more)
    rows = rx.el.div(
        rx.el.table(rx.el.thead(head), rx.el.tbody(rx.foreach(State.lines, _line))),
        rx.cond(State.more, more),
        class_name="results",
        role="region",
        aria_label="Results",
        tab_index=0,
    )
    header = rx.el.header(rx.el.label("Compare with", rivals), rx.el.label(differing, only))
    return rx.el.section(header, rows)


def _live(score: Any) -> rx.Component:
    note = rx.el.span(score.note, class_name="faint")
    marks = rx.el.div(tag(score.mark.text, score.mark.tone), note, class_name="marks")
    return rx.el.div(score.flow, marks, class_name="listed")


def evals_page() -> rx.Component:
    def entry(one: Any) -> rx.Component:
        return choice(one.title, one.note, State.first == one.id, State.choose(one.id, ""))

    def part(title: str, items: Any, row: Any, lack: str) -> list[Any]:
        hint = rx.el.p(lack, class_name="listed faint")
        return [rx.el.h4(title), rx.cond(items, rx.foreach(items, row), hint)]

    lists = rx.el.nav(
        *part("Datasets", State.datasets, lambda n: rx.el.p(n, class_name="listed"), "None yet"),
        *part("Live scores", State.live, _live, "A flow's scorers give these."),
        *part("Experiments", State.entries, entry, "None yet"),
        aria_label="Experiments",
        tab_index=0,
    )
    load = file_button("Load a dataset", "upload", url=DATASETS_URL, on_done=State.uploaded)
    new = button("New experiment", "plus", "primary", on_click=State.ask)
    how = "Load a CSV or JSON Lines file with the columns input and expected, then start one."
    nothing = empty("flask-conical", "No experiment yet", how)
    return shell(
        "Evals",
        heading("Evals", "Score a flow on a dataset. Compare two versions or models.", load, new),
        rx.el.div(lists, rx.cond(State.first, _results(), nothing), class_name="box browser"),
        rx.cond(State.is_running, pulse(_WATCH_MS, State.load)),
        look="tall evals",
        on_submit=State.submit,
    )
