"""A source's condition in a word, the same in `mirror status` and in the metrics."""

from mirror import clock
from mirror.config import SourceConfig
from mirror.read.freshness import is_stale, is_withheld
from mirror.store.status import SourceStatus

HEALTHY = ("ok", "loading")


def condition(source: SourceConfig, status: SourceStatus) -> str:
    now = clock.now()
    conditions = {
        "never synced": status.last_attempt is None,
        "withheld": is_withheld(source, status, now),
        "failed": status.error is not None,
        "attention": status.needs_attention,
        "stale": is_stale(source, status, now),
        "loading": status.pending > 0,
    }
    return next((name for name, applies in conditions.items() if applies), "ok")
