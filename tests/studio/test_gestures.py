"""Adding, inserting, copying and renaming, without a browser."""

import json

import pytest

from support.editing import assert_nothing_overlaps, change, connect, wires
from support.flows import branch, flow, graph, node, output, side_by_side, tool, value
from wirework.builder.sessions.questions import answer
from wirework.runtime.catalog import installed_node_types
from wirework.runtime.flow.errors import Refused
from wirework.runtime.runs.templates import templates

BLANK = flow([], edges=[], layout={"start": [0, 0], "end": [640, 0]})


def add(editor, type, **place):
    [added] = editor.gesture({"op": "add", "type": type, "x": 0, "y": 0, **place})
    return added


def test_clicked_nodes_are_wired_and_attached_where_they_are_meant(edit):
    editor = edit(BLANK)
    for type, after in [
        *[("agent", ""), ("memory", "agent"), ("tool", "memory"), ("branch", "agent")],
        *[("say", "branch"), ("foreach", "branch"), ("transform", "foreach"), ("sleep", "foreach")],
    ]:
        add(editor, type, after=after)
        assert_nothing_overlaps(editor.draft)
    assert wires(editor) == {
        *("start>out>agent", "agent>socket:memory>memory", "agent>socket:tools>tool"),
        *("agent>out>branch", "branch>port:case_1>say", "branch>port:else>foreach"),
        *("say>out>end", "foreach>out>end", "foreach.start>out>transform"),
        *("transform>out>sleep", "sleep>out>foreach.end"),
    }


@pytest.mark.parametrize("type", installed_node_types())
def test_each_type_can_be_put_on_a_wire(edit, type):
    editor = edit(flow([value("a", 1), value("b", 2)]))
    added = add(editor, type, wire={"source": "a", "sourceHandle": "out", "target": "b"})
    assert "a>out>b" not in wires(editor) and f"a>out>{added}" in wires(editor)
    assert_nothing_overlaps(editor.draft)


def test_wires_that_cannot_work_say_why(edit):
    editor = edit(flow([node("a", "agent", tools=["b"]), node("b", "agent")], "start > a > end"))
    with pytest.raises(Refused, match="none enters Start"):
        connect(editor, "b", "out", "start")
    with pytest.raises(Refused, match="already calls"):
        connect(editor, "b", "socket:tools", "a")


@pytest.mark.parametrize("template", templates(), ids=lambda file: file.id)
def test_a_whole_file_pasted_on_a_blank_canvas_is_the_same_flow(edit, template):
    editor = edit(BLANK)
    paste = {"op": "paste", "text": json.dumps(template.document), "x": 0, "y": 0}
    editor.gesture(paste)
    pasted = editor.draft.document
    assert pasted["nodes"] == template.document["nodes"]
    assert wires(editor) == wires(edit(template.document))
    count = len(editor.draft.flow.nodes)
    editor.gesture(paste)
    assert len(editor.draft.flow.nodes) == 2 * count
    assert_nothing_overlaps(editor.draft)


async def test_a_copy_keeps_its_own_wires_and_names_and_drops_missing_attachments(edit):
    bot = node("bot", "agent", prompt="{{ a }}", tools=["add"])
    source = edit(flow([value("a", 1), bot, tool("add", "add")], "start > a > bot > end"))
    text = await answer(source, {"about": "copy", "ids": ["a", "bot", "start"]})
    editor = edit(flow([value("a", 2)], id="other"))
    assert editor.gesture({"op": "paste", "text": text, "x": 0, "y": 0}) == ["a_2", "bot"]
    assert editor.draft.document["nodes"][2] == node("bot", "agent", prompt="{{ a_2 }}")
    assert "a_2>out>bot" in wires(editor)
    for wrong in ("Hello", "[1]", '{"a": 1}'):
        with pytest.raises(Refused, match="holds no nodes"):
            editor.gesture({"op": "paste", "text": wrong, "x": 0, "y": 0})


async def test_renaming_follows_an_id_into_gathered_outputs(edit, project):
    both = node("both", "parallel", body=side_by_side(value("a", {"a": 1}), value("b", 2)))
    text = "{{ prev.a.a }} {{ both['a'].a }} {{ both.b }} {{ input.a }}"
    nodes = [both, value("c", text), value("d", 4), node("all", "join")]
    routes = "start > both > c > all > end", "both > d > all"
    editor = edit(flow(nodes, *routes, output="{{ prev.c }} {{ all.d }}"))
    for old in "abcd":
        change(editor, old, "id", text=f"new_{old}")
    assert output(await project.run(editor.draft.document, {"a": 7})) == "1 1 2 7 4"


def test_every_edit_is_undone_and_redone(edit):
    each = node("each", "foreach", items=[1], body=graph([value("in_", 1)]))
    editor = edit(flow([branch("gate", yes=True), each], "start > gate:yes > each > end"))
    seen = [editor.draft.document]
    for gesture in [
        {"op": "note", "x": 0, "y": 0},
        {"op": "note", "id": "note:1", "text": "Hi"},
        {"op": "resize", "id": "note:1", "width": 300, "height": 80},
        {"op": "move", "moves": [["note:1", "", 8, 8]]},
        {"op": "duplicate", "ids": ["each", "in_", "gate", "note:1"]},
        {"op": "tidy"},
        {"op": "delete", "nodes": ["note:1", "each"], "wires": []},
    ]:
        editor.gesture(gesture)
        assert editor.draft.document != seen[-1]
        seen.append(editor.draft.document)
    assert seen[4]["layout"]["note:1"] == {"text": "Hi", "box": [8, 8, 300, 80]}
    for step, documents in ((editor.draft.undo, seen[-2::-1]), (editor.draft.redo, seen[1:])):
        for document in documents:
            step()
            assert editor.draft.document == document


def test_an_attached_node_hides_its_ports_until_it_is_a_step_too(edit):
    nodes = [node("bot", "agent", tools=["expert"]), node("expert", "agent")]
    editor = edit(flow(nodes, "start > bot > end"))
    assert editor.draft.scene.nodes["expert"]["data"]["only_attached"]
    connect(editor, "bot", "out", "expert")
    assert "only_attached" not in editor.draft.scene.nodes["expert"]["data"]
