"""The routes by which files go between the browser and the project."""

import asyncio
from collections.abc import AsyncIterator
from functools import partial
from urllib.parse import quote

import orjson
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response, StreamingResponse
from starlette.routing import Route

from ..runtime.flow.errors import Failure, Refused
from ..runtime.flow.values import JsonObject, is_list
from ..runtime.models.speech import Speech
from ..runtime.store.files import MAX_FILE_BYTES
from .sessions import experiments, knowledge
from .sessions.memory import EXPORT_URL
from .sessions.studio import Studio
from .sessions.threads import DICTATION_URL, FILES_URL, USER


async def upload(request: Request, most_bytes: int) -> tuple[bytes, str]:
    """A file's content and name. One that is too large is cut short, but is still too large."""
    data = bytearray()
    async for chunk in request.stream():
        # The rest is read and dropped, or the browser would not listen to the refusal.
        data += chunk if len(data) <= most_bytes else b""
    return bytes(data), request.query_params.get("name", "The file")


def _download(name: str, data: bytes | AsyncIterator[bytes], media_type: str) -> Response:
    saved_as = f"attachment; filename*=UTF-8''{quote(name, safe='')}"
    headers = {"Content-Disposition": saved_as, "Cache-Control": "no-store"}
    if isinstance(data, bytes):
        return Response(data, headers=headers, media_type=media_type)
    return StreamingResponse(data, headers=headers, media_type=media_type)


async def _exported(stored: JsonObject, files: AsyncIterator[JsonObject]) -> AsyncIterator[bytes]:
    """One JSON object in pieces, since sending it whole takes several times its size."""
    dump = partial(orjson.dumps, option=orjson.OPT_INDENT_2)
    yield b"{"
    for key, value in stored.items():
        yield b"\n%b: " % dump(key)
        if is_list(value):
            yield b"["
            for place, item in enumerate(value):
                yield b",\n" * bool(place) + dump(item)
            yield b"],"
        else:
            yield dump(value) + b","
    yield b'\n"files": ['
    separator = b""
    async for file in files:
        yield separator + dump(file)
        separator = b",\n"
    yield b"]\n}"


def file_routes(studio: Studio) -> list[Route]:
    async def keep(request: Request) -> Response:
        data, name = await upload(request, MAX_FILE_BYTES)
        try:
            return JSONResponse(await studio.project.files.put(name, data, user=USER))
        except (Refused, Failure) as error:
            return JSONResponse({"error": str(error)})

    async def dictate(request: Request) -> Response:
        """The recording itself is not kept."""
        data, name = await upload(request, MAX_FILE_BYTES)
        file = {"name": name, "mime": request.headers.get("content-type", "").partition(";")[0]}
        try:
            text = await studio.project.services.get(Speech).transcribe(None, None, file, data)
        except (Refused, Failure) as error:
            return JSONResponse({"error": str(error)})
        return JSONResponse({"text": text} if text else {"error": "No words were heard."})

    async def export(request: Request) -> Response:
        user = request.query_params.get("user", "")
        try:
            stored, files = await studio.project.memory.export_lazily(user)
        except (Refused, Failure) as error:
            return PlainTextResponse(str(error), 500)
        return _download(f"memory of {user}.json", _exported(stored, files), "application/json")

    async def keep_dataset(request: Request) -> Response:
        data, name = await upload(request, MAX_FILE_BYTES)
        try:
            path = await asyncio.to_thread(experiments.keep_dataset, studio.project, name, data)
        except Refused as refused:
            return JSONResponse({"error": str(refused)})
        return JSONResponse({"saved": f"Saved datasets/{path.name}"})

    async def results(request: Request) -> Response:
        try:
            report = await studio.project.evals.report(request.query_params.get("experiment", ""))
            name = f"{report.experiment.id}.csv"
            return _download(name, await asyncio.to_thread(report.exported, name), "text/csv")
        except (Refused, Failure) as error:
            return PlainTextResponse(str(error), 404)

    async def load(request: Request) -> Response:
        data, name = await upload(request, MAX_FILE_BYTES)
        collection = request.query_params.get("collection", "")
        try:
            options = knowledge.Options.given(request.query_params)
            problems = await knowledge.load(studio.project, collection, name, data, options)
        except Refused as refused:
            problems = [str(refused)]
        return JSONResponse({"error": " ".join(problems)})

    return [
        Route(knowledge.DOCUMENTS_URL, load, methods=["POST"]),
        Route(FILES_URL, keep, methods=["POST"]),
        Route(DICTATION_URL, dictate, methods=["POST"]),
        Route(EXPORT_URL, export),
        Route(experiments.DATASETS_URL, keep_dataset, methods=["POST"]),
        Route(experiments.RESULTS_URL, results),
    ]
