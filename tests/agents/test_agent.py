import asyncio
import json
from threading import Event

import pytest

from support.flows import flow, node, output, side_by_side, tool
from support.model import Stream, agent_flow, call_deltas, streamed, text_deltas
from support.workspace import until

ADDER = agent_flow(tool("t", "add"), tools=["t"])
SCORE = {"type": "object", "properties": {"score": {"type": "integer"}}, "required": ["score"]}


async def test_it_sends_instructions_prompt_and_sampling_options(project, model):
    model.script = ["Hello, Ada."]
    document = agent_flow(
        instructions="Greet {{ input.name }}.", prompt="Hi", settings={"temperature": 0}
    )
    assert output(await project.run(document, {"name": "Ada"})) == "Hello, Ada."
    assert model.messages() == [
        {"role": "system", "content": "Greet Ada."},
        {"role": "user", "content": "Hi"},
    ]
    assert (model.requests[0]["model"], model.requests[0]["temperature"]) == ("chat", 0)


async def test_text_arrives_before_the_reply_ends(project, model):
    gate = Event()
    model.script = [Stream([{"content": "早"}, gate, {"content": "上好"}])]
    pieces = []
    async for event in project.stream(agent_flow(), "Hi"):
        if event.type == "text":
            pieces.append(event.text)
            gate.set()
    assert pieces == ["早", "上好"]


async def test_text_before_a_tool_call_is_not_the_answer(project, model):
    deltas = text_deltas("Let me see.") + call_deltas([("add", {"a": 1, "b": 2})], 1)
    model.script, events = [Stream(deltas, "tool_calls"), "3"], []
    result = await project.run(ADDER, "Add.", on_event=events.append)
    assert (output(result), streamed(events), result.usage.total_tokens) == ("3", "3", 24)
    assert model.messages()[1]["content"] == "Let me see."


async def test_calls_run_together_and_answer_in_call_order(project, model, workspace):
    workspace.write(
        "tools/meeting.py",
        "import asyncio\nfrom wirework.runtime import tool\nmet = asyncio.Event()\n"
        "@tool\nasync def meet(waits: bool) -> dict:\n"
        "    await met.wait() if waits else met.set()\n    return {'waited': waits}\n",
    )
    model.script = [[("meet", {"waits": True}), ("meet", {"waits": False})], "Done."]
    output(await project.run(agent_flow(tool("t", "meet"), tools=["t"], timeout=20), "Go."))
    assert model.tool_results() == ['{"waited": true}', '{"waited": false}']
    assert [m["tool_call_id"] for m in model.messages()[2:]] == ["call_1_0", "call_1_1"]


async def test_errors_and_bad_calls_go_back_to_the_model(project, model):
    calls = [("add", '{"a": 1,'), ("add", "[1]"), ("ad", {}), ("add", {"a": "x", "b": 1})]
    model.script = [[*calls, ("unreliable", {"label": "db"})], "Sorry."]
    document = agent_flow(tool("t", "add"), tool("u", "unreliable"), tools=["t", "u"])
    assert output(await project.run(document, "Go.")) == "Sorry."
    hints = ["not a JSON object", "not a JSON object", "'add'?", "integer", "db is unreachable"]
    for hint, result in zip(hints, model.tool_results(), strict=True):
        assert hint in result
    for call in model.messages()[1]["tool_calls"]:
        assert isinstance(json.loads(call["function"]["arguments"]), dict)


@pytest.mark.parametrize(
    "marks",
    [[{}, {}], [{"index": 0, "id": "a"}, {"index": 0, "id": "b"}], [{"id": "a"}, {"id": "a"}]],
)
async def test_calls_with_missing_or_repeated_marks_stay_apart(project, model, marks):
    functions = [{"name": "add", "arguments": json.dumps({"a": n, "b": 1})} for n in (1, 2)]
    calls = [mark | {"function": f} for mark, f in zip(marks, functions, strict=True)]
    model.script = [Stream([{"tool_calls": calls}]), "Done."]
    output(await project.run(ADDER, "Go."))
    assert model.tool_results() == ["2", "3"]
    assert len({m["tool_call_id"] for m in model.messages()[2:]}) == 2


async def test_running_out_of_steps_fails_without_a_last_unread_call(project, model, workspace):
    model.script = [[("effect", {"label": "first"})], [("effect", {"label": "second"})]]
    result = await project.run(agent_flow(tool("t", "effect"), tools=["t"], max_steps=2), "Go.")
    assert "Raise max_steps" in result.error.message
    assert workspace.effects == ["first"]


async def test_an_answer_that_does_not_fit_is_asked_for_again(project, model):
    model.script = ["Eight!", '{"score": "high"}', 'Here:\n```json\n{"score": 8}\n```']
    assert output(await project.run(agent_flow(schema=SCORE), "Rate.")) == {"score": 8}
    assert "not JSON" in model.messages(1)[-1]["content"]
    assert "answer.score" in model.messages(2)[-1]["content"]
    assert model.requests[0]["response_format"]["json_schema"]["schema"] == SCORE


async def test_an_answer_that_never_fits_fails(project, model):
    model.script = ["{}", "{}"]
    result = await project.run(agent_flow(schema=SCORE, max_steps=2), "Rate.")
    assert "did not fit the schema" in result.error.message


async def test_an_agent_is_a_tool_and_its_approval_waits(project, model, workspace):
    clerk = node("clerk", "agent", description="Refunds.", tools=["t"])
    document = agent_flow(clerk, tool("t", "effect", approval=True), tools=["clerk"])
    model.script = [[("clerk", {"task": "Refund 7."})], [("effect", {"label": "7"})], "Did.", "Ok."]
    waiting = await project.run(document, "Go.")
    assert (waiting.status, workspace.effects) == ("waiting", [])
    assert model.messages(1) == [{"role": "user", "content": "Refund 7."}]
    result = await project.resume(waiting.run_id, answer=True)
    assert (output(result), model.tool_results(), workspace.effects) == ("Ok.", ["Did."], ["7"])
    assert result.usage.total_tokens == 48


async def test_agents_side_by_side_run_together_and_apart(project, model):
    gate = Event()
    model.script = [lambda r: Stream([gate, {"content": r["messages"][0]["content"]}])] * 2
    arms = side_by_side(node("a", "agent", prompt="A"), node("b", "agent", prompt="B"))
    run = asyncio.create_task(project.run({"format": 1, "id": "main", **arms}))
    await until(lambda: len(model.requests) == 2)
    gate.set()
    assert output(await run) == {"a": "A", "b": "B"}


async def test_a_resume_repeats_no_finished_call(project, model, workspace):
    model.script = [[("effect", {"label": "x"})], 400, "Done."]
    failed = await project.run(agent_flow(tool("t", "effect"), tools=["t"]), "Go.")
    assert output(await project.resume(failed.run_id)) == "Done."
    assert (workspace.effects, model.messages(1)) == (["x"], model.messages(2))


async def test_the_journal_grows_linearly(project, model):
    async def size(steps):
        model.script = [*[[("add", {"a": 1, "b": 1})]] * steps, "Done."]
        result = await project.run(agent_flow(tool("t", "add"), tools=["t"], max_steps=99), "Go.")
        return sum(len(json.dumps(entry.value)) for entry in await project.journal(result.run_id))

    assert await size(40) < 4.2 * await size(10)


async def test_an_empty_prompt_is_not_sent(project):
    assert "prompt is empty" in (await project.run(agent_flow(), " ")).error.message


@pytest.mark.parametrize(
    ("document", "words"),
    [
        (agent_flow(tool("a", "add"), tool("b", "add"), tools=["a", "b"]), "called 'add'"),
        (agent_flow(tool("a", "add"), node("add", "agent"), tools=["a", "add"]), "called 'add'"),
        (agent_flow(settings={"api_base": "http://127.0.0.1"}), "'api_base' is not a known key"),
        (
            agent_flow(temperature=0),
            "'temperature' is not a known key. It belongs within 'settings'",
        ),
        (agent_flow(model="gpt-5"), "provider/name"),
        (agent_flow(schema=SCORE, output="{{ result.scor }}"), "score"),
        (agent_flow(node("m", "memory", semantic={"topk": 1}), memory="m"), "'topk' is not"),
        (flow([node("m", "memory")]), "remember, recall or forget"),
    ],
)
async def test_checks(project, document, words):
    [problem] = project.check(document)
    assert (problem.severity, words in problem.message) == ("error", True), problem


async def test_settings_from_an_expression_are_limited_too(project):
    result = await project.run(agent_flow(settings="{{ input }}"), {"api_key": "x"})
    assert "'api_key' is not a known key" in result.error.message


async def test_examples_come_between_the_instructions_and_the_history(project, model):
    examples = [{"user": "Fine, {{ input }}", "assistant": {"score": 7}}]
    memory = node("m", "memory", semantic=False)
    document = agent_flow(memory, memory="m", instructions="Rate.", examples=examples)
    model.script = ["1", "2"]
    for given in "ab":
        await project.run(document, given, thread="t")
    contents = [message["content"] for message in model.messages()]
    assert contents == ["Rate.", "Fine, b", '{"score": 7}', "a", "1", "b"]


async def test_instructions_and_model_may_follow_the_run_s_context(project, model):
    chosen = "{{ ['mock/large', 'mock/small'] if run.context.paid else 'mock/small' }}"
    document = agent_flow(model=chosen, instructions="Answer in {{ run.context.language }}.")
    model.script = [400, "Oui.", "Ja."]
    for context in ({"paid": True, "language": "French"}, {"paid": False, "language": "German"}):
        output(await project.run(document, "Yes?", context=context))
    assert [request["model"] for request in model.requests] == ["large", "small", "small"]
    assert model.messages()[0]["content"] == "Answer in German."
