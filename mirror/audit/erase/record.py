"""Blanks the parts of the log that hold the erased documents, and records the erasure in the same transaction."""

import hashlib
import json
import sqlite3
import time
import zlib
from collections.abc import Iterator
from contextlib import closing
from itertools import groupby
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from mirror import globs
from mirror.audit.erase.plan import Plan
from mirror.errors import StoreError
from mirror.store import chain, names
from mirror.store.blocks import PURPOSE, block
from mirror.store.log import ERASURES, AuditLog, Entry, write_entries
from mirror.store.signing import SigningKey

_SIGNED = ("op", "outcome", "erasure", "by", "reason", "source", "commit")


def statement_of(envelope: dict[str, Any], details: bytes, previous: bytes) -> dict[str, Any]:
    """What an erasure's signature covers, besides its key."""
    covered = {name: envelope[name] for name in _SIGNED}
    return covered | {"details": hashlib.sha256(details).hexdigest(), "after": previous.hex()}


class Traces:
    """Tells which parts of a record must go."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._blobs = set(plan.blobs)
        whole = [path.removesuffix(names.DOCUMENT) for path in plan.paths] + ([plan.folder] if plan.folder else [])
        self._paths = {globs.loose(spelling) for path in whole for spelling in (path, unquote(path))}
        self.names = {path.rpartition("/")[2] for path in self._paths if "/" in path}

    def find(self, db: sqlite3.Connection, after: int = 0) -> Iterator[tuple[int, int]]:
        """The number and the part of each, in records after the given one."""
        rows = db.execute(
            """SELECT seq, n, kind, iif(kind = 'answer', NULL, data) FROM records CROSS JOIN parts USING (seq)
            WHERE seq > ? AND +run IS NOT NULL AND data IS NOT NULL ORDER BY seq, n""",
            (after,),
        )
        for seq, group in groupby(rows, lambda row: row[0]):
            parts = [row[1:] for row in group]
            yield from ((seq, n) for n in self._in_record(db, seq, parts))

    def _in_record(self, db: sqlite3.Connection, seq: int, parts: list[tuple[int, str, bytes]]) -> list[int]:
        references = {n: json.loads(data) for n, kind, data in parts if kind == chain.REFERENCE}
        own = {kind: (n, data) for n, kind, data in parts if kind != chain.REFERENCE}
        if served := [n for n, reference in references.items() if self._is_erased(reference)]:
            return [*(n for n, _ in own.values()), *served]
        if chain.ARGUMENTS not in own:
            return []
        # A call that was refused, or found nothing, can still hold the name that it asked for.
        n, data = own[chain.ARGUMENTS]
        asked = [globs.loose(value) for value in json.loads(data).values() if isinstance(value, str)]
        if not any(self._names_it(value, by_name_alone=not references) for value in asked):
            return []
        query = "SELECT n, data FROM parts WHERE seq = ? AND kind = 'answer' AND data IS NOT NULL"
        answers = {each: globs.loose(zlib.decompress(text).decode()) for each, text in db.execute(query, (seq,))}
        return [n, *(each for each, text in answers.items() if any(name in text for name in self.names))]

    def _is_erased(self, reference: dict[str, Any]) -> bool:
        if "blob" in reference:
            return reference["blob"] in self._blobs and reference["path"].startswith(f"{self._plan.source}/")
        return self._plan.folder is not None and bool(reference["path"].startswith(f"{self._plan.folder}/"))

    def _names_it(self, value: str, *, by_name_alone: bool) -> bool:
        path = value.strip("/").removesuffix(names.TAG).removesuffix(names.DOCUMENT)
        in_folder = self._plan.folder is not None and path.startswith(globs.loose(f"{self._plan.folder}/"))
        return path in self._paths or (by_name_alone and (in_folder or path.strip("*/") in self.names))


def record_erasure(
    log: AuditLog, key: SigningKey, plan: Plan, envelope: dict[str, Any], successors: dict[str, str]
) -> int:
    """Returns the number of log records with a part blanked. Doing it twice changes nothing."""
    for record in log.records(f"{ERASURES} AND json_extract(envelope, '$.erasure') = ?", (envelope["erasure"],)):
        return len({seq for seq, _ in (record.arguments or {})["blanked"]})
    traces, secret = Traces(plan), key.derive(PURPOSE)
    blocks = [block(secret, "item", *item) for item in plan.items]
    blocks += [block(secret, "content", original) for original in plan.originals]
    blocks += [block(secret, "folder", plan.folder)] if plan.folder else []
    with log.reading() as db:
        # The long search runs while reads go on; only what they add meanwhile is searched under the write lock.
        searched = db.execute("SELECT max(seq) FROM records").fetchone()[0]
        blanked = list(traces.find(db))
        db.commit()
        db.execute("BEGIN IMMEDIATE")
        blanked += traces.find(db, after=searched)
        db.executemany("UPDATE parts SET salt = NULL, data = NULL WHERE seq = ? AND n = ?", blanked)
        details = {"commits": successors, "blanked": blanked, "blocks": sorted(blocks)}
        previous = db.execute("SELECT hash FROM records ORDER BY seq DESC").fetchone()[0]
        signed = key.sign(statement_of(envelope, chain.canonical(details).encode(), previous))
        write_entries(db, [Entry.of(envelope | {name: signed[name] for name in ("key", "signature")}, details)])
        db.commit()
    return len({seq for seq, _ in blanked})


def scrub(path: Path) -> None:
    """Writes a SQLite file anew, since spare room in its pages and its write-ahead log can keep old bytes."""
    deadline = time.monotonic() + 120
    try:
        with closing(sqlite3.connect(path, timeout=30, isolation_level=None)) as db:
            db.execute("VACUUM")
            while db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                if time.monotonic() > deadline:
                    raise sqlite3.OperationalError("a long reader holds it")
                time.sleep(0.05)
    except sqlite3.Error as error:
        raise StoreError(
            f"The erasure is not finished, as {path} cannot be rewritten: {error}. Run `mirror sync`."
        ) from None
