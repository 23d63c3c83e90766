"""Shares work among forked processes, over plain pipes. A process pool would need a writable /dev/shm."""

import multiprocessing
import os
import threading
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import cycle
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from mirror.errors import StoreError

Job = TypeVar("Job")
Result = TypeVar("Result")


def map_in_forks(work: Callable[[Job], Result], jobs: Iterable[Job], processes: int) -> Generator[Result, None, None]:
    """In order. The processes are killed when it is closed, or when this process is."""
    with ExitStack() as stack:
        pipes = [stack.enter_context(_forked(work)) for _ in range(processes)]
        busy: deque[Connection] = deque()
        for pipe, job in zip(cycle(pipes), jobs):
            if len(busy) == processes:
                yield _result(busy.popleft())
            with _noticing_a_death():
                pipe.send(job)
            busy.append(pipe)
        yield from map(_result, busy)


@contextmanager
def _forked(work: Callable[[Any], Any]) -> Iterator[Connection]:
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve, args=(work, theirs))
    # Python warns of any other thread. The one that `serve_parent` starts only waits on a pipe, and holds no lock.
    with theirs, warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        process.start()
    try:
        yield ours
    finally:
        process.kill()
        process.join()
        ours.close()


def _serve(work: Callable[[Any], Any], pipe: Connection) -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    while True:
        try:
            pipe.send(work(pipe.recv()))
        except Exception as error:  # noqa: BLE001 - raised again in the parent
            pipe.send(error)


def _end_with_parent() -> None:
    """Or it would wait for work for ever, and keep the locks that it has inherited."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


def _result(pipe: Connection) -> Any:
    with _noticing_a_death():
        outcome = pipe.recv()
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


@contextmanager
def _noticing_a_death() -> Iterator[None]:
    try:
        yield
    except (EOFError, ConnectionError):
        raise StoreError("a process that worked on it was killed, perhaps for lack of memory") from None
