"""A small file that every call depends on, read again only when it has changed."""

import os
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Generic, TypeVar

T = TypeVar("T")


class _Version(Generic[T]):
    def __init__(self, path: str, parse: Callable[[bytes], T]) -> None:
        # Held open, so that no later file can be given its inode and pass for it.
        descriptor = os.open(path, os.O_RDONLY)
        weakref.finalize(self, os.close, descriptor)
        status = os.fstat(descriptor)
        self.mark = _mark(status)
        self.value = parse(os.read(descriptor, status.st_size))


class Watched(Generic[T]):
    """For a file that is replaced whole, by a rename. Safe to share between threads."""

    def __init__(self, path: Path, parse: Callable[[bytes], T]) -> None:
        self._path = str(path)
        self._parse = parse
        self._version: _Version[T] | None = None

    def get(self) -> T | None:
        """None if there is no such file."""
        version = self._version
        try:
            if version is None or version.mark != _mark(os.stat(self._path)):  # noqa: PTH116
                version = _Version(self._path, self._parse)
        except FileNotFoundError:
            version = None
        self._version = version
        return version.value if version else None


def _mark(status: os.stat_result) -> tuple[int, ...]:
    return status.st_dev, status.st_ino, status.st_size, status.st_ctime_ns
