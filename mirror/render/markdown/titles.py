"""A title is a stranger's text that agents read, so it is sanitized and flagged as a body is."""

import re

from mirror.render.markdown.flags import flags_of
from mirror.render.markdown.markers import sanitize

_FOUND_IN_TEXT = ("hidden-text", "instructions")
_BETWEEN_WORDS = re.compile(r"[_+-]")  # as file names and keys write a space


def sanitize_title(title: str, other_names: str, body: str, flags: tuple[str, ...]) -> tuple[str, tuple[str, ...]]:
    """A header's title and flags. `flags` are the body's, or those of a header that had another title."""
    sanitized = sanitize(title)
    found = set(_flags_of_names(f"{sanitized}\n{sanitize(other_names)}"))
    if not found and not flags:
        return sanitized, ()
    if not set(flags).isdisjoint(_FOUND_IN_TEXT):
        found.update(flags_of(body))  # they may have come from the old title alone
    others = (flag for flag in flags if flag not in _FOUND_IN_TEXT)
    return sanitized, (*(flag for flag in _FOUND_IN_TEXT if flag in found), *others)


def _flags_of_names(names: str) -> tuple[str, ...]:
    return flags_of(f"{names}\n{_BETWEEN_WORDS.sub(' ', names)}")
