"""Opens and lists below a root without following a symbolic link, so that nothing outside it can be read."""

import os
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mirror.errors import SourceError


def _open_folder(root: Path, path: str) -> int:
    """Step by step, so that a folder swapped for a link since the listing leads nowhere."""
    try:
        descriptor = os.open(root, os.O_RDONLY | os.O_DIRECTORY)
    except OSError as error:
        raise root_failure(root, error) from None
    for name in path.split("/") if path else ():
        parent = descriptor
        try:
            descriptor = os.open(name, os.O_NOFOLLOW | os.O_DIRECTORY, dir_fd=parent)
        finally:
            os.close(parent)
    return descriptor


@contextmanager
def opened(root: Path, folder: str) -> Iterator[int]:
    descriptor = _open_folder(root, folder)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


class OpenFolder:
    """It stays open for as long as anybody holds it, so that the files of a batch share the way there."""

    def __init__(self, root: Path, path: str) -> None:
        self._descriptor = _open_folder(root, path)
        weakref.finalize(self, os.close, self._descriptor)

    def open(self, name: str) -> int:
        # Without O_NONBLOCK, a pipe put in the file's place would hang the open.
        return os.open(name, os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=self._descriptor)


def root_failure(root: Path, error: OSError) -> SourceError:
    return SourceError(f"Cannot open {root}: {error.strerror}; nothing was deleted. Mount it, or fix `path`.")


def version_of(status: os.stat_result) -> str:
    return f"{status.st_mtime_ns}-{status.st_size}"


def probe_of(status: os.stat_result) -> str:
    """The change time catches an edit that kept size and date, and the inode a file that took another's place."""
    return f"{status.st_ctime_ns}-{status.st_ino}"
