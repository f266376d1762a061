"""Puts the built pages, Reflex's websocket and the API on one port."""

import gc
import hmac
import mimetypes
import os
import sys
import webbrowser
from collections.abc import AsyncGenerator, Callable
from contextlib import asynccontextmanager, chdir
from html import escape
from pathlib import Path
from threading import Thread

from fastapi.exception_handlers import http_exception_handler
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import Mount, Route, WebSocketRoute
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Receive, Scope, Send

from ..runtime.cli.session import tell
from ..runtime.config import Config
from ..runtime.flow.document import MAX_FILE_BYTES
from ..runtime.flow.errors import Refused
from ..runtime.project import Project
from ..runtime.runs.library import flow_bytes
from ..runtime.server.api import create_api
from ..runtime.server.guard import project_token
from ..runtime.server.hosting import host
from .frontend import OFFLINE, WEB
from .sessions.shelf import DOWNLOAD_URL, IMPORT_URL, editor_url
from .sessions.studio import Studio
from .transfers import file_routes, upload

_PAGES = (
    *("", "runs", "metrics", "inbox", "evals", "tests"),
    *("memory", "knowledge", "tokens", "settings", "setup"),
)
# The page refuses a larger one. At uvicorn's 16 MB, the connection would drop without a word.
_LARGEST_EVENT = 16 * 2**20 - 1024
_PAGE_HEADERS = {
    "Cache-Control": "no-cache",
    # Otherwise a browser may look up the hosts of the links in a model's answer.
    "X-DNS-Prefetch-Control": "off",
    # Reflex's pages need inline scripts and eval. Nothing may come from or go to another host.
    "Content-Security-Policy": "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:; "
    "frame-ancestors 'none'",
}


async def serve(project: Project, pages: Path, port: int, open_browser: bool) -> None:
    data = project.services.get(Config).data_folder()

    def announce(url: str) -> None:
        # Otherwise each full collection walks all of Reflex, and an edit waits for it.
        gc.freeze()
        tell(f"The studio for {project.root} is at\n\n  {url}\n\nPress Ctrl-C to stop it.")
        if open_browser:
            Thread(target=webbrowser.open, args=[_doorway(data, url)], daemon=True).start()

    await host(project, _app(Studio(project), pages), port=port, on_ready=announce)


def _doorway(data: Path, url: str) -> str:
    """A page that leads to the studio, since other users can read a browser's command line."""
    page = data / "open.html"
    page.touch(mode=0o600)
    page.write_text(f'<meta http-equiv="refresh" content="0;url={escape(url)}">', encoding="utf-8")
    return page.as_uri()


def _unless_exiting(
    error: sys.UnraisableHookArgs,
    is_exiting: Callable[[], bool] = sys.is_finalizing,
    report: Callable[[sys.UnraisableHookArgs], object] = sys.unraisablehook,
) -> None:
    """Reflex's finalisers fail once Python has emptied their module, as it has this one by then."""
    if not is_exiting():
        report(error)


def _backend(studio: Studio, api: Starlette, pages: Path) -> ASGIApp:
    """Reflex's app, whose lifespan includes that of the API."""

    @asynccontextmanager
    async def api_lifespan() -> AsyncGenerator[None]:
        async with api.router.lifespan_context(api):
            yield

    config = studio.project.services.get(Config)
    scratch, server = config.data_folder() / "reflex", config.options.server
    token = project_token(config.data_folder()).encode()

    def derived(purpose: bytes) -> str:
        return hmac.digest(token, purpose, "sha256").hex()

    os.environ.update(
        OFFLINE,
        __REFLEX_SKIP_COMPILE="true",
        REFLEX_ENV_MODE="prod",
        REFLEX_LOGLEVEL="warning",
        REFLEX_DIR=str(scratch),
        REFLEX_WEB_WORKDIR=str(pages),
        REFLEX_STATES_WORKDIR=str(scratch / "states"),
        # These name and sign the session's cookie, which a browser sends to all of a host's ports.
        # So each project has its own, and a restart does not meet a cookie that it cannot read.
        REFLEX_APP_NAME=f"studio_{derived(b'session name')[:12]}",
        REFLEX_SECRET_KEY=derived(b"session key"),
        # Reflex checks origins too, and a proxy may not pass on the Host that the page has.
        REFLEX_DEPLOY_URL=(server and server.public_url) or "",
        REFLEX_SOCKET_MAX_HTTP_BUFFER_SIZE=str(_LARGEST_EVENT),
    )
    sys.unraisablehook = _unless_exiting
    with chdir(WEB):
        from .app import app
        from .state.shared import serve_with

        serve_with(studio)
        app.register_lifespan_task(api_lifespan)  # pyright: ignore[reportUnknownMemberType]
        return app()


def _app(studio: Studio, pages: Path) -> ASGIApp:
    api = create_api(studio.project)
    backend = _backend(studio, api, pages)

    async def page(_: Request) -> Response:
        return FileResponse(pages / "index.html", headers=_PAGE_HEADERS)

    async def not_found(request: Request, error: Exception) -> Response:
        assert isinstance(error, HTTPException)
        if "text/html" in request.headers.get("accept", ""):
            return FileResponse(pages / "index.html", 404, _PAGE_HEADERS)
        return await http_exception_handler(request, error)

    api.add_exception_handler(404, not_found)

    async def download(request: Request) -> Response:
        try:
            data = flow_bytes(studio.draft(request.query_params.get("flow", "")).document)
        except Refused as refused:
            return JSONResponse(refused.to_json(), 404)
        return Response(data, media_type="application/json", headers={"Cache-Control": "no-store"})

    async def take_in(request: Request) -> Response:
        try:
            flow_id = studio.take_in(*await upload(request, MAX_FILE_BYTES))
        except Refused as refused:
            return JSONResponse({"error": str(refused)})
        return JSONResponse({"url": editor_url(flow_id)})

    # Windows may have these registered as plain text, which a browser refuses to run.
    mimetypes.add_type("text/javascript", ".js")
    mimetypes.add_type("text/css", ".css")
    routes = [
        *(Route(f"/{name}", page) for name in _PAGES),
        Route("/flows/{flow:path}", page),
        Route("/runs/{run}", page),
        Route(IMPORT_URL, take_in, methods=["POST"]),
        Route(DOWNLOAD_URL, download),
        *file_routes(studio),
        Mount("/assets", StaticFiles(directory=pages / "assets")),
        WebSocketRoute("/_event/", backend),
        Route("/_reflex/session", backend, methods=["POST"]),
        Mount("", api),
    ]
    site = Starlette(routes=routes)

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        await (backend if scope["type"] == "lifespan" else site)(scope, receive, send)

    return app
