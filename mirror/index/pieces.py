"""A file of numbered pieces in which every read is checked, so that damage is an error and never an answer."""

import os
import secrets
import weakref
from array import array
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from isal.isal_zlib import crc32


class Damaged(Exception):
    """A file of the index is gone, or is not as it was written."""

    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} is missing or damaged")
        self.path = path


class FileInfo(NamedTuple):
    """What it takes to open a file, and to know it for the right one."""

    name: str
    table_at: int
    pieces: int
    checksum: int


def write_pieces(folder: Path, pieces: Iterable[bytes]) -> FileInfo:
    """Nothing is flushed to disk: a file that a power cut tore fails its checks like any other."""
    name = secrets.token_hex(8)
    # Each checksum runs on from the one before, so that one pass checks any number of pieces in a row.
    offsets, checksums = array("Q", [0]), array("Q", [0])
    with (folder / name).open("xb", buffering=2**18) as file:
        for piece in pieces:
            offsets.append(offsets[-1] + file.write(piece))
            checksums.append(crc32(piece, checksums[-1]))
        table = offsets + checksums
        file.write(table)
    return FileInfo(name, offsets[-1], len(offsets) - 1, crc32(table))


class Pieces:
    """Safe to share between threads. It is read and not mapped, since a mapped file that shrinks kills the process."""

    def __init__(self, folder: Path, info: FileInfo) -> None:
        self.path = folder / info.name
        try:
            self._file = os.open(self.path, os.O_RDONLY)
        except OSError as error:
            raise Damaged(self.path) from error
        weakref.finalize(self, os.close, self._file)
        table = array("Q", self._checked(info.table_at, 16 * (info.pieces + 1), 0, info.checksum))
        self.offsets, self._checksums = table[: info.pieces + 1], table[info.pieces + 1 :]

    def read(self, first: int, end: int) -> bytes:
        start = self.offsets[first]
        return self._checked(start, self.offsets[end] - start, self._checksums[first], self._checksums[end])

    def piece(self, number: int, after: int = 0) -> bytes:
        """`after` is how many pieces come before those that `number` counts."""
        return self.read(after + number, after + number + 1)

    def _checked(self, start: int, size: int, before: int, after: int) -> bytes:
        try:
            data = os.pread(self._file, size, start)
        except OSError as error:
            raise Damaged(self.path) from error
        if len(data) != size or crc32(data, before) != after:
            raise Damaged(self.path)
        return data
