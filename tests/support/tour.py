"""Uses the main features in one sealed process, and prints the hosts that were refused.

Its arguments are a project with the flow `main`, and the studio's pages, which may be empty.
"""

import asyncio
import gc
import json
import sys
from pathlib import Path

from support.sealed import seal


async def tour(root, pages):
    import aiohttp
    from mcp import Client

    from support.serving import hosted
    from wirework.builder import serving
    from wirework.builder.sessions.studio import Studio
    from wirework.runtime import Project
    from wirework.runtime.server.mcp_server import create_server

    async with Project(root) as project:
        await project.knowledge.add("docs", [("a.html", b"<p>Boats can float.</p>")])
        app = serving._app(Studio(project), pages)
        async with hosted(project, app) as (address, token), aiohttp.ClientSession() as web:
            headers = {"Authorization": f"Bearer {token}"}
            body = {"input": "What floats? My key is AKIAIOSFODNN7EXAMPLE.", "user": "ada"}
            url = f"{address}/api/flows/main/runs"
            async with web.post(url, json=body, headers=headers) as response:
                result = await response.json()
        async with Client(create_server(project)) as client:
            await client.list_tools()
        return result


if __name__ == "__main__":
    refused = seal()
    gc.disable()
    result = asyncio.run(tour(*map(Path, sys.argv[1:])))
    hub = sys.modules["huggingface_hub.constants"]
    print(json.dumps({"result": result, "refused": refused, "quiet": hub.HF_HUB_DISABLE_TELEMETRY}))
    # As the command does, which spares the exit seconds of looking for garbage.
    gc.freeze()
