"""Where each word occurs in a run of documents. It holds no statistics, since those depend on who asks.

Positions count words through all of the documents. A document's first passage is its label, which is its path and its
titles. An occurrence is stored as twice its position, plus one if it is two words joined over a hyphen.

The pieces are the four tables that `WordIndex` opens with, the sketches, the words of each length, and then two for
each page of the dictionary: its entries, and their occurrences. An entry is a word, or a stem followed by a blank and
one of its forms.
"""

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from mirror.index.arrays import Integers
from mirror.index.sketches import BUCKETS, Sketches
from mirror.index.words import are_forms_of_one_word, stems

UNDATED = -(2**62)
SPELLED_LENGTHS = range(3, 32)  # of the words that are kept for spelling suggestions

_TABLES = 5
_FIRST_PAGE = _TABLES + len(SPELLED_LENGTHS)


class WordIndex:
    """Safe to share between threads. `piece` gives what `WordWriter.pieces` yielded, by number. A row is a document."""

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
