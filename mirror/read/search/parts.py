"""The caller's documents as search takes them: in parts, each a segment or a batch that was read from git."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Protocol

import numpy as np

from mirror.index.arrays import Mask
from mirror.index.reader import Edition
from mirror.index.text import Text, read_texts
from mirror.index.word_index import WordIndex
from mirror.index.word_writer import words_of
from mirror.read.candidates import unindexed
from mirror.read.deadline import OutOfTime
from mirror.read.view import View
from mirror.read.visible_rows import VisibleRows

_BATCH = 2**22  # bytes of text, and so the most work that is lost when time runs out
_SHARE_FOR_GIT = 0.6  # of the time, which leaves enough to rank what has been read


class Documents(Protocol):
    """In path order, and numbered by row."""

    @property
    def words(self) -> WordIndex: ...

    def entry(self, row: int) -> tuple[str, str]: ...

    def row_from(self, path: str) -> int: ...


class Part:
    """For one call. `visible` is by row."""

    def __init__(self, documents: Documents, visible: Mask) -> None:
        self.documents = documents
        self.words = documents.words
        self.visible = visible
        self.occurrences = lru_cache(maxsize=16)(self.words.occurrences)  # neighbouring terms share their words


class _Batch:
    def __init__(self, texts: list[Text], view: View) -> None:
        self.words = words_of(texts, view.deadline.check)
        self._entries = [(text.path, text.blob) for text in texts]

    def entry(self, row: int) -> tuple[str, str]:
        return self._entries[row]

    def row_from(self, path: str) -> int:
        return bisect_left(self._entries, (path, ""))


def parts_of(view: View, edition: Edition, visible_rows: VisibleRows) -> tuple[list[Part], bool]:
    """Also whether they hold all that the view shows."""
    shown = visible_rows.of(view, edition)
    parts = [Part(segment, rows.mask(segment)) for segment, rows in shown.rows.items()]
    if not shown.all_indexed:
        view = view.within(view.deadline.share(_SHARE_FOR_GIT))
        try:
            for texts in _in_batches(read_texts(view.repo, unindexed(view, edition, ""))):
                parts.append(Part(_Batch(texts, view), np.ones(len(texts), np.bool_)))
        except OutOfTime:
            return parts, False
    return parts, True


def _in_batches(texts: Iterable[Text]) -> Iterator[list[Text]]:
    batch, size = [], 0
    for text in texts:
        batch.append(text)
        size += len(text.data)
        if size >= _BATCH:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
