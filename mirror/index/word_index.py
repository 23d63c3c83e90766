"""Where each word occurs in a run of documents. It holds no statistics, since those depend on who asks.

Positions count words through all of the documents. A document's first passage is its label, which is its path and its
titles. An occurrence is stored as twice its position, plus one if it is two words joined over a hyphen.

The pieces are the four tables that `WordIndex` opens with, the sketches, the words of each length, and then two for
each page of the dictionary: its entries, and their occurrences. An entry is a word, or a stem followed by a blank and
one of its forms.
"""

import re
from array import array
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from functools import cached_property
from itertools import count
from urllib.parse import unquote

import numpy as np

from mirror.index.arrays import Integers, ranges
from mirror.index.sketches import BUCKETS, Sketches, can_be_a_copy, sketch, word_hashes
from mirror.index.text import Text, passages, titles
from mirror.index.words import are_forms_of_one_word, chunks, has_stems, stems, stems_by_language, tokens_of, width_of
from mirror.store import names
from mirror.store.document import header_of

UNDATED = -(2**62)
SPELLED_LENGTHS = range(3, 32)  # of the words that are kept for spelling suggestions

_TABLES = 5
_FIRST_PAGE = _TABLES + len(SPELLED_LENGTHS)
_PAGE_ENTRIES, _PAGE_OCCURRENCES = 64, 2048
_GAP = b""  # takes up a position, so that no phrase runs from a label or a document into the next
_AT_ONCE = 2**20  # chunks, which bounds the temporary arrays
_WORDS_AT_ONCE = 4096  # between checks of the deadline
# Whether a name has this suffix can depend on a hidden document, so it must not count in a rank.
_DUPLICATE_SUFFIX = re.compile(r"~[0-9a-f]{12}")


def word_pieces(texts: Iterable[Text], check: Callable[[], None] = lambda: None) -> Iterator[bytes]:
    """`check` is called often, and may raise to end the work."""
    numbers: defaultdict[bytes, int] = defaultdict(count().__next__)
    stream, passage_starts, first_passages, dates = array("I"), array("I"), array("I"), array("q")
    bodies: list[slice] = []  # of the stream; empty for a document that gets no sketch
    for path, _, data in texts:
        header = header_of(data)
        dates.append(_seconds(header.modified))
        first_passages.append(len(passage_starts))
        passage_starts.append(len(stream))
        stream.extend(map(numbers.__getitem__, _label(path, titles(header, data))))
        body_start = len(stream)
        for passage in passages(data):
            check()
            passage_starts.append(len(stream))
            stream.extend(map(numbers.__getitem__, chunks(data[passage])))
        bodies.append(slice(body_start, len(stream) if can_be_a_copy(header, data) else body_start))
        stream.append(numbers[_GAP])
    first_passages.append(len(passage_starts))
    passage_starts.append(len(stream))

    words, positions, occurrences, ends = _invert(numbers, np.frombuffer(stream, np.uint32), check)
    pages = list(_pages(words, ends, check))
    yield positions[np.frombuffer(passage_starts, np.uint32)].tobytes()
    yield from (first_passages.tobytes(), dates.tobytes(), "\0".join(entries[0] for entries, _ in pages).encode())
    hashes, by_position = word_hashes(numbers), np.frombuffer(stream, np.uint32)
    yield b"".join(sketch(hashes[by_position[body]]) for body in bodies)
    by_length = defaultdict(list)
    for word in filter(str.isalpha, words):
        by_length[len(word)].append(word)
    yield from ("\0".join(by_length[length]).encode() for length in SPELLED_LENGTHS)
    for entries, bounds in pages:
        yield array("I", [len(entries), *bounds]).tobytes() + "\0".join(entries).encode()
        yield occurrences[bounds[0] : bounds[-1]].tobytes()


def _label(path: str, own_titles: list[str]) -> list[bytes]:
    """The source's id is left out, since it would match all of the source's documents."""
    _, *folders, name = (
        unquote(step) for step in _DUPLICATE_SUFFIX.sub("", path).removesuffix(names.DOCUMENT).split("/")
    )
    steps = [*folders, *dict.fromkeys([name, *own_titles])]
    return [chunk for step in steps for chunk in (*chunks(step.encode()), _GAP)]


def _seconds(modified: str | None) -> int:
    try:
        time = datetime.fromisoformat(modified or "")
    except ValueError:
        return UNDATED
    return int(time.replace(tzinfo=time.tzinfo or UTC).timestamp())


def _invert(
    distinct: Iterable[bytes], stream: Integers, check: Callable[[], None]
) -> tuple[list[str], Integers, Integers, list[int]]:
    """From the chunks by number: the words in order, each chunk's position, the occurrences, and each word's last."""
    numbers: defaultdict[str, int] = defaultdict(count().__next__)
    token_words, token_offsets, token_counts, widths = (array("I") for _ in range(4))
    for chunk in distinct:
        check()
        tokens = tokens_of(chunk)
        for word, position, width in tokens:
            token_words.append(numbers[word])
            token_offsets.append(2 * position + width - 1)
        token_counts.append(len(tokens))
        widths.append(width_of(tokens) if chunk != _GAP else 1)
    words = sorted(numbers)
    ranks = np.argsort(np.array([numbers[word] for word in words], np.int64))
    # A key has the word's rank in its upper half and the occurrence in its lower, so that one sort orders both.
    token_keys = ranks[np.asarray(token_words)] << 32 | np.asarray(token_offsets)
    counts = np.asarray(token_counts, np.int64)
    first_tokens = np.cumsum(counts) - counts
    positions = np.zeros(len(stream) + 1, np.uint32)
    np.cumsum(np.asarray(widths)[stream], out=positions[1:])
    keys, filled = np.empty(np.asarray(token_counts)[stream].sum(), np.int64), 0
    for start in range(0, len(stream), _AT_ONCE):
        check()
        some = stream[start : start + _AT_ONCE]
        found = token_keys[ranges(first_tokens[some], counts[some])]
        keys[filled : filled + len(found)] = found + np.repeat(2 * positions[start : start + len(some)], counts[some])
        filled += len(found)
    keys.sort()
    ends = np.searchsorted(keys, np.arange(1, len(words) + 1) << 32).tolist()
    return words, positions, keys.astype(np.uint32), ends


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


class WordIndex:
    """Safe to share between threads. `piece` gives what `word_pieces` yielded, by number. A row is a document."""

    def __init__(self, piece: Callable[[int], bytes]) -> None:
        self._piece = piece
        self.passage_starts = np.frombuffer(piece(0), np.uint32)
        self.first_passages = np.frombuffer(piece(1), np.uint32).astype(np.intp)  # and one past the last
        self.dates = np.frombuffer(piece(2), np.int64)
        self._first_entries = piece(3).decode().split("\0") if piece(3) else []
        self.passage_counts = np.diff(self.first_passages)
        self.row_of_passage = np.repeat(np.arange(len(self.dates), dtype=np.int32), self.passage_counts)
        # A passage is ranked as if it began with the label.
        lengths, labels = np.diff(self.passage_starts), self.first_passages[:-1]
        self.passage_lengths = lengths + np.repeat(lengths[labels], self.passage_counts)
        self.passage_lengths[labels] = lengths[labels]
        self.lengths = np.diff(self.passage_starts[self.first_passages])

    @cached_property
    def sketches(self) -> Sketches:
        return np.frombuffer(self._piece(4), np.uint8).reshape(-1, BUCKETS)

    def passages_at(self, positions: Integers) -> Integers:
        return np.searchsorted(self.passage_starts, positions, "right") - 1

    def words_of_length(self, length: int) -> list[str]:
        stored = self._piece(_TABLES + SPELLED_LENGTHS.index(length)) if length in SPELLED_LENGTHS else b""
        return stored.decode().split("\0") if stored else []

    def occurrences(self, word: str, *, inflected: bool = True) -> Integers:
        """In order."""
        pages = _Pages(self._piece, self._first_entries)
        forms = {word}
        for stem in set(stems(word) if inflected else ()):
            entries = pages.entries_between(stem, f"{stem}!")  # the stem itself, and with a blank after it
            forms.update(entry.rpartition(" ")[2] for entry in entries)
        found = [pages.occurrences(form) for form in forms if are_forms_of_one_word(word, form)]
        return found[0] if len(found) == 1 else np.sort(np.concatenate(found), kind="stable")


class _Pages:
    """The dictionary for one look-up, which mostly comes back to the same page."""

    def __init__(self, piece: Callable[[int], bytes], first_entries: list[str]) -> None:
        self._piece = piece
        self._first_entries = first_entries
        self._read: dict[int, tuple[list[str], array[int]]] = {}

    def entries_between(self, start: str, end: str) -> Iterator[str]:
        for number in range(
            max(bisect_right(self._first_entries, start) - 1, 0), bisect_left(self._first_entries, end)
        ):
            entries, _ = self._page(number)
            yield from entries[bisect_left(entries, start) : bisect_left(entries, end)]

    def occurrences(self, word: str) -> Integers:
        if (number := bisect_right(self._first_entries, word) - 1) >= 0:
            entries, bounds = self._page(number)
            if entries[line := bisect_right(entries, word) - 1] == word:
                of_page = np.frombuffer(self._piece(_FIRST_PAGE + 2 * number + 1), np.uint32)
                return of_page[bounds[line] - bounds[0] : bounds[line + 1] - bounds[0]]
        return np.empty(0, np.uint32)

    def _page(self, number: int) -> tuple[list[str], "array[int]"]:
        if number not in self._read:
            stored = self._piece(_FIRST_PAGE + 2 * number)
            text_at = 4 * (array("I", stored[:4])[0] + 2)
            self._read[number] = stored[text_at:].decode().split("\0"), array("I", stored[4:text_at])
        return self._read[number]
