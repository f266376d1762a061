import os
import socket

import pytest

from support.platforms.bots import Bot
from support.platforms.discord import Discord
from support.platforms.slack import Slack
from support.platforms.telegram import Telegram
from wirework.runtime.channels import desk, serving
from wirework.runtime.runs import keeper

PLATFORMS = {kind.name: kind for kind in (Slack, Telegram, Discord)}


@pytest.fixture(autouse=True)
def only_loopback(monkeypatch):
    """No name is looked up, no proxy is used and no other address is dialled."""
    tried = []

    def guarded(original, host_in):
        def call(*args, **named):
            if (host := host_in(*args)) not in ("127.0.0.1", b"127.0.0.1"):
                tried.append(host)
                raise OSError(f"A test tried to reach {host}.")
            return original(*args, **named)

        return call

    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setattr(socket, "getaddrinfo", guarded(socket.getaddrinfo, lambda host, *_: host))
    # An address that is a path is a socket on this machine.
    connect = guarded(
        socket.socket.connect, lambda _, to: "127.0.0.1" if isinstance(to, str) else to[0]
    )
    monkeypatch.setattr(socket.socket, "connect", connect)
    yield
    assert tried == []


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    for module in (desk, serving, keeper):
        monkeypatch.setattr(module, "POLL_SECONDS", 0.03)
    monkeypatch.setattr(desk, "FIRST_DELAY", 0.02)


@pytest.fixture
async def platform(request, monkeypatch):
    """Telegram, unless the test is marked to run on others."""
    async with PLATFORMS[getattr(request, "param", "telegram")]() as started:
        if started.name == "discord":
            from yarl import URL

            gateway = URL(started.url.replace("http", "ws"))
            monkeypatch.setattr("discord.http.Route.BASE", f"{started.url}/api/v10")
            monkeypatch.setattr("discord.gateway.DiscordWebSocket.DEFAULT_GATEWAY", gateway)
        yield started


@pytest.fixture
def bot(workspace, platform):
    return Bot(workspace, platform)
