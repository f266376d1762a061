"""Imports Wirework's libraries once, then forks a `wirework` for each request of forking.py.

Its argument is the descriptor of a listening socket. It ends with its standard input.
"""

import gc
import multiprocessing
import os
import socket
import sys
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection, wait
from pkgutil import iter_modules

from support.warming import warm_up
from wirework.builder import pages

PRELOADED = (
    # LanceDB itself does not bear a fork, but most of its import is its namespace client.
    *("lance_namespace", "pyarrow.dataset", "huggingface_hub.file_download", "reflex.app"),
    *(
        "wirework.builder.main",
        "wirework.builder.serving",
        "wirework.runtime.tools.mcp_client.call",
    ),
    *("uvicorn.protocols.websockets.auto", "anyio._backends._asyncio", "pydantic.v1"),
    *(f"wirework.builder.pages.{page.name}" for page in iter_modules(pages.__path__)),
)


def preload():
    gc.disable()
    for name in PRELOADED:
        import_module(name)
    warm_up()
    import_module("wirework.builder.sessions.packing").known_fields()
    providers = import_module("wirework.runtime.models.providers")
    providers._load_tokenizer(providers._USUAL_MODEL)
    gc.freeze()


def wirework(folder, environment, streams, args):
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(folder)
    for number, path in enumerate(streams):
        os.dup2(os.open(path, os.O_WRONLY | os.O_APPEND if number else os.O_RDONLY), number)
    # multiprocessing has put the null device in its place.
    sys.stdin = os.fdopen(0, encoding="utf-8")
    sys.argv = ["wirework", *args]
    import_module("wirework.builder.main").main()


def serve(listener):
    """Each caller is sent the id of its process, and later its exit status."""
    running, forks = {}, multiprocessing.get_context("fork")
    while sys.stdin not in (ready := wait([sys.stdin, listener, *running])):
        for ended in running.keys() & ready:
            process, caller = running.pop(ended)
            process.join()
            with caller, suppress(OSError):
                caller.send(process.exitcode)
        if listener in ready:
            caller = Connection(listener.accept()[0].detach())
            process = forks.Process(target=wirework, args=caller.recv())
            process.start()
            caller.send(process.pid)
            running[process.sentinel] = process, caller
    for process, _ in running.values():
        process.kill()


if __name__ == "__main__":
    preload()
    serve(socket.socket(fileno=int(sys.argv[1])))
    os._exit(0)
