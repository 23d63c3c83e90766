"""Pieces of Markdown. Text is escaped only where it would open a block, so that grep finds it as written."""

import re
from urllib.parse import quote

_OPENS_BLOCK = re.compile(
    r"^(?:(\d{1,9})(?=[.)](?: |$))|(?=#{1,6}(?: |$)|[-+*](?: |$)|[>|]|```|~~~|<!--|[-=_*]{3,}$))", re.M
)


class Block(str):
    """Finished Markdown that stands on lines of its own. Any other string runs on within a paragraph."""


def paragraph(text: str) -> str:
    lines = (" ".join(line.split()) for line in text.split("\n"))
    return _OPENS_BLOCK.sub(r"\1\\", "\n".join(filter(None, lines)))


def one_line(text: str) -> str:
    return " ".join(text.split())


def wrapped(text: str, mark: str) -> str:
    """Blanks at either end stay outside the marks, where Markdown needs them."""
    core = text.strip()
    return text.replace(core, f"{mark}{core}{mark}", 1) if core else text


def _ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def code_span(text: str) -> str:
    ticks = _ticks(text, 1)
    return f"{ticks} {text} {ticks}" if "`" in text else wrapped(text, ticks)


def fenced(code: str, language: str = "") -> Block:
    fence = _ticks(code, 3)
    code = code.strip("\n")
    return Block(f"{fence}{one_line(language).replace('`', '')}\n{code}\n{fence}")


def quoted(text: str) -> Block:
    return Block("\n".join(f"> {line}" if line else ">" for line in text.split("\n")) if text else "")


def list_item(marker: str, text: str, indent: int) -> str:
    first, *rest = text.split("\n")
    return "\n".join([f"{marker}{first}".rstrip(), *(" " * indent + line if line else "" for line in rest)])


def link(text: str, target: str) -> str:
    target = re.sub(r"[\s()<>]", lambda match: quote(match[0]), target.strip())
    if text.count("[") != text.count("]") or "](" in text:
        text = re.sub(r"(?<!\\)([\[\]])", r"\\\1", text)
    return f"[{text}]({target})"
