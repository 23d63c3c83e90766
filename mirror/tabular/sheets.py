"""A table from a CSV file or a sheet: its header, the rows that are data, and a note on each row that is not."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from mirror.errors import UsageError
from mirror.store.document import Header, body_of, header_of
from mirror.tabular.columns import TEXT, Table, cells_of, distinct_names, typed
from mirror.tabular.extent import Row, end_of_data, filled_in, find_header, later_headers
from mirror.tabular.job import Input
from mirror.tabular.numbers import looks_like_number
from mirror.tabular.totals import Totals, find_totals

_PART = re.compile(
    r"^⟦(?:sheet (?!not read⟧)(?P<sheet>.*)|attachment (?P<file>.*)|/attachment"
    r"|(?P<remark>rounded for display|numbers stored as text) in (?P<columns>.*))⟧$"
    r"|^(?P<letters>\| row(?: \| [A-Z]+)+ \|)\n\|[-|]+\n(?P<lines>(?:\| row \d.*\n)++)",
    re.MULTILINE,
)
_HIDDEN = re.compile("⟦/?hidden⟧")
_STORED = re.compile(r".* ⟦stored as (.*)⟧")
_NOT_ABOUT_CELLS = re.compile(r"picture|embedded file|attached file", re.IGNORECASE)
_SKIP_THEM = "Read it, and give `skip_rows`: the numbers of all rows to leave out, totals included, or an empty list."
_ROUNDED = "is rounded as the workbook displays it, by at most 2% of a value, so a sum can differ from the workbook's"


class _Grid(NamedTuple):
    letters: str  # the line that names its columns
    lines: str
    is_in_a_workbook: bool
    remarks: dict[str, list[str]]  # with the letters of the columns that each is about


def read_sheet(document: bytes, wanted: Input, *, must_choose: bool) -> Table:
    """Without `must_choose`, a workbook of several sheets gives its first."""
    header, grids = header_of(document), _grids(body_of(document))
    if not grids:
        state = "" if header.status == "ok" else f" Its status is {header.status}: {header.reason or 'it has no text'}"
        raise UsageError(f"It holds no sheet or CSV table. Use read to see what it does hold.{state}")
    name = _chosen(list(grids), wanted.sheet, must_choose=must_choose)
    grid = grids[name]
    table = _table(grid, wanted.header_row, wanted.skip_rows, must_choose=must_choose)
    if wanted.sheet is None and len(grids) > 1:
        table.notes.insert(0, f"This is the first of the sheets {_listed(grids)}. Choose one with `sheet`.")
    if "⟦hidden⟧" in grid.lines:
        hidden = [int(line.split()[2]) for line in grid.lines.split("\n") if "⟦hidden⟧" in line]
        table.notes.append(f"Cells that a person would not see are included, in {_row_list(hidden)}.")
    if header.status == "pending":
        table.notes.append("A newer version of the document has not been mirrored yet.")
    table.lacking = _lacking(header)
    return table


def _lacking(header: Header) -> str | None:
    """Whatever is missing may be rows, unless it is known not to be."""
    causes = re.split(r"(?<=\.) ", header.reason or "") if header.status == "partial" else []
    return next((cause.rstrip(".") or "it is partial" for cause in causes if not _NOT_ABOUT_CELLS.search(cause)), None)


def _grids(body: str) -> dict[str, _Grid]:
    """By the sheet's name. A CSV file has none, unless it is an attachment."""
    grids: dict[str, _Grid] = {}
    sheet, file, remarks = "", "", dict[str, list[str]]()
    for part in _PART.finditer(body):
        if part["lines"]:
            name, remarks = sheet or file, {}
            name = f"{name} ({len(grids) + 1})".strip() if name in grids else name
            grids[name] = _Grid(part["letters"], part["lines"], bool(sheet), remarks)
        elif part["remark"]:
            remarks[part["remark"]] = part["columns"].split(", ")
        else:
            sheet, file = part["sheet"] or "", part["file"] or ""
    return grids


def _chosen(names: list[str], sheet: str | None, *, must_choose: bool) -> str:
    if sheet is None:
        if must_choose and len(names) > 1:
            raise UsageError(
                f"It has the sheets {_listed(names)}. Choose one with `sheet`, or in `tables` as path#sheet."
            )
        return names[0]
    wanted = " ".join(sheet.split()).casefold()
    if (found := next((name for name in names if name.casefold() == wanted), None)) is None:
        others = f"Those that hold cells are {_listed(names)}" if names != [""] else "Leave out `sheet`"
        raise UsageError(f"It has no sheet {sheet[:60]!r}. {others}.")
    return found


def _listed(names: Iterable[str]) -> str:
    return ", ".join(map(repr, names))[:2000]


def _rows(grid: _Grid) -> list[Row]:
    width, rows = grid.letters.count(" | "), []
    for line in _HIDDEN.sub("", grid.lines).split("\n")[:-1]:
        label, *cells = cells_of(line)
        if "⟦stored" in line:
            cells = [_STORED.sub(r"\1", cell) for cell in cells]
        rows.append(Row(int(label[4:]), [cell or None for cell in cells] + [None] * (width - len(cells))))
    return rows


def _table(grid: _Grid, header_row: int | None, skip_rows: list[int] | None, *, must_choose: bool) -> Table:
    letters, rows, notes = cells_of(grid.letters)[1:], _rows(grid), list[str]()

    def ask(question: str, *, is_answered: bool) -> None:
        if must_choose and not is_answered:
            raise UsageError(question)
        notes.append(question)

    header = find_header(rows) if header_row is None else _row_numbered(rows, header_row)
    start = rows.index(header) + 1 if header else 0
    names = header.cells if header else [None] * len(letters)
    if header and (later := later_headers(rows, header)):
        headers = _row_list([header.number, *(rows[at].number for at in later)])
        several = f"It holds several tables, whose headers are {headers}. Choose one with `header_row`."
        ask(several, is_answered=header_row is not None)
        rows = rows[: later[0] - (len(filled_in(rows[later[0] - 1])) == 1)]  # less the next one's title
    end = end_of_data(rows, start)
    repeats = {row.number for row in rows[start:end] if row.cells == names}
    data = [row for row in rows[start:end] if row.number not in repeats]
    if skip_rows is None:
        totals = find_totals(data, from_workbook=grid.is_in_a_workbook)
    else:
        totals = Totals({row.number for row in data}.intersection(skip_rows), [])
    data = [row for row in data if row.number not in totals.certain]
    if totals.count_twice:
        ask(f"Some of its rows are subtotals, and it is not clear which. {_SKIP_THEM}", is_answered=False)
    if header and skip_rows is None and not grid.is_in_a_workbook and (split := _split_rows(header, data)):
        problem = f"A number runs past the header in {_row_list(split)}, so a separator may have split a value."
        ask(f"{problem} {_SKIP_THEM}", is_answered=False)

    if header is None and header_row is None:
        notes.append("No header was found, so the columns go by their letters. If there is one, give `header_row`.")
    for what, numbers in {
        f"above the header in row {header and header.number}": [row.number for row in rows[: max(start - 1, 0)]],
        "as repeats of the header": sorted(repeats),
        "as totals" if skip_rows is None else "as asked": sorted(totals.certain),
        "as notes below the table": [row.number for row in rows[end:]],
    }.items():
        if numbers:
            notes.append(f"Left out {what}: {_row_list(numbers)}.")
    if totals.doubtful:
        notes.append(
            f"Counted as data, but perhaps totals: {_row_list(totals.doubtful)}. `skip_rows` can name all totals."
        )

    used = [at for at, name in enumerate(names) if name or any(row.cells[at] for row in data)] or [0]
    unique = distinct_names([names[at] or "" for at in used], [letters[at] for at in used])
    numbers = [row.number for row in data]
    columns = []
    for name, at in zip(unique, used, strict=True):
        is_ours = grid.is_in_a_workbook and letters[at] not in grid.remarks.get("numbers stored as text", ())
        columns.append(column := typed(name, [row.cells[at] for row in data], numbers, from_workbook=is_ours))
        if column.type != TEXT and letters[at] in grid.remarks.get("rounded for display", ()):
            column.remarks.append(_ROUNDED)
    return Table(columns, notes)


def _split_rows(header: Row, data: list[Row]) -> list[int]:
    """Of a CSV file, such as `B,1,200` under `item,amount`."""
    past = max(filled_in(header)) + 1
    longer = [row for row in data if any(row.cells[past:])]
    return [row.number for row in longer if looks_like_number(row.cells[past] or "")] if len(longer) < len(data) else []


def _row_numbered(rows: list[Row], number: int) -> Row | None:
    if (row := next((row for row in rows if row.number == number), None)) is None and number:
        raise UsageError(
            f"Row {number} is empty, so it cannot be the header. Give `header_row` as read shows it, or 0."
        )
    return row


def _row_list(numbers: Sequence[int]) -> str:
    shown = ", ".join(map(str, numbers[:30]))
    more = f" and {len(numbers) - 30:,} more" if len(numbers) > 30 else ""
    return f"{'row' if len(numbers) == 1 else 'rows'} {shown}{more}"
