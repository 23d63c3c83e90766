"""Where a table lies among the rows of a sheet: its header, the next table's, and the end of its data."""

import re
from collections import Counter
from typing import NamedTuple

from mirror.tabular.dates import looks_like_date
from mirror.tabular.numbers import looks_like_number

_PAGE_NUMBER = re.compile(r".*\b(?:page|seite|continued)\b.*", re.IGNORECASE)
_SENTENCE = re.compile(r"\W.*|.*:.*|(?:\S+ +){3}.*", re.DOTALL)
_YEAR = re.compile(r"(?:19|20)\d\d")
_HEADER_WITHIN = 50  # rows


class Row(NamedTuple):
    number: int
    cells: list[str | None]


def filled_in(row: Row) -> set[int]:
    return {at for at, cell in enumerate(row.cells) if cell}


def has_values(row: Row) -> bool:
    """Numbers or dates, that is. A year may well head a column."""
    return any(
        (looks_like_number(cell) or looks_like_date(cell)) and not _YEAR.fullmatch(cell) for cell in row.cells if cell
    )


def find_header(rows: list[Row]) -> Row | None:
    """The first row of names that is about as wide as the data."""
    sample = [filled for row in rows[:1000] if len(filled := filled_in(row)) > 1] or [
        filled_in(row) for row in rows[:1000]
    ]
    counts = Counter(at for filled in sample for at in filled)
    usual = {at for at, count in counts.items() if 2 * count >= len(sample)} or set(counts)
    header: Row | None = None
    first_values: int | None = None  # where the data seems to start; one row of values may still be a title
    for at, row in enumerate(rows[:_HEADER_WITHIN]):
        filled = filled_in(row)
        if 4 * len(filled & usual) < 3 * len(usual) and not (len(filled) > 1 and usual - filled == {min(usual)}):
            continue
        if not has_values(row):
            header = row if header is None or _is_better_header(rows, at, header, usual) else header
        elif header or (first_values is not None and rows[first_values].number == row.number - 1):
            break
        else:
            first_values = at
    if header is None and first_values:  # a header that leaves several columns unnamed
        above = rows[first_values - 1]
        if len(filled_in(above)) >= max(2, len(usual) / 2) and not has_values(above):
            return above
    return header


def _is_better_header(rows: list[Row], at: int, first: Row, usual: set[int]) -> bool:
    """A wide title is told from the header by the values right below that, and by a gap or by being narrower."""
    row = rows[at]
    if at + 1 == len(rows) or rows[at + 1].number != row.number + 1 or not has_values(rows[at + 1]):
        return False
    if len(years := _years_in(row)) > 1 and years == filled_in(row):
        return True  # the second line of a header
    wider_by = len(filled_in(row) & usual) - len(filled_in(first) & usual)
    return wider_by > 0 or (wider_by == 0 and rows[at - 1].number < row.number - 1)


def end_of_data(rows: list[Row], start: int) -> int:
    """Lines of a single text at the end are notes, if they stand apart, or read so and no row of data is that bare."""
    end = len(rows)
    while end > start + 1 and len(filled_in(rows[end - 1])) == 1 and not has_values(rows[end - 1]):
        end -= 1
    fewest = min((len(row.cells) - row.cells.count(None) for row in rows[start:end]), default=0)
    if fewest >= 3 and all(_SENTENCE.fullmatch(cell) for row in rows[end:][:1] for cell in row.cells if cell):
        return end
    gaps = (at for at in range(max(end, 1), len(rows)) if rows[at].number > rows[at - 1].number + 1)
    return next(gaps, len(rows)) if fewest >= 2 else len(rows)


def later_headers(rows: list[Row], header: Row) -> list[int]:
    """The places of the rows that head another table."""
    start, years = rows.index(header) + 1, _years_in(header)
    if len(filled_in(header)) < 2:
        return []
    return [
        at
        for at in range(start + 1, len(rows))
        if (_has_own_title(rows, at, header) if rows[at].cells == header.cells else _has_years(rows, at, header, years))
    ]


def _has_own_title(rows: list[Row], at: int, header: Row) -> bool:
    """Without one, the header only heads the next page of a printout."""
    above = [cell for cell in rows[at - 1].cells if cell]
    first_title = any(row.cells == rows[at - 1].cells for row in rows[: rows.index(header)])
    return len(above) == 1 and not first_title and not _PAGE_NUMBER.fullmatch(above[0])


def _has_years(rows: list[Row], at: int, header: Row, years: set[int]) -> bool:
    """Other names among numbers keep their column from being summed. Years would be added to it."""
    if not years or not years <= _years_in(row := rows[at]) or has_values(row):
        return False
    return row.number > rows[at - 1].number + 1 or all(row.cells[each] == header.cells[each] for each in years)


def _years_in(row: Row) -> set[int]:
    return {at for at, cell in enumerate(row.cells) if cell and _YEAR.fullmatch(cell)}
