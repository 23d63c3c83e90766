"""Lets calls through to the read tool within each caller's share, off the event loop."""

import asyncio
import logging
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from mirror.config.server import ServerSettings
from mirror.errors import StoreError
from mirror.read import Answer, Caller, ReadTool
from mirror.read.tool import Status
from mirror.serve.current_tool import CurrentTool
from mirror.serve.lane import Finish, Lane
from mirror.serve.metrics import Metrics

log = logging.getLogger(__name__)

NO_RECORD = "The mirror cannot log its answer, so it gives none. Its operator can find the cause."

_AT_ONCE = 4  # of one caller's quick calls, and again of their searches
_IDLE_SECONDS = 300


@dataclass
class _Share:
    allowance: float
    updated: float = field(default_factory=time.monotonic)
    turns: dict[bool, asyncio.Semaphore] = field(
        default_factory=lambda: {searching: asyncio.Semaphore(_AT_ONCE) for searching in (False, True)}
    )


class Gate:
    """Use it from the event loop only. Any thread may replace `tool` and `settings` while it runs."""

    def __init__(self, tool: ReadTool, settings: ServerSettings, metrics: Metrics | None = None) -> None:
        self.tool = CurrentTool(tool)
        self.settings = settings
        self._metrics = metrics
        self._shares: dict[str, _Share] = {}
        self._swept = time.monotonic()
        # Searches have threads of their own, so that however many run, a read never queues behind one.
        self._threads = {False: ThreadPoolExecutor(32, "read"), True: ThreadPoolExecutor(16, "search")}
        self._lane = Lane(self._threads[False])

    async def call(
        self,
        caller: Caller,
        params: Mapping[str, object],
        run: str | None,
        *,
        risky: bool | None = None,
        refusal: tuple[Status, str] | None = None,
    ) -> Answer:
        started = time.monotonic()
        share = self._share(caller.user, started)
        if share.allowance >= 1:
            share.allowance -= 1
        else:
            refusal = "limited", f"Over {self.settings.calls_per_minute} calls a minute. Wait a little, and try again."
        searching = refusal is None and params.get("op") not in ("ls", "read")

        def begin() -> Finish:
            left = max(self.settings.deadline.total_seconds() - (time.monotonic() - started), 1e-6)
            with self.tool.borrowed() as tool:
                return tool.begin(caller, params, run=run, risky=risky, seconds=left, refusal=refusal)

        try:
            async with share.turns[searching]:
                if searching:
                    result = await asyncio.get_running_loop().run_in_executor(self._threads[True], lambda: begin()())
                else:
                    result = await self._lane.submit(begin)
        except StoreError as error:
            log.error("A call was refused: %s", error)
            if self._metrics:
                self._metrics.unlogged.inc()
            raise
        if self._metrics:
            self._metrics.observe(params.get("op"), result.status, time.monotonic() - started)
        return result

    def _share(self, user: str, now: float) -> _Share:
        limit = self.settings.calls_per_minute
        if now - self._swept > _IDLE_SECONDS:
            self._shares = {each: share for each, share in self._shares.items() if now - share.updated < _IDLE_SECONDS}
            self._swept = now
        if (share := self._shares.get(user)) is None:
            share = self._shares[user] = _Share(limit, now)
        share.allowance = min(limit, share.allowance + (now - share.updated) * limit / 60)
        share.updated = now
        return share

    def close(self) -> None:
        for threads in self._threads.values():
            threads.shutdown(wait=False, cancel_futures=True)
        self.tool.close()
