"""The source's tree, as its finished listings have described it."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

from mirror.acl import Acl
from mirror.masking import MARKER_START
from mirror.source import Access, Item, Kind
from mirror.store import names
from mirror.sync.keys import JOINT, key_of, parent_key
from mirror.sync.state.table import Table, key_range

# `fold` is equal for siblings whose names collide. `more` holds the fields that most items lack, as JSON.
COLUMNS = (
    "key, scope, id, parent, name, kind, fold, access, version, probe, title, url, modified, size, format, ref, more"
)
WIDTH = COLUMNS.count(",") + 1
FIELDS = ", ".join(f"items.{column}" for column in COLUMNS.split(", "))

SCHEMA = f"""
CREATE TABLE items ({COLUMNS}, PRIMARY KEY (key)) WITHOUT ROWID;
CREATE INDEX items_by_place ON items (parent, fold, kind);
"""

KINDS = {kind.value: kind for kind in Kind}
# A file and a folder can share a stem, since only one of them gains `.md`.
_HARMLESS_NAMESAKE = {Kind.FILE: "folder", Kind.FOLDER: "file", Kind.PAGE: ""}


class Items(Table):
    def find(self, key: str) -> Item | None:
        row = self._db.execute(f"SELECT {COLUMNS} FROM items WHERE key = ?", (key,)).fetchone()
        return from_row(row) if row else None

    def in_scope(self, scope: str) -> Iterator[Item]:
        query = f"SELECT {COLUMNS} FROM items WHERE key >= ? AND key < ?"
        return map(from_row, self._db.execute(query, key_range(scope)))

    def children(self, key: str) -> Iterator[Item]:
        return map(from_row, self._db.execute(f"SELECT {COLUMNS} FROM items WHERE parent = ?", (key,)))

    def all(self) -> Iterator[Item]:
        return map(from_row, self._db.execute(f"SELECT {COLUMNS} FROM items"))

    def named(self, parent: str, stem: str) -> list[Item]:
        """The children whose names fold like this stem."""
        query = f"SELECT {COLUMNS} FROM items WHERE parent = ? AND fold = ?"
        return list(map(from_row, self._db.execute(query, (parent, names.fold(stem)))))

    def urls(self) -> Iterator[tuple[str, str]]:
        """The key and address of each item that has one."""
        return self._db.execute("SELECT key, url FROM items WHERE url IS NOT NULL")

    def refs(self, scope: str) -> Iterator[tuple[str, str]]:
        return self._db.execute("SELECT id, ref FROM items WHERE key >= ? AND key < ?", key_range(scope))

    def scopes(self) -> set[str]:
        return self._scopes_in("items")

    def any_masked(self) -> bool:
        return bool(self._one("SELECT 1 FROM items WHERE instr(name, ?)", MARKER_START))

    def folds_in(self, parent: str, most: int) -> list[str]:
        """Of its children, up to that many."""
        query = "SELECT json_group_array(fold) FROM (SELECT fold FROM items WHERE parent = ? LIMIT ?)"
        folds: list[str] = json.loads(self._one(query, parent, most))
        return folds

    def has_namesake(self, item: Item, stem: str) -> bool:
        query = "SELECT 1 FROM items WHERE parent = ? AND fold = ? AND kind != ? AND key != ?"
        place = parent_key(item), names.fold(stem)
        return bool(self._one(query, *place, _HARMLESS_NAMESAKE[item.kind], key_of(item.scope, item.id)))


@lru_cache(maxsize=4096)
def _encode_access(access: Access) -> str:
    return ("&" if access.inherits else "=") + access.acl.to_json()


@lru_cache(maxsize=4096)
def decode_access(text: str) -> Access:
    return Access(Acl.from_json(text[1:]), inherits=text[0] == "&")


def valid_text(text: str) -> str:
    """JSON can carry half a surrogate pair, which neither SQLite nor UTF-8 can."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def to_row(item: Item) -> tuple[object, ...]:
    name = valid_text(item.name)
    version = item.version or hashlib.sha256((item.text or "").encode(errors="replace")).hexdigest()[:16]
    more = item.link, item.created, item.author, item.editor
    return (
        key_of(item.scope, item.id),
        item.scope,
        item.id,
        parent_key(item),
        name,
        item.kind.value,
        names.fold(names.stem(name, document=item.kind is not Kind.FOLDER)),
        _encode_access(item.access),
        "" if item.kind is Kind.FOLDER else version,
        item.probe,
        item.title and valid_text(item.title),
        item.url,
        item.modified,
        item.size,
        item.format,
        item.ref,
        json.dumps([each and valid_text(each) for each in more]) if any(more) else None,
    )


def from_row(row: Sequence[Any]) -> Item:
    _, scope, id, parent, name, kind, _, access, version, probe, title, url, modified, size, format, ref, more = row
    link, created, author, editor = json.loads(more) if more else (None,) * 4
    parent_scope, _, parent_id = parent.partition(JOINT)
    return Item(
        scope=scope,
        id=id,
        parent=parent_id if parent else None,
        parent_scope=parent_scope if parent and parent_scope != scope else None,
        name=name,
        kind=KINDS[kind],
        access=decode_access(access),
        version=version,
        probe=probe,
        title=title,
        url=url,
        link=link,
        modified=modified,
        created=created,
        author=author,
        editor=editor,
        size=size,
        format=format,
        ref=ref,
    )
