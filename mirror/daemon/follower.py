"""`serve --follow`: keeps a replica's data folder at the commit and the statuses that the log's database names."""

import json
import logging
import socket
import threading
import time
from dataclasses import replace
from itertools import takewhile

from mirror.config import Config
from mirror.erase.history import prune
from mirror.errors import MirrorError, StoreError, UsageError
from mirror.index.indexer import Indexer
from mirror.index.update import purge_index
from mirror.store.following import Following
from mirror.store.git.fetch import fetch
from mirror.store.git.repo import REPLACE, Commit
from mirror.store.git.upkeep import IMPORTS, Packer, alone, remove_ref_locks, sweep
from mirror.store.git.writer import create_repo, move_main
from mirror.store.layout import DataDir, flush
from mirror.store.log.board import Bulletin
from mirror.store.log.place import leave_marker
from mirror.store.record import Store
from mirror.store.status import parse_status, withheld_marker, write_status

log = logging.getLogger(__name__)

POLL_SECONDS = 0.1

_UPSTREAM = "refs/mirror/upstream"  # the primary's `main`, which may be ahead of the log
_LOOK_SECONDS = 10  # between fetches when the log has nothing new
_RETRY_SECONDS = 1
_REPORT_SECONDS = 10


def prepare_replica(config: Config) -> None:
    data = DataDir(config.data_dir)
    if config.audit.database is None:
        raise UsageError("A replica needs the log on PostgreSQL. Set `audit.database`, here and on the primary.")
    name = f"{socket.gethostname()}:{data.root.absolute()}"
    if not data.following.exists():
        if data.repo.exists() or data.log.exists():
            raise UsageError(f"{data.root} is the data folder of a primary. Give the replica a `data_dir` of its own.")
        data.create()
        Following(name).write(data)
    elif (state := Following.parse(data.following.read_bytes())).name != name:
        replace(state, name=name).write(data)  # it may be a clone, whose copies an erasure must count apart
    leave_marker(data)
    create_repo(data)


class Follower:
    """Use it from one thread. Whatever it does or fails to do, the log refuses an answer from before a narrowing."""

    def __init__(self, store: Store, url: str, stop: threading.Event) -> None:
        assert store.log.board
        self._board = store.log.board
        self._data = store.data
        self._repo = store.repo
        self._url = url
        self._stop = stop
        self._indexer = Indexer(store, stop)
        self._packer = Packer(store.data, store.repo)
        self._state = Following.parse(store.data.following.read_bytes())
        self._adopted: Bulletin | None = None
        self._report_at = self._look_at = self._retry_at = 0.0
        self._fetch_error: StoreError | None = None
        self._close()
        remove_ref_locks(self._repo)
        sweep(self._data, self._repo)

    def step(self) -> None:
        """Raises if the replica is behind, or cannot look at its primary. It then answers only if that is safe."""
        try:
            bulletin = self._read_bulletin()
            self._catch_up(bulletin)
            self._check_safety(bulletin)
        except (MirrorError, OSError):
            self._close()
            raise
        self._note(replace(self._state, closed_at=None))
        if self._fetch_error:
            raise self._fetch_error

    def _read_bulletin(self) -> Bulletin:
        try:
            self._report_if_due()  # before the first fetch, so that no copy is unknown to an erasure
            return self._board.read()
        except MirrorError:
            self._look_at = self._retry_at = 0  # the primary may revoke meanwhile, and cannot say so
            raise

    def _report_if_due(self) -> None:
        if time.monotonic() >= self._report_at:
            self._board.report(self._state.name, self._state.erasure)
            self._report_at = time.monotonic() + _REPORT_SECONDS

    def _catch_up(self, bulletin: Bulletin) -> None:
        if bulletin.announced != self._state.announcement:
            self._close()
        if bulletin.head is None or bulletin.announced != bulletin.settled:
            raise StoreError("The primary has not finished a change of access. See that it runs, or sync it.")
        must_erase = bulletin.erasure not in (0, self._state.erasure)
        if must_erase or time.monotonic() >= self._look_at or self._after(bulletin.head) is None:
            self._fetch(replacements_too=must_erase)
        if bulletin != self._adopted or must_erase:
            if self._after(bulletin.head) is None:
                self._fetch_error = self._fetch_error or StoreError(
                    f"The URL of --follow lacks the commit {bulletin.head}. Let it name the primary's repo.git."
                )
            elif not (must_erase and self._fetch_error):
                self._adopt(bulletin, bulletin.head, must_erase=must_erase)

    def _check_safety(self, bulletin: Bulletin) -> None:
        head, upstream = self._repo.head(), self._repo.ref(_UPSTREAM)
        ahead = self._after(head)
        if ahead is None and upstream and all(commit.id != upstream for commit in self._repo.history(head)):
            self._note_erasure(None)  # what was fetched may hold what had been erased
            raise self._fetch_error or StoreError("The primary has another history than the log names. Sync it.")
        if bulletin.announced != self._state.announcement or bulletin.erasure not in (0, self._state.erasure):
            raise self._fetch_error or StoreError("It has not caught up yet.")
        if any(commit.narrows for commit in ahead or ()):
            raise StoreError("The primary has narrowed access, and not logged that yet. See that it runs, or sync it.")

    def _fetch(self, *, replacements_too: bool) -> None:
        if time.monotonic() < self._retry_at:
            return
        refspecs = [f"+refs/heads/main:{_UPSTREAM}", *[f"+{REPLACE}*:{REPLACE}*"] * replacements_too]
        try:
            with self._data.lock(IMPORTS, shared=True):
                fetch(self._repo, self._url, refspecs, self._stop)
            self._fetch_error = None
        except StoreError as error:
            self._fetch_error, self._retry_at = error, time.monotonic() + _RETRY_SECONDS
            sweep(self._data, self._repo)
        self._look_at = time.monotonic() + _LOOK_SECONDS

    def _after(self, commit: str) -> list[Commit] | None:
        """The fetched commits that follow this one. None if it is not among them."""
        if (upstream := self._repo.ref(_UPSTREAM)) == commit:
            return []
        if upstream is None or not self._repo.has(commit):
            return None
        later = list(takewhile(lambda each: each.id != commit, self._repo.history(upstream)))
        return later if later[-1].parent else None

    def _adopt(self, bulletin: Bulletin, head: str, *, must_erase: bool) -> None:
        """As on the primary, `main` moves before a status calls its source fresh."""
        data, repo = self._data, self._repo
        repo.check_format(head)
        if head != repo.head():
            with data.commit_lock():
                move_main(repo, head, repo.head())
        sources = json.loads(bulletin.sources)
        for file in data.state.glob("*.status"):
            if file.stem not in sources:
                file.unlink()
        for source, told in sources.items():
            write_status(data, source, parse_status(told["status"]))
            marker = withheld_marker(data, source)
            marker.touch() if told["withheld"] else marker.unlink(missing_ok=True)
        if must_erase:
            self._erase_copies()
        flush(data.state, *data.state.glob("*.status"))
        self._note(replace(self._state, announcement=bulletin.announced))
        self._note_erasure(bulletin.erasure)
        self._adopted = bulletin
        self._indexer.start()
        self._packer.start()

    def _erase_copies(self) -> None:
        with alone(self._data) as packs_lock:
            self._repo.run("pack-refs", "--all", holding=packs_lock)  # where a short id is looked up
            prune(self._repo, packs_lock)
            purge_index(self._data, lambda blob: not self._repo.has(blob))
        log.info("This replica's copies are clear of all that has been erased.")

    def _note_erasure(self, erasure: int | None) -> None:
        if erasure != self._state.erasure:
            self._note(replace(self._state, erasure=erasure))
            self._report_at = 0

    def _close(self) -> None:
        if self._state.closed_at is None:
            self._note(replace(self._state, closed_at=time.time()))

    def _note(self, state: Following) -> None:
        if state != self._state:
            state.write(self._data)
            self._state = state
