"""Small pieces that several screens use."""

# Reflex leaves its props, Vars and callbacks untyped.
# pyright: reportUnknownMemberType=false, reportUnknownVariableType=false
# pyright: reportUnknownLambdaType=false, reportUnknownArgumentType=false

from typing import Any
from urllib.parse import quote

import reflex as rx
from reflex.constants import MemoizationMode
from reflex_components_core.core.banner import has_connection_errors
from reflex_components_core.el.elements.forms import Select

from ..canvas.components import FilePicker, icon

LOGO = (
    '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 32 32" fill="#fff">'
    '<rect width="32" height="32" rx="8" fill="#5b4ee4"/>'
    '<path d="M9 21c9 0 5-10 14-10" fill="none" stroke="#fff" stroke-width="2.5"/>'
    '<circle cx="9" cy="21" r="3.5"/><circle cx="23" cy="11" r="3.5"/></svg>'
)


class _Dropdown(Select):
    # React picks the option when it draws the select, so they must not be drawn apart.
    _memoization_mode = MemoizationMode(recursive=False)


def dropdown(*options: rx.Component, **props: Any) -> rx.Component:
    """A select whose options may change while its value stays."""
    return _Dropdown.create(*options, class_name="input", **props)


def logo() -> rx.Component:
    return rx.el.img(src=f"data:image/svg+xml,{quote(LOGO)}", alt="", class_name="logo")


def button(label: Any, symbol: str = "", look: Any = "", **props: Any) -> rx.Component:
    parts = [icon(symbol, 15), label] if symbol else [label]
    props.setdefault("type", "button")
    return rx.el.button(*parts, class_name=f"button {look}", **props)


def icon_button(label: Any, symbol: str, **props: Any) -> rx.Component:
    return button("", symbol, "quiet square", title=label, aria_label=label, **props)


def notice(*children: Any, severity: str = "error") -> rx.Component:
    parts = icon("triangle-alert", 15), rx.el.div(*children)
    return rx.el.div(*parts, class_name="notice", role="alert", data_severity=severity)


def empty(symbol: str, title: str, *children: Any) -> rx.Component:
    return rx.el.div(icon(symbol, 26), rx.el.strong(title), *children, class_name="empty")


def with_code(text: Any, class_name: str) -> rx.Component:
    """Help text, in which backticks mark code."""
    parts = rx.foreach(text.split("`"), lambda part: rx.el.span(part))
    return rx.cond(text, rx.el.p(parts, class_name=f"{class_name} marked"))


def theme_switch() -> rx.Component:
    def switch(label: str, symbol: str) -> rx.Component:
        return icon_button(label, symbol, on_click=rx.toggle_color_mode)

    return rx.color_mode_cond(switch("Dark theme", "moon"), switch("Light theme", "sun"))


def file_button(label: str, symbol: str, look: str = "", **props: Any) -> rx.Component:
    words = "" if "square" in look else label
    picker = FilePicker.create(label=label, **props)
    return rx.el.label(icon(symbol, 15), words, picker, class_name=f"button {look}", title=label)


def answer_buttons(wait: Any, on_no: Any, on_yes: Any) -> rx.Component:
    yes_or_no = rx.fragment(
        button("Reject", "x", on_click=on_no),
        button("Approve", "check", "primary", on_click=on_yes),
    )
    send = button("Send answer", "send", "primary", on_click=on_yes)
    return rx.cond(wait.is_approval, yes_or_no, send)


def tag(text: Any, tone: Any = "") -> rx.Component:
    return rx.el.span(text, class_name=f"tag {tone}")


def overlay() -> rx.Component:
    words = "The studio is not answering. Keep this tab open: edits are sent when it is back."
    banner = rx.el.div(icon("unplug"), words, class_name="offline", role="status")
    return rx.fragment(rx.cond(has_connection_errors, banner))
