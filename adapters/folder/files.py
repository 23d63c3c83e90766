"""Opens and lists below a root without following a symbolic link, so that nothing outside it can be read."""

import os
from pathlib import Path
from urllib.parse import quote_from_bytes, unquote_to_bytes

from mirror.errors import SourceError


def open_below(root: Path, path: str, flags: int) -> int:
    """Step by step, so that a folder swapped for a link since the listing leads nowhere."""
    try:
        descriptor = os.open(root, os.O_RDONLY | os.O_DIRECTORY)
    except OSError as error:
        raise root_failure(root, error) from None
    steps = path.split("/") if path else []
    for depth, name in enumerate(steps, 1):
        parent = descriptor
        try:
            descriptor = os.open(name, os.O_NOFOLLOW | (os.O_DIRECTORY if depth < len(steps) else flags), dir_fd=parent)
        finally:
            os.close(parent)
    return descriptor


def root_failure(root: Path, error: OSError) -> SourceError:
    return SourceError(f"Cannot open {root}: {error.strerror}; nothing was deleted. Mount it, or fix `path`.")


def entries(root: Path, folder: str) -> list[tuple[str, os.stat_result | OSError]]:
    found: list[tuple[str, os.stat_result | OSError]] = []
    descriptor = open_below(root, folder, os.O_DIRECTORY)
    try:
        for name in sorted(os.listdir(descriptor)):  # noqa: PTH208 - pathlib takes no descriptor
            try:
                found.append((name, os.stat(name, dir_fd=descriptor, follow_symlinks=False)))
            except FileNotFoundError:
                continue  # deleted since the listing
            except OSError as error:
                found.append((name, error))
    finally:
        os.close(descriptor)
    return found


def has_vanished(root: Path, folder: str) -> bool:
    try:
        (root / folder).lstat()
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    return False


def shown(name: str) -> str:
    return name if name.isascii() else os.fsencode(name).decode(errors="backslashreplace")


def id_of(path: str) -> str:
    """The path. One that is not UTF-8 is percent-encoded behind a slash, with which no relative path begins."""
    return path if shown(path) == path else "/" + quote_from_bytes(os.fsencode(path))


def path_of(item_id: str) -> str:
    return os.fsdecode(unquote_to_bytes(item_id[1:])) if item_id.startswith("/") else item_id
