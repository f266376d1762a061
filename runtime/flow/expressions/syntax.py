"""Parses a template and finds the names that it uses, without running it."""

import re
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from jinja2 import TemplateSyntaxError, nodes
from jinja2.parser import Parser

from ..errors import Failure, TooLong, suggest
from .paths import Reference
from .sandbox import DEFAULTS, DEFINED_TESTS, ENVIRONMENT

MAX_EXPRESSION_LENGTH = 10_000
_OTHER_STATEMENTS = (nodes.If, nodes.Assign, nodes.With)
_PYTHON_HABITS = {
    "len": "length",
    "str": "string",
    "strip": "trim",
    "keys": "list",
    "get": "default",
}


def parse(source: str) -> nodes.Template:
    """The template's tree, or a Failure that says what is wrong with it."""
    try:
        if len(source) > MAX_EXPRESSION_LENGTH:
            _check_length(source)
        # `Environment.parse` would also walk the tree to set what only compiling needs.
        tree = nodes.Template(Parser(ENVIRONMENT, source).subparse(), lineno=1)
        return _with_line_ends_of(source, tree)
    except TemplateSyntaxError as error:
        line = f" on line {error.lineno}" if "\n" in source else ""
        raise Failure(f"It does not parse{line}: {str(error.message).rstrip('.')}.") from None
    except RecursionError, ValueError:
        raise Failure("It is nested too deeply, or has a number that is too long.") from None


def _with_line_ends_of(source: str, tree: nodes.Template) -> nodes.Template:
    """Jinja turns each line end into LF, which would spoil a multipart, CSV or calendar body."""
    ends = re.findall(r"\r\n|\r|\n", source) if "\r" in source else []
    for text in tree.find_all(nodes.TemplateData) if ends else ():
        *lines, last = text.data.split("\n")
        text.data = "".join(line + ends[text.lineno - 1 + n] for n, line in enumerate(lines)) + last
    return tree


def _check_length(source: str) -> None:
    length = 0
    for _, token, text in ENVIRONMENT.lex(source):
        length = 0 if token == "data" or token.endswith(("_begin", "_end")) else length + len(text)
        if length > MAX_EXPRESSION_LENGTH:
            raise TooLong(f"It is longer than the limit of {MAX_EXPRESSION_LENGTH:,} characters.")


def references(tree: nodes.Template) -> list[Reference]:
    """Every use of a name from outside. It raises a Failure at what an expression may not do."""
    finder = _Finder()
    try:
        finder.visit(tree, frozenset(), guarded=False)
    except RecursionError:
        raise Failure("It is nested too deeply.") from None
    uses = [use for use in finder.uses if use.name not in finder.assigned or use.name == "secrets"]
    return [_seen_with(finder.tested, use) for use in uses] if finder.tested else uses


def _seen_with(tested: list[Reference], use: Reference) -> Reference:
    return replace(
        use,
        guarded=use.guarded or any(_covers(path, use) for path in tested),
        name_guarded=use.guarded or any(path.name == use.name for path in tested),
    )


def _covers(tested: Reference, use: Reference) -> bool:
    shared = use.keys[: len(tested.keys)] == tested.keys
    return tested.name == use.name and shared and bool(tested.keys or not use.keys)


def _path(node: Any) -> tuple[Any, tuple[str | int, ...]]:
    """What a chain of constant keys starts from, and the keys."""
    keys: list[str | int] = []
    while True:
        if isinstance(node, nodes.Getattr):
            keys.append(node.attr)
        elif isinstance(node, nodes.Getitem) and isinstance(node.arg, nodes.Const):
            keys.append(node.arg.value)
        else:
            return node, tuple(reversed(keys))
        node = node.node


class _Finder:
    def __init__(self) -> None:
        self.uses: list[Reference] = []
        self.assigned: set[str] = set()
        self.tested: list[Reference] = []
        # Text written within a block can be filtered later, so nothing after one counts as bare.
        self.captures_text = False

    def visit(self, node: Any, local: frozenset[str], guarded: bool, bare: bool = False) -> None:
        root, keys = _path(node)
        if isinstance(root, nodes.Name):
            if root.ctx != "load":
                self.assigned.add(root.name)
            elif root.name not in local and root.name != "null":
                self.uses.append(Reference(root.name, keys, guarded, bare, guarded))
            return
        skipped: tuple[str, ...] | None = None
        covers = is_output = False
        match node:
            case nodes.Const() | nodes.TemplateData():
                return
            case nodes.Output():
                is_output = True
            case nodes.Filter():
                _require_known("filter", node.name, ENVIRONMENT.filters)
                covers = node.name in DEFAULTS
            case nodes.Test():
                _require_known("test", node.name, ENVIRONMENT.tests)
                if node.name in DEFINED_TESTS:
                    first = len(self.uses)
                    self.visit(node.node, local, guarded=True)
                    self.tested += self.uses[first:]
                    return
            case nodes.Getattr() | nodes.Getitem():
                covers = guarded
            case nodes.Compare() if node.ops[0].op in ("in", "notin"):
                owner, path = _path(node.ops[0].expr)
                if isinstance(owner, nodes.Name) and isinstance(node.expr, nodes.Const):
                    self.tested.append(Reference(owner.name, (*path, node.expr.value)))
            case nodes.Call():
                _require_range(node)
                skipped = ("node",)
            case nodes.NSRef() | nodes.For(recursive=True):
                raise Failure("An expression cannot change a value or call itself.")
            case nodes.For():
                self.visit(node.iter, local, guarded=False)
                targets = (node.target, *node.target.find_all(nodes.Name))
                local |= {"loop", *(each.name for each in targets if isinstance(each, nodes.Name))}
                skipped = ("iter", "target")
            case nodes.AssignBlock() | nodes.FilterBlock():
                self.captures_text = True
            case nodes.Stmt() if not isinstance(node, _OTHER_STATEMENTS):
                raise Failure(
                    "Of Jinja's statements, only if, for, set, with and filter can be used."
                )
            case _:
                pass
        for child in node.iter_child_nodes(exclude=skipped):
            self.visit(child, local, covers, is_output and not self.captures_text)


def _require_range(call: nodes.Call) -> None:
    if getattr(call.node, "name", None) != "range":
        name: str = getattr(call.node, "attr", None) or getattr(call.node, "name", "")
        name = _PYTHON_HABITS.get(name, name)
        example = name if name in ENVIRONMENT.filters else "upper"
        raise Failure(f"Functions and methods cannot be called. Use a filter: `value | {example}`.")


def _require_known(kind: str, name: str, known: Collection[str]) -> None:
    if name not in known:
        hint = suggest(_PYTHON_HABITS.get(name, name), known)
        raise Failure(f"There is no {kind} '{name}'.{hint}")


def whole_expression(source: str, tree: nodes.Template) -> nodes.Expr | None:
    """The one expression that the source consists of, if that is all that it is."""
    match tree.body:
        case [nodes.Output(nodes=[only])] if source.startswith("{{") and source.endswith("}}"):
            return only
        case _:
            return None


def names_in(tree: nodes.Template) -> set[str]:
    return {name.name for name in tree.find_all(nodes.Name) if name.ctx == "load"}
