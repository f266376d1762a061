"""Speech to text and text to speech, through litellm."""

import asyncio
import mimetypes
from contextlib import suppress
from importlib import import_module
from itertools import count
from pathlib import PurePath
from typing import Any

from ..config import CONFIG_FILE, Config, require_set
from ..flow.context import Steps
from ..flow.errors import Failure
from ..flow.events import CallUsage
from ..flow.services import Service
from ..flow.values import JsonObject, excerpt
from ..store.files import MAX_FILE_BYTES
from .client import name_mistake, pause_after
from .errors import ModelError
from .recordings import RECORDING_SUFFIXES, is_recording

# OpenAI reads 4,096 characters in one request.
_CHARACTERS_A_REQUEST, _MOST_CHARACTERS = 4000, 100_000
_TIMEOUT_SECONDS = 300
_MP3 = "audio/mpeg"
# Unasked, OpenRouter gives raw samples, which nothing plays. Groq's models give only WAV.
_FORMATS = {"openrouter": "mp3", "groq": "wav"}
_EXAMPLES = {
    "transcription_model": "openai/gpt-4o-mini-transcribe",
    "speech_model": "openai/gpt-4o-mini-tts",
}


class Speech(Service):
    async def transcribe(
        self,
        steps: Steps | None,
        model: str | None,
        file: JsonObject,
        data: bytes,
        language: str | None = None,
        hint: str | None = None,
    ) -> str:
        model = self._chosen(model, "transcription_model")
        name = excerpt(file["name"])
        if not is_recording(file):
            raise Failure(f"{name} is not a recording. Give MP3, WAV, M4A, OGG, FLAC or WebM.")
        if not data:
            raise Failure(f"The recording {name} is empty.")
        # Providers tell the format by the ending, and need no more of the name than that.
        suffix = PurePath(file["name"]).suffix.lower()
        suffix = suffix if suffix in RECORDING_SUFFIXES else _suffix(file["mime"])
        sent: JsonObject = {"file": (f"audio{suffix}", data, file["mime"]), "language": language}
        if _is_own(model, self.services.get(Config)):
            # litellm would ask for `verbose_json`, which many servers have only for Whisper.
            sent["response_format"] = "json"
        reply = await self._call(steps, "atranscription", model, sent | {"prompt": hint})
        if not isinstance(reply.text, str):
            raise Failure(f"The model {model} answered without a text.")
        return reply.text.strip()

    async def speak(
        self, steps: Steps, model: str | None, text: str, manner: JsonObject
    ) -> tuple[str, bytes, str]:
        """A file's name, content and type."""
        from semantic_text_splitter import TextSplitter

        model = self._chosen(model, "speech_model")
        if len(text) > _MOST_CHARACTERS:
            raise Failure(f"The text has {len(text):,} characters. The limit is 100,000.")
        if not (pieces := TextSplitter(_CHARACTERS_A_REQUEST).chunks(text)):
            raise Failure("There is no text to read aloud.")
        audio, mime = bytearray(), _MP3
        if not _is_own(model, self.services.get(Config)):
            manner = manner | {"response_format": _FORMATS.get(model.partition("/")[0])}
        spoken, total = 0, sum(map(len, pieces))
        for piece in pieces:
            reply = await self._call(steps, "aspeech", model, manner | {"input": piece})
            mime = _audio_type(model, reply)
            # Only MP3 files can be joined end to end.
            if len(pieces) > 1 and mime != _MP3:
                limit = f"{_CHARACTERS_A_REQUEST:,} characters"
                raise Failure(f"The model {model} gives {mime}, so its limit is {limit}.")
            audio += reply.content
            _require_room(len(audio), spoken := spoken + len(piece), total)
        return f"speech{_suffix(mime)}", bytes(audio), mime

    def _chosen(self, given: str | None, option: str) -> str:
        usual = getattr(self.services.get(Config).options, option)
        if not (model := given or require_set(usual or "")):
            cure = f'Put {option} = "{_EXAMPLES[option]}", or another one, in {CONFIG_FILE}.'
            raise Failure(f"No {option.replace('_', ' ')} is set. {cure}")
        if mistake := name_mistake(model):
            raise Failure(mistake)
        return model

    async def _call(self, steps: Steps | None, function: str, model: str, body: JsonObject) -> Any:
        providers = await asyncio.to_thread(import_module, ".providers", __package__)
        config = self.services.get(Config)
        body = {key: value for key, value in body.items() if value is not None}
        try:
            for tries in count(1):
                if steps:
                    steps.require_allowance()
                try:
                    reply = await providers.call(
                        config, function, model, timeout=_TIMEOUT_SECONDS, **body
                    )
                except ModelError as error:
                    await asyncio.sleep(pause_after(error, tries))
                else:
                    if steps:
                        steps.spend(_usage(model, reply, config))
                    return reply
        except ModelError as error:
            too_large = f"was sent more than it takes at once. Split it. It said: {error.quote}"
            raise Failure(f"The model {model} {too_large if error.overflowed else error}") from None


def _require_room(size: int, spoken: int, total: int) -> None:
    """Each request is paid for, so stop once the rest would not fit even in half as many bytes."""
    # A few words, with the silence around them, tell little of the rest.
    rest = (total - spoken) * size / spoken / 2 if spoken >= _CHARACTERS_A_REQUEST / 2 else 0
    if size + rest > MAX_FILE_BYTES:
        most = f"about {MAX_FILE_BYTES * spoken // size:,} characters of this voice"
        raise Failure(f"The audio would pass a file's limit of 50 MB, {most}. Split the text.")


def _is_own(model: str, config: Config) -> bool:
    return model.partition("/")[0] in config.options.endpoints


def _usage(model: str, reply: Any, config: Config) -> CallUsage:
    # litellm would price an endpoint's model as OpenAI's of the same name.
    cost = None if _is_own(model, config) else reply._hidden_params.get("response_cost")
    usage = CallUsage(cost=cost or 0, model=model, is_priced=bool(cost))
    with suppress(AttributeError):  # Most of these models count seconds or characters.
        counted = reply.usage
        usage.input_tokens, usage.output_tokens = counted.input_tokens, counted.output_tokens
        usage.total_tokens = usage.input_tokens + usage.output_tokens
    return usage


def _audio_type(model: str, reply: Any) -> str:
    mime = reply.response.headers.get("content-type", "").partition(";")[0].strip().lower()
    if not reply.content or mime.startswith("text/") or mime.endswith("json"):
        raise Failure(f"The model {model} answered without audio.")
    if mime.startswith("audio/"):
        return _MP3 if mime == "audio/mp3" else mime
    return "audio/wav" if reply.content.startswith(b"RIFF") else _MP3


def _suffix(mime: str) -> str:
    named = ".mp3" if mime == _MP3 else "." + mime.partition("/")[2].removeprefix("x-")
    return named if named in RECORDING_SUFFIXES else mimetypes.guess_extension(mime) or ""
