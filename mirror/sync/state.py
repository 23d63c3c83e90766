"""One source's sync state: a SQLite file that can be deleted at any time, and is then rebuilt."""

import json
import sqlite3
from pathlib import Path
from typing import Any

_VERSION = 2  # a file of any other version is dropped

ITEM_COLUMNS = (
    "key, scope, id, parent, name, kind, fold, access, version, probe, title, url, modified, size, format, ref"
)

_SCHEMA = f"""
BEGIN;
CREATE TABLE meta (name TEXT PRIMARY KEY, value TEXT) WITHOUT ROWID;
CREATE TABLE cursors (scope TEXT PRIMARY KEY, value TEXT, expired DEFAULT 0);
-- The source's tree as last listed. `fold` is equal for siblings whose names collide.
CREATE TABLE items ({ITEM_COLUMNS}, PRIMARY KEY (key)) WITHOUT ROWID;
CREATE INDEX items_by_place ON items (parent, fold, kind);
CREATE INDEX items_with_children ON items (key) WHERE kind != 'file';
-- What main holds. `probe` and `format` are NULL in a row that was read back from git and has met no item yet.
CREATE TABLE docs (key PRIMARY KEY, path, blob, tag, status, version, probe, format, label) WITHOUT ROWID;
CREATE INDEX docs_not_ok ON docs (status) WHERE status != 'ok';
CREATE INDEX docs_read_back ON docs (key) WHERE format IS NULL;
CREATE TABLE queue (key PRIMARY KEY, attempts DEFAULT 0, retry_at DEFAULT 0, problem, afresh DEFAULT 0) WITHOUT ROWID;
-- Documents whose tag was only narrowed, to be worked out in full once their scope is listed again.
CREATE TABLE recheck (key PRIMARY KEY) WITHOUT ROWID;
-- The ACL that a document must meet too, learnt from a scope that then failed: its own, or one that it inherits from.
CREATE TABLE limits (key PRIMARY KEY, tag, own_scope) WITHOUT ROWID;
-- A committed document for each original that was rendered, by its digest and format.
CREATE TABLE renders (original PRIMARY KEY, blob) WITHOUT ROWID;
PRAGMA user_version = {_VERSION};
COMMIT;
"""

_ONE_CYCLE = {
    "incoming": f"({ITEM_COLUMNS}, text, PRIMARY KEY (key)) WITHOUT ROWID",  # a tombstone has no kind
    "texts": "(text)",
    "changed": "(key PRIMARY KEY, reshaped) WITHOUT ROWID",
    "gone": "(key PRIMARY KEY) WITHOUT ROWID",
    "reshaped": "(key PRIMARY KEY) WITHOUT ROWID",
    "dirty": "(key PRIMARY KEY) WITHOUT ROWID",
    "inheriting": "(key PRIMARY KEY) WITHOUT ROWID",
    "waiting": "(key PRIMARY KEY) WITHOUT ROWID",
    "failed": "(scope PRIMARY KEY)",
    "due": "(key, afresh)",
    "files": "(path PRIMARY KEY, blob, tag) WITHOUT ROWID",  # no tag: deleted; no blob: only the tag is new
}


class State:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.db = self._open()
        if self.db.execute("PRAGMA user_version").fetchone()[0] != _VERSION:
            self.db.close()
            delete_state(path)
            self.db = self._open()
            self.db.executescript(_SCHEMA)
        for table, shape in _ONE_CYCLE.items():
            self.db.execute(f"CREATE TEMP TABLE {table} {shape}")

    def _open(self) -> sqlite3.Connection:
        db = sqlite3.connect(self.path, isolation_level=None)
        # Losing the last transaction to a power cut is safe: the state then disagrees with git, and is rebuilt.
        db.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 16000000;"
            "PRAGMA cache_size = -64000; PRAGMA temp.cache_size = -64000;"
        )
        return db

    def begin(self) -> None:
        self.db.execute("BEGIN IMMEDIATE")
        for table in _ONE_CYCLE:
            self.db.execute(f"DELETE FROM {table}")

    def one(self, query: str, *parameters: object) -> Any:
        """The first value of the first row, or None."""
        row = self.db.execute(query, parameters).fetchone()
        return row[0] if row else None

    def get(self, name: str) -> Any:
        return json.loads(self.one("SELECT value FROM meta WHERE name = ?", name) or "null")

    def put(self, name: str, value: object) -> bool:
        """Returns whether that changed it."""
        if self.get(name) == value:
            return False
        self.db.execute("INSERT OR REPLACE INTO meta VALUES (?, ?)", (name, json.dumps(value)))
        return True

    def expire_cursors(self) -> None:
        self.db.execute("UPDATE cursors SET expired = 1")

    def close(self) -> None:
        self.db.close()


def delete_state(path: Path) -> None:
    for ending in ("-wal", "-shm", ""):
        path.with_name(path.name + ending).unlink(missing_ok=True)
