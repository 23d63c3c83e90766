"""The distinct chunks of a run of text, by number, and the words that each one holds."""

from array import array
from collections import defaultdict
from itertools import count, islice
from zlib import crc32

import numpy as np

from mirror.index.arrays import Integers
from mirror.index.words import spaced, tokens_of, width_of

# Two marks for the text, which UTF-8 never holds. Each is a chunk with no word.
NEW_PASSAGE = b"\xff"
GAP = b"\xfe"  # takes up a position, so that no phrase runs from a label or a document into the next

_BLANK = ord(" ")
_REMEMBERED = 16  # bytes of the longest chunk that the table of recent ones can hold
_MOST_SLOT_BITS = 18
# By a chunk's length, what counts of its first eight bytes and of its next eight.
_MASKS = np.array([[256 ** min(max(n - skip, 0), 8) - 1 for n in range(_REMEMBERED + 1)] for skip in (0, 8)], np.uint64)
_FACTORS = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xC2B2AE3D27D4EB4F)
_FACTS = 4


class Vocabulary:
    """For about `size` bytes of text.

    A dictionary would take longer over each chunk than all the rest of indexing. So numpy first looks for all chunks
    at once in a table of recent ones, which holds their very bytes, and the dictionary gets only what is not there.
    """

    def __init__(self, size: int) -> None:
        self._chunks: defaultdict[bytes, int] = defaultdict(count().__next__)
        self._words: defaultdict[str, int] = defaultdict(count().__next__)
        self.new_passage, self.gap = self._chunks[NEW_PASSAGE], self._chunks[GAP]
        self._facts = array("q", [0, 0, 0, 0, 1, 0, 0, 0])  # of these two
        self._keys = array("q")
        self._slot_bits = min((size >> 6 | 1).bit_length(), _MOST_SLOT_BITS)
        self._recent = np.zeros((2**self._slot_bits, 3), np.uint64)  # a chunk's bytes in two halves, and its number

    def numbers(self, text: bytes) -> Integers:
        """Of each chunk in turn."""
        text = spaced(text).replace(NEW_PASSAGE, b" %b " % NEW_PASSAGE).replace(GAP, b" %b " % GAP)
        text = b" %b " % text + b" " * _REMEMBERED
        is_blank = np.frombuffer(text, np.uint8) == _BLANK
        edges = (is_blank[1:] != is_blank[:-1]).nonzero()[0] + 1
        starts, ends = edges[::2], edges[1::2]
        lengths = ends - starts
        eight_bytes_at = np.ndarray(len(text) - 7, "<u8", text, strides=(1,))
        first = eight_bytes_at[starts] & _MASKS[0].take(lengths, mode="clip")
        second = eight_bytes_at[starts + 8] & _MASKS[1].take(lengths, mode="clip")
        slots = ((first * _FACTORS[0] + second * _FACTORS[1]) >> 64 - self._slot_bits).astype(np.intp)

        found = self._recent.take(slots, axis=0)
        numbers: Integers = found[:, 2].astype(np.intp)
        missed = ((found[:, 0] != first) | (found[:, 1] != second) | (lengths > _REMEMBERED)).nonzero()[0]
        places = zip(starts[missed].tolist(), ends[missed].tolist(), strict=True)
        numbers[missed] = [self._chunks[text[start:end]] for start, end in places]
        short = missed[lengths[missed] <= _REMEMBERED]
        short = short[np.unique(slots[short], return_index=True)[1]]  # one for each slot
        self._recent[slots[short]] = np.column_stack([first[short], second[short], numbers[short].astype(np.uint64)])
        self._take_new_chunks_apart()
        return numbers

    def _take_new_chunks_apart(self) -> None:
        words, keys, facts = self._words, self._keys, self._facts
        new = list(islice(reversed(self._chunks), len(self._chunks) - len(facts) // _FACTS))
        for chunk in reversed(new):
            tokens = tokens_of(chunk)
            facts.extend((width_of(tokens), len(tokens), len(keys), crc32(chunk)))
            for word, position, width in tokens:
                keys.append(words[word] << 32 | 2 * position + width - 1)

    def facts(self, numbers: Integers) -> Integers:
        """Four rows: how many positions each chunk takes up, how many tokens it has, the first of these, and a hash."""
        return np.frombuffer(self._facts, np.int64).reshape(-1, _FACTS).take(numbers, axis=0).T

    def keys(self, tokens: Integers) -> Integers:
        """The word's number in the upper half, and in the lower its occurrence, counted from the chunk's start."""
        return np.frombuffer(self._keys, np.int64).take(tokens)

    def words_in_order(self) -> tuple[list[str], Integers]:
        """With each word's place in that order, by its number."""
        words = sorted(self._words)
        return words, np.argsort(np.fromiter(map(self._words.__getitem__, words), np.int64))
