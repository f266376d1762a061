import random
from difflib import SequenceMatcher

import pytest

from support.flows import node, output, tool
from support.model import agent_flow
from wirework.runtime import Refused
from wirework.runtime.memory import merging
from wirework.runtime.memory.merging import merged, merged_text

UPDATE = "update_working_memory"
TEMPLATE = {"template": "- Name:\n- City:"}
FIELDS = {"city": {"type": "string"}, "likes": {"type": "array"}, "age": {"type": "integer"}}
SCHEMA = {"schema": {"type": "object", "properties": FIELDS, "required": ["city"]}}


def memory(working, **rest):
    return {"working": working, "semantic": False, "last_messages": 0, **rest}


async def stored(project):
    return [each.value for each in await project.memory.working("local")]


async def test_a_template_is_filled_in_and_follows_the_user(say):
    filled = [(UPDATE, {"memory": "- Name:\n- City: Oslo"})]
    assert "- Name:" in await say("I live in Oslo.", filled, "Noted.", memory=memory(TEMPLATE))
    assert "Oslo" in await say("Hi.", thread="t2", memory=memory(TEMPLATE))
    assert "Oslo" not in await say("Hi.", user="other", memory=memory(TEMPLATE))
    assert "Oslo" not in await say("Hi.", memory=memory(TEMPLATE | {"scope": "thread"}))


async def test_a_schema_is_patched_and_enforced(say, project, model):
    script = [[(UPDATE, {"age": 30, "likes": ["tea"]})], [(UPDATE, {"age": "old"})]]
    await say(
        "Hi.", *script, [(UPDATE, {"age": None, "city": "Oslo"})], "Ok.", memory=memory(SCHEMA)
    )
    assert "memory.age" in model.tool_results()[1]
    assert await stored(project) == [{"likes": ["tea"], "city": "Oslo"}]
    with pytest.raises(Refused, match=r"memory\.city"):
        await project.memory.set_working("local", {"city": 1}, space="main")
    assert "Oslo" in await say("Hi.", memory=memory(SCHEMA, read_only=True))
    assert UPDATE not in str(model.requests[-1])


@pytest.mark.parametrize(
    ("working", "first", "second", "expected"),
    [
        (
            TEMPLATE,
            {"memory": "- Name: A\n- City:"},
            {"memory": "- Name:\n- City: Oslo"},
            "- Name: A\n- City: Oslo",
        ),
        (
            SCHEMA,
            {"likes": ["tea"], "age": 3},
            {"likes": ["jazz"]},
            {"likes": ["tea", "jazz"], "age": 3},
        ),
    ],
)
async def test_two_runs_that_read_the_same_memory_both_keep_their_change(
    project, model, working, first, second, expected
):
    attached = node("mem", "memory", **memory(working)), tool("t", "add", approval=True)
    document, runs = agent_flow(*attached, memory="mem", tools=["t"]), []
    for _ in range(2):
        model.script = [[("add", {"a": 1, "b": 1})]]
        runs.append(await project.run(document, "Hi."))
    for run, update in zip(runs, (first, second), strict=True):
        model.script = [[(UPDATE, update)], "Noted."]
        output(await project.resume(run.run_id, answer=True))
    assert await stored(project) == [expected]


async def test_two_calls_in_one_reply_and_an_owners_edit_lose_nothing(say, project):
    calls = [(UPDATE, {"likes": ["tea"]}), (UPDATE, {"likes": ["jazz"]})]
    await say("Hi.", calls, "Noted.", memory=memory(SCHEMA))
    now = await project.memory.set_working("local", {"age": 3}, space="main", seen={})
    assert (sorted(now["likes"]), now["age"]) == (["jazz", "tea"], 3)


async def test_a_waiting_run_does_not_bring_back_what_was_erased(project, model):
    await project.memory.set_working("local", {"city": "Oslo"}, space="main")
    attached = node("mem", "memory", **memory(SCHEMA)), tool("t", "add", approval=True)
    model.script = [[("add", {"a": 1, "b": 1})], [(UPDATE, {"age": 3})], "Noted."]
    waiting = await project.run(agent_flow(*attached, memory="mem", tools=["t"]), "Hi.")
    await project.memory.erase("local")
    output(await project.resume(waiting.run_id, answer=True))
    assert await stored(project) == [{"age": 3}]


def test_a_merge_keeps_every_addition_and_every_removal():
    pick = random.Random(0)

    def changed(base, mark):
        items = [item for item in base if pick.random() < 0.7]
        for number in range(pick.randrange(4)):
            items.insert(pick.randint(0, len(items)), f"{mark}{number}")
        return items

    for _ in range(500):
        base = [f"old{number}" for number in range(pick.randrange(6))]
        theirs, ours = changed(base, "their"), changed(base, "our")
        expected = sorted({*theirs, *ours} - {i for i in base if i not in theirs or i not in ours})
        assert sorted(merged(base, theirs, ours)) == expected
        assert sorted(merged_text(*map("\n".join, (base, theirs, ours))).split()) == expected


@pytest.mark.parametrize("working", [{}, TEMPLATE | SCHEMA, {"schema": {"type": "array"}}])
def test_a_mistake_shows_before_a_run(project, working):
    [problem] = project.check(agent_flow(node("mem", "memory", working=working), memory="mem"))
    assert problem.setting == "working"


async def test_it_holds_20_000_characters_and_no_more(say, project, model):
    updates = ([(UPDATE, {"memory": "x" * size})] for size in (20_000, 20_001))
    await say("Hi.", *updates, "Ok.", memory=memory(TEMPLATE))
    assert "at most 20,000 characters" in model.tool_results()[1]
    assert await stored(project) == ["x" * 20_000]


async def test_two_changes_cannot_pass_the_limit_together(project):
    await project.memory.set_working("local", "x" * 15_000, space="main")
    with pytest.raises(Refused, match="20,000 characters, including what was added meanwhile"):
        await project.memory.set_working("local", "y" * 15_000, space="main", seen="")
    assert await stored(project) == ["x" * 15_000]


def test_a_merge_does_not_search_from_each_blank_line(monkeypatch):
    monkeypatch.setattr(merging, "_MOST_COMPARISONS", 50_000)
    searches, search = [], SequenceMatcher.find_longest_match
    monkeypatch.setattr(
        SequenceMatcher, "find_longest_match", lambda *args: searches.append(1) or search(*args)
    )
    base = "\n\n".join(f"- Fact {number}" for number in range(150))
    ours = base.replace("-", "*")
    assert merged_text(base, f"New\n{base}", ours) == f"New\n{ours}"
    assert len(searches) < 10


def test_changes_among_repeated_lines_are_placed_exactly():
    def tasks(*tenth):
        usual = ["- status: open", "- owner: me", "- due: none", ""]
        blocks = ([f"## Task {n}", *(tenth if n == 10 and tenth else usual)] for n in range(45))
        return "\n".join(line for block in blocks for line in block) + "End"

    theirs = tasks("- status: done", "- owner: me", "- due: none", "- note: late", "---")
    ours = tasks("- status: open", "- owner: Bob", "- due: none", "")
    assert merged_text(tasks(), theirs, ours) == theirs.replace(
        "done\n- owner: me", "done\n- owner: Bob"
    )
