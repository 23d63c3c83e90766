"""One file of the index: documents in path order, with their text, its trigrams and its words.

Its pieces are the blocks of text, a bitmap for each slot, the pages of blob ids and paths, each document's first block,
the first path of each page, the table of addresses, and then those of the word index. A block is whole lines of one
document, so that grep can leave out a hidden document without reading it.

A segment with little text has no slots and no word index. Grep scans it as fast, and a search works its words out on
first use. That spares a small cycle most of its indexing.
"""

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from functools import cache, cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol

from mirror.index.addresses import rows_with
from mirror.index.pieces import Damaged, FileInfo, Pieces
from mirror.index.text import Text
from mirror.index.trigram_query import TrigramQuery
from mirror.store.git.writer import blob_id

if TYPE_CHECKING:
    from mirror.index.word_index import WordIndex

PAGE = 256  # documents

_FIRST_RUN, _LONGEST_RUN = 4, 256  # blocks scanned at once


class SegmentInfo(NamedTuple):
    file: FileInfo
    documents: int
    blocks: int
    slots: int

    @property
    def has_words(self) -> bool:
        """Only a segment that is too small for trigrams lacks them."""
        return self.slots > 0


class Scan(Protocol):
    """What grep looks for."""

    trigrams: TrigramQuery

    def first_match(self, lines: bytes, start: int) -> int | None: ...

    def wants(self, path: str, blob: str) -> bool: ...


class Segment:
    """Safe to share between threads. Anything may raise `Damaged`. A row is a document's number in the segment."""

    def __init__(self, folder: Path, info: SegmentInfo) -> None:
        self.info = info
        self._pieces = Pieces(folder, info.file)
        self.path = self._pieces.path
        self.size = self._pieces.offsets[info.blocks]
        self._pages_at = info.blocks + info.slots
        self._contents_at = self._pages_at + -(-info.documents // PAGE)
        *self._first_paths, self._last_path = self._pieces.piece(self._contents_at + 1).decode().split("\0")
        self._pages: dict[int, tuple[str, list[str]]] = {}

    @cached_property
    def words(self) -> "WordIndex":
        from mirror.index.word_index import WordIndex  # numpy is slow to load, and a grep does not need it
        from mirror.index.word_writer import words_of

        if self.info.has_words:
            return WordIndex(partial(self._pieces.piece, after=self._contents_at + 3))
        lines = self._pieces.read(0, self.info.blocks)
        return words_of([self._text(row, lines, 0) for row in range(self.info.documents)])

    @cached_property
    def first_blocks(self) -> "array[int]":
        """By row, and then the number of blocks."""
        return array("I", self._pieces.piece(self._contents_at))

    @cached_property
    def _addresses(self) -> "array[int]":
        return array("Q", self._pieces.piece(self._contents_at + 2))

    def entries_at(self, address_key: str) -> Iterator[tuple[str, str]]:
        """The documents that may have this address."""
        return map(self.entry, rows_with(self._addresses, address_key))

    def overlaps(self, start: str, end: str) -> bool:
        return start <= self._last_path and end > self._first_paths[0]

    def row_of(self, path: str, blob: str) -> int | None:
        if not self._first_paths[0] <= path <= self._last_path:
            return None
        row = self.row_from(path)
        return row if self.entry(row) == (path, blob) else None

    def row_from(self, path: str) -> int:
        """The first whose path is this one or a later one."""
        if path > self._last_path:
            return self.info.documents
        page = bisect_right(self._first_paths, path) - 1
        return page * PAGE + bisect_left(self._page(page)[1], path) if page >= 0 else 0

    def entry(self, row: int) -> tuple[str, str]:
        """The path and the blob."""
        page, line = divmod(row, PAGE)
        blobs, paths = self._page(page)
        return paths[line], blobs[40 * line : 40 * line + 40]

    def entries(self) -> Iterator[tuple[str, str]]:
        """Of every row. Unlike `entry`, it keeps none in memory."""
        for blobs, paths in map(self._read_page, range(len(self._first_paths))):
            yield from ((path, blobs[40 * line : 40 * line + 40]) for line, path in enumerate(paths))

    def size_of(self, row: int) -> int:
        first, after = self.first_blocks[row : row + 2]
        return self._pieces.offsets[after] - self._pieces.offsets[first]

    def grep(self, scan: Scan, start: str, end: str, allowed: int = -1) -> Iterator[Text]:
        """The wanted documents that match, from one path up to another, in order.

        `allowed` has a bit for each block that may be read, laid out as in a slot's bitmap.

        Ahead of each read it yields the path that it has come to, with no blob. Segments that are merged thus keep in
        step, and none works on what the page will not reach.
        """
        if not self.overlaps(start, end):
            return
        yield Text(max(start, self._first_paths[0]), "", b"")
        if not (candidates := self._candidates(scan.trigrams, allowed)):
            return
        firsts, offsets, reach = self.first_blocks, self._pieces.offsets, _FIRST_RUN
        block, stop = firsts[self.row_from(start)], firsts[self.row_from(end)]
        while (block := candidates.find("1", block, stop)) >= 0:
            yield Text(self.entry(bisect_right(firsts, block) - 1)[0], "", b"")
            after = block + len(candidates[block : min(block + reach, stop)].partition("0")[0])
            lines, base = self._pieces.read(block, after), offsets[block]
            while block < after:
                if (match := scan.first_match(lines, offsets[block] - base)) is None or match == len(lines):
                    block = after
                    break
                row = bisect_right(firsts, bisect_right(offsets, base + match, block, after) - 1) - 1
                if scan.wants(*self.entry(row)):
                    yield self._text(row, lines, base)
                block = firsts[row + 1]
            reach = min(2 * reach, _LONGEST_RUN)

    def _candidates(self, query: TrigramQuery, allowed: int) -> str:
        """A digit for each block, 1 where it may hold a match. Empty if none does."""
        blocks, slots = self.info.blocks, self.info.slots
        padding = -blocks % 8
        found = allowed & (1 << blocks + padding) - 1
        if slots:
            bitmap: Callable[[int], int] = cache(lambda slot: int.from_bytes(self._pieces.piece(slot % slots, blocks)))
            found = query.narrow(found, bitmap)
        return f"{found >> padding:0{blocks}b}" if found else ""

    def _text(self, row: int, at_hand: bytes, base: int) -> Text:
        first, after = self.first_blocks[row : row + 2]
        start, end = self._pieces.offsets[first] - base, self._pieces.offsets[after] - base
        data = at_hand[start:end] if start >= 0 and end <= len(at_hand) else self._pieces.read(first, after)
        path, blob = self.entry(row)
        if blob_id(data) != blob:
            raise Damaged(self.path)
        return Text(path, blob, data)

    def _page(self, number: int) -> tuple[str, list[str]]:
        if (page := self._pages.get(number)) is None:
            page = self._pages[number] = self._read_page(number)
        return page

    def _read_page(self, number: int) -> tuple[str, list[str]]:
        blobs, *paths = self._pieces.piece(number, self._pages_at).decode().split("\0")
        return blobs, paths
