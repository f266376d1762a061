import asyncio
import json
import os
import shutil
import threading
from functools import partial
from importlib import import_module
from unittest.mock import Mock

import pytest

from support.flows import flow, node, output
from wirework.runtime import Project
from wirework.runtime.flow.errors import Failure
from wirework.runtime.memory import words
from wirework.runtime.memory.table import Table

NOTES = ["The invoice is due in March.", "I am allergic to peanuts.", "We fly to Oslo."]
FILLER = [f"Parcel {number} left the depot. " * 4 for number in range(40)]
FOODS = "Which foods must be avoided?"


def step(action, **settings):
    return flow([node("m", "memory", action=action, space="notes", **settings)], id=action)


async def act_in(project, action, text=None, user="ada", **settings):
    return output(await project.run(step(action, **settings), text, user=user))


@pytest.fixture
def act(project):
    return partial(act_in, project)


def texts(found):
    return [match["text"] for match in found]


def files(workspace):
    return [path for path in (workspace.root / ".wirework").rglob("*") if path.is_file()]


@pytest.mark.parametrize(
    ("notes", "question"),
    [
        (NOTES, FOODS),
        (["Order ZX-4471 is late.", "Order ZX-4417 is lost.", "Order ZX-7441 came."], "ZX-4417"),
        (["发票三月到期。", "我对花生过敏。", "我们下周飞往奥斯陆。"], "我对什么过敏？"),
        (["发票三月到期。", "我对花生过敏。", "我们下周飞往奥斯陆。"], "哪种食物不能吃？"),
        (["請求書は三月が期限です。", "犬を飼っています。", "来週オスロへ行きます。"], "ペット"),
        (["The invoice is due.", "강아지를 키워요.", "We fly to Oslo."], "Do I have a dog?"),
        (["请把发票寄给我。", "家里的猫叫小白。", "下周去奥斯陆。"], "猫"),
        (
            ["請求書は三月が期限です。", "私の犬の名前はポチです。", "来週オスロへ行きます。"],
            "犬の名前は？",
        ),
        (
            ["청구서는 3월까지입니다.", "저는 땅콩을 못 먹어요.", "다음 주에 오슬로에 가요."],
            "땅콩은?",
        ),
        (["Счёт нужно оплатить.", "У меня аллергия на арахис.", "Мы летим в Осло."], "Арахис"),
    ],
)
async def test_the_best_match_comes_first_wherever_it_stands(act, notes, question):
    for turn in range(3):
        assert await act("remember", notes[turn:] + notes[:turn], str(turn)) == {"remembered": 3}
        found = await act("recall", question, str(turn), top_k=2)
        assert (len(found), found[0]["text"]) == (2, notes[1])
        assert 1 >= found[0]["score"] >= found[1]["score"] >= 0


@pytest.mark.parametrize(
    "question", ['"peanuts', "peanuts AND (", "the", "?!", "x " * 50_000], ids=range(5)
)
async def test_any_text_can_be_looked_for(act, question):
    await act("remember", NOTES)
    assert sorted(texts(await act("recall", question))) == sorted(NOTES)


async def test_separate_facts_are_not_ranked_by_their_neighbours(act):
    others = ["Rain is forecast.", "The printer jams.", "Tax is due.", "Chess club meets today."]
    more = ["The lift is broken.", "Buy new socks.", "Call the bank.", "The roof leaks."]
    await act("remember", ["My dog is a beagle.", *others, *more, "Our cat is ten.", *NOTES])
    found = await act("recall", "Which pets do I have, besides the dog?", top_k=2)
    assert texts(found) == ["My dog is a beagle.", "Our cat is ten."]


@pytest.fixture
def indexed_early(monkeypatch):
    monkeypatch.setattr("wirework.runtime.memory.table._EXACT_UP_TO", 20)


def lance_table(workspace):
    [path] = (workspace.root / ".wirework" / "index").glob("*/*/*.lance")
    return import_module("lancedb").connect(path.parent).open_table(path.stem)


async def test_a_large_table_is_indexed_and_new_rows_are_found(
    act, workspace, indexed_early, monkeypatch
):
    monkeypatch.setattr("wirework.runtime.memory.ivf._QUICK_UP_TO", 20)
    monkeypatch.setattr("wirework.runtime.memory.ivf._build", pytest.fail)
    await act("remember", FILLER + NOTES[:2])
    assert texts(await act("recall", FOODS))[0] == NOTES[1]
    assert lance_table(workspace).index_stats("vector_idx").num_indexed_rows == len(FILLER) + 2
    for note in [NOTES[2], *FILLER[:5]]:
        await act("remember", note)
        assert texts(await act("recall", "A trip by plane"))[0] == NOTES[2]


async def test_new_rows_are_searched_by_thread(project):
    recall = step("recall", semantic={"scope": "thread"})
    for thread, note in zip("abc", NOTES, strict=True):
        output(await project.run(step("remember"), note, thread=thread))
        assert texts(output(await project.run(recall, FOODS, thread=thread))) == [note]


async def test_an_indexed_table_is_searched_by_thread(project, indexed_early):
    for thread, notes in {"a": FILLER, "b": NOTES, "c": ["Nuts make me ill.", *FILLER]}.items():
        output(await project.run(step("remember"), notes, thread=thread))
    recall = step("recall", semantic={"scope": "thread"})
    found = texts(output(await project.run(recall, FOODS, thread="b")))
    assert (found[0], sorted(found)) == (NOTES[1], sorted(NOTES))


async def test_single_notes_leave_the_table_as_a_bulk_load_does(workspace, indexed_early):
    notes = [*NOTES, *FILLER[:30]]
    async with Project(workspace.root) as project:
        await act_in(project, "remember", FILLER)
        for note in notes:
            await act_in(project, "remember", note)
        assert texts(await act_in(project, "recall", FOODS))[0] == NOTES[1]
    table = lance_table(workspace)
    indexed = table.index_stats("vector_idx")
    assert (indexed.num_indices, indexed.num_indexed_rows) == (1, len(FILLER + notes))
    assert table.stats()["fragment_stats"]["num_fragments"] == 1


async def test_a_recall_does_not_wait_for_a_rewrite(act, workspace, monkeypatch):
    began, may_end, rewritten = threading.Event(), threading.Event(), Table.rewritten

    def slowly(*given):
        began.set()
        assert may_end.wait(60)
        return rewritten(*given)

    monkeypatch.setattr(Table, "rewritten", slowly)
    await act("remember", NOTES[0])
    await act("recall", FOODS)
    loading = asyncio.create_task(act("remember", FILLER))
    assert await asyncio.to_thread(began.wait, 60)
    await act("remember", NOTES[1])
    assert texts(await act("recall", FOODS))[0] == NOTES[1]
    async with Project(workspace.root) as other:
        assert texts(await act_in(other, "recall", FOODS))[0] == NOTES[1]
        assert not loading.done()
        may_end.set()
        await loading
        # Its table is gone now.
        assert texts(await act_in(other, "recall", FOODS))[0] == NOTES[1]
    assert texts(await act("recall", FOODS))[0] == NOTES[1]


async def test_what_another_process_erased_is_not_saved_again(workspace):
    async with Project(workspace.root) as project, Project(workspace.root) as other:
        for note in NOTES:
            await act_in(project, "remember", note)
            await act_in(project, "recall", note)
        await act_in(other, "forget")
    assert list((workspace.root / ".wirework" / "index").glob("*/*/*")) == []


async def test_without_the_second_model_words_find_other_scripts_until_it_comes(
    workspace, monkeypatch, caplog
):
    notes = [*NOTES, "家里的小狗今年三岁了。", "请在周五之前把发票寄给我。"]
    with monkeypatch.context() as offline:
        missing = Mock(side_effect=Failure("The download failed."))
        offline.setattr("wirework.runtime.memory.embedder._multilingual", missing)
        async with Project(workspace.root) as project:
            await act_in(project, "remember", notes)
            assert texts(await act_in(project, "recall", FOODS))[0] == NOTES[1]
            assert texts(await act_in(project, "recall", "发票"))[0] == notes[-1]
            assert notes[-2] not in texts(await act_in(project, "recall", "ペット"))
    assert (missing.call_count, "The download failed." in caplog.text) == (1, True)
    async with Project(workspace.root) as project:
        await act_in(project, "recall", "ペット")
    async with Project(workspace.root) as project:
        assert texts(await act_in(project, "recall", "ペット"))[0] == notes[-2]


async def test_a_table_that_is_deleted_while_in_use_is_rebuilt(act, workspace):
    await act("remember", NOTES)
    await act("recall", FOODS)
    shutil.rmtree(workspace.root / ".wirework" / "index")
    assert texts(await act("recall", FOODS))[0] == NOTES[1]


async def test_a_word_in_another_script_needs_no_second_model(act, monkeypatch):
    monkeypatch.setattr("wirework.runtime.memory.embedder._multilingual", pytest.fail)
    await act("remember", [*NOTES, "谢谢!", "Спасибо", "My teacher is called 山田太郎."])
    assert texts(await act("recall", FOODS))[0] == NOTES[1]
    assert texts(await act("recall", "谢谢"))[0] == "谢谢!"


async def test_nothing_to_remember_or_recall(act):
    assert await act("remember", ["", " ", None]) == {"remembered": 0}
    assert await act("recall", "anything") == []
    assert await act("forget") == {"forgotten": 0}


@pytest.mark.parametrize("user", ["x' OR '1'='1", '"; DROP TABLE memories; --', "../ada", "ADA"])
async def test_a_user_is_only_a_name(act, user):
    await act("remember", NOTES)
    await act("remember", "Mine alone.", user)
    assert texts(await act("recall", FOODS, user)) == ["Mine alone."]
    assert await act("forget", user=user) == {"forgotten": 1}
    assert len(await act("recall", FOODS)) == 3


async def test_forgetting_leaves_no_trace_in_any_file(workspace):
    async with Project(workspace.root, durable=False) as project:
        for number in range(6):
            await act_in(project, "remember", [f"zanzibar {number} " * 40] * 9)
            await act_in(project, "remember", NOTES, "bob")
        assert workspace.places_with(b"zanzibar")
        await act_in(project, "recall", "zanzibar")
        index = workspace.root / ".wirework" / "index"
        assert len(list(index.glob("*/*/*.lance"))) == 1
        await act_in(project, "forget")
        assert list(index.glob("*/*/*.lance")) == []
        assert workspace.places_with(b"zanzibar") == []
        await act_in(project, "remember", "Afresh.")
        assert texts(await act_in(project, "recall", "zanzibar")) == ["Afresh."]


@pytest.mark.parametrize(
    "damage", ["all", "*.lance/data/*", "*.lance/_versions/*", "*.lance/_indices/*/*"]
)
async def test_a_lost_or_damaged_index_is_rebuilt(workspace, damage, indexed_early):
    async with Project(workspace.root) as project:
        await act_in(project, "remember", NOTES + FILLER)
    folder = workspace.root / ".wirework" / "index"
    if damage == "all":
        shutil.rmtree(folder)
    else:
        assert [path.write_bytes(b"junk") for path in folder.glob(f"*/*/{damage}")]
    async with Project(workspace.root) as project:
        assert texts(await act_in(project, "recall", FOODS))[0] == NOTES[1]


async def test_a_table_with_a_gap_is_rebuilt(workspace):
    async with Project(workspace.root) as project:
        await act_in(project, "remember", NOTES + FILLER)
    lance_table(workspace).delete("number = 1")
    async with Project(workspace.root) as project:
        assert texts(await act_in(project, "recall", FOODS))[0] == NOTES[1]


async def test_another_processes_writes_are_seen_and_it_needs_no_network(act, workspace, model):
    await act("remember", NOTES[0])
    assert texts(await act("recall", FOODS)) == [NOTES[0]]
    workspace.save(step("remember"))
    # The scripted server stands in for the hub, and has no model to give.
    hubless = os.environ | {"HF_ENDPOINT": model.url}
    given = ("--input", json.dumps(NOTES[1]), "--user", "ada")
    done = workspace.command("run", "remember", *given, env=hubless)
    assert (done.returncode, "Warning" in done.stderr, model.fetched) == (0, False, []), done
    assert texts(await act("recall", FOODS)) == [NOTES[1], NOTES[0]]


async def test_a_failed_download_says_so_and_loses_nothing(act, workspace, model, tmp_path):
    workspace.save(step("remember"))
    hubless = os.environ | {"HF_ENDPOINT": model.url, "HF_HUB_CACHE": str(tmp_path / "empty")}
    given = ("--input", json.dumps(NOTES + FILLER), "--user", "ada")
    failed = workspace.cli("run", "remember", *given, env=hubless)
    assert "the download failed" in failed["error"]["message"]
    assert len(await act("recall", FOODS, top_k=100)) == len(NOTES + FILLER)


async def test_many_single_notes_at_once_are_all_kept_in_few_files(act, workspace):
    notes = [f"Note number {number}." for number in range(80)]
    await asyncio.gather(*(act("remember", note) for note in notes[:20]))
    for note in notes[20:]:
        await act("remember", note)
        await act("recall", note)
    assert sorted(texts(await act("recall", "note", top_k=100))) == sorted(notes)
    assert len(files(workspace)) < 90
    assert texts(await act("recall", "79"))[0] == notes[79]


def test_a_long_text_gives_the_same_terms_a_slice_at_a_time(monkeypatch):
    text = "Crème brûlée, 我们飞往奥斯陆。Flying otters\n"
    once = words.terms(text)
    monkeypatch.setattr(words, "_terms", read := Mock(wraps=words._terms))
    assert words.terms(text * 2000) == once * 2000
    assert max(len(call.args[0]) for call in read.call_args_list) < 20_000
