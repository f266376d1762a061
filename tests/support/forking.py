"""Starts `wirework` as a fork of one process that has imported its libraries, to save seconds."""

import atexit
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing.connection import Client
from pathlib import Path

ADDRESS = re.compile(r"http://127\S+key=\S+")
_VARIABLE = "TESTS_FORK_SERVER"


def fork_server():
    """The path of its socket. Workers that are started after this share the one server."""
    if _VARIABLE not in os.environ:
        atexit.register((held := ExitStack()).close)
        os.environ[_VARIABLE] = path = f"{held.enter_context(tempfile.TemporaryDirectory())}/forks"
        with socket.create_server(path, family=socket.AF_UNIX) as listener:
            server = subprocess.Popen(
                [sys.executable, "-m", "support.fork_server", str(listener.fileno())],
                cwd=Path(__file__).parents[1],
                stdin=subprocess.PIPE,
                pass_fds=[listener.fileno()],
            )
        held.enter_context(server)
    return os.environ[_VARIABLE]


class _Fork:
    def __init__(self, server, out, err):
        self._server, self._pid, self.out, self.err = server, server.recv(), out, err
        self._status = None

    def status(self, seconds=0):
        """Its exit status, if it ends within this time."""
        if self._status is None and self._server.poll(seconds):
            self._status = self._server.recv()
        return self._status

    def send(self, number):
        if self.status() is None:
            with suppress(ProcessLookupError):
                os.kill(self._pid, number)


@contextmanager
def _forked(folder, args, input=""):
    """It is killed on leaving, if it is still there."""
    with tempfile.TemporaryDirectory() as scratch, Client(fork_server()) as server:
        streams = [Path(scratch, name) for name in ("in", "out", "err")]
        for path, text in zip(streams, (input, "", ""), strict=True):
            path.write_text(text, encoding="utf-8")
        server.send((folder, dict(os.environ), streams, list(map(str, args))))
        fork = _Fork(server, *streams[1:])
        try:
            yield fork
        finally:
            fork.send(signal.SIGKILL)


def forked_command(folder, args, input=""):
    with _forked(folder, args, input) as fork:
        assert fork.status(120) is not None, f"{args} did not end."
        printed = (path.read_text(encoding="utf-8") for path in (fork.out, fork.err))
        return subprocess.CompletedProcess(args, fork.status(), *printed)


@contextmanager
def forked_studio(folder, port=0):
    """The studio's address, with its key."""
    with _forked(folder, ["--no-browser", "--port", port]) as fork:
        try:
            while not (address := ADDRESS.search(fork.err.read_text())):
                assert fork.status() is None, fork.err.read_text()
                time.sleep(0.02)
            yield address[0]
        finally:
            fork.send(signal.SIGTERM)
            fork.status(30)
        assert "Traceback" not in (said := fork.err.read_text()), said
