"""`grep`."""

import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from mirror import globs
from mirror.errors import UsageError
from mirror.index.reader import Index
from mirror.index.text import Text
from mirror.read.candidates import candidates
from mirror.read.citations import Citer
from mirror.read.deadline import Deadline
from mirror.read.line_pattern import LinePattern
from mirror.read.page import Page
from mirror.read.requests import Grep
from mirror.read.table_headers import TableHeaders
from mirror.read.view import View
from mirror.store.document import header_of

if TYPE_CHECKING:
    from mirror.read.visible_rows import VisibleRows

_WIDTH = 1000  # characters shown of one line


class Hit(NamedTuple):
    text: Text
    number: int
    start: int  # of the line, in the text
    match: int


def grep(view: View, index: Index, request: Grep, page: Page, visible_rows: "VisibleRows | None" = None) -> None:
    if "\n" in request.pattern or (not request.fixed and re.search(r"(?<!\\)(?:\\\\)*\\n", request.pattern)):
        raise UsageError("A match cannot span lines. Take the line break out of the pattern, and use `context`.")
    expression = globs.literal(request.pattern) if request.fixed else request.pattern
    pattern = LinePattern(expression, view.deadline, ignore_case=request.ignore_case)
    texts = candidates(view, index, visible_rows, request, pattern)
    if request.output == "content":
        hits = (hit for text in texts for hit in _hits(pattern, text))
        _show_lines(page.window(hits, request.offset, request.limit), pattern, request.context, page, view.deadline)
    else:
        matching = (text for text in texts if any(_hits(pattern, text)))
        for text in page.window(matching, request.offset, request.limit):
            count = f":{sum(1 for _ in _hits(pattern, text))}" if request.output == "count" else ""
            if page.add(text.path + count):
                page.cite(text.path, text.blob)
            else:
                page.overflow()
    hint = r" For alternatives write `a|b`: `\|` is a plain bar." if r"\|" in expression and not request.fixed else ""
    page.or_else(f"No matches.{hint}", request.offset)


def _hits(pattern: LinePattern, text: Text) -> Iterator[Hit]:
    """One for each matching line."""
    data, position, number = text.data, 0, 1
    while (match := pattern.find(data, position)) is not None and match < len(data):
        start = data.rfind(b"\n", 0, match) + 1
        number += data.count(b"\n", position, start)
        yield Hit(text, number, start, match)
        position, number = _end_of_line(data, match) + 1, number + 1


def _end_of_line(data: bytes, position: int) -> int:
    return data.index(b"\n", position)


def _show_lines(hits: Iterable[Hit], pattern: LinePattern, context: int, page: Page, deadline: Deadline) -> None:
    shown_path, shown_until, headers = "", 0, TableHeaders(b"")
    citer, previous = None, None
    for hit in hits:
        path = hit.text.path
        if citer is None or path != citer.path:
            citer = Citer(path, header_of(hit.text.data), [hit.text.data], deadline)
        citation = citer.at(hit.number)
        # Matches on lines in a row are one passage.
        citations = [] if previous == (path, hit.number - 1, citer.position) else [citation]
        previous = path, hit.number, citer.position
        if path != shown_path:
            shown_until, headers = 0, TableHeaders(hit.text.data)
        header_rows = [_shown(number, line, pattern) for number, line in headers.above(hit.start, hit.number)]
        # A first result must fit, or the same page would come back for ever.
        for reach in (context,) if page.lines else (context, 0):
            rows = [row for row in (*header_rows, *_around(hit, pattern, reach)) if row[0] > shown_until]
            rows = sorted(set(rows)) if header_rows else rows
            gap = bool(context and page.lines and rows and (path != shown_path or rows[0][0] > shown_until + 1))
            lines = [f"{path}{mark}{number}{mark}{text}" for number, mark, text in rows]
            if page.add(*(["--", *lines] if gap else lines), citations=citations):
                break
        else:
            page.overflow()
            return
        if rows:
            shown_path, shown_until = path, rows[-1][0]
        for number, _, _ in rows:
            page.cite(path, hit.text.blob, (number, number))


def _around(hit: Hit, pattern: LinePattern, context: int) -> Iterator[tuple[int, str, str]]:
    """The hit's line and its context: number, `:` for a match or `-`, and text."""
    data, start, number = hit.text.data, hit.start, hit.number
    while start and number > hit.number - context:
        start, number = data.rfind(b"\n", 0, start - 1) + 1, number - 1
    while start < len(data) and number <= hit.number + context:
        end = _end_of_line(data, start)
        line = data[start:end]
        if number == hit.number:
            yield number, ":", _excerpt(line, hit.match - start)
        else:
            yield _shown(number, line, pattern)
        start, number = end + 1, number + 1


def _shown(number: int, line: bytes, pattern: LinePattern) -> tuple[int, str, str]:
    match = pattern.find(line)
    return number, "-" if match is None else ":", _excerpt(line, match or 0)


def _excerpt(line: bytes, match: int) -> str:
    text = line.decode()
    if len(text) <= _WIDTH:
        return text
    start = max(0, min(len(line[:match].decode(errors="ignore")) - _WIDTH // 4, len(text) - _WIDTH))
    return f"{text[start : start + _WIDTH]} [columns {start + 1}-{start + _WIDTH} of {len(text)}]"
