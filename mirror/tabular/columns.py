"""A table as the engine takes it, and how a column of text gets its type."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from mirror.tabular.dates import in_iso, looks_like_date, read_dates
from mirror.tabular.numbers import Unclear, looks_like_number, read_numbers, sql_type

TEXT = "VARCHAR"

_NO_VALUE = frozenset({"-", "–", "—", "n/a", "na", "null", "none", "nan"})
_CURRENCY_SIGNS = " $€£¥"  # the accounting format writes a zero as `$-`
_SAMPLE = 200


@dataclass(slots=True)
class Column:
    name: str
    type: str
    values: Sequence[str | None]  # each as SQL would spell it
    remarks: list[str] = field(default_factory=list)  # each goes on from "The column X …"


@dataclass(slots=True)
class Table:
    columns: list[Column]
    notes: list[str] = field(default_factory=list)
    lacking: str | None = None  # why rows are missing, if they are

    @property
    def rows(self) -> int:
        return len(self.columns[0].values)


def typed(
    name: str, cells: Sequence[str | None], row_numbers: Sequence[int] = (), *, from_workbook: bool = False
) -> Column:
    """Numbers or dates if all cells are. If most are, the column says which one keeps it text."""
    distinct = [cell for cell in dict.fromkeys(cells) if cell is not None]
    values = dict.fromkeys(cell for cell in distinct if cell.lower().strip(_CURRENCY_SIGNS) not in _NO_VALUE)
    if from_workbook and any(map(in_iso, values)) and all(in_iso(each) or looks_like_date(each) for each in values):
        return typed(name, [cell and (in_iso(cell) or cell) for cell in cells], row_numbers)
    sample = list(values)[:_SAMPLE]
    dates, numbers = sum(map(looks_like_date, sample)), sum(map(looks_like_number, sample))
    if not sample or 2 * max(dates, numbers) < len(sample):
        return Column(name, TEXT, cells)
    remarks: list[str] = []
    try:
        if dates >= numbers:
            kind, plain = read_dates(values)
        else:
            plain, remarks = read_numbers(values, from_workbook=from_workbook)
            kind = sql_type(plain.values())
    except Unclear as unclear:
        place = f" in row {row_numbers[cells.index(unclear.value)]}" if unclear.value in values and row_numbers else ""
        advice = "Convert it in the query, with replace(), TRY_CAST or strptime()"
        return Column(name, TEXT, cells, [f"stays text: {unclear.value[:60]!r}{place} {unclear.problem}. {advice}"])
    if blanks := [cell for cell in distinct if cell not in values]:
        remarks.append(f"has NULL for {', '.join(map(repr, blanks))}")
    return Column(name, kind, [None if cell is None else plain.get(cell) for cell in cells], remarks)


def distinct_names(names: Sequence[str], marks: Sequence[str]) -> list[str]:
    """SQL ignores letter case in names. A name that is missing or taken gets its column's mark."""
    found: dict[str, str] = {}
    for written, mark in zip(names, marks, strict=True):
        name = " ".join(written.split()) or mark
        while name.lower() in found:
            name = f"{name} ({mark})"
        found[name.lower()] = name
    return list(found.values())


def cells_of(line: str) -> list[str]:
    """Of a row of a Markdown table, as the mirror writes it."""
    cells = line[2:-2].split(" | ")
    if "\\|" in line or "<br>" in line:
        return [cell.replace("\\|", "|").replace("<br>", "\n") for cell in cells]
    return cells
