"""Free ports of loopback."""

import random
import socket
from contextlib import asynccontextmanager, suppress

from aiohttp import web


def lasting_port():
    """It stays free between its uses, since the system hands out only higher ones."""
    while True:
        port = random.SystemRandom().randrange(10_000, 32_000)
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


@asynccontextmanager
async def on_loopback(runner):
    """Serves an aiohttp runner, and gives its port."""
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        yield runner.addresses[0][1]
    finally:
        await runner.cleanup()
