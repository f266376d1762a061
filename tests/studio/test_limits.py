"""Large edits, costly replies and long waits, without a browser."""

import json
import weakref
from unittest.mock import Mock

import pytest

from support.editing import change
from support.flows import flow, node, value
from wirework.builder.editing import outline
from wirework.builder.sessions import draft, markdown, versions
from wirework.builder.sessions.commands import perform
from wirework.runtime.flow.errors import Refused


def test_an_edit_that_could_not_be_saved_is_refused(edit):
    editor = edit(flow([value("a", "kept")]))
    with pytest.raises(Refused, match="limit of 10 MB"):
        change(editor, "a", "title", text="x" * 11_000_000)
    assert not editor.draft.is_dirty


def test_undo_forgets_the_oldest_copies_of_a_large_flow(edit, monkeypatch):
    monkeypatch.setattr(draft, "_MOST_CHARACTERS_UNDONE", 25_000)
    editor = edit(flow([value("a", "x" * 10_000)]))
    for x in range(5):
        editor.gesture({"op": "move", "moves": [["a", "", x, 0]]})
    while editor.draft.can_undo:
        editor.draft.undo()
    assert editor.draft.document["layout"]["a"] == [2, 0]


def test_the_old_copies_of_a_large_node_are_let_go(edit, monkeypatch):
    monkeypatch.setattr(draft, "_MOST_CHARACTERS_UNDONE", 25_000)
    editor = edit(flow([value("a", "x" * 10_000)]))
    first = weakref.ref(editor.draft.flow.nodes["a"])
    for title in "bcd":
        change(editor, "a", "title", text=title)
    assert first() is None


def test_a_version_that_is_kept_already_pushes_out_no_other(tmp_path, monkeypatch):
    monkeypatch.setattr(versions, "_MOST_KEPT", 2)
    kept = versions.EarlierVersions(tmp_path)
    for name in "abcc":
        kept.keep(flow([], name=name))
    assert [kept.document(row.id)["name"] for row in kept.rows()] == ["c", "b"]


def test_pasting_and_deleting_look_at_each_node_a_few_times(edit, monkeypatch):
    editor = edit(document := flow([value(f"n_{n}", n) for n in range(200)]))
    monkeypatch.setattr(outline, "is_object", looks := Mock(wraps=outline.is_object))
    monkeypatch.setattr(outline, "kind_of", kinds := Mock(wraps=outline.kind_of))
    added = editor.gesture({"op": "paste", "text": json.dumps(document), "x": 0, "y": 0})
    assert len(editor.draft.flow.nodes) == 400
    editor.gesture({"op": "delete", "nodes": added, "wires": []})
    assert editor.draft.document["edges"] == document["edges"]
    assert looks.call_count + kinds.call_count < 200 * 60


def test_markdown_that_costs_too_much_is_plain_text(monkeypatch):
    repeated = f"[a]: http://a.test/{'x' * 10_000}\n\n{'[a] ' * 200}"
    assert markdown.to_html(repeated) == f'<pre tabindex="0">{repeated}</pre>'
    monkeypatch.setattr(markdown, "_MOST_SECONDS", -1)
    assert markdown.to_html("*slow* <b>") == '<pre tabindex="0">*slow* &lt;b&gt;</pre>'


async def test_a_waiting_run_is_read_again_only_once_it_has_moved(open_tab, project, monkeypatch):
    tab = open_tab(flow([node(id, "ask", prompt="Well?") for id in ("first", "second")]))
    run = (await project.run("main", "")).run_id
    await perform(tab, "open_run", run)
    monkeypatch.setattr(project.traces, "get", reads := Mock(wraps=project.traces.get))
    await perform(tab, "catch_up")
    assert not reads.called
    await project.resume(run, answer="Yes")
    await perform(tab, "catch_up")
    assert [wait.node for wait in tab.runs.trace.result.waits] == ["second"]
