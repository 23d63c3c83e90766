"""Who a bearer token stands for."""

import asyncio
import hashlib

from mirror.config import Config
from mirror.errors import UsageError
from mirror.read.caller import Caller, person
from mirror.serve.oidc import BadToken, Oidc


def _digest(token: str) -> bytes:
    # Looking up a digest takes no longer for a guess that is nearly right.
    return hashlib.sha256(token.encode()).digest()


class Identities:
    def __init__(self, config: Config, previous: "Identities | None" = None) -> None:
        auth = config.auth
        if not auth.tokens and auth.oidc is None:
            raise UsageError("The server does not start without authentication. Add `auth.tokens` or `auth.oidc`.")
        has_directory = config.directory is not None
        self._oidc_basis: object = auth.oidc, has_directory
        self.oidc: Oidc | None = Oidc(auth.oidc, has_directory=has_directory) if auth.oidc else None
        if previous and previous._oidc_basis == self._oidc_basis:
            self.oidc = previous.oidc  # with its keys, since the issuer may be down
        if self.oidc and config.directory:
            # A missing secret or certificate is for the operator to hear of, now, and not for a caller.
            config.directory.open().close()
        self._static: dict[bytes, Caller] = {}
        for entry in auth.tokens:
            token = entry.token.reveal()
            if not token or not token.isascii() or token.split() != [token]:
                raise UsageError(f"The token of {entry.user} must be ASCII with no blanks. Try `openssl rand -hex 24`.")
            if _digest(token) in self._static:
                raise UsageError(f"The token of {entry.user} is used twice. Give each entry its own.")
            principals = person(entry.user, entry.groups, entry.emails, member=not entry.guest)
            self._static[_digest(token)] = Caller(entry.user, "static token", "token", principals)

    async def caller(self, authorization: str) -> Caller:
        """Raises `BadToken`, or `SourceError` if the token cannot be checked now."""
        scheme, _, token = authorization.partition(" ")
        if scheme.lower() != "bearer" or not (token := token.strip()):
            raise BadToken("Send a token in the header Authorization: Bearer TOKEN.")
        if caller := self._static.get(_digest(token)):
            return caller
        if self.oidc is None:
            raise BadToken("The token is not valid.")
        return await asyncio.to_thread(self.oidc.caller, token)
