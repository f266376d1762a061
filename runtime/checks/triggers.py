"""Checks a flow's `triggers`. A mistake keeps that trigger off, and never stops the flow."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256

import orjson
from pydantic import ValidationError

from ..flow.document import Flow
from ..flow.errors import Problem
from ..flow.schemas import misfits, with_defaults
from ..flow.settings import explain
from ..flow.triggers import KINDS, Schedule, Trigger
from ..flow.values import Json, is_list, is_object

MOST_TRIGGERS = 100
_SHAPE = 'A trigger is an object whose `type` is "schedule" or "webhook". This one never fires.'
_NOT_A_NAME = (
    "This takes a secret's name, in capitals, such as GITHUB_WEBHOOK_SECRET. "
    "Its value belongs in .env."
)


@dataclass(frozen=True)
class Declared:
    id: str
    """Empty if it has none."""
    type: str
    trigger: Trigger | None
    """None if it cannot be read."""
    problems: list[Problem]

    @cached_property
    def fingerprint(self) -> str:
        """The same for as long as it means the same."""
        meaning = self.trigger and self.trigger.model_dump(exclude_defaults=True)
        return sha256(orjson.dumps(meaning, option=orjson.OPT_SORT_KEYS)).hexdigest()[:24]


def check_triggers(flow: Flow) -> Iterator[Problem]:
    if not is_list(listed := flow.fields.triggers):
        message = "`triggers` should be a list of schedules and webhooks. These never fire."
        yield _warning(message, "triggers", "unsupported")
    elif len(listed) > MOST_TRIGGERS:
        yield _warning(f"Only the first {MOST_TRIGGERS} triggers are read.", "triggers")
    for declared in declared_in(flow):
        yield from declared.problems


def declared_in(flow: Flow) -> list[Declared]:
    listed = flow.fields.triggers[:MOST_TRIGGERS] if is_list(flow.fields.triggers) else []
    ids = Counter(_text(given, "id") for given in listed)
    return [_read(flow, given, f"triggers[{at}]", ids) for at, given in enumerate(listed)]


def _read(flow: Flow, given: Json, place: str, ids: Counter[str]) -> Declared:
    name, kind = _text(given, "id"), _text(given, "type")
    if kind not in KINDS:
        return Declared(name, kind, None, [_warning(_SHAPE, place, "unsupported")])
    trigger, mistakes = None, dict[str, str]()
    try:
        trigger = KINDS[kind].model_validate(given)
    except ValidationError as invalid:
        mistakes |= explain(invalid.errors(), given, list(KINDS[kind].model_fields))
    if "secret" in mistakes:
        # It may be the secret itself, which must not get into a log.
        mistakes["secret"] = _NOT_A_NAME
    if name and ids[name] > 1:
        mistakes["id"] = f"Two triggers are called '{name}'. Give one another id."
    if isinstance(trigger, Schedule) and (schema := flow.fields.input):
        reasons = misfits(schema, with_defaults(schema, trigger.input), "input")
        mistakes |= {"input": " ".join(reasons)} if reasons else {}
    problems = [_warning(why, f"{place}.{key}") for key, why in mistakes.items()]
    return Declared(name, kind, trigger, problems)


def _text(given: Json, key: str) -> str:
    return given[key] if is_object(given) and isinstance(given.get(key), str) else ""


def _warning(message: str, place: str, code: str = "bad_trigger") -> Problem:
    return Problem(code, message, None, place, "warning")
