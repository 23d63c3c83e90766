"""The `server` and `auth` sections."""

from mirror.settings import Secret, Settings


class ServerSettings(Settings):
    listen: str = "127.0.0.1:8750"


class StaticToken(Settings):
    user: str
    groups: tuple[str, ...] = ()
    emails: tuple[str, ...] = ()
    guest: bool = False
    token: Secret


class AuthSettings(Settings):
    tokens: tuple[StaticToken, ...] = ()
