"""The durable queue of items whose content is still to be fetched."""

import sqlite3
import time

from mirror.errors import Changed, MirrorError, Transient
from mirror.settings import redact
from mirror.sync.items import ITEM_FIELDS, scope_in_sql
from mirror.sync.state import State

_FIRST_DELAY = 60
_LONGEST_DELAY = 6 * 3600
_QUICK_RETRIES = 2  # for an item that changed under us: the next listing has its new version
# The `retry_at` of items that wait for the page budget: while this run's is spent, and while it may not be.
_NEXT_RUN, _WHILE_BUDGET_LASTS = float("inf"), -1

_DUE = f"retry_at <= ? AND {scope_in_sql('queue.key')} NOT IN failed"


class Queue:
    def __init__(self, state: State) -> None:
        self._state = state
        self._db = state.db
        self._budget_is_spent = False

    def add(self, key: str, *, hurry: bool) -> None:
        """`hurry` ends an item's back-off."""
        on_conflict = "UPDATE SET retry_at = 0" if hurry else "NOTHING"
        self._db.execute(f"INSERT INTO queue (key) VALUES (?) ON CONFLICT DO {on_conflict}", (key,))

    def add_afresh(self, key: str) -> None:
        """To be rendered without the render cache."""
        self._db.execute("INSERT OR REPLACE INTO queue (key, afresh) VALUES (?, 1)", (key,))

    def remove(self, key: str) -> None:
        self._db.execute("DELETE FROM queue WHERE key = ?", (key,))

    def holds(self, key: str) -> bool:
        return bool(self._state.one("SELECT 1 FROM queue WHERE key = ?", key))

    def problem(self, key: str) -> str | None:
        problem: str | None = self._state.one("SELECT problem FROM queue WHERE key = ?", key)
        return problem

    def postpone(self, key: str, error: MirrorError) -> None:
        attempts = self._state.one("SELECT attempts FROM queue WHERE key = ?", key) or 0
        delay: float = min(_FIRST_DELAY * 2 ** min(attempts, 16), _LONGEST_DELAY)
        if isinstance(error, Transient):
            delay = max(delay, error.retry_after or 0)
        soon = isinstance(error, Changed) and attempts < _QUICK_RETRIES
        self._db.execute(
            "UPDATE queue SET attempts = attempts + 1, retry_at = ?, problem = ? WHERE key = ?",
            (0 if soon else time.time() + delay, redact(str(error)), key),
        )

    def await_budget(self, key: str) -> None:
        """Not a failure. The others that wait for the budget are spared a download that could not advance them."""
        self._db.execute("UPDATE queue SET attempts = 0, retry_at = ?, problem = NULL WHERE key = ?", (_NEXT_RUN, key))
        if not self._budget_is_spent:
            self._budget_is_spent = True
            waiting = "SELECT key FROM queue WHERE retry_at = ?"
            self._db.execute(f"DELETE FROM due WHERE key IN ({waiting})", (_WHILE_BUDGET_LASTS,))
            self._db.execute("UPDATE queue SET retry_at = ? WHERE retry_at = ?", (_NEXT_RUN, _WHILE_BUDGET_LASTS))

    def renew_budget(self) -> None:
        self._db.execute("UPDATE queue SET retry_at = ? WHERE retry_at = ?", (_WHILE_BUDGET_LASTS, _NEXT_RUN))

    def end_back_offs(self) -> None:
        self._db.execute("UPDATE queue SET retry_at = 0 WHERE retry_at > 0")

    def has_due(self) -> bool:
        return bool(self._state.one(f"SELECT 1 FROM queue WHERE {_DUE}", time.time()))

    def due(self) -> tuple[int, sqlite3.Cursor]:
        """How many, and each one's `afresh` and item row. Small items go first, so that scans do not hold them up."""
        count = self._db.execute(
            f"""INSERT INTO due SELECT key, afresh FROM queue CROSS JOIN items USING (key)
            WHERE {_DUE} ORDER BY attempts, size / 65536""",
            (time.time(),),
        ).rowcount
        return count, self._db.execute(f"SELECT afresh, {ITEM_FIELDS} FROM due CROSS JOIN items USING (key)")

    def retrying(self) -> tuple[int, list[str]]:
        """How many items have failed, and a line for each of the commonest causes."""
        causes = self._db.execute(
            """SELECT count(*), min(path), problem FROM queue CROSS JOIN docs USING (key)
            WHERE attempts GROUP BY problem ORDER BY 1 DESC"""
        ).fetchall()
        lines = [f"{path}{f' and {count - 1} more' if count > 1 else ''}: {cause}" for count, path, cause in causes[:5]]
        return sum(count for count, _, _ in causes), lines
