"""What a header takes from the listing, and the label that tells when any of that has changed."""

import hashlib
import re
from dataclasses import replace
from typing import Any

from mirror.render.markdown.markers import sanitize
from mirror.render.markdown.titles import sanitize_title
from mirror.source import Item
from mirror.store import names
from mirror.store.document import Header

_LONGEST_NAME = 200
_PEOPLE = ("source_author", "source_editor", "author", "editor")


def of_the_version(item: Item) -> dict[str, Any]:
    """What describes the listed version, and so stays as it was while an earlier text waits for its replacement."""
    author, editor = item.author and _on_one_line(item.author), item.editor and _on_one_line(item.editor)
    return {"modified": item.modified, "created": item.created, "source_author": author, "source_editor": editor}


def _on_one_line(name: str) -> str:
    return " ".join(sanitize(name[:_LONGEST_NAME]).split())


def new_header(item: Item, body: str, flags: tuple[str, ...] = (), **others: Any) -> Header:
    others |= of_the_version(item)
    title, flags = _title_and_flags(item.title or item.name, item.id, others, body, flags)
    return Header(id=item.id, scope=item.scope, title=title, url=item.url, link=item.link, flags=flags, **others)


def renewed_header(header: Header, item: Item, body: str, **values: Any) -> Header:
    header = replace(header, url=item.url, link=item.link, **values)
    title, flags = _title_and_flags(item.title or item.name, item.id, _people_in(header), body, header.flags)
    return replace(header, title=title, flags=flags)


def _people_in(header: Header) -> dict[str, Any]:
    return {key: getattr(header, key) for key in _PEOPLE}


def _title_and_flags(
    title: str, item_id: str, fields: dict[str, Any], body: str, flags: tuple[str, ...]
) -> tuple[str, tuple[str, ...]]:
    return sanitize_title(title, "\n".join([item_id, *filter(None, map(fields.get, _PEOPLE))]), body, flags)


def label_of(item: Item) -> str:
    """A label tells, without a read from git, whether a header needs rewriting. An empty one says that it does."""
    return _digest(sanitize(item.title or item.name), item.url, item.link, *of_the_version(item).values())


def label_in(header: Header) -> str:
    if re.search(names.MISLEADING, f"{header.id}\n{header.title}\n{header.scope}\n{header.url}\n{header.version}"):
        return ""  # format 1 did not spell such characters out
    title, flags = sanitize_title(header.title, header.id, "", ())
    if title != header.title or not {*flags} <= {*header.flags}:
        return ""
    version = header.modified, header.created, header.source_author, header.source_editor
    return _digest(title, header.url, header.link, *version)


def _digest(*values: str | None) -> str:
    return hashlib.blake2b("\0".join([each or "" for each in values]).encode(), digest_size=8).hexdigest()
