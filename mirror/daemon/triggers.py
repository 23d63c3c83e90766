"""A source's schedule as an APScheduler trigger."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from apscheduler.triggers.base import BaseTrigger
from apscheduler.triggers.interval import IntervalTrigger
from cronsim import CronSim


class Crontab(BaseTrigger):  # type: ignore[misc]
    """APScheduler's own counts weekdays from Monday, needs both day fields to match, and fires twice in autumn."""

    def __init__(self, line: str, zone: ZoneInfo) -> None:
        self._line = line
        self._zone = zone

    def get_next_fire_time(self, previous_fire_time: datetime | None, now: datetime) -> datetime | None:
        return next(CronSim(self._line, (previous_fire_time or now).astimezone(self._zone)), None)


def trigger(schedule: timedelta | str, timezone: str) -> BaseTrigger:
    if isinstance(schedule, str):
        return Crontab(schedule, ZoneInfo(timezone))
    return IntervalTrigger(seconds=schedule.total_seconds(), timezone="UTC")
