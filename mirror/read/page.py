"""An answer as it is put together: its lines within a budget, and the documents that they came from."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, takewhile
from typing import NotRequired, TypedDict, TypeVar

from mirror.store.log.chain import Reference

T = TypeVar("T")

BUDGET = 24_000  # characters, which leaves room for the last line

_CITATIONS_BUDGET = 40_000  # characters, which with the text stay within what harnesses take in one result
_EACH_CITATION = 70  # characters of JSON around its values
_LONGEST_NAME = 200


class Citation(TypedDict):
    """Where a passage begins."""

    path: str
    title: str
    line: int
    page: NotRequired[int]  # or the slide or sheet
    section: NotRequired[str]
    url: NotRequired[str]


def clipped(name: str) -> str:
    """A title or heading, on one short line."""
    line = " ".join(name.split())
    return line if len(line) <= _LONGEST_NAME else f"{line[:_LONGEST_NAME]}…"


class Page:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.notes: list[str] = []  # for the last line
        self.citations: list[Citation] = []
        self.truncated = False
        self.found = True
        self.room = BUDGET
        self._room_for_citations = _CITATIONS_BUDGET
        self._next_offset = 0
        self._served: dict[tuple[str, str | None, str | None], list[tuple[int, int]]] = {}

    def add(self, *lines: str, citations: Sequence[Citation] = ()) -> bool:
        """All of them, or if they do not fit, none. The first citations always fit."""
        size = sum(map(len, lines)) + len(lines)
        cited = sum([_EACH_CITATION + sum(map(len, map(str, each.values()))) for each in citations])
        if size > self.room or (citations and self.citations and cited > self._room_for_citations):
            return False
        self.room -= size
        self._room_for_citations -= cited
        self.lines += lines
        self.citations += citations
        return True

    def note(self, text: str) -> None:
        """For the last line. It may be long, so it is taken from the room for the other lines."""
        self.notes += [text] if text else []
        self.room -= len(text)

    def add_what_fits(self, lines: list[str]) -> int:
        """Returns how many did."""
        if self.add(*lines):
            return len(lines)
        return sum(1 for _ in takewhile(self.add, lines))

    def cite(
        self, path: str, blob: str | None, lines: tuple[int, int] | None = None, commit: str | None = None
    ) -> None:
        ranges = self._served.setdefault((path, blob, commit), [])
        if lines and ranges and lines[0] <= ranges[-1][1] + 1:
            ranges[-1] = (ranges[-1][0], lines[1])
        elif lines:
            ranges.append(lines)

    def cut(self, how_to_go_on: str) -> None:
        self.truncated = True
        self.notes.append(f"cut short: {how_to_go_on}")

    def window(self, results: Iterable[T], offset: int, limit: int) -> Iterator[T]:
        """Yields one page of results. If one then does not fit, say so with `overflow`, which ends the page."""
        self._next_offset = offset
        for result in islice(results, offset, None):
            if self._next_offset == offset + limit:
                self.overflow()
            if self.truncated:
                return
            yield result
            if self.truncated:
                return
            self._next_offset += 1

    def overflow(self) -> None:
        self.cut(f"go on with offset={self._next_offset}")

    def or_else(self, nothing: str, offset: int) -> None:
        """What an answer with no results says."""
        if not self.lines and not self.truncated:
            self.found = False
            self.add(f"Nothing at offset {offset} or beyond." if offset else nothing)

    @property
    def references(self) -> list[Reference]:
        return [Reference(path, blob, tuple(lines), commit) for (path, blob, commit), lines in self._served.items()]
