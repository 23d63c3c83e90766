"""Retry, back-off and the pause that all of a source's workers share."""

import random
import threading
import time
from collections.abc import Callable
from typing import TypeVar

from mirror.errors import Stopped, Transient

T = TypeVar("T")


class Pacer:
    """One per source. When the source throttles one worker, every worker waits."""

    def __init__(
        self,
        stop: threading.Event | None = None,
        *,
        attempts: int = 5,
        first_delay: float = 0.5,
        longest_wait: float = 120.0,
    ) -> None:
        self.stop = stop or threading.Event()
        self.requests = 0
        self.throttled = 0
        self._attempts = attempts
        self._first_delay = first_delay
        self._longest_wait = longest_wait
        self._resume_at = 0.0
        self._lock = threading.Lock()

    def call(self, request: Callable[[], T]) -> T:
        """Run `request`, and again while it raises `Transient`; the last such error is passed on."""
        attempt = 0
        while True:
            self.wait()
            self.requests += 1
            try:
                return request()
            except Transient as error:
                delay = error.retry_after
                if delay is None:
                    delay = self._first_delay * 2**attempt * random.uniform(0.75, 1.25)
                if error.throttled:
                    self.pause(delay)
                attempt += 1
                if attempt == self._attempts or delay > self._longest_wait:
                    raise
                if not error.throttled:
                    self._sleep(delay)

    def pause(self, seconds: float) -> None:
        """Hold back every worker's next request."""
        with self._lock:
            self.throttled += 1
            self._resume_at = max(self._resume_at, time.monotonic() + seconds)

    def wait(self) -> None:
        """Return once requests may go. A pause too long to sit out is a `Transient` error at once."""
        self._sleep(0)
        while (left := self._resume_at - time.monotonic()) > 0:
            if left > self._longest_wait:
                raise Transient("The source asked for a long pause; a later cycle will try again.", left)
            self._sleep(left)

    def _sleep(self, seconds: float) -> None:
        if self.stop.wait(seconds):
            raise Stopped("The sync was told to stop.")
