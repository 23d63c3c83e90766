"""The anchors of the items that rules name."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from mirror.sync.state.table import Table

SCHEMA = "CREATE TABLE anchors (key, anchor, identity, PRIMARY KEY (key, anchor)) WITHOUT ROWID;"

# What a rename leaves as it is. Where an id is only a path, that is a folder's inode, or a file's time and size.
_IDENTITY = "CASE WHEN probe = '' OR scope != '' THEN items.key WHEN kind = 'folder' THEN probe ELSE version END"
_IS_MARKED = "key IN dirty OR key IN inheriting"


class Moves(NamedTuple):
    any_marked: bool  # whether a marked item had an anchor, or has one
    anchors: set[str]  # whose item is now in another place
    keys: set[str]  # of those items


class Anchors(Table):
    def replace_marked(self, anchors: Iterable[tuple[str, str]]) -> Moves:
        """Takes each key and anchor that the marked items have now."""
        rows, db = [(anchor, key) for key, anchor in anchors], self._db
        query = f"SELECT identity, anchor FROM anchors WHERE {_IS_MARKED}"
        before = set(db.execute(query))
        db.execute(f"DELETE FROM anchors WHERE {_IS_MARKED}")
        db.executemany(f"INSERT OR IGNORE INTO anchors SELECT key, ?, {_IDENTITY} FROM items WHERE key = ?", rows)
        left = defaultdict(set)
        for identity, anchor in before - set(db.execute(query)):
            left[identity].add(anchor)
        moves = Moves(bool(before or rows), set(), set())
        for key, identity in db.execute(f"SELECT key, {_IDENTITY} FROM items WHERE {_IS_MARKED}") if left else ():
            if identity in left:
                moves.anchors.update(left[identity])
                moves.keys.add(key)
        return moves

    def keys(self) -> list[str]:
        return [key for (key,) in self._db.execute("SELECT DISTINCT key FROM anchors")]

    def all(self) -> set[str]:
        return {anchor for (anchor,) in self._db.execute("SELECT anchor FROM anchors")}
