"""`read`."""

import re
from bisect import bisect_right
from codecs import iterdecode
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import accumulate, count
from operator import add

from mirror.addresses import is_address
from mirror.errors import UsageError
from mirror.read.citations import Citer
from mirror.read.deadline import Deadline
from mirror.read.landmarks import landmarks
from mirror.read.locate import locate
from mirror.read.page import BUDGET, Page
from mirror.read.requests import Read
from mirror.read.sections import END, Span, find_page, find_section, show_outline
from mirror.read.view import Document, View
from mirror.store import names
from mirror.store.document import Header, header_of

_MOST_LINES = BUDGET // 8  # a line with no text takes that many characters
_PAGE_IN_ADDRESS = re.compile(r"#page=([1-9]\d{0,8})\Z")


class _Text:
    """A document's bytes, to pass over more than once. Only one that comes in a single chunk is held."""

    def __init__(self, view: View, document: Document) -> None:
        self._view = view
        self._blob = document.blob
        chunks = view.repo.chunks(document.blob)
        start = next(chunks)
        self.header: Header = header_of(start)
        self._whole = start if next(chunks, None) is None else None

    def __iter__(self) -> Iterator[bytes]:
        return iter([self._whole]) if self._whole else self._view.repo.chunks(self._blob)


def read(view: View, request: Read, page: Page, follow: Callable[[str], Document]) -> None:
    """`follow` finds the document that a link or an address names."""
    document = follow(request.path) if is_address(request.path) else _at_path(view, request.path, page)
    text = _Text(view, document)
    page.cite(*document)
    if is_address(request.path):
        page.note(document.path)
    if text.header.status != "ok":
        page.note(f"status: {text.header.status}")
    if text.header.flags:
        page.note(f"flags: {', '.join(text.header.flags)}")

    found = landmarks(document.path, text.header, text, view.deadline)
    line = request.offset if request.offset > 1 else None
    if request.outline:
        show_outline(document, found, request, page)
        return
    span = None
    if request.section is not None:
        span = find_section(found, request.section, line)
    elif number := request.page or (line is None and _page_in(request.path)):
        span = find_page(found, number, line)
    _show_lines(view, document, text, request, span, page)


def _at_path(view: View, path: str, page: Page) -> Document:
    document = view.document(path) or view.document(path + names.DOCUMENT) or locate(view, path)
    if isinstance(document, str):
        page.cite(document, None)
        raise UsageError(f"{document or '/'} is a folder. List it with ls.")
    return document


def _page_in(path: str) -> int:
    return int(match[1]) if is_address(path) and (match := _PAGE_IN_ADDRESS.search(path)) else 0


def _show_lines(view: View, document: Document, source: _Text, request: Read, span: Span | None, page: Page) -> None:
    first, skipped = max(request.offset, span.start.line if span else 1), request.column - 1
    text, total = _excerpt(iterdecode(source, "utf-8"), first, skipped, view.deadline)
    if first > total:
        page.found = False
        page.add(f"The document has {total} lines, so there is nothing at offset {first}.")
        return
    end = min(total, span.last if span else END)
    citer = Citer(document.path, source.header, source, view.deadline)
    page.add(citations=[citation := citer.at(first)])
    page.note(citer.in_words(citation))
    if span and source.header.transcribed:
        page.note("some of the document is transcribed")  # as the header would have said

    # A last line that the excerpt cuts short is never shown as whole: the excerpt is longer than a page.
    wanted = text.split("\n")[: min(request.limit, _MOST_LINES, end - first + 1)]
    numbered = list(map(add, map(_margin, count(first)), wanted))
    last = first - 1 + _how_many_fit(numbered, page.room)
    if last < first:
        shown = page.room - len(prefix := _margin(first)) - 1
        page.add(prefix + wanted[0][:shown])
        page.cite(*document, (first, first))
        page.cut(f"line {first} is longer; go on with offset={first} column={skipped + shown + 1}")
        return
    for citation in citer.pages_until(last):
        if not page.add(citations=[citation]):
            last = citation["line"] - 1
            break
    lines = numbered[: last - first + 1]
    # A part leaves out its blank lines, whose numbers would be much of its cost.
    page.add(*([line for at, line in enumerate(lines) if not at or wanted[at]] if span else lines))
    page.cite(*document, (first, last))
    if last < end:
        extent = f"this part ends at line {end}" if span else f"{total} lines in all"
        outline = ", which `outline` divides into sections and pages" if citer.has_landmarks else ""
        page.cut(f"{extent}{outline}; go on with offset={last + 1}")


@lru_cache(maxsize=4096)
def _margin(line: int) -> str:
    return f"{line:6}\t"


def _how_many_fit(lines: list[str], room: int) -> int:
    if sum(map(len, lines)) + len(lines) <= room:
        return len(lines)
    return bisect_right(list(accumulate(len(line) + 1 for line in lines)), room)


def _excerpt(chunks: Iterable[str], first: int, skipped: int, deadline: Deadline) -> tuple[str, int]:
    """A page's worth of text from a line on, less that line's first characters; and the number of all lines."""
    text, total = "", 0
    for chunk in chunks:
        lines_above, ends = first - 1 - total, chunk.count("\n")
        total += ends
        if lines_above <= ends and len(text) < BUDGET:
            rest = chunk.split("\n", lines_above)[-1] if lines_above > 0 else chunk
            line_end = rest.find("\n", 0, skipped)
            start = min(skipped, len(rest)) if line_end < 0 else line_end
            skipped = skipped - start if line_end < 0 else 0
            text += rest[start : start + BUDGET]
        deadline.check()
    return text, total
