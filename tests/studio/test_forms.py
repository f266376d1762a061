"""The builders for conditions, schemas and records, and the pickers."""

import json

import pytest

from support.editing import change, fields
from support.flows import branch, flow, node, tool, value
from support.mcp_servers import configure, probe
from wirework.builder.editing.forms import JSON, ROWS
from wirework.builder.sessions.questions import answer
from wirework.runtime.flow.errors import Refused
from wirework.runtime.runs.templates import templates

WHEN = "gate", "cases", 0, "when"


def first(editor):
    return editor.draft.document["nodes"][0]


def test_a_condition_is_built_from_rules(edit):
    editor = edit(flow([branch("gate", yes=True)]))
    change(editor, *WHEN, text="and")
    change(editor, *WHEN, 0, "value", text="input.text")
    change(editor, *WHEN, 0, "test", text="B in A")
    change(editor, *WHEN, 0, "other", text='this "or" that')
    change(editor, *WHEN, 1, action="add")
    change(editor, *WHEN, text="or")
    change(editor, *WHEN, 1, "other", text="3")
    when = r'{{ "this \"or\" that" in input.text or prev == 3 }}'
    assert first(editor)["cases"][0]["when"] == when
    change(editor, *WHEN, 1, "value", text="a > b")
    assert first(editor)["cases"][0]["when"] == when
    assert "Name one value" in fields(editor, "gate")["When, rule 2, value"].problem


@pytest.mark.parametrize(
    ("condition", "rule"),
    [
        ("input.n >= 1.5", ("input.n", "A >= B", "1.5")),
        ("input.n == '3'", ("input.n", "A == B", "'3'")),
        ("'a and b' not in prev.text | lower", ("prev.text | lower", "B not in A", "a and b")),
        ("prev.a != input.b", ("prev.a", "A != B", "{{ input.b }}")),
        ("not prev.ok", ("prev.ok", "not A")),
        ("a and b or c", None),
        ("(a or b) and c", None),
        ("not a == b", None),
        ("1 < a < 3", None),
        ("a if b else c", None),
        ("a is none", None),
    ],
)
def test_rules_show_a_condition_only_if_they_say_the_same(edit, condition, rule):
    shown = fields(edit(flow([branch("gate", yes=f"{{{{ {condition} }}}}")])), "gate")
    parts = tuple(field.text for label, field in shown.items() if "rule 1" in label)
    assert (parts, shown["When"].widget) == ((rule, "choice") if rule else ((), "condition"))


def test_a_nested_schema_is_built_without_json(edit):
    editor = edit(flow([]))

    def row(*path, kind):
        change(editor, "", "input", *path[:-1], 4, action="add")
        change(editor, "", "input", *path[:-1], "field", action="rename", text=path[-1])
        change(editor, "", "input", *path, action="type", text=kind)

    row("papers", kind="file[]")
    row("lines", kind="object[]")
    row("lines", "size", kind="choice")
    change(editor, "", "input", "lines", "size", 0, text="S\n M \n")
    change(editor, "", "input", "lines", 1, text="What is ordered.")
    change(editor, "", "input", "papers", action="require")
    size = {"type": "string", "enum": ["S", "M"]}
    line = {"type": "object", "properties": {"size": size}, "required": ["size"]}
    assert editor.draft.document["input"] == {
        "type": "object",
        "properties": {
            "papers": {"type": "array", "items": {"type": "object", "format": "file"}},
            "lines": {"type": "array", "items": line, "description": "What is ordered."},
        },
        "required": ["lines"],
    }


def test_records_lists_and_sets_are_edited_as_fields(edit):
    nodes = [node("bot", "agent"), node("pii", "pii_guard"), node("get", "http", url="x")]
    editor = edit(flow([*nodes, node("chat", "memory")], "start > bot > get > end"))
    change(editor, "bot", "settings", "temperature", text="0.2")
    for index, text in enumerate(["a", "b"]):
        change(editor, "bot", "examples", index, action="add")
        change(editor, "bot", "examples", index, "user", text=text)
    change(editor, "bot", "examples", 1, action="raise")
    change(editor, "bot", "model", text="a/b, c/d")
    change(editor, "pii", "on", action="toggle", text='"input"')
    change(editor, "get", "headers", "name", action="add")
    change(editor, "get", "headers", "name", action="rename", text="Accept")
    change(editor, "get", "headers", "Accept", text="text/csv")
    change(editor, "chat", "semantic", "top_k", text="2")
    bot, pii, get, chat = editor.draft.document["nodes"]
    assert (bot["settings"], bot["model"]) == ({"temperature": 0.2}, ["a/b", "c/d"])
    assert [turn["user"] for turn in bot["examples"]] == ["b", "a"]
    assert (pii["on"], get["headers"]) == (["tool_results", "output"], {"Accept": "text/csv"})
    assert chat["semantic"] == {"top_k": 2}


@pytest.mark.parametrize("template", templates(), ids=lambda file: file.id)
async def test_typing_what_a_field_shows_changes_nothing(edit, project, template):
    editor = edit(template.document)
    before = editor.draft.document
    for node_id in ("", *editor.draft.flow.nodes):
        editor.selected = node_id
        inspector = editor.inspector()
        for field in inspector.fields + inspector.advanced:
            if field.text and field.widget not in ("property", "other", "test", "operand"):
                editor.change(field.key, "set", field.text)
            if {ROWS, JSON} == {mode.value for mode in field.modes} and field.modes[0].on:
                editor.change(field.key, "mode", JSON)
                editor.change(field.key, "mode", ROWS)
    assert (editor.forms.mistyped, editor.draft.document) == ({}, before)


async def test_completions_are_the_names_in_scope_and_their_fields(edit):
    nodes = [value("order", {"total": 3}), value("text", ""), value("later", 1)]
    editor = edit(flow(nodes))

    async def names(*path):
        key = json.dumps(["node:text", "value"])
        found = await answer(editor, {"about": "names", "key": key, "path": list(path)})
        return [option["label"] for option in found]

    assert await names() == ["prev", "input", "order", "state", "run"]
    assert await names("order") == await names("prev") == ["total"]
    assert "regex_test" in await names("|")


async def test_a_server_starts_only_when_its_tools_are_asked_for(edit, workspace):
    marker = workspace.root / "started"
    server = probe()
    line = 'touch "$0"; exec "$@"'
    noted = {"command": "sh", "args": ["-c", line, str(marker), server["command"], *server["args"]]}
    configure(workspace, probe=noted, broken={"command": "no-such-command"})
    editor = edit(flow([tool("call", "probe.flood")]))
    await editor.settle()
    assert "Size" not in fields(editor, "call")
    listed = await answer(editor, {"about": "tool"})
    assert {"add", "probe.*"} <= {item["value"] for item in listed} and not marker.exists()
    listed = await answer(editor, {"about": "tool", "opens": "probe"})
    assert "probe.flood" in [item["value"] for item in listed] and marker.exists()
    change(editor, "call", "args", "size", text="3")
    assert first(editor)["args"] == {"size": 3}
    with pytest.raises(Refused, match="no-such-command"):
        await answer(editor, {"about": "tool", "opens": "broken"})


async def test_the_model_picker_puts_what_can_be_used_first(edit, monkeypatch):
    monkeypatch.setenv("MISTRAL_API_KEY", "key")
    for other in ("OPENAI", "ANTHROPIC", "GEMINI"):
        monkeypatch.delenv(f"{other}_API_KEY", raising=False)
    editor = edit(flow([node("bot", "agent", model="home/small")]))
    default, used, keyed, *_ = (item["value"] for item in await answer(editor, {"about": "model"}))
    assert (default, used, keyed.partition("/")[0]) == ("", "home/small", "mistral")


def test_scorers_are_a_form_and_follow_a_renamed_node(edit):
    editor = edit(flow([value("a", 1)]))
    change(editor, "", "scorers", 0, action="add")
    assert "Model" not in fields(editor, "")
    change(editor, "", "scorers", 0, "type", text='"relevance"')
    change(editor, "", "scorers", 0, "node", text='"a"')
    change(editor, "", "scorers", 0, "sample", text="0.1")
    assert fields(editor, "")["Model"].widget == "model"
    change(editor, "a", "id", text="b")
    assert editor.draft.document["scorers"] == [{"type": "relevance", "node": "b", "sample": 0.1}]


def test_a_choice_may_be_an_expression_and_a_record_has_its_own_editors(edit):
    editor = edit(flow([node("get", "http", url="x"), node("chat", "memory")], "start > get > end"))
    change(editor, "get", "method", action="mode", text="{ }")
    change(editor, "get", "method", text="{{ input.verb }}")
    assert first(editor)["method"] == fields(editor, "get")["Method"].text == "{{ input.verb }}"
    change(editor, "get", "method", action="mode", text="Pick")
    assert "method" not in first(editor) and fields(editor, "get")["Method"].widget == "choice"
    change(editor, "chat", "working", "schema", 0, action="add")
    assert editor.draft.document["nodes"][1]["working"]["schema"]["required"] == ["field"]
    assert fields(editor, "chat")["Template"].widget == "text"


def test_a_form_leaves_out_what_is_not_for_the_way_its_node_is_used(edit):
    nodes = [node("bot", "agent", guardrails=["on"]), node("on", "pii_guard")]
    editor = edit(flow([*nodes, node("step", "pii_guard")], "start > step > bot > end"))
    assert fields(editor, "on").keys() - fields(editor, "step").keys() == {"On"}
    assert fields(editor, "step").keys() - fields(editor, "on").keys() == {"Value"}


def test_an_argument_that_an_agent_gives_is_not_marked_as_required(edit):
    nodes = [node("bot", "agent", tools=["lent"]), tool("lent", "add"), tool("step", "add")]
    editor = edit(flow(nodes, "start > step > bot > end"))
    assert [fields(editor, name)["A"].required for name in ("step", "lent")] == [True, False]


def test_what_the_canvas_cannot_draw_is_mended_in_a_form(edit):
    document = flow([node("a", "trnsform", value=1)])
    document["nodes"].append(value("a", 2))
    document["edges"].append({"from": "a", "to": "gone"})
    editor = edit(document)
    assert {"Node 2 of the file", "Wire 3 of the file"} <= fields(editor, "").keys()
    change(editor, "", "nodes", 1, text="")
    change(editor, "", "edges", 2, text="")
    change(editor, "a", "type", text='"transform"')
    assert editor.draft.problems() == []
