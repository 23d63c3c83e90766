"""The durable queue of items whose content is still to be fetched or rendered."""

import time
from collections.abc import Collection, Generator, Iterable
from enum import IntEnum
from typing import NamedTuple

from mirror.errors import Changed, Gone, MirrorError, Transient
from mirror.retry import back_off
from mirror.settings import redact
from mirror.source import Item
from mirror.sync.state import items
from mirror.sync.state.table import Table, among, listed

SCHEMA = """
CREATE TABLE queue (
    key PRIMARY KEY, purpose DEFAULT 0, text, attempts DEFAULT 0, failed_at DEFAULT 0, retry_at DEFAULT 0, problem,
    gone DEFAULT 0
) WITHOUT ROWID;
"""
TEMPORARY = "CREATE TEMP TABLE due (key);"

_FIRST_DELAY = 60
_LONGEST_DELAY = 6 * 3600
_QUICK_RETRIES = 2  # for an item that changed under us: the next listing has its new version
# The `retry_at` of items that wait for the page budget: while this run's is spent, and while it may not be.
_NEXT_RUN, _WHILE_BUDGET_LASTS = float("inf"), -1

# A failure that lies in the future shows that the clock was set back.
_DUE = f"(retry_at <= ?1 OR failed_at > ?1) AND NOT {among('queue.key')}"
# As `format_of` has it. Trimming all characters but the dot leaves a name up to its last one.
_EXTENSION = "lower(substr(name, length(rtrim(name, replace(name, '.', ''))) + 1))"
_FORMAT = f"ifnull(format, iif(instr(name, '.'), {_EXTENSION}, ''))"


class Purpose(IntEnum):
    """In the order in which the work is done."""

    NEW_VERSION = 0
    RERENDER = 1  # the operator asked for it, so the render cache is passed over
    REFRESH = 2  # a renderer was mended


class Task(NamedTuple):
    key: str
    item: Item
    purpose: Purpose
    text: str | None  # if it came with a listing that had no time for it
    attempts: int


class Problem(NamedTuple):
    text: str | None
    gone: bool


class Queue(Table):
    def add(self, key: str, text: str | None, *, changed: bool) -> None:
        """An item that has `changed` starts anew, whatever went wrong before. A wish to render it again stands."""
        anew = "purpose = (purpose = 1), text = excluded.text, failed_at = 0, retry_at = 0, gone = 0"
        on_conflict = f"UPDATE SET {anew}" if changed or text is not None else "NOTHING"
        self._db.execute(f"INSERT INTO queue (key, text) VALUES (?, ?) ON CONFLICT DO {on_conflict}", (key, text))

    def add_again(self, keys: Iterable[str], purpose: Purpose) -> None:
        """For documents that hold the listed version already."""
        query = """INSERT INTO queue (key, purpose) VALUES (?, ?)
            ON CONFLICT DO UPDATE SET purpose = 1 WHERE excluded.purpose = 1"""
        self._db.executemany(query, ((key, purpose.value) for key in keys))

    def remove(self, key: str) -> None:
        self._db.execute("DELETE FROM queue WHERE key = ?", (key,))

    def holds(self, key: str) -> bool:
        return bool(self._one("SELECT 1 FROM queue WHERE key = ?", key))

    def size(self) -> int:
        return int(self._one("SELECT count(*) FROM queue"))

    def problem(self, key: str) -> Problem:
        return Problem(*self._db.execute("SELECT problem, gone FROM queue WHERE key = ?", (key,)).fetchone())

    def postpone(self, key: str, error: MirrorError) -> None:
        attempts = self._one("SELECT attempts + 1 FROM queue WHERE key = ?", key)
        delay = back_off(attempts, _FIRST_DELAY, _LONGEST_DELAY)
        if isinstance(error, Transient) and error.retry_after is not None:
            delay = max(error.retry_after, _FIRST_DELAY)  # the source has said when, and the item is not at fault
        now, soon = time.time(), isinstance(error, Changed) and attempts <= _QUICK_RETRIES
        self._db.execute(
            "UPDATE queue SET attempts = ?, failed_at = ?, retry_at = ?, problem = ?, gone = gone OR ? WHERE key = ?",
            (attempts, now, 0 if soon else now + delay, redact(str(error)), isinstance(error, Gone), key),
        )

    def await_budget(self, key: str) -> set[str]:
        """Not a failure. Returns the others that wait for the page budget, whose download could not advance them."""
        self._db.execute(
            "UPDATE queue SET attempts = 0, failed_at = 0, retry_at = ?, problem = NULL WHERE key = ?", (_NEXT_RUN, key)
        )
        waiting = self._db.execute("SELECT key FROM queue WHERE retry_at = ?", (_WHILE_BUDGET_LASTS,)).fetchall()
        self._db.executemany("UPDATE queue SET retry_at = ? WHERE key = ?", [(_NEXT_RUN, *row) for row in waiting])
        return {each for (each,) in waiting}

    def renew_budget(self) -> None:
        self._db.execute("UPDATE queue SET retry_at = ? WHERE retry_at = ?", (_WHILE_BUDGET_LASTS, _NEXT_RUN))

    def end_back_offs(self) -> None:
        self._db.execute("UPDATE queue SET retry_at = 0 WHERE retry_at > 0")

    def has_due(self, *, but: Collection[str]) -> bool:
        return bool(self._one(f"SELECT 1 FROM queue WHERE {_DUE}", time.time(), listed(but)))

    def due(self, quick_formats: Iterable[str], *, but: Collection[str]) -> tuple[int, Generator[Task]]:
        """How many tasks, and each one. Text, news and small items go first, so that no backlog holds them up."""
        self._db.execute("DELETE FROM due")
        count = self._db.execute(
            f"""INSERT INTO due SELECT key FROM queue CROSS JOIN items USING (key)
            WHERE {_DUE}
            ORDER BY purpose, attempts, text IS NULL AND {_FORMAT} NOT IN (SELECT value FROM json_each(?)),
                key NOT IN (SELECT key FROM changed), size / 65536""",
            (time.time(), listed(but), listed(quick_formats)),
        ).rowcount
        return count, self._due_tasks()

    def _due_tasks(self) -> Generator[Task]:
        rows = self._db.execute(
            f"""SELECT purpose, text, attempts, {items.FIELDS}
            FROM due CROSS JOIN queue USING (key) CROSS JOIN items USING (key)"""
        )
        try:
            for purpose, text, attempts, *row in rows:
                yield Task(row[0], items.from_row(row), Purpose(purpose), text, attempts)
        finally:
            rows.close()

    def without_document(self, *, but: Collection[str] = ()) -> list[str]:
        query = f"SELECT key FROM queue WHERE key NOT IN (SELECT key FROM docs) AND NOT {among('key')}"
        return [key for (key,) in self._db.execute(query, (listed(but),))]

    def failures(self) -> list[tuple[int, str, str]]:
        """For each cause, commonest first: how many items it holds up, the path of one, and the cause."""
        return self._db.execute(
            """SELECT count(*), min(path), problem FROM queue CROSS JOIN docs USING (key)
            WHERE attempts GROUP BY problem ORDER BY 1 DESC"""
        ).fetchall()
