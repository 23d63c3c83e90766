"""Checks the log's chain and parts against its erasures and checkpoints."""

import json
import zlib
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Any

from mirror import clock
from mirror.audit.holds import hold_pattern
from mirror.audit.verify.repository import RepoCheck
from mirror.audit.verify.verdict import Verdict
from mirror.store.checkpoints import Checkpoint
from mirror.store.erasures import Erasure
from mirror.store.log import AuditLog, PartId, Reference, StoredRecord, chain
from mirror.store.log.blanks import ERASE, RETENTION, UNBLOCK, Blanks
from mirror.store.signing import is_signed


class LogCheck:
    def __init__(self, log: AuditLog, repo: RepoCheck, verdict: Verdict, trusted: set[str]) -> None:
        self._log = log
        self._repo = repo
        self._verdict = verdict
        self._trusted = trusted
        self._blanks = Blanks()
        self._reference = lru_cache(maxsize=4096)(chain.decode_reference)  # answers name the same documents often
        self._held: set[PartId] = set()  # parts that an erasure had to leave for a legal hold

    def run(self, given: list[Checkpoint], own: list[Checkpoint], progress: Callable[[int, int], None]) -> None:
        """Looks no further than the log reaches now, so that `main`, which is read next, holds all that it names."""
        last = self._log.tip().seq
        for fault in self._log.faults():
            self._verdict.complain(fault)
        for record in self._log.scan(ops=[ERASE, UNBLOCK, RETENTION], through=last):
            self._take_signed(record)
        self._repo.check_objects()
        hashes: dict[int, bytes | None] = dict.fromkeys(each["seq"] for each in (*given, *own))
        expected = 1
        for record in self._log.scan(through=last):
            progress(expected, last)
            self._check_record(record, expected)
            expected = max(expected, record.seq + 1)
            if record.seq in hashes:
                hashes[record.seq] = record.hash
        self._repo.finish()
        for checkpoint in given:
            if self._accepts(_title(checkpoint), checkpoint):
                self._verdict.checkpoints += 1
                self._check_checkpoint(checkpoint, hashes[checkpoint["seq"]], last)
        for checkpoint in own:
            # Whoever can alter the log can put these there. So any key's can show a fault, but few count as proof.
            if self._accepts(_title(checkpoint), checkpoint, any_key=True):
                self._verdict.checkpoints += checkpoint["key"] in self._trusted
                self._check_checkpoint(checkpoint, hashes[checkpoint["seq"]], last)

    def _check_record(self, record: StoredRecord, expected: int) -> None:
        seq, complain = record.seq, self._verdict.complain
        self._verdict.records += 1
        if seq < expected:
            return complain(f"Record {seq} was put in ahead of the first.")
        try:
            if seq != expected:
                gap = f"Record {expected} is" if seq == expected + 1 else f"Records {expected} to {seq - 1} are"
                complain(f"{gap} missing.")
            elif not record.matches_its_hash():
                complain(f"Record {seq} does not match its hash: its envelope or its list of parts was altered.")
            self._check_contents(record)
        except chain.MALFORMED:
            complain(f"Record {seq} is malformed.")
        return None

    def _check_contents(self, record: StoredRecord) -> None:
        seq, envelope, complain = record.seq, json.loads(record.envelope), self._verdict.complain
        references, unlisted = [], []
        for position, part in enumerate(record.parts):
            n, kind, digest, salt, data = part
            if not part.is_well_formed(position):
                complain(f"Record {seq}: part {position} has a wrong number, kind, salt or digest size.")
            elif data is None or salt is None:
                if data is not None or (seq, n) not in self._blanks.erased:
                    unlisted.append(part)
            elif (seq, n) in self._blanks.erased:
                complain(f"Record {seq}: part {n} ({kind}) was erased, and has been put back.")
            elif chain.part_digest(salt, _content(part)) != digest:
                complain(f"Record {seq}: part {n} ({kind}) does not match its digest.")
            elif kind == chain.REFERENCE and (seq, n) not in self._held:
                references.append(self._reference(data))
        for part in unlisted:
            if part.data is not None or not self._had_expired(envelope, part, references):
                cause = "no erasure lists it, and no pass of retention covers it"
                complain(f"Record {seq}: part {part.n} ({part.kind}) is blank, and {cause}.")
        self._repo.check_record(seq, envelope, references)

    def _had_expired(self, envelope: dict[str, Any], part: chain.Part, references: list[Reference]) -> bool:
        paths = [each.path for each in references if each.blob]
        return any(
            not any(hold_pattern(hold).covers(path) for hold in each["holds"] for path in paths)
            for each in self._blanks.passes_over(envelope, part)
        )

    def _take_signed(self, record: StoredRecord) -> None:
        what = f"The erasure in record {record.seq}"
        try:
            erasure = Erasure.of(record)
            self._verdict.erasures += (op := erasure.envelope["op"]) == ERASE
            if not self._accepts(what, erasure.signed):
                return
            if op == RETENTION and _is_early(erasure):
                self._verdict.complain(f"The pass of retention in record {record.seq} came before its period was over.")
                return
            self._blanks.add(op, erasure.values)
            self._held.update(erasure.held)
            self._repo.rewritten(erasure)
        except (*chain.MALFORMED, OverflowError):
            self._verdict.complain(f"{what} is malformed.")

    def _accepts(self, what: str, signed: dict[str, Any], *, any_key: bool = False) -> bool:
        if not is_signed(signed):
            self._verdict.complain(f"{what} has a bad signature.")
        elif self._trusted and signed["key"] not in self._trusted and not any_key:
            self._verdict.complain(f"{what} is signed by a key that is not trusted, {signed['key']}.")
        else:
            return True
        return False

    def _check_checkpoint(self, checkpoint: Checkpoint, stored_hash: bytes | None, last: int) -> None:
        what, seq = _title(checkpoint), checkpoint["seq"]
        if seq > last:
            self._verdict.complain(f"{what} covers {seq} records, and the log ends at {last}: its tail was cut off.")
        elif isinstance(stored_hash, bytes) and stored_hash.hex() != checkpoint["hash"]:
            self._verdict.complain(f"{what} has another hash for record {seq}: the chain was computed anew.")
        if not self._repo.holds(checkpoint["commit"]):
            self._verdict.complain(f"{what} names the commit {checkpoint['commit']}: history was rewritten since.")


def _is_early(retention: Erasure) -> bool:
    due = datetime.fromisoformat(retention.values["cutoff"]) + timedelta(seconds=retention.values["keep"] - clock.SKEW)
    return due > datetime.fromisoformat(retention.envelope["time"])


def _title(checkpoint: Checkpoint) -> str:
    return f"The checkpoint of {checkpoint['time'][:19]}Z"


def _content(part: chain.Part) -> bytes:
    try:
        return part.content()
    except zlib.error:
        return b""  # it then fails its digest
