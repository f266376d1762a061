"""The example flows that ship with Wirework, as starting points for a project's own."""

import json
import re
from itertools import count
from pathlib import Path

from ..catalog import installed_node_types
from ..flow.document import read_flow
from ..flow.errors import refusal, suggest
from ..flow.naming import NameRule
from ..flow.values import Json, is_list, is_object
from .example_servers import add_example_server
from .library import FLOWS_FOLDER, FlowFile, Library, replace_file

TESTS_FOLDER, DATASETS_FOLDER = "flow_tests", "datasets"
FILE_STEM = NameRule(" .", 120)
"""What a test or a dataset may be called."""
_SHIPPED = Path(__file__).parents[2]


def templates() -> list[FlowFile]:
    return Library(_SHIPPED / FLOWS_FOLDER).files()


def find_template(template_id: str) -> FlowFile:
    by_id = {file.id: file for file in templates()}
    if template_id not in by_id:
        hint = suggest(template_id, by_id)
        raise refusal("unknown_flow", f"There is no template '{template_id}'.{hint}")
    return by_id[template_id]


def add_template(library: Library, template_id: str) -> FlowFile:
    """Copy an example into a project, under a free id, with all that it needs and its tests."""
    document = shipped = find_template(template_id).document
    flow, _ = read_flow(document, installed_node_types())
    for spec in flow.nodes.values():
        for setting, mark, name in spec.marked_settings():
            server, dot, tool = name.partition(".") if mark.widget == "tool" else ("", "", "")
            if dot:
                added = add_example_server(library.folder.parent, server)
                document = _with_setting(document, spec.id, setting, f"{added}.{tool}")
    taken = {name for file in library.files() for name in (file.id, file.path.stem)}
    for spec in flow.nodes.values():
        for _, sub_flow in spec.sub_flows():
            if sub_flow not in taken:
                taken.add(add_template(library, sub_flow).id)
        for _, mark, name in spec.marked_settings():
            if mark.widget == "tool":
                _add_tool(name, library.folder.with_name("tools"))
    ids = (template_id if number == 1 else f"{template_id}_{number}" for number in count(1))
    saved = library.save(document | {"id": next(free for free in ids if free not in taken)})
    used = {sub_flow for spec in flow.nodes.values() for _, sub_flow in spec.sub_flows()}
    # The tests would fail with another server, or with the owner's own flow of the same id.
    if document == shipped and all(_is_as_shipped(library, sub_flow) for sub_flow in used):
        _add_tests(library.folder.parent, template_id, saved.id)
    for dataset in (_SHIPPED / DATASETS_FOLDER).glob(f"{template_id}.*"):
        if not (target := library.folder.with_name(DATASETS_FOLDER) / dataset.name).exists():
            replace_file(target, dataset.read_bytes())
    return saved


def _is_as_shipped(library: Library, flow_id: str) -> bool:
    shipped = find_template(flow_id).document
    return any(file.document == shipped for file in library.files())


def _add_tests(root: Path, template_id: str, flow_id: str) -> None:
    """A test is named as its flow, or as that with a hyphen and more."""
    for shipped in (_SHIPPED / TESTS_FOLDER).glob(f"{template_id}[.-]*"):
        target = root / TESTS_FOLDER / shipped.name.replace(template_id, flow_id, 1)
        if not target.exists():
            tape = json.loads(shipped.read_bytes()) | {"flow": flow_id}
            replace_file(target, f"{json.dumps(tape, ensure_ascii=False, indent=2)}\n".encode())


def _with_setting(part: Json, node_id: str, setting: str, value: str) -> Json:
    if is_list(part):
        return [_with_setting(each, node_id, setting, value) for each in part]
    if not is_object(part):
        return part
    if part.get("id") == node_id and setting in part:
        return part | {setting: value}
    return {key: _with_setting(each, node_id, setting, value) for key, each in part.items()}


def _file_of(tool: str, folder: Path) -> Path | None:
    definition = re.compile(rf"^(async )?def {re.escape(tool)}\(".encode(), re.MULTILINE)
    return next(
        (path for path in folder.glob("*.py") if definition.search(path.read_bytes())), None
    )


def _add_tool(tool: str, folder: Path) -> None:
    source = _file_of(tool, _SHIPPED / "tools")
    if source is None or _file_of(tool, folder):
        return
    # A tool's sample data has the same name as its file. Nothing of the owner's is replaced.
    for shipped in source.parent.glob(f"{source.stem}.*"):
        target = folder / shipped.name
        if shipped == source and target.exists():
            target = target.with_stem(f"{source.stem}_example")
        if not target.exists():
            replace_file(target, shipped.read_bytes())
