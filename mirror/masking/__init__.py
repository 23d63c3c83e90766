"""Finds credentials in text, and replaces each with a marker such as `[masked:github-pat]`."""

import re
from typing import Literal

import re2

from mirror.masking import passwords, tokens
from mirror.masking.secret import Secret

Mode = Literal["mask", "flag", "off"]

MARKER_START = "[masked:"
_MARKER = re.compile(r"\[masked:([a-z0-9-]+)\]")

_HINTS = re2.Set.SearchSet()  # tries all of them in one quick pass
_TOKEN_HINT = _HINTS.Add(tokens.HINT)
_PASSWORD_HINTS = {_HINTS.Add(hint): place for place, hint in enumerate(passwords.HINTS)}
_HINTS.Compile()


def version() -> str:
    """When it changes, sync scans the mirrored documents again."""
    return f"{passwords.VERSION} {tokens.version()}"


def find(text: str) -> list[Secret]:
    """The secrets that are not masked, in order. Those that overlap are joined."""
    if not (hints := _HINTS.Match(data := text.encode("ascii", "replace"))):
        return []
    found: list[Secret] = []
    for hint in sorted(hints):
        found += tokens.find(data) if hint == _TOKEN_HINT else passwords.find(text, _PASSWORD_HINTS[hint])
    joined: list[Secret] = []
    for secret in sorted(found, key=lambda each: (each.start, -each.end)):
        if joined and secret.start < joined[-1].end:
            joined[-1] = joined[-1]._replace(end=max(secret.end, joined[-1].end))
        elif MARKER_START not in text[max(0, secret.start - len(MARKER_START)) : secret.end]:
            joined.append(secret)
    return joined


def mask(text: str) -> str:
    if not (found := find(text)):
        return text
    pieces, done = [], 0
    for start, end, kind in found:
        pieces += [text[done:start], f"{MARKER_START}{kind}]"]
        done = end
    return "".join([*pieces, text[done:]])


def markers(text: str) -> list[Secret]:
    """Where secrets have been masked."""
    # Most text has no bracket, and one character is found many times as fast as several.
    return [Secret(*match.span(), match[1]) for match in _MARKER.finditer(text)] if "[" in text else []
