"""Loads and builds what any first run needs, so that a process's forks need not."""

import asyncio
import tempfile
from pathlib import Path

from wirework.runtime import Project

from .flows import flow, tool, value
from .workspace import Workspace


def warm_up():
    async def run(root):
        async with Project(root) as project:
            nodes = [tool("sum", "add", {"a": 1, "b": 2}), value("twice", "{{ prev * 2 }}")]
            assert (await project.run(flow(nodes))).output == 6

    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(run(Workspace(Path(folder)).root))
