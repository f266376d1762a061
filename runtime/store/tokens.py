"""The tokens that the owner has made for other programs. Only their digests are stored."""

import hmac
import re
import secrets
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from hashlib import sha256
from time import monotonic, time
from typing import Any

import orjson
from sqlalchemy import Connection, Row, bindparam, select

from ..flow.errors import refusal, suggest
from ..flow.naming import FLOW_ID, NameRule
from ..flow.services import Service, Services
from ..flow.values import excerpt
from .database import Database, refusing
from .tables import tokens

_TOKEN = re.compile(r"ww_([0-9a-f]{12})_[\w-]{43}", re.ASCII)
_NAME = NameRule(" .", 60)
_IN_USE = select(tokens).where(tokens.c.revoked_at.is_(None))
_BY_ID = _IN_USE.where(tokens.c.id == bindparam("id"))
_SECONDS_BETWEEN_LOOKS = 0.5


@dataclass(frozen=True, slots=True)
class Token:
    id: str
    name: str
    flows: list[str] | None
    """The flows that it is limited to. Without them it may do all that the API offers."""
    created_at: float
    revoked_at: float | None = None
    digest: str = field(default="", repr=False)

    @property
    def reach(self) -> str:
        return f"runs {', '.join(self.flows)}" if self.flows else "full access to the API"


class Tokens(Service):
    def __init__(self, services: Services) -> None:
        super().__init__(services)
        self._database = services.get(Database)
        self._looked_at: dict[str, float] = {}

    @refusing
    async def create(self, name: str, flows: Iterable[str] | None = None) -> tuple[Token, str]:
        """A new token and its secret text, which cannot be had again."""
        if not _NAME.allows(name := name.strip()):
            rule = "Use up to 60 letters, digits, spaces and . _ -"
            raise refusal("bad_input", f"{excerpt(name)} cannot be a token's name. {rule}")
        allowed = None if flows is None else sorted(set(flows))
        if allowed is not None and not (allowed and all(map(FLOW_ID.allows, allowed))):
            raise refusal("bad_input", "Limit a token to one flow or more, each named by its id.")
        token, secret = _with_secret(Token(secrets.token_hex(6), name, allowed, time()))

        def add(connection: Connection) -> None:
            if connection.execute(_IN_USE.where(tokens.c.name == name)).first():
                raise refusal("conflict", f"There is already a token '{name}'. Use another name.")
            row = {"id": token.id, "name": name, "digest": token.digest}
            row |= {"flows": allowed and orjson.dumps(allowed), "created_at": token.created_at}
            connection.execute(tokens.insert(), row)

        await self._database.write(add)
        return token, secret

    @refusing
    async def all(self) -> list[Token]:
        """Oldest first, with those that were revoked."""
        query = select(tokens).order_by(tokens.c.created_at)
        return await self._database.read(lambda sql: [_token(row) for row in sql.execute(query)])

    @refusing
    async def revoke(self, name: str) -> Token:
        """End the token with this name or id. Its runs and its users' memory stay."""
        return await self._database.write(
            lambda sql: _save(sql, replace(_named(sql, name), revoked_at=time()))
        )

    @refusing
    async def rotate(self, name: str) -> tuple[Token, str]:
        """Give a token a new secret. It keeps its runs and its users, and the old secret ends."""

        def change(connection: Connection) -> tuple[Token, str]:
            token, secret = _with_secret(_named(connection, name))
            return _save(connection, token), secret

        return await self._database.write(change)

    @refusing
    async def find(self, secret: str) -> Token | None:
        """The token with this text. The store is asked each time, so a revocation holds at once."""
        token = (found := _TOKEN.fullmatch(secret)) and await self._in_use(found[1])
        return token if token and hmac.compare_digest(token.digest, _digest(secret)) else None

    @refusing
    async def has_ended(self, token: Token) -> bool:
        """For answers that take long. All those of one token share a look into the store."""
        if monotonic() < self._looked_at.get(token.digest, 0) + _SECONDS_BETWEEN_LOOKS:
            return False
        if has_ended := await self._in_use(token.id) != token:
            self._looked_at.pop(token.digest, None)
        else:
            self._looked_at[token.digest] = monotonic()
        return has_ended

    async def _in_use(self, token_id: str) -> Token | None:
        row = await self._database.read(lambda sql: sql.execute(_BY_ID, {"id": token_id}).first())
        return _token(row) if row else None


def looks_made(secret: str) -> bool:
    return bool(_TOKEN.fullmatch(secret))


def _digest(secret: str) -> str:
    # The secret has 256 random bits, so a slow hash would add nothing.
    return sha256(secret.encode()).hexdigest()


def _with_secret(token: Token) -> tuple[Token, str]:
    secret = f"ww_{token.id}_{secrets.token_urlsafe(32)}"
    return replace(token, digest=_digest(secret)), secret


def _token(row: Row[Any]) -> Token:
    flows = row.flows and orjson.loads(row.flows)
    return Token(row.id, row.name, flows, row.created_at, row.revoked_at, row.digest)


def _named(connection: Connection, name: str) -> Token:
    in_use = [_token(row) for row in connection.execute(_IN_USE)]
    if token := next((each for each in in_use if name in (each.id, each.name)), None):
        return token
    hint = suggest(name, (each.name for each in in_use))
    raise refusal("unknown_token", f"No token {excerpt(name)} is in use.{hint}")


def _save(connection: Connection, token: Token) -> Token:
    change = tokens.update().where(tokens.c.id == token.id)
    connection.execute(change.values(digest=token.digest, revoked_at=token.revoked_at))
    return token
