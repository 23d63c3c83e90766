"""Lists a folder in full each cycle, and tells deletion from a share that is not there."""

import hashlib
import os
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress

from adapters.folder import files
from adapters.folder.settings import FolderSettings
from adapters.folder.walk import Walk, version_of
from mirror.errors import Changed, SourceError
from mirror.settings import private_files
from mirror.source import Context, Cursor, Event, Finding, Item, Known, Listed, Notice, Removed

_CHUNK = 1 << 20


class FolderSource:
    def __init__(self, settings: FolderSettings, context: Context) -> None:
        self._settings = settings
        self._root = settings.path
        self._own_files = [*private_files, *filter(None, [context.data_dir])]

    def changes(self, known: Known) -> Iterator[Event]:
        before = known.cursor(even_expired=True) or {}
        if self._settings.allow_empty or before.get("root") != str(self._root):
            before = {}
        walk = self._walk(before.get("mounts", ()))
        seen: set[str] = set()
        listing = hashlib.sha256()
        for item in walk.items():
            seen.add(item.id)
            listing.update(f"{item.id}\0{item.version}\0".encode())
            yield item
        # A folder that moved during the walk may have been seen twice. The old place must go, for the sake of rules.
        vanished = [folder for folder in walk.folders if files.has_vanished(self._root, folder)]
        # Last, because a root that was unmounted at any time until now has looked like a run of deletions.
        mount = self._require_the_share(known, before.get("mount", ""), saw_items=bool(seen))
        for folder in vanished:
            walk.unreadable.pop(folder, None)
            yield Removed("", files.id_of(folder))
        yield from _all_but_the_unreadable(known, seen, walk.unreadable) if walk.unreadable else [Listed()]
        if walk.links:
            yield Notice(f"Symbolic links are not followed; {walk.links} skipped.")
        remembered = {"root": str(self._root), "mount": mount, "mounts": sorted(walk.mounts)}
        yield Cursor("", {"listing": listing.hexdigest(), **remembered})

    def _walk(self, mounts_before: Iterable[str] = ()) -> Walk:
        return Walk(self._settings, self._own_files, mounts_before)

    def _require_the_share(self, known: Known, mount_before: str, *, saw_items: bool) -> str:
        """Returns the mount point that the root lies on."""
        root = self._root.resolve()
        mount = next(folder for folder in (root, *root.parents) if folder.is_mount())
        unmounted = root.is_relative_to(mount_before or mount) and len(str(mount)) < len(mount_before)
        empty = not (saw_items and any(self._walk().entries("")))
        if (empty or unmounted) and known.has_documents() and not self._settings.allow_empty:
            sign = "is empty" if empty else f"no longer lies on a file system mounted at {mount_before}"
            raise SourceError(
                f"{self._root} {sign}, so it may be unmounted; nothing was deleted."
                " Mount it, or set `allow_empty: true` once if that is meant."
            )
        return str(mount)

    def fetch(self, item: Item) -> Iterator[bytes]:
        try:
            # Without O_NONBLOCK, a pipe put in the file's place would hang the open.
            descriptor = files.open_below(self._root, files.path_of(item.id), os.O_NONBLOCK)
            try:
                _require_version(item, os.fstat(descriptor))
                if sys.platform == "linux":
                    with suppress(OSError):  # only a hint: the read reports any real fault
                        os.posix_fadvise(descriptor, 0, _CHUNK, os.POSIX_FADV_WILLNEED)
                    yield b""  # the other files of a batch are opened while the disk reads this one
                while chunk := os.read(descriptor, min(_CHUNK, (item.size or 0) + 1)):
                    yield chunk
                _require_version(item, os.fstat(descriptor))
            finally:
                os.close(descriptor)
        except (FileNotFoundError, NotADirectoryError):
            raise Changed from None
        except OSError as error:
            raise SourceError(f"The file cannot be read: {error.strerror}.") from None

    def check(self) -> Iterator[Finding]:
        if any(self._walk().entries("")) or self._settings.allow_empty:
            yield Finding(True, f"{self._root} can be listed.")
        else:
            yield Finding(False, f"{self._root} is empty. Mount it, put files there, or set `allow_empty: true`.")

    def close(self) -> None:
        """Nothing stays open."""


def _all_but_the_unreadable(known: Known, seen: set[str], unreadable: dict[str, str]) -> Iterator[Event]:
    documents = set(known.document_ids())
    unseen = (documents | {item_id for item_id, _ in known.refs("")}) - seen
    prefixes = tuple(f"{path}/" for path in unreadable)
    kept = {item_id for item_id in unseen if f"{files.path_of(item_id)}/".startswith(prefixes)}
    yield from (Removed("", item_id) for item_id in unseen - kept)
    for path, cause in list(unreadable.items())[:5]:
        text = f"Cannot list {files.shown(path)}: {cause}. What the mirror holds of it is kept."
        yield Notice(text, attention=True, stale=bool(kept & documents))


def _require_version(item: Item, status: os.stat_result) -> None:
    if not stat.S_ISREG(status.st_mode) or version_of(status) != item.version:
        raise Changed
