"""Applies a listing to the item tree, and marks every item whose document may have to change.

An item is `dirty` if it or a namesake has changed, and `inheriting` if something above it has.

CROSS JOIN fixes the order of a join: the cycle's small table leads, so the work follows the change.
"""

import json

from mirror.sync.items import key_range, scopes_in
from mirror.sync.listing import Listing
from mirror.sync.state import ITEM_COLUMNS, State

_SHAPE = ("parent", "name", "kind", "access")


def _differ(columns: tuple[str, ...] | list[str]) -> str:
    return " OR ".join(f"new.{column} IS NOT old.{column}" for column in columns)


def _with_descendants(table: str) -> str:
    return f"""WITH RECURSIVE below(key) AS (
        SELECT key FROM {table} UNION SELECT items.key FROM below CROSS JOIN items ON items.parent = below.key)"""


def apply_listing(state: State, listing: Listing, *, failed_too: bool = False) -> bool:
    """Returns whether a folder came, went or changed."""
    db = state.db
    applies = "1" if failed_too else "new.scope NOT IN failed"
    db.execute(
        f"""INSERT INTO changed SELECT new.key, {_differ(_SHAPE)} FROM incoming new LEFT JOIN items old USING (key)
        WHERE new.kind IS NOT NULL AND {applies} AND ({_differ(ITEM_COLUMNS.split(", "))})"""
    )
    reshaped = "(SELECT key FROM changed WHERE reshaped)"
    _mark_around(state, reshaped)
    db.execute(f"INSERT OR REPLACE INTO items SELECT {ITEM_COLUMNS} FROM changed CROSS JOIN incoming USING (key)")
    _mark_around(state, reshaped)

    db.execute(f"INSERT INTO gone SELECT key FROM incoming new WHERE kind IS NULL AND {applies}")
    db.execute(f"{_with_descendants('gone')} INSERT OR IGNORE INTO gone SELECT key FROM below")
    unlisted = [scope for scope in listing.complete if failed_too or scope not in listing.failed]
    for table in ("items", "docs"):
        db.executemany(
            f"""INSERT OR IGNORE INTO gone SELECT key FROM {table}
            WHERE key >= ? AND key < ? AND key NOT IN (SELECT key FROM incoming)""",
            map(key_range, unlisted),
        )
        for scope in scopes_in(state, table) - listing.scopes if listing.scopes is not None else ():
            db.execute(
                f"INSERT OR IGNORE INTO gone SELECT key FROM {table} WHERE key >= ? AND key < ?", key_range(scope)
            )
    _mark_around(state, "gone")
    db.execute("DELETE FROM items WHERE key IN gone")

    db.execute(f"{_with_descendants('reshaped')} INSERT OR IGNORE INTO inheriting SELECT key FROM below")
    db.execute("INSERT OR IGNORE INTO dirty SELECT key FROM changed UNION ALL SELECT key FROM gone")
    return bool(state.one("SELECT 1 FROM reshaped"))


def _mark_around(state: State, keys: str) -> None:
    """Marks these items and the siblings that share their name, which gain or lose a suffix; folders with all below."""
    namesakes = f"""SELECT other.key FROM (SELECT DISTINCT parent, fold FROM {keys} CROSS JOIN items USING (key)) place
        CROSS JOIN items other ON other.parent = place.parent AND other.fold = place.fold"""
    state.db.execute(f"INSERT OR IGNORE INTO dirty {namesakes}")
    state.db.execute(f"INSERT OR IGNORE INTO reshaped {namesakes} WHERE other.kind != 'file'")


def save_cursors(state: State, listing: Listing) -> None:
    for scope, value in listing.cursors.items():
        if scope not in listing.failed:
            state.db.execute(
                "INSERT OR REPLACE INTO cursors VALUES (?, ?, 0)", (scope, json.dumps(value, sort_keys=True))
            )
    if listing.scopes is not None:
        kept = json.dumps(list(listing.scopes))
        state.db.execute("DELETE FROM cursors WHERE scope NOT IN (SELECT value FROM json_each(?))", (kept,))
