"""The rows of a form. `change` is given the field's key, an action and a text."""

# Reflex leaves its props, Vars and callbacks untyped.
# pyright: reportUnknownMemberType=false, reportUnknownVariableType=false
# pyright: reportUnknownLambdaType=false, reportUnknownArgumentType=false

from typing import Any

import reflex as rx

from ..canvas.components import TextBox, icon, in_browser
from ..editing.forms import FROM_DATA
from ..sessions.threads import FILES_URL
from .parts import button, dropdown, file_button, icon_button, with_code


def form(fields: Any, change: Any) -> rx.Component:
    return rx.foreach(fields, lambda field: _row(field, change))


def folded(title: str, *children: rx.Component) -> rx.Component:
    summary = rx.el.summary(icon("chevron-right", 14), title)
    return rx.el.details(summary, *children, class_name="folded")


def _row(field: Any, change: Any) -> rx.Component:
    remove = icon_button(f"Remove {field.label}", "x", on_click=change(field.key, "remove", ""))
    lift = icon_button(
        f"Move {field.label} up", "arrow-up", on_click=change(field.key, "raise", "")
    )
    add = button(
        rx.cond(field.label.startswith("Add a field"), "Add a field", field.label),
        "plus",
        "quiet small",
        on_click=change(field.key, "add", ""),
        aria_label=field.label,
    )
    more = button(
        "More options",
        "chevron-down",
        "quiet small",
        on_click=change(field.key, "open", ""),
        aria_label=f"More options for {field.label}",
        aria_expanded=field.on,
    )
    control = _control(field, change)
    examples = rx.cond(field.examples, _toggles(field.examples, field, change, "example"))
    preview = rx.el.output(field.preview, class_name="preview", title="Its value in the last run")
    content: Any = rx.match(
        field.widget,
        ("add", add),
        ("more", more),
        ("item", rx.el.div(rx.el.span(field.label), lift, remove, class_name="label")),
        ("property", _property(field, change, remove)),
        ("operand", rx.fragment(_text_box(field, change), remove)),
        ("test", _select(field, change, "set", field.label)),
        ("other", _text_box(field, change)),
        rx.fragment(
            _label(field, change, remove),
            control,
            rx.cond(field.preview, preview),
            with_code(field.help, "help"),
            examples,
        ),
    )
    return rx.el.div(
        content,
        rx.cond(field.problem, rx.el.p(field.problem, class_name="problem", role="alert")),
        class_name="field",
        data_key=field.key,
        data_widget=field.widget,
        data_depth=field.depth,
        data_wrong=field.problem != "",
    )


def _toggles(options: Any, field: Any, change: Any, action: str) -> rx.Component:
    def toggle(option: Any) -> rx.Component:
        press = change(field.key, action, option.value)
        state: dict[str, Any] = {} if action == "example" else {"aria_pressed": option.on}
        if action == "mode":
            state["title"] = rx.cond(option.label == FROM_DATA, "Use an expression", "")
        return rx.el.button(option.label, type="button", on_click=press, **state)

    toggles = rx.foreach(options, toggle)
    return rx.el.div(
        toggles, class_name=f"{action}s", role="group", aria_label=f"{field.label} {action}s"
    )


def _name_box(field: Any, change: Any) -> rx.Component:
    def commit(text: Any) -> Any:
        return change(field.key, "rename", text)

    return TextBox.create(kind="name", value=field.label, label="Field name", on_commit=commit)


def _label(field: Any, change: Any, remove: rx.Component) -> rx.Component:
    name = rx.el.span(field.label, data_required=field.required)
    return rx.el.div(
        rx.cond(field.named, _name_box(field, change), name),
        rx.cond(field.modes, _toggles(field.modes, field, change, "mode")),
        rx.cond(field.named, remove),
        class_name="label",
    )


def _select(field: Any, change: Any, action: str, label: Any) -> rx.Component:
    return dropdown(
        rx.foreach(field.options, lambda option: rx.el.option(option.label, value=option.value)),
        value=field.text,
        on_change=lambda value: change(field.key, action, value),
        aria_label=label,
    )


def _text_box(field: Any, change: Any) -> rx.Component:
    return TextBox.create(
        kind=field.widget,
        value=field.text,
        label=field.label,
        placeholder=field.placeholder,
        completes=rx.cond(field.completes, field.key, ""),
        on_commit=lambda text: change(field.key, "set", text),
    )


def _files(field: Any, change: Any) -> rx.Component:
    def chip(file: Any) -> rx.Component:
        drop = change(field.key, "toggle", file.value)
        remove = icon_button(f"Remove {file.label}", "x", on_click=drop)
        return rx.el.span(icon("paperclip", 12), file.label, remove, class_name="chip")

    choose = file_button(
        f"Upload {field.label}",
        "upload",
        "small",
        url=FILES_URL,
        multiple=field.widget == "files",
        on_done=lambda file: change(field.key, "upload", file.to_string()),
    )
    return rx.el.div(rx.foreach(field.options, chip), choose, class_name="chips")


def _control(field: Any, change: Any) -> Any:
    switch = rx.el.button(
        type="button",
        role="switch",
        class_name="switch",
        aria_checked=field.on,
        aria_label=field.label,
        on_click=change(field.key, "set", rx.cond(field.on, "false", "true")),
    )
    attach = button(
        "Attach",
        "plus",
        "quiet small",
        aria_label=f"Attach to {field.label}",
        on_click=in_browser("actions", "act", "attach", field.key),
    )
    choose = icon_button(
        f"Choose a {field.widget}",
        "chevrons-up-down",
        on_click=in_browser("picker", "pickSetting", field.widget, field.key),
    )
    toggles = _toggles(field.options, field, change, "toggle")
    return rx.match(
        field.widget,
        ("heading", "group", "pairs", rx.fragment()),
        ("choice", _select(field, change, "set", field.label)),
        ("switch", switch),
        ("multi", toggles),
        ("attach", rx.el.div(toggles, attach, class_name="attached")),
        ("file", "files", _files(field, change)),
        ("model", "tool", rx.el.div(_text_box(field, change), choose, class_name="picked")),
        _text_box(field, change),
    )


def _property(field: Any, change: Any, remove: rx.Component) -> rx.Component:
    def toggle(label: Any, symbol: str, is_on: Any, action: str, title: Any) -> rx.Component:
        press = change(field.key, action, "")
        named = {"title": title, "aria_label": label, "aria_pressed": is_on}
        return button("", symbol, f"quiet square {action}", on_click=press, **named)

    need = rx.cond(field.required, "Required", "Optional")
    return rx.el.div(
        _name_box(field, change),
        _select(field, change, "type", f"Type of {field.label}"),
        toggle(f"{field.label} is required", "asterisk", field.required, "require", need),
        toggle(
            f"More about {field.label}",
            "ellipsis",
            field.on,
            "open",
            "Description, default and limits",
        ),
        remove,
        class_name="property",
    )
