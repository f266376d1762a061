"""OAuth, against the SDK's authorization server on loopback."""

import asyncio
import secrets
import time

import aiohttp
import pytest
from mcp.server.auth.provider import (
    AccessToken,
    AuthorizationCode,
    RefreshToken,
    construct_redirect_uri,
)
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions, RevocationOptions
from mcp.shared.auth import OAuthClientInformationFull, OAuthToken

from support.flows import output
from support.mcp_servers import configure, raw
from support.probe_server import probe_server
from support.serving import listening
from wirework.runtime.tools.mcp_client.logins import log_in, stored_login
from wirework.runtime.tools.mcp_client.servers import McpServers

ONE = {"size": 1}
SHOW_TOKEN = {"name": "authorization"}


class Authority:
    """Says yes to every login."""

    def __init__(self):
        self.clients, self.codes, self.access, self.refresh = {}, {}, {}, {}

    def app(self, address, registers=True):
        auth = AuthSettings(
            issuer_url=address,
            resource_server_url=f"{address}/mcp",
            validate_token_resource=False,
            client_registration_options=ClientRegistrationOptions(enabled=registers),
            revocation_options=RevocationOptions(enabled=True),
        )
        return probe_server(auth=auth, auth_server_provider=self).streamable_http_app()

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client):
        self.clients[client.client_id] = client

    async def authorize(self, client, params):
        code = secrets.token_hex()
        fields = params.model_dump() | {"scopes": params.scopes or [], "code": code}
        self.codes[code] = AuthorizationCode(
            **fields, client_id=client.client_id, expires_at=time.time() + 60
        )
        return construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state)

    async def load_authorization_code(self, client, code):
        return self.codes.pop(code, None)

    async def exchange_authorization_code(self, client, grant, scopes=None):
        access, refresh = secrets.token_hex(), secrets.token_hex()
        about = {"client_id": client.client_id, "scopes": grant.scopes}
        self.access[access] = AccessToken(token=access, **about)
        self.refresh[refresh] = RefreshToken(token=refresh, **about)
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=3600)

    exchange_refresh_token = exchange_authorization_code

    async def load_refresh_token(self, client, token):
        return self.refresh.get(token)

    async def load_access_token(self, token):
        return self.access.get(token)

    async def revoke_token(self, token):
        self.refresh.pop(token.token, None)


async def browse(url):
    async with aiohttp.ClientSession() as browser, browser.get(url) as page:
        assert page.status == 200, await page.text()


async def test_log_in_renew_and_log_out(workspace, call):
    authority = Authority()
    async with listening(authority.app) as address:
        configure(workspace, s={"url": f"{address}/mcp"})
        assert "Run `wirework mcp login s`" in (await call("s.flood", ONE)).error.message
        assert authority.clients == {}

        with workspace.process("mcp", "login", "s", "--no-browser") as login:
            await browse((await asyncio.to_thread(login.stderr.readline)).split()[-1])
            assert await asyncio.to_thread(login.stderr.read) == "Logged in to s. Tools: 4.\n"
        assert output(await call("s.flood", ONE)) == "x"
        assert output(await call("s.header", SHOW_TOKEN)) == "Bearer [secret login]"
        [token] = authority.access
        files = (path for path in workspace.root.rglob("*") if path.is_file())
        [store] = [path for path in files if token.encode() in path.read_bytes()]
        assert store.parent == workspace.root / ".wirework/mcp"
        assert store.stat().st_mode & 0o777 == 0o600

        authority.access.clear()
        assert output(await call("s.header", SHOW_TOKEN)) == "Bearer [secret login]"
        assert len(authority.refresh) == 2
        assert (await asyncio.to_thread(workspace.command, "mcp", "logout", "s")).returncode == 0
        assert "wirework mcp login s" in (await call("s.flood", ONE)).error.message


async def test_a_client_that_was_registered_by_hand(project, workspace, call, unused_tcp_port):
    async def attempt(**oauth):
        configure(workspace, s={"url": f"{address}/mcp", "oauth": oauth})
        servers = project.services.get(McpServers)
        servers.refresh()
        login = await stored_login(servers.filled("s"), "s", workspace.root / ".wirework")
        await log_in(login, ["write"], browse)

    authority = Authority()
    authority.clients["mine"] = OAuthClientInformationFull(
        client_id="mine",
        redirect_uris=[f"http://localhost:{unused_tcp_port}/callback"],
        token_endpoint_auth_method="none",
        scope="read write",
    )
    async with listening(lambda address: authority.app(address, registers=False)) as address:
        with pytest.raises(Exception, match="register an application"):
            await attempt()
        with pytest.raises(Exception, match='needs the "issuer"'):
            await attempt(clientId="mine", clientSecret="hush")
        await attempt(clientId="mine", callbackPort=unused_tcp_port, scopes="read")
        assert output(await call("s.flood", ONE)) == "x"
    assert [sorted(token.scopes) for token in authority.access.values()] == [["read", "write"]]


def test_a_local_server_has_no_login(workspace):
    configure(workspace, s=raw())
    refused = workspace.command("mcp", "login", "s")
    assert (refused.returncode, "has no login" in refused.stderr) == (2, True)
