"""The list of runs, and their charts."""

# Reflex leaves its props, Vars and callbacks untyped.
# pyright: reportUnknownMemberType=false, reportUnknownVariableType=false
# pyright: reportUnknownLambdaType=false, reportUnknownArgumentType=false

from collections.abc import Iterable
from typing import Any, get_args

import reflex as rx

from ...runtime.flow.events import Status
from ...runtime.telemetry.wording import COLUMNS
from ..canvas.cards import status_icon
from ..canvas.page_components import pulse
from ..sessions.run_list import WINDOWS
from ..state.runs import MetricsState, RunsState
from .parts import button, dropdown, empty, notice
from .shell import heading, search_box, shell

Runs: Any = RunsState
Measured: Any = MetricsState
_REFRESH_MS = 3000


def _select(label: str, every: str, options: Any, value: Any, on_change: Any) -> rx.Component:
    return dropdown(
        rx.el.option(every, value=""),
        rx.foreach(options, lambda option: rx.el.option(option, value=option)),
        value=value,
        on_change=on_change,
        aria_label=label,
    )


def _segments(label: str, words: dict[str, str], value: Any, on_click: Any) -> rx.Component:
    buttons = (
        rx.el.button(word, aria_pressed=value == key, on_click=on_click(key))
        for key, word in words.items()
    )
    return rx.el.div(*buttons, class_name="segments", role="group", aria_label=label)


def _table(label: str, columns: Iterable[str], rows: rx.Component) -> rx.Component:
    head = rx.el.thead(rx.el.tr(*(rx.el.th(column, scope="col") for column in columns)))
    table = rx.el.table(head, rx.el.tbody(rows), aria_label=label)
    return rx.el.div(table, class_name=f"box ledger {label.lower()}")


def _run(run: Any) -> rx.Component:
    link = rx.el.a(
        status_icon(run.status), rx.el.strong(run.flow), rx.el.code(run.id), href=run.url
    )
    outcome = rx.el.span(run.status, class_name="capital"), rx.cond(run.error, f": {run.error}", "")
    rest = run.user, run.started, run.took, run.tokens, run.cost
    return rx.el.tr(rx.el.td(link), rx.el.td(*outcome), *map(rx.el.td, rest), key=run.id)


def runs_page() -> rx.Component:
    def choice(name: str, label: str, every: str, options: Any) -> rx.Component:
        return _select(label, every, options, Runs.asked[name], lambda to: Runs.narrow(name, to))

    def typed(name: str, label: str) -> rx.Component:
        # The page keeps the text: an answer from the server would undo what was typed meanwhile.
        return search_box(
            label,
            default_value=Runs.asked[name],
            on_change=lambda to: Runs.narrow(name, to).debounce(150),
        )

    filters = rx.el.div(
        typed("query", "Search inputs, results, errors and ids"),
        choice("flow", "Flow", "All flows", Runs.flows),
        choice("status", "Status", "Any status", list(get_args(Status))),
        choice("window", "Time", "Any time", list(WINDOWS)),
        typed("user", "User"),
        typed("thread", "Thread"),
        class_name="filters",
    )
    columns = "Run", "Outcome", "User", "Started", "Elapsed", "Tokens", "Cost"
    nothing = empty(
        "history", "No runs found", "Runs from the studio, the command line and the API show here."
    )
    pages = rx.el.div(
        button(
            "Newer", "chevron-left", disabled=Runs.turned.length() == 0, on_click=Runs.turn(False)
        ),
        button("Older", "chevron-right", disabled=~Runs.has_older, on_click=Runs.turn(True)),
        class_name="actions",
    )
    return shell(
        "Runs",
        heading("Runs", "Every stored run, latest first. Open one to see what it did."),
        filters,
        rx.cond(Runs.backlog, notice(Runs.backlog, severity="warning")),
        rx.cond(
            Runs.rows,
            _table("Runs", columns, rx.foreach(Runs.rows, _run)),
            rx.cond(Runs.is_loaded, rx.el.div(nothing, class_name="box")),
        ),
        rx.cond(Runs.has_older | (Runs.turned.length() > 0), pages),
        pulse(_REFRESH_MS, Runs.refresh),
    )


def _column(column: Any) -> rx.Component:
    layers = rx.foreach(
        column.layers, lambda one: rx.el.i(data_tone=one.tone, style={"height": one.size})
    )
    return rx.el.li(layers, title=column.about, aria_label=column.about)


def _chart(chart: Any) -> rx.Component:
    keys = rx.foreach(chart.legend, lambda key: rx.el.span(rx.el.i(data_tone=key.tone), key.label))
    return rx.el.figure(
        rx.el.figcaption(rx.el.h2(chart.title), rx.el.strong(chart.figure)),
        rx.el.div(rx.el.span(chart.top, class_name="spacer"), keys, class_name="axis"),
        rx.el.ol(rx.foreach(chart.columns, _column)),
        rx.el.div(rx.el.span(chart.first, class_name="spacer"), chart.last, class_name="axis"),
        class_name="box chart",
        aria_label=chart.title,
    )


def _group(row: Any) -> rx.Component:
    name = rx.el.button(
        row.label,
        aria_pressed=Measured.name == row.name,
        title="Chart only this",
        on_click=Measured.single_out(row.flow, row.name),
    )
    return rx.el.tr(rx.el.td(name), rx.foreach(row.cells, lambda cell: rx.el.td(cell)))


def metrics_page() -> rx.Component:
    kinds = {kind: f"By {kind}" for kind in ("flow", "node", "model")}
    drawn = rx.fragment(
        rx.el.div(rx.foreach(Measured.charts, _chart), class_name="charts"),
        _table("Figures", ("Name", *COLUMNS), rx.foreach(Measured.groups, _group)),
    )
    nothing = empty("chart-column", "No figures for this time", "A run counts once it has stopped.")
    everything = button(f"Only {Measured.name}", "x", on_click=Measured.narrow(Measured.flow))
    return shell(
        "Metrics",
        heading(
            "Metrics",
            "Volume, failures, latency, tokens and cost.",
            rx.el.div(
                rx.cond(Measured.name, everything),
                _select("Flow", "All flows", Measured.flows, Measured.flow, Measured.narrow),
                _segments("Group", kinds, Measured.by, Measured.group_by),
                _segments(
                    "Time", {each: each for each in WINDOWS}, Measured.window, Measured.cover
                ),
                class_name="filters",
            ),
        ),
        rx.cond(Measured.backlog, notice(Measured.backlog, severity="warning")),
        rx.cond(
            Measured.groups,
            drawn,
            rx.cond(Measured.is_loaded, rx.el.div(nothing, class_name="box")),
        ),
        pulse(_REFRESH_MS, Measured.load),
    )
