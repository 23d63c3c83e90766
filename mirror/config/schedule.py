"""A source's `schedule`: a crontab line or an interval."""

from datetime import timedelta
from itertools import pairwise
from typing import Annotated

from cronsim import CronSim, CronSimError
from pydantic import PlainValidator

from mirror import clock
from mirror.settings import parse_duration

_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}


def _schedule(value: object) -> timedelta | str:
    text = str(value).strip()
    text = _NICKNAMES.get(text.lower(), text)
    try:
        if len(text.split()) == 5:
            CronSim(text, clock.now())
            return text
        if interval := parse_duration(text):
            return interval
    except (CronSimError, ValueError):
        pass
    raise ValueError(f'{text!r} is no schedule; write five cron fields, such as "*/15 * * * *", or 30s or 5m')


Schedule = Annotated[timedelta | str, PlainValidator(_schedule)]


def longest_gap(schedule: timedelta | str) -> timedelta:
    """The longest wait between runs, judged by the next hundred."""
    if isinstance(schedule, timedelta):
        return schedule
    runs = [run for run, _ in zip(CronSim(schedule, clock.now()), range(100), strict=False)]
    return max((later - earlier for earlier, later in pairwise(runs)), default=timedelta(days=366))
