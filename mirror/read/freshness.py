"""Which sources are stale, and which are withheld for it."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache

from mirror.config import Config, SourceConfig
from mirror.config.schedule import longest_gap
from mirror.store.layout import DataDir
from mirror.store.status import SourceStatus, read_status
from mirror.store.watched import Watched


@dataclass(frozen=True, slots=True)
class Freshness:
    served: list[str]
    stale: list[str]
    withheld: list[str]


@lru_cache(maxsize=256)
def _usual_limit(schedule: timedelta | str) -> timedelta:
    return max(3 * longest_gap(schedule), timedelta(hours=1))


def is_stale(source: SourceConfig, status: SourceStatus, now: datetime) -> bool:
    limit = source.stale_after or _usual_limit(source.schedule)
    return status.failures > 0 or now.timestamp() - (status.last_success or 0) > limit.total_seconds()


def is_withheld(source: SourceConfig, status: SourceStatus, now: datetime) -> bool:
    limit = source.max_staleness
    return limit is not None and now.timestamp() - (status.permissions_as_of or 0) > limit.total_seconds()


class Statuses:
    """Safe to share between threads."""

    def __init__(self, config: Config, data: DataDir) -> None:
        self._watched = [(source, _watch(data, source.id)) for source in config.sources]

    def freshness(self, now: datetime) -> Freshness:
        found = Freshness([], [], [])
        for source, file in self._watched:
            status = file.get() or SourceStatus()
            if is_withheld(source, status, now):
                found.withheld.append(source.id)
                continue
            found.served.append(source.id)
            if is_stale(source, status, now):
                found.stale.append(source.id)
        return found


def _watch(data: DataDir, source_id: str) -> Watched[SourceStatus]:
    return Watched(data.state / f"{source_id}.status", lambda _: read_status(data, source_id))
