"""Lists a folder in full each cycle. No symbolic link is followed, so nothing outside the root can be read."""

import hashlib
import os
import re
import stat
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from urllib.parse import quote_from_bytes, unquote_to_bytes

from adapters.folder.settings import FolderSettings
from mirror import clock, globs
from mirror.errors import Changed, SourceError
from mirror.source import INHERIT, Context, Cursor, Event, Finding, Item, Kind, Known, Listed, Notice, Removed

_LITTER = re.compile(
    r"~\$.*|\.~lock\..*#|~.*\.tmp|\._.*|\..*\.sw[px]|.*\.(?:crdownload|laccdb)|\.nfs[0-9a-f]+|\.fuse_hidden\w+"
    r"|thumbs\.db|ehthumbs\.db|desktop\.ini|\.ds_store|\.git|\.svn|\.hg|__macosx|@eadir|lost\+found"
    r"|\$recycle\.bin|#recycle|\.trash(?:es|-\d+)?|\.spotlight-v100|\.fseventsd|\.temporaryitems"
    r"|system volume information|[.~#]snapshots?|dfsrprivate",
    re.IGNORECASE | re.DOTALL,
)
_CHUNK = 1 << 20
_TICK_NS = 2 * 10**9  # the coarsest clock of a file system in use


@dataclass
class _Walk:
    mounts_before: list[str]
    mounts: list[str] = field(default_factory=list)
    unreadable: dict[str, str] = field(default_factory=dict)  # the cause, by path
    links: int = 0


class FolderSource:
    def __init__(self, settings: FolderSettings, context: Context) -> None:
        self._settings = settings
        self._root = settings.path
        self._own_data = context.data_dir
        patterns = [pattern.replace("\\", "/").rstrip("/") for pattern in settings.exclude]
        anywhere = [pattern.lstrip("/") if "/" in pattern else f"**/{pattern}" for pattern in patterns]
        self._excluded = re.compile("|".join(map(globs.translate, anywhere)) or "(?!)", re.IGNORECASE)

    def changes(self, known: Known) -> Iterator[Event]:
        walk = _Walk((known.cursor() or {}).get("mounts", []))
        seen: set[str] = set()
        listing = hashlib.sha256()
        for item in self._items(walk):
            seen.add(item.id)
            listing.update(f"{item.id}\0{item.version}\0".encode())
            yield item
        # A root that was swapped or unmounted meanwhile would have looked like a run of deletions.
        if not self._entries("") and known.has_documents() and not self._settings.allow_empty:
            raise SourceError(
                f"{self._root} is empty, so it may be unmounted; nothing was deleted."
                " Mount it, or set `allow_empty: true` if its files really are gone."
            )
        if walk.unreadable:
            kept = tuple(f"{path}/" for path in walk.unreadable)
            gone = [id for id, _ in known.refs("") if id not in seen and not f"{_path_of(id)}/".startswith(kept)]
            yield from (Removed("", item_id) for item_id in gone)
            for path, cause in list(walk.unreadable.items())[:5]:
                yield Notice(
                    f"Cannot list {_shown(path)}: {cause}. What the mirror holds of it is kept.", attention=True
                )
        else:
            yield Listed()
        if walk.links:
            yield Notice(f"Symbolic links are not followed; {walk.links} skipped.")
        yield Cursor("", {"listing": listing.hexdigest(), "mounts": sorted(walk.mounts)})

    def _items(self, walk: _Walk) -> Iterator[Item]:
        own_data = self._own_data and self._own_data.exists() and self._own_data.stat()
        folders: list[tuple[str, int | None]] = [("", None)]
        while folders:
            folder, device = folders.pop()
            for name, status in self._listable(folder, walk):
                path = f"{folder}/{name}" if folder else name
                if self._excluded.fullmatch(path):
                    continue
                if isinstance(status, OSError):
                    walk.unreadable[path] = status.strerror or "unknown error"
                elif stat.S_ISLNK(status.st_mode):
                    walk.links += 1
                elif stat.S_ISREG(status.st_mode):
                    yield _item(folder, path, name, status)
                elif stat.S_ISDIR(status.st_mode) and not (own_data and os.path.samestat(status, own_data)):
                    if status.st_dev != (device or self._root.stat().st_dev):
                        walk.mounts.append(path)
                    folders.append((path, status.st_dev))
                    yield _item(folder, path, name, None)

    def _listable(self, folder: str, walk: _Walk) -> list[tuple[str, os.stat_result | OSError]]:
        try:
            entries = self._entries(folder)
        except OSError as error:
            # Also when it has just vanished: the next listing says where it went.
            walk.unreadable[folder] = error.strerror or "unknown error"
            return []
        if (
            not entries
            and folder in walk.mounts_before
            and folder not in walk.mounts
            and not self._settings.allow_empty
        ):
            walk.mounts.append(folder)
            walk.unreadable[folder] = "it was a mount point and is now empty; mount it, or set `allow_empty: true`"
        return entries

    def _entries(self, folder: str) -> list[tuple[str, os.stat_result | OSError]]:
        entries: list[tuple[str, os.stat_result | OSError]] = []
        descriptor = self._open(folder, os.O_DIRECTORY)
        try:
            for name in sorted(os.listdir(descriptor)):  # noqa: PTH208 - pathlib takes no descriptor
                try:
                    if not _LITTER.fullmatch(name):
                        entries.append((name, os.stat(name, dir_fd=descriptor, follow_symlinks=False)))
                except FileNotFoundError:
                    continue  # deleted since the listing
                except OSError as error:
                    entries.append((name, error))
        except OSError as error:
            if not folder:
                raise self._root_failure(error) from None
            raise
        finally:
            os.close(descriptor)
        return entries

    def _open(self, path: str, flags: int) -> int:
        """Step by step from the root, so that a folder swapped for a link since the listing leads nowhere."""
        try:
            descriptor = os.open(self._root, os.O_RDONLY | os.O_DIRECTORY)
        except OSError as error:
            raise self._root_failure(error) from None
        steps = path.split("/") if path else []
        for remaining, name in zip(range(len(steps) - 1, -1, -1), steps, strict=True):
            parent = descriptor
            try:
                descriptor = os.open(name, os.O_NOFOLLOW | (os.O_DIRECTORY if remaining else flags), dir_fd=parent)
            finally:
                os.close(parent)
        return descriptor

    def _root_failure(self, error: OSError) -> SourceError:
        return SourceError(f"Cannot open {self._root}: {error.strerror}; nothing was deleted. Mount it, or fix `path`.")

    def fetch(self, item: Item) -> Iterator[bytes]:
        try:
            # Without O_NONBLOCK, a pipe put in the file's place would hang the open.
            with os.fdopen(self._open(_path_of(item.id), os.O_NONBLOCK), "rb", buffering=0) as file:
                _require_version(item, os.fstat(file.fileno()))
                while chunk := file.read(min(_CHUNK, (item.size or 0) + 1)):
                    yield chunk
                _require_version(item, os.fstat(file.fileno()))
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
            raise Changed from None
        except OSError as error:
            raise SourceError(f"The file cannot be read: {error.strerror}.") from None

    def check(self) -> Iterator[Finding]:
        entries = self._entries("")
        if entries or self._settings.allow_empty:
            yield Finding(True, f"{self._root} can be listed.")
        else:
            yield Finding(False, f"{self._root} is empty. Mount it, put files there, or set `allow_empty: true`.")

    def close(self) -> None:
        """Nothing stays open."""


def _item(folder: str, path: str, name: str, status: os.stat_result | None) -> Item:
    parent = _id_of(folder) if folder else None
    if status is None:
        return Item(id=_id_of(path), parent=parent, name=_shown(name), kind=Kind.FOLDER, access=INHERIT)
    # The change time catches an edit that kept size and date. One within the clock's tick could still hide another.
    racy = "+" if time.time_ns() - status.st_ctime_ns < _TICK_NS else ""
    return Item(
        id=_id_of(path),
        parent=parent,
        name=_shown(name),
        access=INHERIT,
        version=_version(status),
        probe=f"{status.st_ctime_ns}{racy}",
        modified=clock.iso(min(max(status.st_mtime, 0), 2**37)),
        size=status.st_size,
    )


def _version(status: os.stat_result) -> str:
    return f"{status.st_mtime_ns}-{status.st_size}"


def _require_version(item: Item, status: os.stat_result) -> None:
    if not stat.S_ISREG(status.st_mode) or _version(status) != item.version:
        raise Changed


def _shown(name: str) -> str:
    return name if name.isascii() else os.fsencode(name).decode(errors="backslashreplace")


def _id_of(path: str) -> str:
    """The path. One that is not UTF-8 is percent-encoded behind a slash, with which no relative path begins."""
    return path if _shown(path) == path else "/" + quote_from_bytes(os.fsencode(path))


def _path_of(item_id: str) -> str:
    return os.fsdecode(unquote_to_bytes(item_id[1:])) if item_id.startswith("/") else item_id
