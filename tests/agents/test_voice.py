import pytest

from support.flows import flow, node, output
from support.model import agent_flow
from support.voices import silence, voices
from wirework.runtime.models import speech

LISTEN = flow([node("listen", "transcribe")])
SPEAK = flow([node("talk", "speak")])


@pytest.fixture
async def voice(workspace, model):
    async with voices(workspace) as server:
        yield server


async def test_a_recording_is_transcribed_under_a_name_that_tells_only_its_format(project, voice):
    file = await project.files.put('my "diagnosis".WAV', silence())
    result = await project.run(flow([node("t", "transcribe", language="en", hint="Ada")]), file)
    assert (output(result), result.usage.total_tokens) == ("Hello there", 18)
    [sent] = voice.requests
    assert (sent["name"], sent["file"], sent["model"]) == ("audio.wav", silence(), "ears")
    assert (sent["language"], sent["prompt"], sent["key"]) == ("en", "Ada", "Bearer voice-key-123")


async def test_a_chat_message_is_its_text_and_its_recordings(project, voice, model):
    model.script = ["Hi"]
    files = [await project.files.put("a.oga", b"OggS"), await project.files.put("b.txt", b"otter")]
    document = flow([node("listen", "transcribe"), node("bot", "agent")])
    assert output(await project.run(document, "Typed", files=files)) == "Hi"
    assert "Typed\\n\\nHello there" in model.sent() and "otter" in model.sent()
    assert output(await project.run(LISTEN, "Only typed")) == "Only typed"
    assert len(voice.requests) == 1


async def test_an_agent_does_not_pass_over_a_recording_that_nothing_transcribes(project, model):
    files = [await project.files.put("a.webm", b"x")]
    result = await project.run(agent_flow(), "Listen to this", files=files)
    assert "`transcribe` node" in result.error.message


@pytest.mark.parametrize(
    ("name", "data", "reason"), [("a.wav", b"", "is empty"), ("a.pdf", b"%PDF", "not a recording")]
)
async def test_what_is_no_recording_is_not_sent(project, voice, name, data, reason):
    result = await project.run(LISTEN, await project.files.put(name, data))
    assert reason in result.error.message and name in result.error.message
    assert not voice.requests


async def test_speech_is_a_file_that_carries_its_text(project, voice):
    document = flow([node("talk", "speak", voice="nova", speed=1.5)])
    file = output(await project.run(document, "Good day"))
    assert (file["name"], file["mime"], file["text"]) == ("speech.wav", "audio/wav", "Good day")
    assert await project.files.get(file) == silence()
    assert voice.requests[0].items() >= {"input": "Good day", "voice": "nova", "speed": 1.5}.items()


async def test_a_long_text_is_spoken_whole(project, voice):
    text = " ".join(f"This is sentence {n}." for n in range(500))
    assert "4,000 characters" in (await project.run(SPEAK, text)).error.message
    voice.mime, voice.requests[:] = "audio/mpeg", []
    file = output(await project.run(SPEAK, text))
    assert " ".join(sent["input"] for sent in voice.requests) == text
    assert (file["name"], await project.files.get(file)) == ("speech.mp3", silence() * 3)


async def test_a_passing_fault_is_tried_again_and_a_refusal_hides_the_key(project, voice):
    voice.statuses = [503, 429]
    assert output(await project.run(SPEAK, "Hi"))["text"] == "Hi"
    voice.statuses = [400]
    message = (await project.run(SPEAK, "Hi")).error.message
    assert "400" in message and "voice-key" not in message
    assert len(voice.requests) == 4


async def test_a_recording_over_the_provider_s_limit(project, voice):
    voice.statuses = [413]
    result = await project.run(LISTEN, await project.files.put("a.wav", silence()))
    assert ("Split it" in result.error.message, "prompt" in result.error.message) == (True, False)
    assert voice.requests[0]["response_format"] == "json"


async def test_audio_of_no_stated_type_is_named_by_its_content(project, voice):
    voice.mime = "application/octet-stream"
    assert output(await project.run(SPEAK, "Hi"))["name"] == "speech.wav"


@pytest.mark.parametrize(("provider", "format"), [("openrouter", "mp3"), ("groq", "wav")])
async def test_a_provider_is_asked_for_a_format_that_plays(
    project, voice, monkeypatch, provider, format
):
    monkeypatch.setenv(f"{provider.upper()}_API_KEY", "own-key")
    monkeypatch.setenv(f"{provider.upper()}_API_BASE", voice.url)
    output(await project.run(flow([node("talk", "speak", model=f"{provider}/a/tts")]), "Hi"))
    assert voice.requests[0].items() >= {"response_format": format, "key": "Bearer own-key"}.items()


async def test_a_page_in_place_of_audio_is_a_failure(project, voice):
    voice.mime = "text/html"
    assert "without audio" in (await project.run(SPEAK, "Hi")).error.message


async def test_a_provider_s_price_is_counted(project, voice, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-test")
    monkeypatch.setenv("OPENAI_BASE_URL", voice.url)
    result = await project.run(flow([node("talk", "speak", model="openai/tts-1")]), "x" * 1000)
    assert result.usage.cost == pytest.approx(0.015)


async def test_without_a_model_it_says_what_to_set(project):
    assert "speech_model = " in (await project.run(SPEAK, "Hi")).error.message


async def test_100_000_characters_are_spoken_and_no_more(project, voice):
    voice.mime, text = "audio/mpeg", "word " * 19_999 + "words"
    assert "limit is 100,000" in (await project.run(SPEAK, f"{text}!")).error.message
    assert voice.requests == []
    assert output(await project.run(SPEAK, text))["text"] == text


@pytest.mark.parametrize(("room", "requests"), [(2, 1), (4, 4)])
async def test_speaking_stops_once_the_audio_cannot_fit_a_file(
    project, voice, monkeypatch, room, requests
):
    monkeypatch.setattr(speech, "MAX_FILE_BYTES", room * len(silence()))
    voice.mime = "audio/mpeg"
    result = await project.run(SPEAK, "word " * 4000)
    assert f"limit of 50 MB, about {room * 3999:,} characters" in result.error.message
    assert len(voice.requests) == requests


async def test_a_short_first_piece_does_not_speak_for_the_rest(project, voice, monkeypatch):
    monkeypatch.setattr(speech, "MAX_FILE_BYTES", 4 * len(silence()))
    voice.mime = "audio/mpeg"
    assert output(await project.run(SPEAK, "Intro\n\n" + "word " * 1000))
    assert len(voice.requests) == 3
