"""Brings the index up to the head, at a cost that follows the change."""

import heapq
import logging
import math
import os
import shutil
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import closing
from pathlib import Path

from mirror.errors import Busy, Stopped
from mirror.index.manifest import MANIFEST, Manifest, index_folder, stored_manifest
from mirror.index.pieces import Damaged
from mirror.index.segment import Segment, SegmentInfo
from mirror.index.segment_writer import (
    MOST_BYTES,
    MOST_DOCUMENTS,
    Stored,
    Written,
    write_segments,
    write_segments_in_pairs,
)
from mirror.index.vectors import keep_only_current_vectors
from mirror.store import names
from mirror.store.git.repo import Repo
from mirror.store.layout import DataDir

log = logging.getLogger(__name__)

_LOCK = "index"
_PURGE_LOCK = "index-purge"  # while it is held, a writer gives way
_BYTES_FOR_A_CHANGE = 32  # what marking a row counts for against `most_bytes`, since a removal has no text


class TooMuchText(Exception):
    """The update needs more than `most_bytes`. What it had finished stands."""


def update_index(
    data: DataDir,
    repo: Repo,
    stop: threading.Event | None = None,
    most_bytes: float = math.inf,
    *,
    may_fork: bool = False,
) -> None:
    """Never waits for another writer, who looks at the head again when done.

    It raises `Stopped` once `stop` is set, or an erasure waits for it.
    """
    indexed = None
    while indexed != repo.head():
        try:
            with data.lock(_LOCK, busy="The search index is being written"):
                indexed = repo.head()
                try:
                    _Update(data, repo, stop, most_bytes, may_fork).advance_to(indexed)
                except (Damaged, FileNotFoundError) as error:
                    log.warning("The search index is being built afresh: %s.", error)
                    _remove(index_folder(data))
                    _Update(data, repo, stop, most_bytes, may_fork).advance_to(indexed)
        except Busy:
            return


def purge_index(data: DataDir, is_erased: Callable[[str], bool]) -> None:
    """Removes each segment that holds an erased blob, and all vectors but those of today's documents.

    Call it after history has been rewritten. Searches scan what is missing until the next update has indexed it.
    """
    folder = index_folder(data)
    with data.lock(_PURGE_LOCK), data.lock(_LOCK):
        try:
            segments = Manifest.parse(folder, stored_manifest(folder)).segments
            clean = [
                info for info in segments if not any(is_erased(blob) for _, blob in Segment(folder, info).entries())
            ]
        except Damaged:
            clean = []
        if clean:
            # The index's commit is gone. With none, the next update finds and marks the rows that are left.
            Manifest(None, dict.fromkeys(clean, 0)).write(folder)
        _remove(folder, but={MANIFEST, *(info.file.name for info in clean)} if clean else ())
    keep_only_current_vectors(data)


def _remove(folder: Path, but: Collection[str] = ()) -> None:
    if not folder.exists():
        return
    for file in folder.iterdir():
        if file.name not in but and file.is_file() and not file.is_symlink():
            os.truncate(file, 0)  # a server may hold it open
            file.unlink(missing_ok=True)
    if not but:
        shutil.rmtree(folder)


class _Update:
    def __init__(
        self, data: DataDir, repo: Repo, stop: threading.Event | None, most_bytes: float, may_fork: bool
    ) -> None:
        self._write_new = write_segments_in_pairs if may_fork else write_segments
        self._data = data
        self._folder = folder = index_folder(data)
        self._bytes_left = most_bytes
        self._repo = repo
        self._stop = stop
        self._manifest = Manifest.parse(folder, stored_manifest(folder))
        self._segments = {info: Segment(folder, info) for info in self._manifest.segments}

    def advance_to(self, head: str) -> None:
        manifest = self._manifest
        if manifest.commit != head:
            if manifest.commit and self._repo.find(manifest.commit) is None:
                raise Damaged(self._folder / MANIFEST)  # it is of another history
            self._folder.mkdir(parents=True, exist_ok=True)
            self._sweep()
            live = dict(manifest.segments)
            new = self._within_limits(self._mark_changes(head, live))
            for info in self._opened(self._write_new(self._folder, self._repo, new)):
                live[info] = _all_rows(info)
                if _is_large(self._segments[info]):
                    # Kept in case this run goes no further: the next finds these rows, and marks them then.
                    manifest.segments[info] = 0
                    manifest.write(self._folder)
            manifest.commit, manifest.segments = head, live
            manifest.write(self._folder)
        self._merge()
        self._sweep()

    def _mark_changes(self, head: str, live: dict[SegmentInfo, int]) -> Iterator[Stored]:
        """Marks the rows that have come and gone, and yields the documents that have no row."""
        repo, commit, segments = self._repo, self._manifest.commit, list(self._segments.values())
        for change in repo.diff(commit and repo.commit(commit).tree, repo.commit(head).tree):
            if not change.path.endswith(names.DOCUMENT) or change.path.startswith("."):
                continue
            self._spend(_BYTES_FOR_A_CHANGE)
            held = False
            for each in segments:
                if change.old and (row := each.row_of(change.path, change.old)) is not None:
                    live[each.info] &= ~(1 << row)
                if change.new and (row := each.row_of(change.path, change.new)) is not None:
                    live[each.info] |= 1 << row
                    held = True
            if change.new and not held:
                yield Stored(change.path, change.new, repo.size(change.new))

    def _opened(self, written: Written) -> Iterator[SegmentInfo]:
        with closing(written):
            for info in written:
                self._give_way_to_a_purge()
                self._segments[info] = Segment(self._folder, info)
                yield info

    def _within_limits(self, documents: Iterator[Stored]) -> Iterator[Stored]:
        """A segment that has been begun is finished. That is soon on a thread, and a child process is killed."""
        for document in documents:
            if self._stop and self._stop.is_set():
                raise Stopped("The search index was left for the next cycle.")
            self._spend(document.size)
            yield document

    def _spend(self, size: int) -> None:
        self._bytes_left -= size
        if self._bytes_left < 0:
            raise TooMuchText

    def _give_way_to_a_purge(self) -> None:
        try:
            with self._data.lock(_PURGE_LOCK, busy="The search index is being purged"):
                return
        except Busy as error:
            raise Stopped(str(error)) from None

    def _merge(self) -> None:
        """Rewrites segments that are mostly outdated, and small ones once they outweigh the next in size by half.

        So three of a size are merged, and the two halves of one load are not.
        """
        live = self._manifest.segments
        chosen = {info for info, rows in live.items() if 2 * rows.bit_count() < info.documents}
        small = sorted(
            (each for each in self._segments.values() if each.info not in chosen and not _is_large(each)),
            key=lambda each: each.size,
        )
        smaller = 0
        for count, each in enumerate(small, 1):
            if 3 * each.size <= 2 * smaller:
                chosen.update(merged.info for merged in small[:count])
            smaller += each.size
        if chosen:
            documents = heapq.merge(*(_stored(self._segments[info], live.pop(info)) for info in chosen))
            written = write_segments(self._folder, self._repo, self._within_limits(documents))
            live.update((info, _all_rows(info)) for info in self._opened(written))
            self._manifest.write(self._folder)

    def _sweep(self) -> None:
        """Removes what was merged, and what a killed writer left."""
        kept = {MANIFEST, *(info.file.name for info in self._manifest.segments)}
        for file in self._folder.iterdir():
            if file.name not in kept:
                file.unlink(missing_ok=True)


def _is_large(each: Segment) -> bool:
    return 2 * each.size >= MOST_BYTES or 2 * each.info.documents >= MOST_DOCUMENTS


def _all_rows(info: SegmentInfo) -> int:
    return (1 << info.documents) - 1


def _stored(segment: Segment, rows: int) -> Iterator[Stored]:
    for row, bit in enumerate(reversed(f"{rows:b}")):
        if bit == "1":
            yield Stored(*segment.entry(row), segment.size_of(row))
