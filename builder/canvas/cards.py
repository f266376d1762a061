"""How nodes look on the canvas. Each is a function of the `data` that editing/scene.py makes."""

# Reflex leaves its props, Vars and callbacks untyped.
# pyright: reportUnknownMemberType=false, reportUnknownVariableType=false

from collections.abc import Callable
from typing import Any

import reflex as rx
from reflex.vars.function import ArgsFunctionOperation, FunctionVar

from ...runtime.flow.document import ERROR, START
from ..editing.scene import IN, OUT, PORT, ROLE, SOCKET
from .components import Handle, Resizer, icon

_STATUS_ICONS = {
    "running": "loader-circle",
    "succeeded": "check",
    "failed": "x",
    "waiting": "hourglass",
    "skipped": "minus",
}


def _text(path: str) -> Any:
    return rx.Var(f"data.{path}").to(str)


def _each(path: str, draw: Callable[[Any], rx.Component]) -> Any:
    # `rx.foreach` cannot be compiled inside a Var.
    drawn = ArgsFunctionOperation.create(("name",), rx.Var.create(draw(rx.Var("name").to(str))))
    names: Any = rx.Var(f"data.{path}.map")
    return names.to(FunctionVar).call(drawn).to(rx.Component)


def _handle(type: str, position: str, id: Any, **props: Any) -> rx.Component:
    # As a prop, `id` would make Reflex add a React ref, which a plain function cannot have.
    return Handle.create(type=type, position=position, custom_attrs={"id": id}, **props)


def tile(name: Any, group: Any) -> rx.Component:
    return rx.el.span(icon(name), class_name="tile", data_group=group)


def status_icon(status: Any) -> rx.Component:
    icons: Any = rx.Var.create(_STATUS_ICONS)
    name = icons.get(status, "square")
    return rx.el.span(icon(name, 12), class_name="status", data_status=status, title=status)


def _parts() -> list[rx.Component]:
    """What cards and frames share."""
    head = rx.el.div(
        tile(_text("icon"), _text("group")),
        rx.el.div(
            rx.el.div(_text("title"), class_name="title"),
            rx.el.div(_text("summary"), class_name="summary", title=_text("summary")),
            class_name="words",
        ),
        _handle("target", "left", IN),
        rx.cond(_text("has_out"), _handle("source", "right", OUT)),
        class_name="head",
    )
    badges = rx.el.div(
        rx.cond(
            _text("mark.severity"),
            rx.el.span(
                icon("triangle-alert", 12),
                class_name="flag",
                title=_text("mark.problem"),
                data_severity=_text("mark.severity"),
            ),
        ),
        rx.cond(
            _text("mark.pinned"), rx.el.span(icon("pin", 11), class_name="pin", title="Pinned")
        ),
        rx.cond(_text("mark.note"), rx.el.span(_text("mark.note"), class_name="note")),
        rx.cond(_text("mark.status"), status_icon(_text("mark.status"))),
        class_name="badges",
    )
    failure = rx.el.div(
        rx.el.span(ERROR),
        _handle("source", "right", PORT + ERROR),
        class_name="error-port",
        data_used=_text("catches"),
    )
    role = _handle("target", "top", ROLE, class_name="diamond role", data_used=_text("attached"))
    return [head, badges, failure, rx.cond(_text("attachable") | _text("attached"), role)]


def _drawn(*children: rx.Component, class_name: str) -> rx.Var[Any]:
    marks = {"data_status": _text("mark?.status"), "data_severity": _text("mark?.severity")}
    marks["data_only_attached"] = _text("only_attached")
    element = rx.el.div(*children, class_name=class_name, **marks)
    return ArgsFunctionOperation.create(("data",), rx.Var.create(element))


def _port(port: Any) -> rx.Component:
    name, hint = (port.to(dict[str, str])[key] for key in ("name", "hint"))
    handle = _handle("source", "right", f"{PORT}{name}")
    parts = rx.el.small(hint, title=hint), rx.el.span(name), handle
    return rx.el.div(*parts, class_name="port", key=name)


def _socket(name: Any) -> rx.Component:
    handle = _handle("source", "bottom", f"{SOCKET}{name}", class_name="diamond")
    return rx.el.div(name, handle, class_name="socket", key=name)


def card() -> rx.Var[Any]:
    sockets = rx.el.div(_each("sockets", _socket), class_name="sockets")
    return _drawn(*_parts(), _each("ports", _port), sockets, class_name="card")


def frame() -> rx.Var[Any]:
    return _drawn(*_parts(), Resizer.create(min_width=240, min_height=120), class_name="frame")


def terminal() -> rx.Var[Any]:
    is_start = _text("name") == START
    return _drawn(
        icon(rx.cond(is_start, "play", "flag"), 12),
        rx.el.span(_text("title")),
        rx.cond(is_start, _handle("source", "right", OUT), _handle("target", "left", IN)),
        class_name="terminal",
    )
