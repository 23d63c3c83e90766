"""Writes documents from git into new segments, which `segment` describes."""

from array import array
from bisect import bisect_left
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from itertools import accumulate, chain
from pathlib import Path
from typing import NamedTuple

from mirror.index.addresses import numbers_of
from mirror.index.forks import map_in_forks
from mirror.index.pieces import write_pieces
from mirror.index.segment import PAGE, SegmentInfo
from mirror.index.text import Text
from mirror.index.trigrams import SLOTS, Bitmaps
from mirror.store.document import header_of
from mirror.store.git.repo import Repo

MOST_BYTES = 2**26
MOST_DOCUMENTS = 2**16  # which bounds a writer's memory where documents are as small as rows

_FEWEST_SLOTS = 1024
_FEW_BYTES = 2**17  # a segment this small gets neither trigrams nor words
_WORTH_TWO_CORES = 2**21  # bytes


class Stored(NamedTuple):
    """A document in git."""

    path: str
    blob: str
    size: int


Written = Generator[SegmentInfo, None, None]


def write_segments(folder: Path, repo: Repo, documents: Iterable[Stored]) -> Written:
    """The documents are in path order."""
    return (_write(folder, repo, some) for some in _runs(documents, 1))


def write_segments_in_pairs(folder: Path, repo: Repo, documents: Iterable[Stored]) -> Written:
    """As `write_segments`, on two cores. It forks, so no other thread of this process may be at work."""
    import mirror.index.word_writer  # noqa: F401 - here once, and not in each process

    def write(some: list[Stored]) -> SegmentInfo:
        with closing(Repo(repo.path)) as own:
            return _write(folder, own, some)

    return map_in_forks(write, chain.from_iterable(map(_halves, _runs(documents, 2))), processes=2)


def _runs(documents: Iterable[Stored], segments: int) -> Iterator[list[Stored]]:
    """Each but the last fills so many segments."""
    run, size = [], 0
    for document in documents:
        run.append(document)
        size += document.size
        if size >= segments * MOST_BYTES or len(run) >= segments * MOST_DOCUMENTS:
            yield run
            run, size = [], 0
    if run:
        yield run


def _halves(run: list[Stored]) -> Iterator[list[Stored]]:
    sizes = list(accumulate(document.size for document in run))
    middle = bisect_left(sizes, sizes[-1] / 2) + 1 if sizes[-1] >= _WORTH_TWO_CORES else len(run)
    return filter(None, (run[:middle], run[middle:]))


def _write(folder: Path, repo: Repo, documents: list[Stored]) -> SegmentInfo:
    """It holds one document's text at a time."""
    size = sum(document.size for document in documents)
    # Two slots for each byte of a block. Short documents make short blocks, for which fewer slots do.
    slots = min(max(2 << (size // len(documents)).bit_length(), _FEWEST_SLOTS), SLOTS)
    block_size, slots = slots // 2, slots if size > _FEW_BYTES else 0
    first_blocks = array("I", [0])

    def pieces() -> Iterator[bytes]:
        bitmaps, addresses, blocks, words = Bitmaps(slots), array("Q"), 0, None
        if slots:
            from mirror.index.word_writer import WordWriter  # numpy is slow to load

            words = WordWriter(len(documents), size)
        for row, (path, blob, _) in enumerate(documents):
            header = header_of(data := repo.read(blob))
            addresses.extend(numbers_of(header, row))
            if words:
                words.add(Text(path, blob, data), header)
            for block in _blocks(data, block_size):
                bitmaps.add(block)
                blocks += 1
                yield block
            first_blocks.append(blocks)
        yield from bitmaps
        del bitmaps
        for first in range(0, len(documents), PAGE):
            paths, blobs, _ = zip(*documents[first : first + PAGE], strict=True)
            yield "\0".join(["".join(blobs), *paths]).encode()
        yield first_blocks.tobytes()
        yield "\0".join(document.path for document in [*documents[::PAGE], documents[-1]]).encode()
        yield array("Q", sorted(addresses)).tobytes()
        yield from words.pieces() if words else ()

    file = write_pieces(folder, pieces())
    return SegmentInfo(file, len(documents), first_blocks[-1], slots)


def _blocks(data: bytes, about: int) -> Iterator[bytes]:
    start, step = 0, len(data) // max(round(len(data) / about), 1)
    while start < len(data):
        end = data.find(b"\n", start + step) + 1 or len(data)
        yield data[start:end]
        start = end
