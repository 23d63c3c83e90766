"""A stored document: a YAML header of one-line values, a blank line, then Markdown."""

import hashlib
import json
import re
from dataclasses import dataclass, fields
from operator import attrgetter
from typing import Any

from mirror.masking import markers
from mirror.store.names import MISLEADING

_PLAIN = re.compile(r"(?!(?i:y|n|yes|no|on|off|true|false|null)\Z)[^\W\d_][\w ./,()%+-]*(?<! )")
_ESCAPED = re.compile(f"[\x7f-\x9f\u2028\u2029\ufffe\uffff]|{MISLEADING}")
_MAY_NEED_ESCAPES = re.compile(r"[.\x7f-\U0010ffff](?<!\.(?![mM][dD].))")  # many times as fast as `_ESCAPED`
_quoted = json.JSONEncoder(ensure_ascii=False).encode
_LONG_ESCAPE = re.compile(r"\\\\|\\U([0-9a-f]{8})")
_END = b"\n---\n"


@dataclass(slots=True, kw_only=True)  # a frozen one takes four times as long to make
class Header:
    id: str
    scope: str = ""
    title: str
    status: str
    url: str | None = None
    link: str | None = None
    version: str | None = None  # absent where the document holds no text of the item yet
    modified: str | None = None
    created: str | None = None
    source_author: str | None = None
    source_editor: str | None = None
    author: str | None = None  # this and the next two are the file's own word
    editor: str | None = None
    date: str | None = None
    sha256: str | None = None
    renderer: str | None = None
    reason: str | None = None
    transcribed: str | None = None
    flags: tuple[str, ...] = ()
    secrets: int = 0


_KEYS = tuple(field.name for field in fields(Header))
_KNOWN_KEYS = frozenset(_KEYS)
_values = attrgetter(*_KEYS)


def compose(header: Header, body: str) -> bytes:
    values = zip(_KEYS, _values(header), strict=True)
    lines = "".join([f"{key}: {_scalar(value)}\n" for key, value in values if value or key in ("id", "title")])
    ending = "\n" if body and not body.endswith("\n") else ""
    return f"---\n{lines}---\n\n{body}{ending}".encode(errors="replace")


def masked_digest(body: str) -> str | None:
    """What stands for the original's `sha256` where a secret in the body is masked. None where none is."""
    if not markers(body):
        return None
    return hashlib.sha256(body.removesuffix("\n").encode(errors="replace")).hexdigest()


def _scalar(value: str | int | tuple[str, ...]) -> str:
    if not isinstance(value, str):
        return str(value) if isinstance(value, int) else f"[{', '.join(value)}]"
    if _MAY_NEED_ESCAPES.search(value) and _ESCAPED.search(quoted := _quoted(value)):
        return _ESCAPED.sub(_as_escapes, quoted)
    return value if _PLAIN.fullmatch(value) else _quoted(value)


def _as_escapes(match: re.Match[str]) -> str:
    return "".join(f"\\u{code:04x}" if code <= 0xFFFF else f"\\U{code:08x}" for code in map(ord, match[0]))


def _unquoted(value: str) -> str:
    """JSON is YAML's quoted style, but for the escape of eight digits."""
    if "\\" not in value:
        return value[1:-1]
    text: str = json.loads(_LONG_ESCAPE.sub(lambda match: chr(int(match[1], 16)) if match[1] else match[0], value))
    return text


def header_of(document: bytes) -> Header:
    values: dict[str, Any] = {}
    for line in document[: document.index(_END)].decode().split("\n")[1:]:
        key, _, value = line.partition(": ")
        if key == "flags":
            values[key] = tuple(value[1:-1].split(", "))
        elif key == "secrets":
            values[key] = int(value)
        elif key in _KNOWN_KEYS:
            values[key] = _unquoted(value) if value.startswith('"') else value
    return Header(**values)


def body_of(document: bytes) -> str:
    return document[document.index(_END) + len(_END) + 1 :].decode()
