"""Who a bearer token stands for."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import NamedTuple, Self

from pydantic import ValidationError

from mirror import clock
from mirror.config import Config
from mirror.config.load import parse_yaml_only
from mirror.config.server import OidcApp, ServerSettings, StaticToken
from mirror.errors import UsageError
from mirror.read.caller import Caller, person
from mirror.serve import tokens
from mirror.serve.oidc import BadToken, Oidc

log = logging.getLogger(__name__)


class _Holder(NamedTuple):
    """Of a static token."""

    caller: Caller
    expires: datetime | None

    @classmethod
    def of(cls, entry: StaticToken) -> Self:
        principals = person(entry.user, entry.groups, entry.emails, member=not entry.guest)
        caller = Caller(entry.user, entry.label or "static token", "token", principals, all_groups_known=True)
        return cls(caller, entry.expires)

    @property
    def grant(self) -> object:
        return self.caller.user, self.caller.principals, self.expires


class Identities:
    """Safe to share between threads."""

    def __init__(self, config: Config, previous: "Identities | None" = None) -> None:
        auth = config.auth
        if not auth.tokens and auth.oidc is None:
            raise UsageError("The server does not start without authentication. Add `auth.tokens` or `auth.oidc`.")
        self.oidc: Oidc | None = None
        if auth.oidc:
            self.oidc = Oidc(auth.oidc, previous.oidc if previous else None, has_directory=config.directory is not None)
        if self.oidc and config.directory:
            # A missing secret or certificate is for the operator to hear of, now, and not for a caller.
            config.directory.open().close()
        self._static = {digest: _Holder.of(entry) for digest, entry in tokens.by_digest(auth.tokens).items()}
        self._has_metrics_token = config.server.metrics_token is not None
        self._metrics_token = _metrics_token(config.server)
        if self._metrics_token in self._static:
            raise UsageError("server.metrics_token is also in auth.tokens, so it would read documents. Make another.")

    async def caller(self, authorization: str) -> Caller:
        """Raises `BadToken`, or `SourceError` if the token cannot be checked now."""
        token = _bearer(authorization)
        # A hash in the config does not show how short its token is.
        if len(token) >= tokens.SHORTEST and (holder := self._static.get(tokens.digest(token))):
            if holder.expires and holder.expires <= clock.now():
                raise BadToken("The token has expired.")
            return holder.caller
        if (oidc := self.oidc) is None:
            raise BadToken("The token is not valid.")
        return await asyncio.to_thread(oidc.caller, token)

    def sees_all_metrics(self, authorization: str | None) -> bool:
        """A wrong token is refused, so that a scraper does not lose series in silence."""
        if authorization is None or not self._has_metrics_token:
            return False
        if tokens.digest(_bearer(authorization)) != self._metrics_token:
            raise BadToken("The token is not server.metrics_token.")
        return True

    def drop_removed(self, content: bytes, path: Path) -> None:
        """Keeps only what a refused config still grants, unchanged. Nothing is taken from it that is new."""
        try:
            raw = parse_yaml_only(content)
        except UsageError:
            return
        context = {"base": path.absolute().parent}
        kept = {}
        for written in _listed(raw, "auth", "tokens"):
            with suppress(ValidationError, UsageError):  # an entry that cannot be read grants nothing
                entry = StaticToken.model_validate(written, context=context)
                old = self._static.get(digest := tokens.digest_of(entry))
                if old and old.grant == _Holder.of(entry).grant:
                    kept[digest] = old
        if dropped := sorted({each.caller.user for digest, each in self._static.items() if digest not in kept}):
            log.warning("Tokens that the config no longer holds as they were have stopped: %s", ", ".join(dropped))
        self._static = kept

        if _at(raw, "auth", "oidc") is None:
            self.oidc = None
        elif self.oidc:
            apps = list(_apps(raw))
            self.oidc.apps = tuple(app for app in self.oidc.apps if app in apps)

        still_written = None
        with suppress(ValidationError, UsageError):
            server = {"metrics_token": _at(raw, "server", "metrics_token")}
            still_written = _metrics_token(ServerSettings.model_validate(server, context=context))
        if still_written != self._metrics_token:
            self._metrics_token = None


def _bearer(authorization: str) -> str:
    scheme, _, token = authorization.partition(" ")
    if scheme.lower() != "bearer" or not token.strip():
        raise BadToken("Send a token in the header Authorization: Bearer TOKEN.")
    return token.strip()


def _metrics_token(server: ServerSettings) -> bytes | None:
    return tokens.checked_digest(server.metrics_token, "server.metrics_token") if server.metrics_token else None


def _apps(raw: object) -> Iterator[OidcApp]:
    for written in _listed(raw, "auth", "oidc", "apps"):
        with suppress(ValidationError):
            yield OidcApp.model_validate(written)


def _at(raw: object, *keys: str) -> object:
    for key in keys:
        raw = raw.get(key) if isinstance(raw, dict) else None
    return raw


def _listed(raw: object, *keys: str) -> list[object]:
    return found if isinstance(found := _at(raw, *keys), list) else []
