"""Reads git objects through libgit2. A round trip to `git cat-file` would cost more than the rest of an answer."""

import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import pygit2

from mirror.errors import StoreError

T = TypeVar("T")

_LOOK_SECONDS = 0.002  # between looks for deleted packs, so that a walk of many trees does not look for each

# Like git itself, reading relies on zlib's checksum. `audit verify` hashes every object.
pygit2.settings.enable_strict_hash_verification(False)


class Objects:
    """Safe to share between threads."""

    def __init__(self, repository: Path) -> None:
        self._repository = repository
        self._packs = repository / "objects" / "pack"
        self._packs_changed: int | None = None
        self._next_look = 0.0
        self._open: pygit2.Odb | None = None

    def content(self, object_id: str) -> bytes | None:
        return self._look_up(lambda objects: objects.read(object_id)[1])

    def size(self, object_id: str) -> int | None:
        return self._look_up(lambda objects: objects.read_header(object_id)[1])

    def _look_up(self, ask: Callable[[pygit2.Odb], T]) -> T | None:
        if time.monotonic() > self._next_look:
            self.release_old_packs()
        with suppress(KeyError, pygit2.GitError, OSError):  # a repack may have deleted a pack just now
            return ask(self._open or self._reopen())
        try:
            return ask(self._reopen())
        except KeyError:
            return None
        except (pygit2.GitError, OSError) as error:
            advice = "Check its rights, run `git fsck` there, or restore a backup."
            raise StoreError(f"Cannot read {self._repository}: {error}. {advice}") from None

    def _reopen(self) -> pygit2.Odb:
        self._open = opened = pygit2.Odb(str(self._repository / "objects"))
        return opened

    def release_old_packs(self) -> None:
        """An open pack keeps its disk space after it was deleted, and with it whatever an erasure took out."""
        self._next_look = time.monotonic() + _LOOK_SECONDS
        with suppress(FileNotFoundError):
            if (changed := self._packs.stat().st_mtime_ns) != self._packs_changed:
                self._packs_changed = changed
                self.close()

    def close(self) -> None:
        self._open = None
