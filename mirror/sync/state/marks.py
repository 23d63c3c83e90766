"""Applies staged events to the item tree, and marks the items whose documents may have to change.

An item is `dirty` if it or a namesake has changed, and `inheriting` if something above it has. Marks last for one
transaction, but for `recheck`.
"""

from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from mirror.source import Access, Item, Kind
from mirror.sync.state import documents, items
from mirror.sync.state.documents import StoredDocument
from mirror.sync.state.table import Table, among, key_range, listed

# Documents to be worked out in full once their scope is listed again, such as those whose tag was only narrowed.
SCHEMA = "CREATE TABLE recheck (key PRIMARY KEY) WITHOUT ROWID;"
_MARKS = ("dirty", "inheriting", "gone", "reshaped", "newcomers", "waiting")
TEMPORARY = "".join(f"CREATE TEMP TABLE {table} (key PRIMARY KEY) WITHOUT ROWID;" for table in _MARKS)
TEMPORARY += "CREATE TEMP TABLE namesakes (key, kind);"


class Dirty(NamedTuple):
    key: str
    item: Item | None  # None for a folder too
    document: StoredDocument | None
    text: str | None  # if it came with the listing
    gone: bool  # the listing says that there is no such document any more


class Heir(NamedTuple):
    """A file whose text is current, below something that has changed."""

    key: str
    parent: str
    name: str
    access: Access
    path: str
    blob: str
    tag: str


def _with_descendants(keys: str) -> str:
    return f"""WITH RECURSIVE below(key) AS (
        SELECT key FROM {keys} UNION SELECT items.key FROM below CROSS JOIN items ON items.parent = below.key)"""


class Marks(Table):
    def clear(self) -> None:
        for table in _MARKS:
            self._db.execute(f"DELETE FROM {table}")

    def apply_staged(self, *, but: Collection[str]) -> None:
        """What is below a tombstone once the other events are applied goes with it."""
        db, failed = self._db, (listed(but),)
        db.execute(f"INSERT INTO dirty SELECT key FROM changed WHERE NOT {among('key')}", failed)
        db.execute("INSERT INTO gone SELECT key FROM dirty CROSS JOIN incoming USING (key) WHERE kind IS NULL")
        reshaped = f"(SELECT key FROM changed WHERE reshaped AND NOT {among('key')})"
        is_new = self._one("SELECT 1 FROM items") is None
        if not is_new:
            self._mark_namesakes(reshaped, failed)
        db.execute(
            f"""REPLACE INTO items SELECT {items.COLUMNS} FROM changed CROSS JOIN incoming USING (key)
            WHERE kind IS NOT NULL AND NOT {among("key")}""",
            failed,
        )
        if not is_new:  # or all of the tree is dirty already
            self._mark_namesakes(reshaped, failed)

        db.execute(f"{_with_descendants('gone')} INSERT OR IGNORE INTO gone SELECT key FROM below")
        self._mark_namesakes("gone")
        db.execute("DELETE FROM items WHERE key IN gone")
        db.execute("INSERT OR IGNORE INTO dirty SELECT key FROM gone")
        db.execute(f"{_with_descendants('reshaped')} INSERT OR IGNORE INTO inheriting SELECT key FROM below")

    def lift_limits(self, *, but: Collection[str]) -> None:
        """Marks what failed listings had narrowed in the other scopes, which have now been listed to their end."""
        db, kept = self._db, (listed(but),)
        unconfirmed, recheck = (f"{table} WHERE NOT {among('key')}" for table in ("unconfirmed", "recheck"))
        db.execute(f"{_with_descendants(unconfirmed)} INSERT OR IGNORE INTO inheriting SELECT key FROM below", kept)
        db.execute(f"INSERT OR IGNORE INTO dirty SELECT key FROM {recheck}", kept)
        for rows in (unconfirmed, recheck):
            db.execute(f"DELETE FROM {rows}", kept)

    def _mark_namesakes(self, keys: str, parameters: tuple[str, ...] = ()) -> None:
        """These items and the siblings that share their name, which gain or lose a suffix; folders with all below."""
        self._db.execute(
            f"""INSERT INTO namesakes SELECT other.key, other.kind
            FROM (SELECT DISTINCT parent, fold FROM {keys} CROSS JOIN items USING (key)) at
            CROSS JOIN items other ON other.parent = at.parent AND other.fold = at.fold""",
            parameters,
        )
        self._db.execute("INSERT OR IGNORE INTO dirty SELECT key FROM namesakes")
        self._db.execute("INSERT OR IGNORE INTO reshaped SELECT key FROM namesakes WHERE kind != 'file'")
        self._db.execute("DELETE FROM namesakes")

    def mark_reported(self, scopes: Collection[str]) -> None:
        """The documents whose readers the staged events of these scopes bear on, without applying the events."""
        reported = f"changed WHERE reshaped AND {among('key')}"
        self._db.execute(
            f"""{_with_descendants(reported)}
            INSERT OR IGNORE INTO dirty SELECT key FROM below WHERE key IN (SELECT key FROM docs)""",
            (listed(scopes),),
        )

    def mark_scopes(self, scopes: Iterable[str]) -> None:
        query = "INSERT OR IGNORE INTO dirty SELECT key FROM docs WHERE key >= ? AND key < ?"
        self._db.executemany(query, map(key_range, scopes))

    def mark_tags(self, tags: Iterable[str]) -> None:
        query = "INSERT OR IGNORE INTO dirty SELECT key FROM docs WHERE tag IN (SELECT value FROM json_each(?))"
        self._db.execute(query, (listed(tags),))

    def mark_everything(self) -> None:
        self._db.execute("INSERT OR IGNORE INTO inheriting SELECT key FROM items UNION ALL SELECT key FROM docs")

    def make_dirty(self, keys: Iterable[str]) -> None:
        self._db.executemany("INSERT OR IGNORE INTO dirty VALUES (?)", ((key,) for key in keys))

    def make_inheriting_dirty(self) -> None:
        self._db.execute("INSERT OR IGNORE INTO dirty SELECT key FROM inheriting")

    def recheck(self, key: str) -> None:
        self._db.execute("INSERT OR IGNORE INTO recheck VALUES (?)", (key,))

    def scopes_with_limits(self) -> set[str]:
        return self._scopes_in("recheck") | self._scopes_in("unconfirmed")

    def awaits_recheck(self, key: str) -> bool:
        return bool(self._one("SELECT 1 FROM recheck WHERE key = ?", key))

    def await_text(self, key: str) -> None:
        self._db.execute("INSERT OR IGNORE INTO waiting VALUES (?)", (key,))

    def text_came(self, key: str) -> None:
        self._db.execute("DELETE FROM waiting WHERE key = ?", (key,))

    def waiting(self) -> Iterator[str]:
        return (key for (key,) in self._db.execute("SELECT key FROM waiting"))

    def places(self, *, files: bool) -> Iterator[tuple[str, str, str, Kind]]:
        """The key, parent, name and kind of each marked item."""
        for key, parent, name, kind in self._db.execute(
            """SELECT key, parent, name, kind
            FROM (SELECT key FROM dirty UNION ALL SELECT key FROM inheriting WHERE key NOT IN dirty)
            CROSS JOIN items USING (key) WHERE ? OR kind != 'file'""",
            (files,),
        ):
            yield key, parent, name, items.KINDS[kind]

    def heirs(self) -> Iterator[tuple[list[Heir], list[str]]]:
        """The inheriting items that are not dirty, a batch at a time: the heirs, and the keys of the rest."""
        rows = self._db.execute(
            """SELECT kind = 'file' AND status != 'pending' AND inheriting.key NOT IN (SELECT key FROM queue),
            inheriting.key, parent, name, access, path, blob, tag
            FROM inheriting LEFT JOIN items USING (key) LEFT JOIN docs USING (key) WHERE inheriting.key NOT IN dirty"""
        )
        decode = items.decode_access
        while batch := rows.fetchmany(2000):
            heirs = [
                Heir(key, parent, name, decode(access), path, blob, tag)
                for is_heir, key, parent, name, access, path, blob, tag in batch
                if is_heir
            ]
            yield heirs, [row[1] for row in batch if not row[0]]

    def queue_newcomers(self) -> None:
        """Queues the dirty items that have no document and whose text is to be fetched, and unmarks them."""
        self._db.execute(
            """INSERT INTO newcomers SELECT key FROM dirty CROSS JOIN items USING (key)
            WHERE kind != 'folder' AND key NOT IN (SELECT key FROM docs) AND key NOT IN (SELECT key FROM queue)
            AND NOT EXISTS (SELECT 1 FROM incoming WHERE incoming.key = dirty.key AND text IS NOT NULL)"""
        )
        self._db.execute("INSERT INTO queue (key) SELECT key FROM newcomers")
        self._db.execute("DELETE FROM dirty WHERE key IN newcomers")

    def dirty(self) -> Iterator[Dirty]:
        for key, text, gone, *row in self._db.execute(
            f"""SELECT dirty.key, texts.text,
                dirty.key IN gone OR iif(incoming.key IS NULL, items.kind, ifnull(incoming.kind, 'folder')) IS 'folder',
                {items.FIELDS}, {documents.FIELDS}
            FROM dirty LEFT JOIN items ON items.key = dirty.key LEFT JOIN docs ON docs.key = dirty.key
            LEFT JOIN incoming ON incoming.key = dirty.key LEFT JOIN texts ON texts.rowid = incoming.text"""
        ):
            item, document = row[: items.WIDTH], row[items.WIDTH :]
            yield Dirty(
                key,
                items.from_row(item) if item[0] is not None and not gone else None,
                StoredDocument(*document) if document[0] is not None else None,
                text,
                gone,
            )
