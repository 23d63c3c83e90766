"""Confluence's storage format as Markdown. Only what the page itself stores comes out: nothing is fetched."""

from collections.abc import Callable

from adapters.confluence.storage.convert import Converter
from adapters.confluence.storage.xml import parse

VERSION = "1"  # part of every page's change key: raise it when the same storage gives other Markdown


def to_markdown(storage: str, name_of: Callable[[str], str] = str, drop_macros: frozenset[str] = frozenset()) -> str:
    """`name_of` gives an account's display name. Raises `Unreadable`."""
    return Converter(name_of, drop_macros).blocks(parse(storage))
