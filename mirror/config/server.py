"""The `server` and `auth` sections."""

import re
from datetime import timedelta
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, PositiveInt, model_validator

from mirror.settings import ConfigPath, Duration, Secret, SecretPath, Settings

LOOPBACK = ("localhost", "127.0.0.1", "::1")


def _address(value: str) -> str:
    match = re.fullmatch(r"(?:\[[0-9a-fA-F:]+\]|[\w.-]+):(\d{1,5})", value)
    if not match or int(match[1]) > 65535:
        raise ValueError("write a host and a port, such as 127.0.0.1:8750")
    return value


def secure_url(value: str) -> str:
    parts = urlsplit(value)
    if not parts.hostname or not (parts.scheme == "https" or (parts.scheme == "http" and parts.hostname in LOOPBACK)):
        raise ValueError("write a URL that starts with https://")
    return value


SecureUrl = Annotated[str, AfterValidator(secure_url)]
OneOrMore = Annotated[tuple[str, ...], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]


class ServerSettings(Settings):
    listen: Annotated[str, AfterValidator(_address)] = "127.0.0.1:8750"
    public_url: SecureUrl | None = None
    allowed_hosts: tuple[str, ...] = ()
    allowed_origins: tuple[str, ...] = ()
    tls_certificate: ConfigPath | None = None
    tls_key: SecretPath | None = None
    deadline: Duration = timedelta(seconds=20)
    calls_per_minute: PositiveInt = 600

    @property
    def address(self) -> tuple[str, int]:
        host, _, port = self.listen.rpartition(":")
        return host.strip("[]"), int(port)


class StaticToken(Settings):
    user: str
    groups: tuple[str, ...] = ()
    emails: tuple[str, ...] = ()
    guest: bool = False
    token: Secret


class App(Settings):
    client_id: str
    groups: tuple[str, ...] = ()


class OidcSettings(Settings):
    audience: OneOrMore
    tenant: str | None = None  # for Entra
    authority: SecureUrl = "https://login.microsoftonline.com"
    issuer: SecureUrl | None = None  # for any other
    scope: str | None = None
    user_claim: str = "sub"
    groups_claim: str = "groups"
    all_members: bool = False
    apps: tuple[App, ...] = ()
    key_refresh: Duration = timedelta(hours=1)

    @model_validator(mode="after")
    def _one_issuer(self) -> Self:
        if (self.tenant is None) == (self.issuer is None):
            raise ValueError("give either `tenant` (for Entra) or `issuer`")
        if self.tenant and not re.fullmatch(r"[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}", self.tenant):
            raise ValueError("`tenant` must be the directory's id, which is a GUID")
        if not self.audience:
            raise ValueError("`audience` must name this server")
        return self


class AuthSettings(Settings):
    tokens: tuple[StaticToken, ...] = ()
    oidc: OidcSettings | None = None
