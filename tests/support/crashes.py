"""Runs a project's flow `main` again and again, each time killed one write later.

Usage: crashes.py PROJECT FOLDER. Each crashed copy of the project is left in FOLDER.
On PostgreSQL, each copy is given a database of its own.
"""

import asyncio
import gc
import os
import shutil
import signal
import sys
import tomllib
from itertools import count
from pathlib import Path

# Imported before the forks, so that each of them starts at once.
import wirework.runtime.models.direct  # noqa: F401
from support.postgres import database_beside
from support.warming import warm_up
from wirework.runtime import Project
from wirework.runtime.catalog import installed_node_types
from wirework.runtime.store.journal import Journal


async def run_until_killed(root, fatal):
    moments = count()
    append, commit = Journal.append, Journal.commit

    def maybe_die():
        if next(moments) == fatal:
            os.kill(os.getpid(), signal.SIGKILL)

    def dying_before(*args):
        maybe_die()
        append(*args)

    async def dying_after(*args, **named):
        await commit(*args, **named)
        maybe_die()

    Journal.append, Journal.commit = dying_before, dying_after
    async with Project(root) as project:
        await project.run("main", root.name, run_id="r")


def main(project, folder):
    list(installed_node_types())
    warm_up()
    settings = Path(project, "wirework.toml").read_text()
    if url := tomllib.loads(settings).get("database"):
        import wirework.runtime.store.postgres.backend  # noqa: F401
    gc.freeze()
    for fatal in count():
        root = shutil.copytree(project, Path(folder, f"case{fatal}"))
        if url:
            (root / "wirework.toml").write_text(settings.replace(url, database_beside(url)))
        if not (child := os.fork()):
            asyncio.run(run_until_killed(root, fatal))
            os._exit(0)
        if (status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])) != -signal.SIGKILL:
            sys.exit(status)


if __name__ == "__main__":
    main(*sys.argv[1:])
