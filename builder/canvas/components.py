"""The Reflex side of canvas.js and widgets.js."""

# Reflex leaves its `**props` untyped.
# pyright: reportUnknownMemberType=false

import json
from typing import Any

import reflex as rx
from reflex.event import no_args_event_spec, passthrough_event_spec
from reflex.vars import VarData
from reflex.vars.function import FunctionStringVar

from ...runtime.store.files import MAX_FILE_BYTES

REACT_FLOW = "@xyflow/react@13.1.0"


class _Widget(rx.Component):
    library = "$/studio/widgets.js"
    lib_dependencies: list[str] = [
        "lucide@1.102.0",
        "@uiw/react-codemirror@4.25.16",
        "@codemirror/lang-python@6.2.1",
        "@codemirror/autocomplete@6.20.4",
        "@fontsource-variable/inter@6.0.3",
    ]


class Icon(_Widget):
    """Any Lucide icon, chosen at run time so that a plug-in's node needs no new build."""

    tag = "Icon"
    name: rx.Var[str]
    size: rx.Var[int]


class TextBox(_Widget):
    tag = "TextBox"
    value: rx.Var[str]
    kind: rx.Var[str]
    label: rx.Var[str]
    placeholder: rx.Var[str]
    completes: rx.Var[str]
    on_commit: rx.EventHandler[passthrough_event_spec(str)]


class FilePicker(_Widget):
    tag = "FilePicker"
    url: rx.Var[str]
    label: rx.Var[str]
    accept: rx.Var[str]
    multiple: rx.Var[bool]
    most_bytes: rx.Var[int] = rx.Var.create(MAX_FILE_BYTES)
    on_done: rx.EventHandler[passthrough_event_spec(dict[str, str])]


class Canvas(rx.Component):
    library = "$/studio/canvas.js"
    lib_dependencies: list[str] = [REACT_FLOW]
    tag = "Canvas"
    card: rx.Var[Any]
    frame: rx.Var[Any]
    terminal: rx.Var[Any]
    on_edit: rx.EventHandler[passthrough_event_spec(dict[str, Any])]
    on_ask: rx.EventHandler[passthrough_event_spec(dict[str, Any])]
    on_command: rx.EventHandler[passthrough_event_spec(str)]
    on_choose: rx.EventHandler[passthrough_event_spec(str)]
    on_return: rx.EventHandler[passthrough_event_spec(dict[str, str])]
    on_ready: rx.EventHandler[no_args_event_spec]


class Handle(rx.Component):
    library = REACT_FLOW
    tag = "Handle"
    type: rx.Var[str]
    position: rx.Var[str]


class Resizer(rx.Component):
    library = REACT_FLOW
    tag = "NodeResizeControl"
    min_width: rx.Var[int]
    min_height: rx.Var[int]


def icon(name: Any, size: int = 16) -> rx.Component:
    return Icon.create(name=name, size=size)


def view(name: str, kind: Any, blank: Any) -> Any:
    """One of the editor's views, which store.js keeps. Reflex's state would send it whole."""
    hook = f'const {name}_view = useView("{name}") ?? {json.dumps(blank, default=vars)};'
    data = VarData(hooks={hook: None}, imports={"$/studio/store.js": ["useView"]})
    read: Any = rx.Var[Any](f"{name}_view", _var_data=data)
    return read.to(kind)


def in_browser(module: str, function: str, *given: Any) -> Any:
    """An event handler that is a function of the page. The event follows the given arguments."""
    data = VarData(imports={f"$/studio/{module}.js": [function]})
    handlers: Any = FunctionStringVar
    return handlers.create(function, _var_data=data).partial(*given)
