"""Finds a run's records. A run is one caller's calls under one run id."""

from mirror.errors import NotFound, UsageError
from mirror.store.chain import Record
from mirror.store.log import AuditLog


def run_records(log: AuditLog, run: str, user: str | None = None) -> list[Record]:
    records = [record for record in log.records("run = ?", (run,)) if user in (None, record.envelope["caller"]["user"])]
    users = sorted({record.envelope["caller"]["user"] for record in records})
    if not records:
        by = f" by {user}" if user else ""
        raise NotFound(f"The log has no run {run!r}{by}. `mirror audit log` lists what it has.")
    if len(users) > 1:
        raise UsageError(f"Several callers used the run id {run!r}: {', '.join(users)}. Pick one with --as.")
    return records
