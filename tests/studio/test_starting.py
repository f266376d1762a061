"""The first start's build, the options of `wirework`, and opening the browser."""

import os
import re
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.async_api import expect

from support.workspace import until

# It stands in for `reflex export`, and holds each build half done until it is told to go on.
BUNDLER = """
import os, pathlib, time
signals = pathlib.Path(os.environ["SIGNALS"])
pages = pathlib.Path(".web/build/client").absolute()
pages.mkdir(parents=True)
pathlib.Path(".web/backend").mkdir()
(pages / "index.html").write_text("half")
(signals / f"began-{os.getpid()}").touch()
while not (signals / f"go-{os.getpid()}").exists() and signals.exists():
    time.sleep(0.01)
pages.mkdir(parents=True, exist_ok=True)
(pages / "index.html").write_text(f"built by {os.getpid()}")
(signals / f"ended-{os.getpid()}").touch()
"""
BUILD = "from wirework.builder.frontend import built_frontend; print(built_frontend())"


class Builds:
    def __init__(self, folder):
        self.folder, self.cache = folder, folder / "cache"
        (folder / "reflex.py").write_text(BUNDLER)

    @contextmanager
    def start(self):
        folders = {"PYTHONPATH": self.folder, "SIGNALS": self.folder, "WIREWORK_CACHE": self.cache}
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        command = [sys.executable, "-c", BUILD]
        with subprocess.Popen(command, env=os.environ | folders, **options) as process:
            try:
                yield process
            finally:
                process.kill()

    def begun(self):
        return {path.name.partition("-")[2] for path in self.folder.glob("began-*")}

    async def finish(self, bundler):
        (self.folder / f"go-{bundler}").touch()
        await until((self.folder / f"ended-{bundler}").exists)


@pytest.fixture
def builds(tmp_path):
    yield (made := Builds(tmp_path))
    for bundler in made.begun():
        (tmp_path / f"go-{bundler}").touch()


def page_of(process):
    return (Path(process.communicate(timeout=30)[0].strip()) / "index.html").read_text()


async def test_a_build_that_was_killed_is_never_served_and_spoils_no_other(builds):
    with builds.start() as first:
        [orphan] = await until(builds.begun)
        first.send_signal(signal.SIGTERM)
        first.wait()
    assert not list(builds.cache.glob("studio/pages-*"))
    with builds.start() as second:
        [bundler] = await until(lambda: builds.begun() - {orphan})
        await builds.finish(orphan)
        assert [p.read_text() for p in builds.cache.rglob("index.html")].count("half") == 1
        await builds.finish(bundler)
        assert page_of(second) == f"built by {bundler}"


async def test_two_starts_at_once_share_one_build(builds):
    with builds.start() as first, builds.start() as second:
        assert all("Building the studio" in one.stderr.readline() for one in (first, second))
        [bundler] = await until(builds.begun)
        await builds.finish(bundler)
        assert page_of(first) == page_of(second) == f"built by {bundler}"
    assert builds.begun() == {bundler}


@pytest.mark.parametrize(("version", "cause"), [("v24.1.0", "has v24.1.0"), ("", "not on PATH")])
def test_an_old_or_missing_node_is_named(workspace, tmp_path, version, cause):
    for name in ("node", "npm") if version else ():
        workspace.write(f"bin/{name}", f"#!/bin/sh\necho {version}\n").chmod(0o700)
    environment = os.environ | {"PATH": str(workspace.root / "bin"), "WIREWORK_CACHE": tmp_path}
    done = workspace.command("--no-browser", env=environment)
    assert done.returncode == 2
    assert "needs Node.js 26" in done.stderr
    assert cause in done.stderr


async def test_the_browser_is_let_in_through_a_private_file(page, workspace, unused_tcp_port):
    asked = workspace.root / "asked.txt"
    browser = workspace.write("browser", f'#!/bin/sh\nprintf %s "$1" > "{asked}"\n')
    browser.chmod(0o700)
    environment = os.environ | {"BROWSER": "./browser"}
    with workspace.process("--port", unused_tcp_port, "studio", env=environment):
        address = await until(lambda: asked.exists() and asked.read_text(), seconds=300)
        doorway = workspace.root / ".wirework/open.html"
        assert address == doorway.as_uri()
        assert doorway.stat().st_mode & 0o777 == 0o600
        tab = await page.context.browser.new_page()
        await tab.goto(address)
        await expect(tab.get_by_text("No flows yet")).to_be_visible()
        await expect(tab).to_have_url(re.compile(rf"^http://127.0.0.1:{unused_tcp_port}/$"))
