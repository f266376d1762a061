"""The frame of the pages around the editor: the bar, the heading and the dialog."""

# Reflex leaves its props, Vars and callbacks untyped.
# pyright: reportUnknownMemberType=false, reportUnknownVariableType=false
# pyright: reportUnknownLambdaType=false, reportUnknownArgumentType=false

from typing import Any

import reflex as rx

from ..canvas.cards import status_icon
from ..canvas.components import icon
from ..canvas.page_components import Modal, pulse
from ..state.shell import ShellState
from .parts import button, empty, logo, notice, theme_switch, with_code

State: Any = ShellState
_COUNT_MS = 3000
_PAGES = {
    "Flows": ("/", "workflow"),
    "Runs": ("/runs", "history"),
    "Metrics": ("/metrics", "chart-column"),
    "Inbox": ("/inbox", "inbox"),
    "Evals": ("/evals", "flask-conical"),
    "Tests": ("/tests", "list-checks"),
    "Memory": ("/memory", "brain"),
    "Knowledge": ("/knowledge", "library"),
    "Tokens": ("/tokens", "key-round"),
    "Settings": ("/settings", "settings"),
}


def _link(name: str, current: str) -> rx.Component:
    address, symbol = _PAGES[name]
    count = [rx.cond(State.waiting, rx.el.span(State.waiting, class_name="count"))]
    return rx.el.a(
        icon(symbol, 15),
        name,
        *(count if name == "Inbox" else []),
        href=address,
        aria_current="page" if name == current else "false",
    )


def labelled(label: Any, control: rx.Component, *after: rx.Component) -> rx.Component:
    return rx.el.div(rx.el.label(rx.el.span(label), control), *after, class_name="entry")


def line(name: Any, **props: Any) -> rx.Component:
    props.setdefault("auto_complete", "off")
    return rx.el.input(name=name, class_name="input", spell_check=False, **props)


def password(name: Any, **props: Any) -> rx.Component:
    # Browsers ignore "off" for passwords, and would fill in a saved login.
    return line(name, type="password", auto_complete="new-password", **props)


def search_box(label: str, on_submit: Any = rx.prevent_default, **props: Any) -> rx.Component:
    box = rx.el.input(name="query", type="search", placeholder=label, aria_label=label, **props)
    return rx.el.form(icon("search", 14), box, on_submit=on_submit, class_name="finder")


def choice(title: Any, note: Any, is_open: Any, on_click: Any) -> rx.Component:
    """A row of a list at the side, which picks what is shown beside it."""
    parts = rx.el.strong(title), rx.el.span(note, class_name="faint")
    return rx.el.button(*parts, class_name="choice", aria_current=is_open, on_click=on_click)


def passage(
    title: Any, note: Any, text: Any, action: Any = "", *more: Any, look: str = ""
) -> rx.Component:
    header = rx.el.div(rx.el.strong(title), rx.el.span(note, class_name="faint"), action)
    return rx.el.article(header, rx.el.p(text), *more, class_name=f"passage {look}")


def searching(state: Any, result: Any) -> rx.Component:
    """The results of a page whose state has `query`, `is_searching` and `found`."""
    slow = "Searching… The first search loads the embedding model."
    results = rx.fragment(rx.el.h4("Best matches"), rx.foreach(state.found, result))
    return rx.cond(
        state.is_searching,
        rx.el.div(status_icon("running"), slow, class_name="tested", role="status"),
        rx.cond(state.found, results, empty("search-x", "Nothing was found")),
    )


def _input(one: Any) -> Any:
    shown = {"default_value": one.value, "placeholder": one.placeholder}
    options = rx.foreach(one.options, lambda option: rx.el.option(option))
    control: Any = rx.match(
        one.kind,
        ("password", password(one.name, placeholder=one.placeholder)),
        ("choice", rx.el.select(options, name=one.name, class_name="input")),
        ("check", rx.el.input(name=one.name, type="checkbox")),
        ("lines", rx.el.textarea(name=one.name, class_name="input", spell_check=False, **shown)),
        line(one.name, **shown),
    )
    return labelled(one.label, control, with_code(one.help, "help"))


def page_dialog(on_submit: Any) -> rx.Component:
    dialog = State.dialog
    form = rx.el.form(
        rx.el.h2(dialog.title),
        rx.cond(dialog.about, rx.el.p(dialog.about)),
        rx.foreach(dialog.inputs, _input),
        rx.cond(State.mistake, notice(State.mistake)),
        rx.el.div(
            button("Cancel", on_click=State.dismiss),
            button(
                dialog.submit,
                "",
                rx.cond(dialog.is_destructive, "danger", "primary"),
                type="submit",
            ),
            class_name="actions",
        ),
        on_submit=on_submit,
    )
    return rx.cond(dialog.title, Modal.create(form, label=dialog.title, on_dismiss=State.dismiss))


def heading(title: str, about: str, *actions: rx.Component) -> rx.Component:
    words = rx.el.div(rx.el.h1(title), with_code(rx.Var.create(about), "lead"))
    return rx.el.div(words, *actions, class_name="heading")


def shell(current: str, *content: Any, look: str = "", on_submit: Any = None) -> rx.Component:
    """`on_submit` takes the form of the page's dialogs."""
    bar = rx.el.header(
        logo(),
        rx.el.strong("Wirework", class_name="brand"),
        rx.el.nav(*(_link(name, current) for name in _PAGES), aria_label="Pages"),
        rx.el.span(class_name="spacer"),
        rx.el.span(icon("folder", 14), rx.el.span(State.folder), class_name="folder"),
        theme_switch(),
        class_name="bar",
    )
    failure = notice(with_code(State.failure, ""))
    main = rx.el.main(rx.cond(State.failure, failure), *content, class_name=look)
    return rx.el.div(
        bar,
        main,
        *([page_dialog(on_submit)] if on_submit else []),
        pulse(_COUNT_MS, State.count),
        on_mount=State.arrive,
        class_name="home",
    )
