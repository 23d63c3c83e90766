"""Makes the pieces of a word index, which `word_index` describes.

Python only cuts each document into passages. Their words are then handled by numpy, many documents at a time.
"""

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from urllib.parse import unquote

import numpy as np

from mirror.index.arrays import ranges
from mirror.index.sketches import Sketcher, can_be_a_copy
from mirror.index.text import Text, passages, titles
from mirror.index.vocabulary import GAP, NEW_PASSAGE, Vocabulary
from mirror.index.word_index import SPELLED_LENGTHS, UNDATED, WordIndex
from mirror.index.words import has_stems, stems_by_language
from mirror.store import names
from mirror.store.document import Header, header_of

_PAGE_ENTRIES, _PAGE_OCCURRENCES = 64, 2048
_BYTES_AT_ONCE = 2**18  # so that the temporary arrays stay in the processor's cache
_KEYS_AT_ONCE = 2**16
_WORDS_AT_ONCE = 4096  # between checks of the deadline
_NO_SKETCH = -1


class WordWriter:
    """For so many documents, of so many bytes in all. `check` is called often, and may raise to end the work."""

    def __init__(self, documents: int, size: int, check: Callable[[], None] = lambda: None) -> None:
        self._check = check
        self._vocabulary = Vocabulary(size)
        self._sketcher = Sketcher(documents)
        self._dates, self._first_passages, self._passage_starts = array("q"), array("I"), array("I")
        # A key has the word in its upper half and the occurrence in its lower, so that one sort orders both.
        self._keys = array("q")
        self._position = 0
        self._waiting: list[bytes] = []
        self._waiting_bytes = 0
        self._sketched_rows: list[int] = []  # for each waiting passage

    def add(self, text: Text, header: Header) -> None:
        row = len(self._dates) if can_be_a_copy(header, text.data) else _NO_SKETCH
        self._dates.append(_seconds(header.modified))
        self._first_passages.append(len(self._passage_starts) + len(self._waiting))
        self._add_passage(_label(text.path, titles(header, text.data)), _NO_SKETCH)
        for passage in passages(text.data):
            self._add_passage(text.data[passage], row)
        self._waiting[-1] += GAP

    def _add_passage(self, passage: bytes, sketched_row: int) -> None:
        if self._waiting_bytes > _BYTES_AT_ONCE:
            self._take_waiting()
        self._waiting.append(passage)
        self._waiting_bytes += len(passage)
        self._sketched_rows.append(sketched_row)

    def _take_waiting(self) -> None:
        self._check()
        vocabulary = self._vocabulary
        chunks = vocabulary.numbers(NEW_PASSAGE.join([b"", *self._waiting]))
        widths, counts, first_tokens, hashes = vocabulary.facts(chunks)
        ends = self._position + np.cumsum(widths)
        positions, begins_a_passage = ends - widths, chunks == vocabulary.new_passage
        self._passage_starts.frombytes(positions[begins_a_passage].astype(np.uint32).tobytes())
        keys = vocabulary.keys(ranges(first_tokens, counts)) + np.repeat(2 * positions, counts)
        self._keys.frombytes(keys.tobytes())
        rows = np.repeat(self._sketched_rows, np.diff(begins_a_passage.nonzero()[0], append=len(chunks)))
        sketched = (rows != _NO_SKETCH) & ~begins_a_passage & (chunks != vocabulary.gap)
        self._sketcher.add(hashes[sketched].astype(np.uint32), rows[sketched])
        self._position, self._waiting, self._waiting_bytes, self._sketched_rows = int(ends[-1]), [], 0, []

    def pieces(self) -> Iterator[bytes]:
        """Call it once, after the last document."""
        self._take_waiting()
        self._first_passages.append(len(self._passage_starts))
        self._passage_starts.append(self._position)
        words, ranks = self._vocabulary.words_in_order()
        del self._vocabulary
        keys = np.frombuffer(self._keys, np.int64)
        for start in range(0, len(keys), _KEYS_AT_ONCE):
            some = keys[start : start + _KEYS_AT_ONCE]
            some[:] = ranks.take(some >> 32) << 32 | some & 0xFFFFFFFF
        self._check()
        keys.sort()
        ends = np.searchsorted(keys, np.arange(1, len(words) + 1) << 32).tolist()
        pages = list(_pages(words, ends, self._check))

        yield from (table.tobytes() for table in (self._passage_starts, self._first_passages, self._dates))
        yield "\0".join(entries[0] for entries, _ in pages).encode()
        yield self._sketcher.sketches()
        by_length = defaultdict(list)
        for word in filter(str.isalpha, words):
            by_length[len(word)].append(word)
        yield from ("\0".join(by_length[length]).encode() for length in SPELLED_LENGTHS)
        for entries, bounds in pages:
            yield array("I", [len(entries), *bounds]).tobytes() + "\0".join(entries).encode()
            yield keys[bounds[0] : bounds[-1]].astype(np.uint32).tobytes()


def words_of(texts: list[Text], check: Callable[[], None] = lambda: None) -> WordIndex:
    """In memory. It is made by the same code as a stored one, which is why the answers are the same."""
    writer = WordWriter(len(texts), sum(len(text.data) for text in texts), check)
    for text in texts:
        writer.add(text, header_of(text.data))
    return WordIndex(list(writer.pieces()).__getitem__)


def _label(path: str, own_titles: list[str]) -> bytes:
    """The source's id is left out, since it would match all of the source's documents."""
    # Whether a name has a suffix can depend on a hidden document, so it must not count in a rank.
    _, *folders, name = map(unquote, names.SUFFIX.sub("", path).removesuffix(names.DOCUMENT).split("/"))
    return GAP.join(map(str.encode, [*folders, *dict.fromkeys([name, *own_titles]), ""]))


def _seconds(modified: str | None) -> int:
    try:
        time = datetime.fromisoformat(modified or "")
    except ValueError:
        return UNDATED
    return int(time.replace(tzinfo=time.tzinfo or UTC).timestamp())


def _pages(words: list[str], ends: list[int], check: Callable[[], None]) -> Iterator[tuple[list[str], list[int]]]:
    """Each page's entries and the bounds of their occurrences. A frequent word has a page to itself."""
    links: set[str] = set()
    for start in range(0, len(words), _WORDS_AT_ONCE):
        check()
        some = list(filter(has_stems, words[start : start + _WORDS_AT_ONCE]))
        for found in stems_by_language(some):
            links.update([f"{stem} {word}" for stem, word in zip(found, some, strict=True) if stem != word])
    word_ends = iter(ends)
    entries: list[str] = []
    bounds = [0]
    for entry in sorted([*words, *links]):
        end = bounds[-1] if " " in entry else next(word_ends)
        if entries and (len(entries) == _PAGE_ENTRIES or end - bounds[0] > _PAGE_OCCURRENCES):
            yield entries, bounds
            entries, bounds = [], bounds[-1:]
        entries.append(entry)
        bounds.append(end)
    if entries:
        yield entries, bounds
