"""Wirework works when it is installed, away from its checkout."""

import json
import os
import re
import shutil
import subprocess
import sys
from http.cookiejar import CookieJar
from urllib.parse import urljoin
from urllib.request import HTTPCookieProcessor, ProxyHandler, build_opener
from zipfile import ZipFile

from support.flows import flow, value
from support.studio import serving
from support.workspace import REPOSITORY

UV = os.environ.get("UV") or shutil.which("uv")
SHIPPED = ("builder", "nodes", "runtime", "tools", "exported_flows", "flow_tests", "datasets")


def run(*command, cwd):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def wheel(source):
    left_over = source / "build/lib/wirework/nodes/deleted.py"
    left_over.parent.mkdir(parents=True)
    left_over.touch()
    run(UV, "build", "--wheel", "--python", sys.executable, cwd=source)
    built = next((source / "dist").glob("*.whl"))
    with ZipFile(built) as files:
        assert "wirework/nodes/deleted.py" not in files.namelist()
    return built


def git_url(source):
    run("git", "init", cwd=source)
    run("git", "add", ".", cwd=source)
    who = "-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"
    run("git", *who, "commit", "-m", "Snapshot", cwd=source)
    return f"git+{source.as_uri()}"


def test_an_installed_copy_runs_flows_and_serves_the_studio(tmp_path, monkeypatch):
    assert UV, "This test needs uv on PATH."
    # The second install keeps the libraries of the first, and so what Python has compiled of them.
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    source, venv = tmp_path / "source", tmp_path / "venv"
    run(UV, "venv", "--python", sys.executable, venv, cwd=tmp_path)
    for package in (wheel, git_url):
        copy_checkout(source)
        run(UV, "pip", "install", "--python", venv, package(source), cwd=tmp_path)
        shutil.rmtree(source)
        try_out(venv, tmp_path / f"any folder for a {package.__name__}")
        run(UV, "pip", "uninstall", "--python", venv, "wirework", cwd=tmp_path)


def copy_checkout(source):
    for name in SHIPPED:
        shutil.copytree(REPOSITORY / name, source / name, ignore=shutil.ignore_patterns("*.pyc"))
    for name in ("pyproject.toml", "setup.py", "README.md", "LICENSE"):
        shutil.copy(REPOSITORY / name, source)


def try_out(venv, folder):
    command = venv / "bin/wirework"
    folder.mkdir()

    file = folder.with_name("greet.json")
    file.write_text(json.dumps(flow([value("greet", "Hello, {{ input.name }}")])))
    assert run(command, "run", file, "--set", "name=Ada", cwd=folder) == "Hello, Ada\n"

    listing = "from wirework.runtime.runs.templates import *; print(*(t.id for t in templates()))"
    offered = run(venv / "bin/python", "-c", listing, cwd=folder).split()
    assert offered == sorted(path.stem for path in (REPOSITORY / "exported_flows").glob("*.json"))

    with serving(command, folder) as address:
        client = build_opener(ProxyHandler({}), HTTPCookieProcessor(CookieJar()))
        page = client.open(address).read().decode()
        script = re.search(r"/assets/[\w.-]+\.js", page)[0]
        assert client.open(urljoin(address, script)).read()
        assert json.load(client.open(urljoin(address, "/api/waits"))) is not None
    assert [path.name for path in folder.iterdir()] == [".wirework"]
