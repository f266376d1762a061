"""Plain paths such as `order.items[0]`. Most expressions are these, and they need no Jinja."""

import re
from dataclasses import dataclass
from typing import Protocol

from ..errors import suggest
from ..values import Json, is_list, is_object, type_name

ABSENT: Json = object()
"""What a scope gives for a name that it does not have."""
SEED = "$seed"
"""The name under which a scope gives text that is unique to one execution of a node."""

_NAME = "[A-Za-z_][A-Za-z0-9_]*"
_PATH = re.compile(rf"\{{\{{ *({_NAME})((?:\.{_NAME}|\[(?:0|[1-9][0-9]{{0,8}})\])*) *\}}\}}")
_KEY = re.compile(rf"\.({_NAME})|\[([0-9]+)\]")
_NOT_NAMES = frozenset({"true", "false", "none", "null", "True", "False", "None", "not"})


class Scope(Protocol):
    prev: Json

    def lookup(self, name: str) -> Json: ...


@dataclass(frozen=True, slots=True)
class Reference:
    """A use of a name, and of the constant keys that follow it."""

    name: str
    keys: tuple[str | int, ...] = ()
    guarded: bool = False
    """Whether `default` or `is defined` covers it."""
    bare: bool = False
    """Whether it is all that stands between `{{` and `}}`."""
    name_guarded: bool = False
    """Whether the name, at least, is covered."""


def plain_path(source: str) -> Reference | None:
    match = _PATH.fullmatch(source)
    if not match or match[1] in _NOT_NAMES:
        return None
    keys = tuple(key or int(index) for key, index in _KEY.findall(match[2]))
    return Reference(match[1], keys, bare=True)


def step_into(value: Json, key: Json) -> Json:
    """The value at a key or an index, or ABSENT. It never reads a Python attribute."""
    if is_object(value):
        return value.get(key, ABSENT)
    if type(key) is int and isinstance(value, (list, tuple, str)):
        indexed: Json = value  # pyright: ignore[reportUnknownVariableType]
        return indexed[key] if -len(indexed) <= key < len(indexed) else ABSENT
    return ABSENT


def why_missing(key: Json, owner: Json = ABSENT) -> str:
    if owner is ABSENT:
        return f"'{key}' is missing: it was skipped. Guard it with `| default(...)`."
    if is_object(owner):
        return f"There is no key '{key}'.{suggest(key, map(str, owner))}"
    if is_list(owner) and isinstance(key, int):
        return f"There is no item {key} in a list of {len(owner)}."
    return f"There is no key '{key}' in {type_name(owner)}."
