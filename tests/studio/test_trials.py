"""Pins, single nodes, stored runs, versions and what a page is sent, without a browser."""

import json

import pytest

from support.editing import change, fields
from support.flows import branch, effect, flow, graph, node, side_by_side, tool, value
from support.model import Stream, agent_flow
from support.workspace import until
from wirework.builder.sessions import run_views
from wirework.builder.sessions.commands import perform
from wirework.builder.sessions.moving import move
from wirework.builder.sessions.studio import Studio
from wirework.builder.sessions.tab import Tab
from wirework.runtime.catalog import installed_node_types
from wirework.runtime.flow.errors import Refused


async def run(tab, command="run", subject=""):
    tab.panel = "run"
    await perform(tab, command, subject)
    await until(lambda: tab.runs.trace.result.status != "running")
    return tab.runs.trace.result


def inputs_of(trace, node_id):
    passes = reversed(range(len(trace.steps[node_id])))
    return [run_views.detail(trace, node_id, back, False).shown[0].text for back in passes]


async def test_a_pin_stands_in_for_its_node_and_never_reaches_the_file(
    open_tab, workspace, project
):
    nodes = [effect("paid"), branch("gate", yes=False), value("last", "{{ paid }}!")]
    tab = open_tab(document := flow(nodes, "start > paid > gate:yes > last > end"))
    assert (await run(tab)).output is None
    for pinned in ("paid", "gate"):
        await perform(tab, "pin", pinned)
    tricky = "{{ 1 }} {% x {{{ {# y\n"
    tab.editor.change('["pin:paid", "output"]', "set", tricky)
    for port in ("else", "yes"):
        tab.editor.change('["pin:gate", "ports"]', "toggle", json.dumps(port))
    change(tab.editor, "last", "title", text="Last")
    assert (await run(tab)).output == f"{tricky}!"
    assert workspace.effects == ["paid"]
    await perform(tab, "save")
    await tab.editor.settle()
    assert project.library.find("main").document["nodes"][:2] == document["nodes"][:2]
    assert Studio(project).draft("main").pins.all["paid"].output == tricky


async def test_a_node_runs_alone_on_what_it_saw_last(open_tab, workspace):
    sent = effect("sent", "{{ prev | length }} sent")
    inner = graph([value("twice", "{{ prev * 2 }}"), value("text", "{{ each.item }}")])
    nodes = [effect("paid"), node("each", "foreach", items=[1, 5], body=inner), sent]
    tab = open_tab(flow(nodes))
    with pytest.raises(Refused, match="reads the node before it, which has no value yet"):
        await perform(tab, "run_alone", "sent")
    await run(tab)
    change(tab.editor, "twice", "value", text="{{ prev * 3 }}")
    assert (await run(tab, "run_alone", "twice")).output == 15
    change(
        tab.editor, "text", "value", text="{{ paid }} {{ each.item }} {{ each.index }} {{ prev }}"
    )
    tab.editor.selected = "text"
    previewed = await tab.editor.with_previews(tab.editor.inspector())
    assert "paid 5 1 15" in [field.preview for field in previewed.fields]
    assert (await run(tab, "run_alone", "text")).output == "paid 5 1 15"
    assert workspace.effects == ["paid", "2 sent"]


async def test_a_stored_run_shows_the_inputs_that_a_live_one_does(open_tab, project):
    again = node("again", "loop", value=1, max=3, on_max="last")
    again["body"] = graph([value("double", "{{ prev * 2 }}")], output="{{ prev + 1 }}")
    each = node("each", "foreach", items=[3, 4], body=graph([value("one", "{{ prev }}"), again]))
    both = node("both", "parallel", body=side_by_side(value("a", "A"), value("b", "B")))
    broken = tool("broken", "unreliable", {"label": "x"})
    nodes = [each, both, broken, branch("gate", no=False), node("all", "join")]
    tab = open_tab(
        flow(nodes, "start > each > both > broken:error > all > end", "both > gate:else > all")
    )
    run_id, live = (await run(tab)).run_id, tab.runs.trace
    tab.gesture({"op": "delete", "nodes": ["each"], "wires": []})
    later = Tab(Studio(project), "main")
    await later.runs.open(run_id)
    for node_id in live.steps:
        assert inputs_of(later.runs.trace, node_id) == inputs_of(live, node_id), node_id


async def test_an_agent_shows_its_reasoning_calls_and_cost(model, open_tab, project):
    model.usage = model.usage | {"cost": 0.01}
    model.script = [
        [("add", {"a": 1, "b": 2})],
        Stream([{"reasoning_content": "Hm."}, {"content": "3"}]),
    ]
    tab = open_tab(agent_flow(tool("sum", "add"), tools=["sum"], prompt="Add."))
    run_id = (await run(tab)).run_id
    shown = {one.label: one.text for one in run_views.detail(tab.runs.trace, "bot", 0, False).shown}
    assert shown["Reasoning"] == "Hm."
    assert json.loads(shown["Tool calls"]) == [
        {"tool": "add", "args": {"a": 1, "b": 2}, "result": "3"}
    ]
    later = Tab(Studio(project), "main")
    await later.runs.open(run_id)
    for trace in (tab.runs.trace, later.runs.trace):
        assert run_views.marks_of(trace, tab.editor.draft.scene)["bot"]["note"].endswith("$0.0200")


async def test_a_stored_run_marks_what_a_wait_holds_up(open_tab, project):
    each = node("each", "foreach", items=[1], body=graph([node("ask", "ask", prompt="Who?")]))
    tab = open_tab(flow([each]))
    later = Tab(Studio(project), "main")
    await later.runs.open((await run(tab)).run_id)
    for trace in (tab.runs.trace, later.runs.trace):
        assert [trace.status_of(name) for name in trace.steps] == ["waiting", "waiting"]
    await perform(later, "cancel")
    assert later.runs.trace.status_of("each") == "stopped"


async def test_a_cut_off_call_is_answered_with_a_form(open_tab, workspace):
    tab = open_tab(flow([tool("pay", "hang", {"label": "pay"}, timeout=0.2)]))
    await run(tab)
    await run(tab, "resume")
    [card] = tab.runs.waits()
    assert card.prompt.endswith('"pay"}}.')
    with pytest.raises(Refused, match="Action is empty"):
        await perform(tab, "approve", card.id)
    for field, text in zip(card.fields, ('"use"', "paid by hand"), strict=True):
        tab.runs.change(field.key, "set", text)
    assert (await run(tab, "approve", card.id)).output == "paid by hand"
    assert workspace.effects == ["pay"]


async def test_an_earlier_version_is_compared_and_restored(open_tab):
    tab = open_tab(document := flow([value("a", "old")]))
    change(tab.editor, "a", "value", text="new")
    await perform(tab, "save")
    _, oldest = tab.editor.draft.versions.rows()
    for command in ("versions", "compare"):
        await perform(tab, command, oldest.id)
    [changes] = (await tab.update())["patch"]["changes"]
    assert changes == [{"what": "a · Value", "then": "old", "now": "new"}]
    await perform(tab, "restore", oldest.id)
    assert (tab.editor.draft.document, tab.editor.draft.is_dirty) == (document, True)


async def test_a_forgotten_tab_neither_writes_nor_saves_over_newer_work(open_tab, project):
    old = open_tab(flow([value("a", "old"), value("b", "old")]))
    path = project.library.find("main").path
    before = path.read_bytes()
    await old.editor.settle()
    await old.update()
    assert path.read_bytes() == before
    new = Tab(old.editor.studio, "main")
    for tab, node_id in ((new, "a"), (old, "b")):
        change(tab.editor, node_id, "value", text="new")
        await perform(tab, "save")
    assert [one["value"] for one in project.library.find("main").document["nodes"]] == ["new"] * 2


def test_edits_that_are_sent_again_or_out_of_order_are_made_once(open_tab):
    tab = open_tab(flow([]))
    for number in (7, 9, 7, 8, 9, 8):
        tab.receive(number, 7, {"op": "note", "x": number, "y": 0})
    layout = tab.editor.draft.document["layout"]
    assert [layout[key]["box"][0] for key in layout if key.startswith("note:")] == [7, 8, 9]


async def test_what_an_edit_or_a_status_sends_does_not_grow_with_the_flow(open_tab):
    ask = node("ask", "ask", prompt="?")
    tab = open_tab(flow([*(value(f"n{i}", "{{ prev }}") for i in range(500)), ask]))

    async def sent():
        await tab.editor.settle()
        return len(json.dumps(await tab.update(), separators=(",", ":")))

    tab.inspect("n7")
    await sent()
    edits = (
        {"op": "move", "moves": [["n7", "", 0, 400]]},
        {"op": "field", "key": '["node:n7", "value"]', "action": "set", "text": "{{ nope }}"},
        {"op": "field", "key": '["node:n7", "value"]', "action": "set", "text": "x"},
        {"op": "connect", "wire": {"source": "n1", "sourceHandle": "out", "target": "n3"}},
    )
    for number, edit in enumerate(edits, 1):
        tab.receive(number, number, edit)
        assert await sent() < 1024, edit
    assert fields(tab.editor, "n7")["Value"].text == "x"
    cut = {"source": "start", "sourceHandle": "out", "target": "n0"}
    later = [{"op": "add", "type": type, "x": 0, "y": -400} for type in installed_node_types()]
    later += [{"op": "duplicate", "ids": ["agent"]}, {"op": "delete", "nodes": [], "wires": [cut]}]
    for edit in later:
        tab.gesture(edit)
        assert await sent() < 1400, edit
        if edit.get("type") != "agent":
            tab.editor.draft.undo()
            assert await sent() < 1400, edit
    tab.editor.draft.undo()
    await run(tab)
    await sent()
    await run(tab, "cancel")
    assert await sent() < 1024


async def test_run_and_state_have_previews(open_tab):
    keep = node("keep", "set", values={"n": "{{ state.n + 1 }}"})
    tab = open_tab(flow([keep, value("a", "{{ state.n }} {{ run.thread }}")], state={"n": 5}))
    tab.runs.change('["input", "thread"]', "set", "mine")
    for _ in range(2):
        await run(tab)
    await tab.runs.refresh()
    tab.inspect("a")
    shown = await tab.editor.with_previews(tab.editor.inspector())
    assert [one.preview for one in shown.fields if one.preview] == ["6 mine"]


async def test_a_new_id_takes_along_the_draft_the_callers_and_the_memory(open_tab, project):
    caller = open_tab(flow([node("sub", "flow", flow="main")], id="caller")).editor
    tab = open_tab(flow([value("a", "tea"), node("note", "memory", action="forget")]))
    studio = tab.editor.studio
    await run(tab)
    change(tab.editor, "a", "value", text="unsaved")
    for taken, why in (("caller", "already a flow"), ("a/b", "cannot be a flow's id")):
        with pytest.raises(Refused, match=why):
            await move(studio, "main", taken)
    change(caller, "sub", "title", text="Busy")
    await caller.settle()
    with pytest.raises(Refused, match="'caller' calls it"):
        await move(studio, "main", "new")
    caller.draft.save()
    await move(studio, "main", "new")
    calling, moved = (file.document for file in project.library.files())
    assert (calling["nodes"][0]["flow"], moved["id"]) == ("new", "new")
    assert (moved["nodes"][0]["value"], moved["nodes"][1]["space"]) == ("tea", "main")
    assert Studio(project).draft("new").document["nodes"][0]["value"] == "unsaved"
