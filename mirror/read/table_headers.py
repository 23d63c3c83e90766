"""Finds the header above a row of a Markdown table, since a row's cells say little without their columns' names."""

import re
from io import BytesIO
from itertools import islice, takewhile
from typing import NamedTuple

from mirror.tabular.columns import cells_of
from mirror.tabular.extent import Row, find_header

_RULE = re.compile(rb"\|(?: *:?-+:? *\|)+ *\n")
_SHEET = re.compile(rb"\| row(?: \| [A-Z]{1,3})+ \|\n")
_LONGEST_ROW = 4000  # bytes that are looked at
_TOP_ROWS = 10  # of a sheet, among which its own header is looked for


class Line(NamedTuple):
    number: int
    text: bytes


class TableHeaders:
    """For one document. Asked in order of lines, it passes over each row once."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._last_row = -1
        self._headers: list[Line] = []

    def above(self, start: int, number: int) -> list[Line]:
        """For the line with this number, which starts there. Empty unless it is a row below a header."""
        data, top, top_number = self._data, start, number
        if not data.startswith(b"|", start):
            return []
        while top != self._last_row and data.startswith(b"|", before := data.rfind(b"\n", 0, top - 1) + 1):
            top, top_number = before, top_number - 1
        if top != self._last_row:
            self._headers = self._headers_at(top, top_number)
        self._last_row = start
        return [line for line in self._headers if line.number < number]

    def _headers_at(self, top: int, number: int) -> list[Line]:
        stream = BytesIO(self._data)
        stream.seek(top)
        rows = list(takewhile(lambda row: row.startswith(b"|"), islice(stream, 2 + _TOP_ROWS)))
        if len(rows) < 3 or not _RULE.fullmatch(rows[1]):
            return []
        chosen = [0]
        if _SHEET.fullmatch(rows[0]):
            chosen.append(_own_header(rows))  # the first line holds only the columns' letters
        return [Line(number + at, rows[at][:-1]) for at in chosen]


def _own_header(lines: list[bytes]) -> int:
    """Its place among a sheet's first lines. With none, the first row stands in."""
    cells = (cells_of(line[:_LONGEST_ROW].decode(errors="ignore").rstrip("\n"))[1:] for line in lines[2:])
    header = find_header([Row(at, [cell or None for cell in each]) for at, each in enumerate(cells, 2)])
    return header.number if header else 2
