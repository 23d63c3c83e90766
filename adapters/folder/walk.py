"""One walk through the folder."""

import os
import re
import stat
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from adapters.folder import files
from adapters.folder.settings import FolderSettings
from mirror import clock, globs
from mirror.source import INHERIT, Item, Kind

_LITTER = re.compile(
    r"~\$.*|\.~lock\..*#|~.*\.tmp|\._.*|\..*\.sw[px]|.*\.(?:crdownload|laccdb)|\.nfs[0-9a-f]+|\.fuse_hidden\w+"
    r"|thumbs\.db|ehthumbs\.db|desktop\.ini|\.ds_store|\.git|\.svn|\.hg|__macosx|@eadir|lost\+found"
    r"|\$recycle\.bin|#recycle|\.trash(?:es|-\d+)?|\.spotlight-v100|\.fseventsd|\.temporaryitems"
    r"|system volume information|[.~#]snapshots?|dfsrprivate",
    re.IGNORECASE | re.DOTALL,
)
_MIRRORED = (stat.S_IFREG, stat.S_IFDIR)
_TICK_NS = 2 * 10**9  # the coarsest clock of a file system in use


def version_of(status: os.stat_result) -> str:
    return f"{status.st_mtime_ns}-{status.st_size}"


def _excluding(pattern: str) -> str:
    anywhere = not re.search(r"[/\\].", pattern.strip())
    return globs.translate("**/" * anywhere + "/".join(globs.config_steps(pattern)))


class Walk:
    def __init__(self, settings: FolderSettings, own_files: Iterable[Path], mounts_before: Iterable[str] = ()) -> None:
        self._root = settings.path
        self._excluded = re.compile("|".join(map(_excluding, settings.exclude)) or "(?!)")
        self._own: set[tuple[int, int]] = set()
        for path in own_files:
            with suppress(OSError):  # what is not there cannot be mirrored
                self._own.add((path.stat().st_dev, path.stat().st_ino))
        self._mounts_before = set(mounts_before)
        self.mounts: list[str] = []
        self.folders: list[str] = []
        self.unreadable: dict[str, str] = {}  # the cause, by path
        self.links = 0

    def items(self) -> Iterator[Item]:
        try:
            waiting = [("", self._root.stat().st_dev)]
        except OSError as error:
            raise files.root_failure(self._root, error) from None
        while waiting:
            folder, device = waiting.pop()
            for path, status in self.entries(folder):
                if stat.S_ISREG(status.st_mode):
                    yield _item(folder, path, status)
                    continue
                self.folders.append(path)
                yield _item(folder, path, None)
                if status.st_dev != device or path in self._mounts_before:
                    self.mounts.append(path)
                if status.st_dev == device and path in self._mounts_before:
                    self.unreadable[path] = "it is no longer a mount point; mount it, or set `allow_empty: true` once"
                else:
                    waiting.append((path, status.st_dev))

    def entries(self, folder: str) -> Iterator[tuple[str, os.stat_result]]:
        """The files and folders in it that are to be mirrored."""
        try:
            found = files.entries(self._root, folder)
        except OSError as error:
            if not folder:
                raise files.root_failure(self._root, error) from None
            self.unreadable[folder] = error.strerror or "unknown error"
            return
        for name, status in found:
            path = f"{folder}/{name}" if folder else name
            if _LITTER.fullmatch(name) or self._excluded.fullmatch(globs.loose(path)):
                continue
            if isinstance(status, OSError):
                self.unreadable[path] = status.strerror or "unknown error"
            elif stat.S_ISLNK(status.st_mode):
                self.links += 1
            elif stat.S_IFMT(status.st_mode) in _MIRRORED and (status.st_dev, status.st_ino) not in self._own:
                yield path, status


def _item(folder: str, path: str, status: os.stat_result | None) -> Item:
    item_id, parent = files.id_of(path), files.id_of(folder) if folder else None
    name = files.shown(path.rpartition("/")[2])
    if status is None:
        return Item(id=item_id, parent=parent, name=name, kind=Kind.FOLDER, access=INHERIT)
    # The change time catches an edit that kept size and date. One within the clock's tick could still hide another.
    racy = "+" if time.time_ns() - status.st_ctime_ns < _TICK_NS else ""
    return Item(
        id=item_id,
        parent=parent,
        name=name,
        access=INHERIT,
        version=version_of(status),
        probe=f"{status.st_ctime_ns}{racy}",
        modified=clock.iso(min(max(status.st_mtime, 0), 2**37)),
        size=status.st_size,
    )
