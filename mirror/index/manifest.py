"""The list of the index's segments. Replacing it is the one step by which the index changes."""

import json
import zlib
from dataclasses import dataclass, field
from pathlib import Path

import Stemmer

from mirror.index.pieces import Damaged, FileInfo
from mirror.index.segment import SegmentInfo
from mirror.store.layout import DataDir, write_atomically

MANIFEST = "manifest"

_FORMAT = 4  # an index of any other is rebuilt; raise it when words or passages change too


def index_folder(data: DataDir) -> Path:
    return data.cache / "index"


@dataclass(slots=True)
class Manifest:
    """Every document of `commit` is in one of the segments. Each has a bit set for every row that the commit holds."""

    commit: str | None = None
    segments: dict[SegmentInfo, int] = field(default_factory=dict)

    def write(self, folder: Path) -> None:
        segments = [[*info, f"{live:x}"] for info, live in self.segments.items()]
        body = json.dumps([self.commit, segments]).encode()
        write_atomically(folder / MANIFEST, _heading(body) + b"\n" + body)

    @classmethod
    def parse(cls, folder: Path, stored: bytes) -> "Manifest":
        if not stored:
            return cls()
        heading, _, body = stored.partition(b"\n")
        if heading != _heading(body):
            raise Damaged(folder / MANIFEST)
        commit, segments = json.loads(body)
        return cls(commit, {SegmentInfo(FileInfo(*file), *counts): int(live, 16) for file, *counts, live in segments})


def stored_manifest(folder: Path) -> bytes:
    """Empty where there is no index."""
    try:
        return (folder / MANIFEST).read_bytes()
    except FileNotFoundError:
        return b""
    except OSError as error:
        raise Damaged(folder / MANIFEST) from error


def _heading(body: bytes) -> bytes:
    """The stemmers' release is in it, since the stored stems must be those that a query gets."""
    return f"{_FORMAT} {Stemmer.version()} {zlib.crc32(body):08x}".encode()
