"""A node's settings: pydantic fields, each of which a flow file may give as an expression."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from typing import Annotated, Any, Literal, Self, is_typeddict

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError
from pydantic_core import ErrorDetails

from .described import Described
from .errors import Failure, suggest
from .expressions.template import expressions_in, has_expression, template
from .schemas import valid_schema
from .values import Json, JsonObject, as_text, dotted, excerpt

type Place = list[str | int]


@dataclass(frozen=True)
class Setting:
    """How a field is filled in, checked and shown. Put it in the field's `Annotated[...]`."""

    fill: Literal["before", "later", "never"] = "before"
    """When expressions are filled in: before `run`, by `run` through the context, or not at all."""
    sees: tuple[Literal["call", "result", "body"], ...] = ()
    """What its expressions see besides the usual scope."""
    percent_encode: bool = False
    attaches: Literal["tool", "memory", "guardrail"] | None = None
    """It names attached nodes, which must have this role."""
    widget: (
        Literal["text", "code", "schema", "condition", "arguments", "tool", "model", "flow"] | None
    ) = None
    """The studio's editor for it. A `flow` setting names a sub-flow."""
    advanced: bool = False
    use: Literal["step", "attached"] | None = None
    """It matters only to a node that is used so, and the studio hides it from the other kind."""


def _condition(value: bool | str) -> bool | str:
    # An expression that does not parse is reported as such, by the checks.
    with suppress(Failure):
        if isinstance(value, str) and not (has_expression(value) and template(value).is_whole):
            example = "{{ prev.n > 3 }}"
            raise ValueError(f"a condition is true, false or one whole expression, as {example}")
    return value


PREV: Any = "{{ prev }}"
"""The default of a setting that is the node's `prev` unless it is set."""

ADVANCED = Setting(advanced=True)
Text = Annotated[str, BeforeValidator(as_text), Setting(widget="text")]
Condition = Annotated[
    bool | str, AfterValidator(_condition), Setting(fill="later", widget="condition")
]
OptionalSchema = Annotated[
    Annotated[JsonObject, AfterValidator(valid_schema)] | None,
    Setting(fill="never", widget="schema"),
]
Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Port = Annotated[str, Field(pattern=r"^[^{}]+$")]


class Settings(Described):
    @classmethod
    @cache
    def settings(cls) -> dict[str, Setting]:
        """Each setting, under its name in a flow file."""
        found: dict[str, Setting] = {}
        for name, field in cls.model_fields.items():
            merged = Setting()
            for mark in field.metadata:
                if isinstance(mark, Setting):
                    merged = replace(
                        merged, **{k: v for k, v in vars(mark).items() if v != _PLAIN[k]}
                    )
            found[field.alias or name] = merged
        return found

    @classmethod
    @cache
    def expression_defaults(cls) -> JsonObject:
        defaults = {field.alias or name: field.default for name, field in cls.model_fields.items()}
        return {key: value for key, value in defaults.items() if has_expression(value)}

    @classmethod
    def authored(cls, given: JsonObject) -> Self:
        """The settings as written, expressions and all. Call `mistakes` first."""
        return cls.model_construct(**given)

    @classmethod
    def mistakes(cls, given: JsonObject) -> Iterator[tuple[str, str]]:
        """The place and message of each mistake that shows before expressions are filled in."""
        try:
            cls.model_validate(given)
        except ValidationError as invalid:
            found = invalid.errors()
            # No expression in a list or an object makes it another type. But of a union, the
            # member that it was meant for has an error further in, and that one decides.
            open_places = [
                _place(error, given)
                for error in found
                if cls._is_undecided(error) and not _is_of_another_type(error)
            ]

            def is_open(error: ErrorDetails) -> bool:
                if not cls._is_undecided(error):
                    return False
                place = _place(error, given)
                within = (other[: len(place)] == place for other in open_places)
                return not _is_of_another_type(error) or any(within)

            errors = [error for error in found if not is_open(error)]
            yield from explain(errors, given, [*cls.settings(), *Common.settings()], cls._home_of)

    @classmethod
    def _home_of(cls, path: Place) -> str:
        """Names the setting that has this among its keys, as an agent's `settings` has `seed`."""
        for name, field in cls.model_fields.items() if len(path) == 1 else ():
            if is_typeddict(field.annotation) and path[0] in field.annotation.__annotations__:
                return f" It belongs within '{field.alias or name}'. Move it there."
        return ""

    @classmethod
    def _is_undecided(cls, error: ErrorDetails) -> bool:
        if error["type"] in ("missing", "extra_forbidden") or not error["loc"]:
            return False
        filled = cls.settings()[str(error["loc"][0])].fill == "before"
        return filled and any(expressions_in(error["input"]))


def _is_of_another_type(error: ErrorDetails) -> bool:
    is_about_type = error["type"].endswith("_type") or error["type"] == "literal_error"
    return is_about_type and not isinstance(error["input"], str)


_PLAIN = vars(Setting())


class Common(Settings):
    """The settings that every node takes."""

    title: Annotated[str | None, Setting(fill="never")] = None
    """The name on the canvas."""
    description: Annotated[str | None, Setting(fill="never", widget="text")] = None
    """What the node is for. An agent that it is attached to reads this."""
    retries: Annotated[int, Field(ge=0, le=100), ADVANCED] = 0
    """Further tries after a failure, with a growing pause between them."""
    timeout: Annotated[Seconds | None, ADVANCED] = None
    """Seconds for each try, not counting waits for a person."""
    output: Annotated[Json, Setting(fill="later", sees=("result",), advanced=True)] = None
    """Reshapes the node's output, which it reads as `result`."""


def explain(
    errors: list[ErrorDetails],
    given: Json,
    keys: list[str],
    advice: Callable[[Place], str] = lambda _: "",
) -> Iterator[tuple[str, str]]:
    """Pydantic's errors as a place and a sentence, one for each place.

    An unknown key gets what `advice` has for it, or else the nearest of the top level's `keys`.
    """
    seen: set[str] = set()
    for error in errors:
        path = _place(error, given)
        if (place := dotted(path)) in seen:
            continue
        seen.add(place)
        if error["type"] == "extra_forbidden":
            hint = advice(path) or (suggest(path[-1], keys) if len(path) == 1 else "")
            yield place, f"'{path[-1]}' is not a known key.{hint}"
        elif error["type"] == "missing":
            yield place, f"'{path[-1]}' is required. Add it."
        else:
            reason = error["msg"].removeprefix("Value error, ").replace("Input should", "should")
            yield place, f"{excerpt(error['input'])} does not fit: {reason.rstrip('.')}."


def _place(error: ErrorDetails, given: Json) -> Place:
    """The error's location without the names of union members, which pydantic mixes in."""
    path: Place = []
    for key in error["loc"]:
        try:
            given = given[key]
        except LookupError, TypeError:
            continue
        path.append(key)
    return [*path, error["loc"][-1]] if error["type"] == "missing" else path
