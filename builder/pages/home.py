"""The home page: the project's flows, and templates."""

# Reflex leaves its props, Vars and callbacks untyped.
# pyright: reportUnknownMemberType=false, reportUnknownVariableType=false
# pyright: reportUnknownLambdaType=false, reportUnknownArgumentType=false

from typing import Any

import reflex as rx

from ...runtime.flow.document import MAX_FILE_BYTES
from ..canvas.cards import tile
from ..canvas.components import icon
from ..sessions.shelf import IMPORT_URL
from ..state.home import HomeState
from .parts import button, empty, file_button, icon_button, notice, tag
from .shell import heading, search_box, shell

State: Any = HomeState


def _contents(card: Any, mark: rx.Component) -> list[rx.Component]:
    tiles = rx.foreach(card.looks, lambda look: tile(look.icon, look.group))
    return [
        rx.el.div(tiles, class_name="tiles"),
        rx.el.h3(card.name),
        rx.el.p(card.description),
        rx.el.footer(rx.el.span(card.note), mark),
    ]


def _flow(card: Any) -> rx.Component:
    broken = rx.el.div(rx.el.h3(card.name), notice(card.problem), class_name="flow-card broken")
    mark = rx.cond(card.has_draft, tag("Unsaved changes", "amber"), rx.el.code(card.id))
    link = rx.el.a(*_contents(card, mark), href=card.url, class_name="flow-card")
    tools = rx.el.div(
        icon_button(f"Duplicate {card.name}", "copy", on_click=State.duplicate(card.id)),
        icon_button(f"Delete {card.name}", "trash-2", on_click=State.ask_to_delete(card.id)),
        class_name="tools",
    )
    return rx.cond(card.problem, broken, rx.el.div(link, tools, class_name="shelved"))


def _template(card: Any) -> rx.Component:
    mark = rx.cond(card.needs_model, tag("Needs a model"), tag("No key needed", "green"))
    return rx.el.button(
        *_contents(card, mark), class_name="flow-card", on_click=State.use_template(card.id)
    )


def _welcome() -> rx.Component:
    words = "Use a provider's key, or Ollama on your own computer. It takes a minute."
    header = rx.el.header(
        rx.el.span(icon("sparkles"), class_name="tile", data_group="agents"),
        rx.el.div(rx.el.h2("Agents need a model"), rx.el.p(words, class_name="faint")),
        rx.el.a("Connect a model", href="/setup", class_name="button primary"),
    )
    return rx.el.div(header, class_name="box welcome")


def home_page() -> rx.Component:
    sending = {"url": IMPORT_URL, "accept": ".json", "on_done": State.imported}
    top = heading(
        "Flows",
        "Saved in `exported_flows/`, where the command line and the API run them.",
        search_box("Search flows and templates", on_change=State.search),
        file_button("Import", "upload", most_bytes=MAX_FILE_BYTES, **sending),
        button("New flow", "plus", "primary", on_click=State.ask_name),
    )
    none = rx.cond(
        State.query,
        empty("search-x", "None of your flows matches"),
        empty("workflow", "No flows yet", "Start a new one, or pick a template below."),
    )
    more = button(f"Show more ({State.more})", "", "wide", on_click=State.show_more)
    flows = rx.fragment(
        rx.el.div(rx.foreach(State.flows, _flow), class_name="shelf"), rx.cond(State.more, more)
    )
    templates = rx.el.section(
        rx.el.h2("Start from a template"),
        rx.el.p("Each one is copied into your project, with the tools that it calls."),
        rx.el.div(rx.foreach(State.templates, _template), class_name="shelf"),
        aria_label="Templates",
        class_name="shelves",
    )
    own = rx.el.section(rx.cond(State.flows, flows, none), aria_label="Flows", class_name="shelves")
    return shell(
        "Flows",
        rx.cond(State.needs_model, _welcome()),
        top,
        rx.cond(State.import_error, notice("Not imported. ", State.import_error)),
        rx.cond(State.is_loaded, own),
        rx.cond(State.templates, templates),
        on_submit=State.submit,
    )


def missing_page() -> rx.Component:
    back = rx.el.a("Back to the flows", href="/", class_name="button")
    words = "The address may be mistyped."
    return shell(
        "", rx.el.div(empty("compass", "There is no such page", words, back), class_name="box")
    )
