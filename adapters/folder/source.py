"""Lists a folder, or the parts that file events name, and tells deletion from a share that is not there."""

import json
import os
import stat
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from weakref import WeakValueDictionary

from adapters.filetree.addresses import with_addresses
from adapters.filetree.check import sample
from adapters.filetree.parts import Parts, WantedIn, all_of_it
from adapters.filetree.paths import path_of
from adapters.folder import files
from adapters.folder.mounts import Mounts, digest
from adapters.folder.permissions import Permissions
from adapters.folder.settings import FolderSettings
from adapters.folder.walk import RACY, Walk, unreadable_permissions
from adapters.folder.watcher import Watcher
from mirror.errors import Changed, SourceError
from mirror.settings import private_files
from mirror.source import EVERYTHING, Context, Event, Finding, Item, Known, Memo, Notice, Removed, Signal

_CHUNK = 1 << 20
_CHECKED = 20_000  # entries
_MOUNTS = "mounts"


class FolderSource:
    def __init__(self, settings: FolderSettings, context: Context) -> None:
        self._settings = settings
        self._context = context
        self._root = settings.path
        self._mirrors_permissions = settings.permissions == "mirror"
        self._watcher: Watcher | None = None
        self._has_walked = False
        self._open_folders = WeakValueDictionary[str, files.OpenFolder]()

    def changes(self, known: Known) -> Iterator[Event]:
        self._has_walked = True
        mounts, watcher = self._mounts(known), self._watcher
        walk = self._walk(mounts)
        yield from self._items(known, walk, mounts)
        yield from walk.survey.conclude(known, self._read_under(), self._context.max_staleness)
        yield from walk.notices()
        yield from walk.survey.skips.counts()
        if walk.survey.gaps:
            mounts.keep_all()
        yield Memo(_MOUNTS, sorted(mounts.remembered) or None)
        if watcher:
            watcher.drop_the_rest()

    def signals(self, ended: threading.Event) -> Iterator[Signal | Notice]:
        if sys.platform != "linux":
            return iter([Notice("Changes wait for the schedule, since folders are watched only on Linux.")])
        self._watcher = Watcher(self._settings.exclude)
        return chain([EVERYTHING] if self._has_walked else [], self._watcher.signals(ended))  # a walk sets the watches

    def changes_in(self, known: Known, signals: frozenset[Signal]) -> Iterator[Event]:
        mounts, parts = self._mounts(known), Parts(known, signals)
        walk = self._walk(mounts, parts.wanted_in)
        yield from self._items(known, walk, mounts)
        yield from parts.conclude(walk.survey)
        yield Memo(_MOUNTS, sorted(mounts.remembered.union(known.memo(_MOUNTS) or ())) or None)

    def _mounts(self, known: Known) -> Mounts:
        return Mounts(self._mounts_before(known) if known.has_documents() and not self._settings.allow_empty else [])

    def _items(self, known: Known, walk: Walk, mounts: Mounts) -> Iterator[Event]:
        self._open_folders = WeakValueDictionary()  # one of them may have been replaced
        self._require_the_share(known, walk, mounts)
        if refusal := self._refusal(mounts):
            # In a cycle that fails, a tombstone closes its document and deletes nothing.
            yield from (Removed("", item_id) for item_id in known.document_ids())
            raise SourceError(refusal)
        yield from with_addresses(walk.items(), self._settings.url)
        amendments = list(with_addresses(walk.second_look(), self._settings.url))
        # Again, because a root that was unmounted at any time until now has looked like a run of deletions.
        self._require_the_share(known, walk, mounts)
        yield from amendments

    def _walk(self, mounts: Mounts, wanted_in: WantedIn = all_of_it) -> Walk:
        permissions = None
        if self._mirrors_permissions:
            permissions = Permissions(self._settings.identities, logins_are_callers=not self._context.verifies_callers)
        watch = self._watcher.watch if self._watcher else None
        own_files = [*private_files, *filter(None, [self._context.data_dir])]
        return Walk(self._settings, permissions, mounts, own_files, wanted_in, watch)

    def _read_under(self) -> dict[str, str]:
        settings = {"root": str(self._root)}
        if self._mirrors_permissions:
            mapping = [self._settings.identities, self._context.verifies_callers]
            settings["identities"] = digest(json.dumps(mapping, sort_keys=True))
        return settings

    def _mounts_before(self, known: Known) -> list[str]:
        cursor = known.cursor(even_expired=True) or {}
        if cursor.get("root") == str(self._root) and "mount" in cursor:  # data of format 1 names them here
            points = [cursor["mount"], *(self._root.resolve() / path for path in cursor["mounts"])]
            return [digest(str(point)) for point in points]
        return list(known.memo(_MOUNTS) or ())

    def _require_the_share(self, known: Known, walk: Walk, mounts: Mounts) -> None:
        empty, lost = walk.root_is_empty(), self._lost_mount_point(mounts)
        if (empty or lost) and known.has_documents() and not self._settings.allow_empty:
            sign = f"no longer lies on a file system mounted at {lost}" if lost else "is empty"
            raise SourceError(
                f"{self._root} {sign}, so it may be unmounted; nothing was deleted."
                " Mount it, or set `allow_empty: true` once if that is meant."
            )

    def _lost_mount_point(self, mounts: Mounts) -> Path | None:
        with files.opened(self._root, "") as descriptor:
            point = mounts.of(descriptor).point
        root = self._root.resolve()
        for folder in [root, *root.parents][:-1]:
            is_mount_point = str(folder) == point or folder.is_mount()
            if mounts.is_lost(str(folder), is_mount_point=is_mount_point):
                return folder
            if is_mount_point:
                break
        return None

    def _refusal(self, mounts: Mounts) -> str | None:
        with files.opened(self._root, "") as descriptor:
            mount = mounts.of(descriptor)
            if self._mirrors_permissions and mount.hides_permissions(descriptor):
                return f"{self._root} is closed to all readers: {unreadable_permissions(mount)}."
        return None

    def fetch(self, item: Item) -> Iterator[bytes]:
        above, _, name = path_of(item.id).rpartition("/")
        try:
            if (folder := self._open_folders.get(above)) is None:
                folder = self._open_folders[above] = files.OpenFolder(self._root, above)
            descriptor = folder.open(name)
            try:
                yield from self._read(item, descriptor)
            finally:
                os.close(descriptor)
        except (FileNotFoundError, NotADirectoryError):
            raise Changed from None
        except OSError as error:
            raise SourceError(f"The file cannot be read: {error.strerror}.") from None

    def _read(self, item: Item, descriptor: int) -> Iterator[bytes]:
        self._require_as_listed(item, os.fstat(descriptor))
        if sys.platform == "linux":
            with suppress(OSError):  # only a hint: the read reports any real fault
                os.posix_fadvise(descriptor, 0, _CHUNK, os.POSIX_FADV_WILLNEED)
            yield b""  # the other files of a batch are opened while the disk reads this one
        while chunk := os.read(descriptor, min(_CHUNK, (item.size or 0) + 1)):
            yield chunk
        self._require_as_listed(item, os.fstat(descriptor))

    def _require_as_listed(self, item: Item, status: os.stat_result) -> None:
        if not stat.S_ISREG(status.st_mode) or files.version_of(status) != item.version:
            raise Changed
        # Another file of the same size and date may have other permissions. Where those are ignored, the file system
        # may be one that makes up its inode numbers.
        if self._mirrors_permissions and files.probe_of(status) != item.probe.removesuffix(RACY):
            raise Changed

    def check(self) -> Iterator[Finding]:
        mounts = Mounts([])
        walk = self._walk(mounts)
        if walk.root_is_empty() and not self._settings.allow_empty:
            yield Finding(False, f"{self._root} is empty. Mount it, put files there, or set `allow_empty: true`.")
        elif refusal := self._refusal(mounts):
            yield Finding(False, refusal)
        else:
            yield from sample(str(self._root), walk, _CHECKED)

    def close(self) -> None:
        """The watcher ends with its signals."""
