"""The texts that a search has to look at: with the index those that match, and else all that the caller can see."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import tee
from typing import Any

from mirror.index.pieces import Damaged
from mirror.index.query import Query, query_for, stays_within_lines
from mirror.index.reader import Edition, Index, after_folder
from mirror.index.segment import Text
from mirror.read.locate import glob_filter, locate
from mirror.read.requests import Grep
from mirror.read.view import Document, View


@dataclass(slots=True)
class _Search:
    query: Query
    pattern: Any
    view: View
    passes: Callable[[str], bool]

    def first_match(self, lines: bytes, start: int) -> int | None:
        match = self.pattern.search(lines, start)
        return match.start() if match else None

    def wants(self, path: str, blob: str) -> bool:
        return self.view.document(path) == (path, blob) and self.passes(path)

    def skips_to(self, path: str) -> str | None:
        folder = self.view.absent_folder(path)
        return after_folder(folder) if folder else None


def candidates(view: View, index: Index, request: Grep, expression: str, pattern: Any) -> Iterator[Text]:
    """In path order. `pattern` is `expression` compiled."""
    place = locate(view, request.path)
    passes = glob_filter(request.glob, place if isinstance(place, str) else "")
    if isinstance(place, Document):
        yield from _from_git(view, [place] if passes(place.path) else [])
        return
    reached = ""
    if stays_within_lines(expression) and (edition := index.current()):
        search = _Search(query_for(expression, request.ignore_case), pattern, view, passes)
        try:
            for text in _from_index(edition, search, place):
                yield text
                reached = text.path
            return
        except Damaged as damage:
            index.discard(damage)
    yield from _from_git(view, (each for each in view.documents(place) if each.path > reached and passes(each.path)))


def _from_index(edition: Edition, search: _Search, folder: str) -> Iterator[Text]:
    view = search.view
    lacking = (
        document
        for document in view.documents(folder, unlike=edition.commit)
        if not edition.holds(*document) and search.passes(document.path)
    )
    for text in edition.search(search, folder, _from_git(view, lacking)):
        view.deadline.check()
        if text.blob:
            yield text


def _from_git(view: View, documents: Iterable[Document]) -> Iterator[Text]:
    documents, again = tee(documents)
    for document, data in zip(documents, view.repo.read_many(each.blob for each in again), strict=True):
        view.deadline.check()
        yield Text(*document, data)
