"""Builds the studio's pages once for each version of their sources, into the user's cache."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Generator
from contextlib import contextmanager
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from secrets import token_hex
from time import time

from filelock import FileLock
from platformdirs import user_cache_path
from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from ..runtime.flow.errors import refusal

WEB = Path(__file__).with_name("web")
OFFLINE = {"REFLEX_TELEMETRY_ENABLED": "false", "REFLEX_CHECK_LATEST_VERSION": "false"}
_UNUSED_SECONDS = 30 * 86400
_LINES_SHOWN = 15
_LEAST_NODE = 26


def _fingerprint() -> str:
    digest = sha256(version("reflex").encode())
    for path in sorted(WEB.parent.rglob("*")):
        if path.suffix in (".py", ".js", ".css"):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def built_frontend() -> Path:
    """The folder of the built pages. It appears in one rename, so it is whole or not there."""
    cache = Path(os.environ.get("WIREWORK_CACHE") or user_cache_path("wirework")) / "studio"
    pages = cache.absolute() / f"pages-{_fingerprint()}"
    try:
        if not (pages / "index.html").is_file():
            _build_once(pages)
    except OSError as error:
        cure = "Set WIREWORK_CACHE to a folder that can be written."
        raise refusal("studio", f"The studio cannot be built in {cache}: {error}. {cure}") from None
    if os.access(pages, os.W_OK):
        pages.touch()
    return pages


def _build_once(pages: Path) -> None:
    _require_node()
    console = Console(stderr=True)
    console.print("Building the studio. This takes about a minute, and only the first time.")
    columns = SpinnerColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    pages.parent.mkdir(parents=True, exist_ok=True)
    with Progress(*columns, console=console, transient=True) as progress:
        task = progress.add_task("Waiting for another build to finish")

        def report(line: str) -> None:
            progress.update(task, description=line)
            if not console.is_terminal:
                console.print(f"  {line}", markup=False, highlight=False)

        with FileLock(pages.with_name("build.lock")):
            if not (pages / "index.html").is_file():
                with _work_folder(pages.parent) as work:
                    built = _build(work, report)
                    shutil.rmtree(pages, ignore_errors=True)
                    built.rename(pages)
                for old in pages.parent.glob("pages-*"):
                    if old.stat().st_mtime < time() - _UNUSED_SECONDS:
                        shutil.rmtree(old, ignore_errors=True)


@contextmanager
def _work_folder(cache: Path) -> Generator[Path]:
    """The npm packages of a build that finished are used again. Anything else starts afresh.

    Each build has a folder of its own, since the bundler of one that was killed may still write.
    """
    finished, work = cache / f"packages-{version('reflex')}", cache / f"work-{token_hex(4)}"
    for left in [*cache.glob("work*"), *cache.glob("packages-*")]:
        if left != finished:
            shutil.rmtree(left, ignore_errors=True)
    if finished.is_dir():
        finished.rename(work)
    work.mkdir(exist_ok=True)
    yield work
    work.rename(finished)


def _build(work: Path, report: Callable[[str], None]) -> Path:
    for source in WEB.glob("*.py"):
        shutil.copyfile(source, work / source.name)
    report("Compiling the pages")
    command = [sys.executable, "-m", "reflex", "export", "--frontend-only", "--no-zip", "--no-ssr"]
    lines: list[str] = []
    with subprocess.Popen(
        command,
        cwd=work,
        env=_environment(work),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    ) as process:
        for line in process.stdout or ():
            lines.append(line.rstrip())
            if line.startswith("Compiling:"):
                report("Fetching packages from npm, and bundling")
    built = work / ".web/build/client"
    if process.returncode or not (built / "index.html").is_file():
        said = "\n".join(lines[-_LINES_SHOWN:])
        cure = "The first start needs the npm registry. Check the connection, and start again."
        raise refusal("studio", f"The studio could not be built:\n{said}\n{cure}")
    # Without these notes of the build, Reflex's server works out every page again at its start.
    (work / ".web/backend").rename(built / "backend")
    return built


def _require_node() -> None:
    node = shutil.which("node")
    found = _ask(node, "--version") if node and shutil.which("npm") else ""
    if not (major := re.match(r"v(\d+)", found)) or int(major[1]) < _LEAST_NODE:
        has = f"This machine has {found}" if found else "They are not on PATH"
        need = f"Building the studio needs Node.js {_LEAST_NODE} or later, with npm."
        raise refusal("studio", f"{need} {has}. Get them from nodejs.org.")


def _ask(*command: str, folder: Path | None = None) -> str:
    return subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout.strip()


def _environment(work: Path) -> dict[str, str]:
    """Reflex would download its own JavaScript runtime and probe mirrors."""
    registry = _ask(shutil.which("npm") or "npm", "config", "get", "registry", folder=work)
    return {
        **{name: value for name, value in os.environ.items() if "REFLEX" not in name},
        **OFFLINE,
        "REFLEX_USE_NPM": "1",
        "REFLEX_DIR": str(work / "reflex-data"),
        "NPM_CONFIG_REGISTRY": registry,
        "NPM_CONFIG_UPDATE_NOTIFIER": "false",
        "NPM_CONFIG_AUDIT": "false",
        "NPM_CONFIG_FUND": "false",
        "PYTHONUNBUFFERED": "1",
        "PYTHONUTF8": "1",
    }
