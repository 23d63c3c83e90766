"""A sketch of a document's text, by which near copies are found without reading them.

It is a MinHash of every three words in a row: their hashes fall into buckets, and a byte of each bucket's lowest is
kept. Two sketches agree in about the share of buckets that the documents have of those runs in common.
"""

import re

import numpy as np
from numpy.typing import NDArray

from mirror.index.arrays import Integers, Mask
from mirror.store.document import Header, body_of

Sketches = NDArray[np.uint8]  # a row for each document; zero stands for an empty bucket

BUCKETS = 64
_BUCKET_SHIFT = 26
_FEWEST_WORDS = 12
_SHARED = 0.7  # which allows about one changed word in sixteen
_FIRST, _SECOND, _THIRD = np.uint32(0x9E3779B1), np.uint32(0x85EBCA77), np.uint32(0xC2B2AE3D)
_EMPTY = np.uint32(2**32 - 1)
_MARKER = re.compile("⟦[^⟧\n]*⟧")


def can_be_a_copy(header: Header, document: bytes) -> bool:
    """Not a database's row, and not a document of which we have little but our own markers, such as an unread scan."""
    if header.sha256 is None or header.status not in ("ok", "partial"):
        return False
    return header.status == "ok" or 2 * len(_MARKER.sub("", body := body_of(document))) > len(body)


class Sketcher:
    """Makes the sketches of so many documents."""

    def __init__(self, documents: int) -> None:
        self._lowest = np.full(documents * BUCKETS, _EMPTY)
        self._words = np.zeros(documents, np.int64)
        self._last_hashes: NDArray[np.uint32] = np.empty(0, np.uint32)
        self._last_rows: Integers = np.empty(0, np.int64)

    def add(self, hashes: NDArray[np.uint32], rows: Integers) -> None:
        """The next words' hashes, and the document of each. A document may go on in the next call."""
        np.add.at(self._words, rows, 1)
        hashes, rows = np.concatenate([self._last_hashes, hashes]), np.concatenate([self._last_rows, rows])
        runs = hashes[:-2] * _FIRST + hashes[1:-1] * _SECOND + hashes[2:] * _THIRD
        runs[rows[:-2] != rows[2:]] = _EMPTY
        np.minimum.at(self._lowest, rows[2:] * BUCKETS + (runs >> _BUCKET_SHIFT), runs)
        self._last_hashes, self._last_rows = hashes[-2:], rows[-2:]

    def sketches(self) -> bytes:
        """Call it once, after the last words."""
        lowest = self._lowest.reshape(-1, BUCKETS)
        filled: Mask = (lowest != _EMPTY) & (self._words >= _FEWEST_WORDS)[:, None]
        lowest %= 255
        return np.where(filled, lowest.astype(np.uint8) + 1, 0).tobytes()


def are_near(sketches: Sketches, one: Sketches) -> Mask:
    shared = np.count_nonzero((sketches == one) & (one > 0), axis=1)
    near: Mask = (shared > 0) & (shared >= _SHARED * np.count_nonzero(sketches | one, axis=1))
    return near
