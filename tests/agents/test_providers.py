"""OpenAI, Anthropic and Gemini through litellm, against local servers that speak as each does.

Each class writes replies as that provider's API reference describes them, and reads requests.
"""

import json
import os

import pytest

from support.flows import flow, node, output, tool
from support.model import Raw, agent_flow, of_type, streamed
from wirework.runtime.store.files import Files

KEY = "sk-test-0123456789abcdef"
SIGNATURE = "c2lnbmVk"
SUMS = [{"a": 1, "b": 2}, {"a": 3, "b": 4}]


def lines(events, named=False):
    heads = (f"event: {event['type']}\n" if named else "" for event in events)
    return "".join(f"{h}data: {json.dumps(e)}\n\n" for h, e in zip(heads, events, strict=True))


def halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


class OpenAI:
    model, path, key_header = "openai/gpt-4o-mini", "/v1/chat/completions", "Authorization"
    too_long = "This model's maximum context length is 128000 tokens."
    files = (
        '"url": "data:image/png;base64,cG5n"',
        '"file_data": "data:application/pdf;base64,cGRm"',
    )
    schema_key = "response_format"

    def environment(self, url):
        return {"OPENAI_API_KEY": KEY, "OPENAI_BASE_URL": url}

    def reply(self, text="", calls=(), end="whole"):
        deltas = [{"role": "assistant", "content": ""}]
        deltas += [{"content": piece} for piece in halves(text) if piece]
        for index, args in enumerate(calls):
            opening = {"id": f"call_{index}", "type": "function"}
            parts = [opening | {"function": {"name": "add", "arguments": ""}}]
            parts += [{"function": {"arguments": piece}} for piece in halves(json.dumps(args))]
            deltas += [{"tool_calls": [{"index": index, **part}]} for part in parts]
        head = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1}
        head |= {"model": "gpt-4o-mini-2024-07-18", "usage": None}
        chunks = [
            head | {"choices": [{"index": 0, "delta": d, "finish_reason": None}]} for d in deltas
        ]
        if end == "cut":
            return Raw(lines(chunks))
        reason = "length" if end == "length" else "tool_calls" if calls else "stop"
        usage = {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120}
        chunks.append(head | {"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]})
        return Raw(lines([*chunks, head | {"choices": [], "usage": usage}]) + "data: [DONE]\n\n")

    def error(self, status, message):
        return {"error": {"message": message, "type": "invalid_request_error", "code": None}}

    def instructions(self, request):
        return request["messages"][0]["content"]

    def results(self, request):
        return [m["content"] for m in request["messages"] if m["role"] == "tool"]


class Anthropic:
    model, path, key_header = "anthropic/claude-sonnet-4-5", "/v1/messages", "x-api-key"
    too_long = "prompt is too long: 208310 tokens > 200000 maximum"
    files = ('"media_type": "image/png", "data": "cG5n"', '"application/pdf", "data": "cGRm"')
    schema_key = "json_schema"

    def environment(self, url):
        return {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_API_BASE": url.removesuffix("/v1")}

    def reply(self, text="", calls=(), end="whole"):
        thinking = [{"type": "thinking_delta", "thinking": piece} for piece in halves("Hm, add.")]
        thinking.append({"type": "signature_delta", "signature": SIGNATURE})
        blocks = [({"type": "thinking", "thinking": ""}, thinking)]
        if text:
            pieces = [{"type": "text_delta", "text": piece} for piece in halves(text)]
            blocks.append(({"type": "text", "text": ""}, pieces))
        for index, args in enumerate(calls):
            written = ["", *halves(json.dumps(args))]
            pieces = [{"type": "input_json_delta", "partial_json": piece} for piece in written]
            use = {"type": "tool_use", "id": f"toolu_{index}", "name": "add", "input": {}}
            blocks.append((use, pieces))
        message = {"id": "msg_1", "type": "message", "role": "assistant", "content": []}
        message |= {
            "model": "claude-sonnet-4-5",
            "usage": {"input_tokens": 100, "output_tokens": 1},
        }
        events = [{"type": "message_start", "message": message}, {"type": "ping"}]
        for index, (block, deltas) in enumerate(blocks):
            events.append({"type": "content_block_start", "index": index, "content_block": block})
            events += [{"type": "content_block_delta", "index": index, "delta": d} for d in deltas]
            events.append({"type": "content_block_stop", "index": index})
        if end == "overloaded":
            events.append(
                {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
            )
        elif end != "cut":
            reason = "max_tokens" if end == "length" else "tool_use" if calls else "end_turn"
            last = {"delta": {"stop_reason": reason}, "usage": {"output_tokens": 20}}
            events += [{"type": "message_delta", **last}, {"type": "message_stop"}]
        return Raw(lines(events, named=True))

    def error(self, status, message):
        kind = {401: "authentication_error", 429: "rate_limit_error"}.get(status)
        return {
            "type": "error",
            "error": {"type": kind or "invalid_request_error", "message": message},
        }

    def instructions(self, request):
        return request["system"][0]["text"]

    def results(self, request):
        return [
            b["content"] for b in request["messages"][2]["content"] if b["type"] == "tool_result"
        ]

    def require_signature(self, request):
        thought, *calls = request["messages"][1]["content"]
        assert thought == {"type": "thinking", "thinking": "Hm, add.", "signature": SIGNATURE}
        assert [call["input"] for call in calls] == SUMS


class Gemini:
    model, key_header = "gemini/gemini-2.5-flash", "x-goog-api-key"
    path = "/v1beta/models/gemini-2.5-flash:streamGenerateContent?alt=sse"
    too_long = (
        "The input token count (1200000) exceeds the maximum number of tokens allowed (1048576)."
    )
    files = ('"cG5n"', '"image/png"', '"cGRm"', '"application/pdf"')
    schema_key = "application/json"

    def environment(self, url):
        return {"GEMINI_API_KEY": KEY, "GEMINI_API_BASE": f"{url}beta"}

    def reply(self, text="", calls=(), end="whole"):
        chunks = [[{"text": piece, "thought": True}] for piece in halves("Hm, add.")]
        chunks += [[{"text": piece}] for piece in halves(text) if piece]
        if calls:
            chunks.append([{"functionCall": {"name": "add", "args": args}} for args in calls])
            chunks[-1][0]["thoughtSignature"] = SIGNATURE
        counts = {"promptTokenCount": 100, "candidatesTokenCount": 15, "thoughtsTokenCount": 5}
        events = [
            {"candidates": [{"content": {"role": "model", "parts": parts}, "index": 0}]}
            | {
                "usageMetadata": counts | {"totalTokenCount": 120},
                "modelVersion": "gemini-2.5-flash",
            }
            for parts in chunks
        ]
        if end != "cut":
            events[-1]["candidates"][0]["finishReason"] = (
                "MAX_TOKENS" if end == "length" else "STOP"
            )
        return Raw(lines(events).replace("\n", "\r\n"))

    def error(self, status, message):
        name = {401: "UNAUTHENTICATED", 429: "RESOURCE_EXHAUSTED"}.get(status, "INVALID_ARGUMENT")
        return {"error": {"code": status, "message": message, "status": name}}

    def instructions(self, request):
        return request["system_instruction"]["parts"][0]["text"]

    def results(self, request):
        answers = (part["function_response"] for part in request["contents"][2]["parts"])
        return [answer["response"]["content"] for answer in answers]

    def require_signature(self, request):
        calls = [part for part in request["contents"][1]["parts"] if "function_call" in part]
        assert calls[0]["thoughtSignature"] == SIGNATURE
        assert [call["function_call"]["args"] for call in calls] == SUMS


@pytest.fixture(params=[OpenAI, Anthropic, Gemini])
def provider(request, model, monkeypatch):
    chosen = request.param()
    for name, value in chosen.environment(model.url).items():
        monkeypatch.setenv(name, value)
    return chosen


def failing(provider, status, message):
    return Raw(json.dumps(provider.error(status, message)), "application/json", status)


async def test_a_tool_loop(provider, project, model):
    model.script, events = [provider.reply(calls=SUMS), provider.reply("3 and 7.")], []
    document = agent_flow(tool("t", "add"), tools=["t"], model=provider.model, instructions="Add.")
    result = await project.run(document, "Go.", on_event=events.append)
    assert (output(result), streamed(events), len(of_type(events, "text"))) == ("3 and 7.",) * 2 + (
        2,
    )
    assert (model.paths[0], KEY in model.headers[0][provider.key_header]) == (provider.path, True)
    assert provider.instructions(model.requests[0]) == "Add."
    assert provider.results(model.requests[1]) == ["3", "7"]
    assert [event.call["args"] for event in of_type(events, "tool_call")] == SUMS
    for usage in (event.usage for event in of_type(events, "usage")):
        assert (usage.input_tokens, usage.output_tokens, usage.cost > 0) == (100, 20, True)
    assert result.usage.total_tokens == 240
    thoughts = "".join(event.text for event in of_type(events, "reasoning"))
    assert thoughts == ("" if isinstance(provider, OpenAI) else "Hm, add." * 2)


@pytest.mark.parametrize("provider", [Anthropic, Gemini], indirect=True)
async def test_signatures_survive_the_journal_and_memory(provider, project, model):
    model.script = [provider.reply(calls=SUMS), failing(provider, 400, "Not now.")]
    model.script += [provider.reply("3 and 7."), provider.reply("Yes.")]
    attached = tool("t", "add"), node("m", "memory", semantic=False)
    document = agent_flow(*attached, tools=["t"], memory="m", model=provider.model)
    output(await project.resume((await project.run(document, "Go.", thread="t")).run_id))
    output(await project.run(document, "Sure?", thread="t"))
    for request in model.requests[1:]:
        provider.require_signature(request)


async def test_images_pdfs_and_a_schema(provider, project, model):
    put = project.services.get(Files).put
    files = [await put("a.png", b"png"), await put("b.pdf", b"pdf")]
    schema = {"type": "object", "properties": {"pages": {"type": "integer"}}, "required": ["pages"]}
    model.script = [provider.reply('{"pages": 2}')]
    document = agent_flow(model=provider.model, schema=schema)
    assert output(await project.run(document, "Count.", files=files)) == {"pages": 2}
    sent = json.dumps(model.requests[0])
    assert all(part in sent for part in (*provider.files, provider.schema_key)), sent


async def test_a_cut_stream_and_a_rate_limit_are_tried_again(provider, project, model):
    model.script = [provider.reply("Half of", end="cut"), failing(provider, 429, "Slow down.")]
    model.script, events = [*model.script, provider.reply("Whole.")], []
    result = await project.run(agent_flow(model=provider.model), "Hi", on_event=events.append)
    assert (output(result), streamed(events)) == ("Whole.", "Whole.")


@pytest.mark.parametrize("provider", [Anthropic], indirect=True)
async def test_an_error_event_is_tried_again(provider, project, model):
    model.script = [provider.reply("Half of", end="overloaded"), provider.reply("Whole.")]
    assert output(await project.run(agent_flow(model=provider.model), "Hi")) == "Whole."


async def test_lasting_faults_name_their_cure(provider, project, model):
    for answer, words in [
        (failing(provider, 401, "Bad key."), f"{provider.model.split('/')[0].upper()}_API_KEY"),
        (failing(provider, 400, provider.too_long), "Shorten the prompt"),
        (provider.reply("Once upon", end="length"), "Raise max_tokens"),
    ]:
        model.script = [answer]
        assert words in (await project.run(agent_flow(model=provider.model), "Hi")).error.message


def test_the_command_prints_only_the_answer(model, workspace):
    both = Anthropic(), Gemini()
    settings = [f"{k}={v}" for each in both for k, v in each.environment(model.url).items()]
    workspace.write(".env", "\n".join(settings))
    workspace.save(flow([node(f"a{n}", "agent", model=each.model) for n, each in enumerate(both)]))
    model.script = [both[0].reply("Hi."), both[1].reply("Hello.")]
    clean = {k: v for k, v in os.environ.items() if not k.startswith(("ANTHROPIC", "GEMINI"))}
    done = workspace.command("run", "main", "--input", '"Hi"', "--json", env=clean)
    assert (output(json.loads(done.stdout)), done.stderr) == ("Hello.", "")


async def test_an_agent_without_tools_reads_a_history_with_calls(provider, project, model):
    model.script = [provider.reply(calls=SUMS), provider.reply("3 and 7."), provider.reply("Yes.")]
    attached = tool("t", "add"), node("m", "memory", semantic=False)
    for tools, answer in ((["t"], "3 and 7."), ([], "Yes.")):
        document = agent_flow(*attached, tools=tools, memory="m", model=provider.model)
        assert output(await project.run(document, "Go.", thread="t")) == answer


@pytest.mark.parametrize("provider", [Anthropic], indirect=True)
async def test_a_fallback_does_without_settings_that_it_lacks(provider, project, model):
    model.script, events = [401, provider.reply("Hello.")], []
    settings = {"seed": 1, "presence_penalty": 1, "temperature": 0.5}
    document = agent_flow(model=["mock/chat", provider.model], settings=settings)
    assert output(await project.run(document, "Hi", on_event=events.append)) == "Hello."
    left_out = [event.text.split("`")[1] for event in of_type(events, "warning")]
    assert (left_out, model.requests[1]["temperature"]) == (["seed", "presence_penalty"], 0.5)
