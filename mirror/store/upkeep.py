"""Keeps the repository quick. Nothing here drops an object or makes a reader wait."""

from contextlib import suppress

from mirror.errors import Busy
from mirror.store.layout import DataDir
from mirror.store.repo import Repo

IMPORTS = "imports"  # the lock that every running cycle shares

_MOST_PACKS = 24  # each cycle adds one, and each one slows every look-up
_LEFTOVERS = ("fast_import_crash_*", "objects/pack/tmp_*", "objects/pack/.tmp-*", "objects/pack/*.keep")


def tidy(data: DataDir, repo: Repo) -> None:
    """Does nothing while another process is at it."""
    with suppress(Busy), data.packs_lock(wait=False) as lock:
        if any(any(repo.path.glob(pattern)) for pattern in _LEFTOVERS):
            with suppress(Busy), data.lock(IMPORTS, busy="Objects are being written"):
                remove_leftovers(repo)
        if sum(1 for _ in repo.path.glob("objects/pack/pack-*.pack")) > _MOST_PACKS:
            # Merging only the small packs keeps the cost in step with the change, and needs no walk of history.
            repo.run("repack", "--geometric=2", "-d", "-n", "--quiet", "--threads=1", holding=lock)


def remove_leftovers(repo: Repo) -> None:
    """Of git processes that were killed. None may be writing."""
    for pattern in _LEFTOVERS:
        for file in repo.path.glob(pattern):
            file.unlink(missing_ok=True)
    for pack in repo.path.glob("objects/pack/pack-*.pack"):
        if not pack.with_suffix(".idx").exists():
            pack.unlink()
