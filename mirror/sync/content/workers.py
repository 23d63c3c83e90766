"""Works through the tasks that it was handed, on threads, whatever the cycles do. A cycle takes what is ready."""

import threading
import time
from collections import deque
from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from itertools import zip_longest

from mirror.config import SourceConfig
from mirror.errors import SourceError
from mirror.retry import Pacer
from mirror.sync.content.loader import Loaded, Loader, Text
from mirror.sync.keys import format_of
from mirror.sync.state.queue import Task

BATCH = 64  # small local files are read together, a chunk of each in turn, so that the disk has many requests at once

_QUEUED_PER_SLOT = 2  # so that a cluster worker's next document is there when it finishes one
_CLUSTER_BYTES = 512 << 20
_READY_CHARACTERS = 64 << 20  # past this, no more work starts until a cycle has taken what is ready


@dataclass(eq=False, slots=True)
class _Job:
    tasks: list[Task]
    is_batch: bool
    last_heard: float | None = field(default_factory=time.monotonic)  # from the source; None after the download
    size: int = 0  # downloaded so far


class ContentWorkers:
    def __init__(self, config: SourceConfig, loader: Loader, pacer: Pacer) -> None:
        self._pacer = pacer
        self.loader = loader
        self._is_local = config.fetch_workers == 0
        self._timeout = config.timeout.total_seconds()
        self._capacity = max(config.fetch_workers, loader.renderer.workers + 2)
        self._quick: deque[Task] = deque()
        self._slow: deque[Task] = deque()
        self._running: set[_Job] = set()
        self._ready: list[Loaded] = []
        self._ready_characters = 0
        self._has_a_batch = False  # that runs, or that is ready and not yet taken
        self._changed = threading.Condition()

    @property
    def waiting(self) -> int:
        return len(self._quick) + len(self._slow)

    @property
    def idle(self) -> bool:
        with self._changed:
            return not (self.waiting or self._running or self._ready)

    def offer(self, tasks: Iterable[Task]) -> None:
        with self._changed:
            for task in tasks:
                (self._quick if self._is_quick(task) else self._slow).append(task)
            self._start_slow_tasks()
            self._start_batch()

    def withdraw(self, keys: Container[str]) -> None:
        with self._changed:
            self._quick = deque(task for task in self._quick if task.key not in keys)
            self._slow = deque(task for task in self._slow if task.key not in keys)

    def withdraw_all(self) -> set[str]:
        """Drops the tasks that have not begun, and returns the keys of those that have."""
        with self._changed:
            self._quick.clear()
            self._slow.clear()
            begun = {task.key for job in self._running for task in job.tasks}
            return begun | {loaded.task.key for loaded in self._ready}

    def take(self, timeout: float) -> list[Loaded]:
        """Waits that long for the first to be ready. Work that was held for the cycle resumes at its next `offer`."""
        with self._changed:
            self._changed.wait_for(lambda: self._ready, timeout)
            for job in list(self._running):
                if (heard := job.last_heard) and time.monotonic() - heard > self._timeout:
                    error = SourceError("The download stalled for longer than the source's `timeout`.")
                    self._finish(job, [Loaded(task, error) for task in job.tasks])
            ready, self._ready, self._ready_characters = self._ready, [], 0
            self._has_a_batch = any(job.is_batch for job in self._running)
        return ready

    def _start_slow_tasks(self) -> None:
        while self._slow and self._may_start() and not self._is_full():
            self._start(_Job([self._slow.popleft()], is_batch=False))

    def _start_batch(self) -> None:
        """Only as the cycle begins to wait. Side by side, the two would fight over the interpreter's lock, and lose."""
        if self._quick and self._may_start() and not self._has_a_batch:
            self._has_a_batch = True
            self._start(_Job([self._quick.popleft() for _ in range(min(BATCH, len(self._quick)))], is_batch=True))

    def _may_start(self) -> bool:
        return self._ready_characters < _READY_CHARACTERS and not self._pacer.is_held

    def _start(self, job: _Job) -> None:
        self._running.add(job)
        # Not a pool: a download that hangs can only be left behind, and must not keep the process from ending.
        threading.Thread(target=self._run, args=(job,), name="content", daemon=True).start()

    def _is_quick(self, task: Task) -> bool:
        """Whether a thread of its own would cost more than the work. One that has failed must not stall others."""
        renderer, format, size = self.loader.renderer, format_of(task.item), task.item.size
        if task.attempts:
            return False
        if task.text is not None or (self._is_local and size is not None and renderer.is_instant(format, size)):
            return True
        return renderer.refuse(format, size) is not None

    def _is_full(self) -> bool:
        jobs = self._running
        if len(jobs) < self._capacity:
            return False
        # A cluster takes more documents, but the source gets no more downloads at once, and memory stays bounded.
        return (
            len(jobs) >= self.loader.renderer.cluster_slots * _QUEUED_PER_SLOT
            or sum(job.last_heard is not None for job in jobs) >= self._capacity
            or sum(job.size for job in jobs) >= _CLUSTER_BYTES
        )

    def _run(self, job: _Job) -> None:
        self._pacer.do_not_count_this_thread()
        results = []
        for turn in zip_longest(*map(self.loader.steps, job.tasks), fillvalue=0):
            results += [step for step in turn if isinstance(step, Loaded)]
            job.size += sum(step for step in turn if isinstance(step, int))
            job.last_heard = None if None in turn else time.monotonic()
        with self._changed:
            if job in self._running:
                self._finish(job, results)
                # Once the page budget is spent, the cycle must first withdraw the tasks that could not advance.
                if not any(isinstance(text, Text) and text.rendered.over_budget for _, text in results):
                    self._start_slow_tasks()

    def _finish(self, job: _Job, results: list[Loaded]) -> None:
        self._running.remove(job)
        self._ready += results
        self._ready_characters += sum(len(text.rendered.body) for _, text in results if isinstance(text, Text))
        self._changed.notify()

    def close(self) -> None:
        """What has begun runs to its end, unseen."""
        self.withdraw_all()
        self.loader.renders.close()
