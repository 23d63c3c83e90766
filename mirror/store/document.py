"""A stored document: a YAML header of one-line values, a blank line, then Markdown."""

import json
import re
from dataclasses import dataclass, fields
from typing import Any

_PLAIN = re.compile(r"(?!(?i:y|n|yes|no|on|off|true|false|null)\Z)[^\W\d_][\w ./,()%+-]*(?<! )")
_NOT_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
_END = b"\n---\n"


@dataclass(frozen=True, slots=True, kw_only=True)
class Header:
    id: str
    scope: str = ""
    title: str
    status: str
    url: str | None = None
    version: str | None = None  # absent where the document holds no text of the item yet
    modified: str | None = None
    sha256: str | None = None
    renderer: str | None = None
    reason: str | None = None
    transcribed: str | None = None
    flags: tuple[str, ...] = ()


_KEYS = tuple(field.name for field in fields(Header))


def compose(header: Header, body: str) -> bytes:
    lines = "".join(
        f"{key}: {_scalar(value)}\n" for key in _KEYS if (value := getattr(header, key)) or key in ("id", "title")
    )
    ending = "\n" if body and not body.endswith("\n") else ""
    return f"---\n{lines}---\n\n{body}{ending}".encode(errors="replace")


def _scalar(value: str | tuple[str, ...]) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(value)}]"
    if _PLAIN.fullmatch(value):
        return value
    return _NOT_YAML.sub(lambda match: f"\\u{ord(match[0]):04x}", json.dumps(value, ensure_ascii=False))


def header_of(document: bytes) -> Header:
    values: dict[str, Any] = {}
    for line in document[: document.index(_END)].decode().split("\n")[1:]:
        key, _, value = line.partition(": ")
        if key == "flags":
            values[key] = tuple(value[1:-1].split(", "))
        elif key in _KEYS:
            values[key] = json.loads(value) if value.startswith('"') else value
    return Header(**values)


def body_of(document: bytes) -> str:
    return document[document.index(_END) + len(_END) + 1 :].decode()
