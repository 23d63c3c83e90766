"""Globs as regular expressions that RE2 accepts, so that no caller's pattern can take more than linear time."""

import re
import unicodedata
from collections.abc import Callable

import re2

from mirror.errors import UsageError

_TOKEN = re.compile(r"(?<![^/{,])\*\*(?:/|(?![^},]))|\*|\[[!^]?\]?[^\]/]*(?<![\[!^])\]|\\.|.", re.DOTALL)
_SPECIAL = re.compile(r"[\\.+*?()|\[\]{}^$]")


def literal(text: str) -> str:
    """A regular expression for exactly this text."""
    return _SPECIAL.sub(r"\\\g<0>", text)


def translate(pattern: str) -> str:
    """`*`, `?`, `[a-c]`, `**` and `{a,b}`; a backslash makes the next character plain. Match it against whole paths."""
    groups: list[list[list[str]]] = [[[]]]  # for each open brace its alternatives, each a list of pieces
    for token in _TOKEN.findall(pattern):
        if token == "{":
            groups.append([[]])
        elif token == "," and len(groups) > 1:
            groups[-1].append([])
        elif token == "}" and len(groups) > 1:
            choices = ["".join(pieces) for pieces in groups.pop()]
            groups[-1][-1].append(f"(?:{'|'.join(choices)})" if len(choices) > 1 else rf"\{{{choices[0]}\}}")
        else:
            groups[-1][-1].append(_piece(token))
    # A brace that is never closed is plain text.
    return "(?s:" + r"\{".join(",".join("".join(pieces) for pieces in group) for group in groups) + ")"


def matcher(expression: str) -> Callable[[str], bool]:
    """Tests whole paths against what `translate` gives. Python's own engine can take exponential time over it."""
    options = re2.Options()
    options.log_errors = False
    options.never_capture = True
    try:
        compiled = re2.compile(expression.encode(errors="replace"), options)
    except re2.error:
        raise UsageError("A pattern in the config is too long or too intricate. Split it into several.") from None
    return lambda path: compiled.fullmatch(path.encode(errors="replace")) is not None


def _piece(token: str) -> str:
    if token == "**/":
        return "(?:.*/)?"
    if token == "**":
        return ".*"
    if token == "*":
        return "[^/]*"
    if token == "?":
        return "[^/]"
    if token.startswith("[") and len(token) > 1:
        negated = token[1] in "!^"
        return f"[{'^/' if negated else ''}{literal(token[1 + negated : -1])}]"
    return literal(token[-1])


def loose(name: str) -> str:
    """A name or path as the config's patterns are matched against it: without case, and in one Unicode form."""
    return name.lower() if name.isascii() else unicodedata.normalize("NFC", name.upper().casefold())


def config_steps(pattern: str) -> list[str]:
    """The steps of a pattern that an operator wrote, each a glob for a `loose` name.

    One that quietly missed its folder would expose it. So brackets are plain text, a backslash is a slash, and blanks
    around the alternatives in braces do not count.
    """
    tidy = re.sub(r"\{[^{}]*,[^{}]*\}", lambda braces: re.sub(r" *([{,}]) *", r"\1", braces[0]), pattern)
    return [loose(step).replace("[", r"\[") for step in written_steps(tidy)]


def written_steps(pattern: str) -> list[str]:
    return [step for step in re.split(r"[/\\]", pattern.strip()) if step not in ("", ".")]
