"""A sheet of any spreadsheet format: its cells, then the lists that belong to it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from openpyxl.styles.numbers import BUILTIN_FORMATS

from mirror.render import limits
from mirror.render.draft import Draft
from mirror.render.markers import hidden, mark
from mirror.render.number_format import displayed, general
from mirror.render.prose import listed
from mirror.render.tables import column_letters, sheet_table

# Excel shows the dates among these in the reader's own locale, so no spelling is the displayed one.
NUMBER_FORMATS: dict[int, str] = {
    **BUILTIN_FORMATS,
    **dict.fromkeys([14, *range(27, 32), 36, *range(50, 55), 57, 58], "yyyy-mm-dd"),
    **dict.fromkeys([*range(32, 36), 55, 56], "hh:mm:ss"),
    22: "yyyy-mm-dd hh:mm",
    44: '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\);_("$"* "-"??_);_(@_)',
    47: "mm:ss.0",
}
ERRORS = {0: "#NULL!", 7: "#DIV/0!", 15: "#VALUE!", 23: "#REF!", 29: "#NAME?", 36: "#NUM!", 42: "#N/A"}

_PRINT_CODE = re.compile(r'&(?:"[^"]*"|K[0-9A-Fa-f+-]{6}|\d+|[A-Z&])')
_PRINT_FIELDS = {"&&": "&", "&P": "[page]", "&N": "[pages]", "&D": "[date]", "&T": "[time]", "&F": "[file]"}
_PRINT_FIELDS |= {"&A": "[sheet]", "&L": " ", "&C": " ", "&R": " "}


def cell_text(value: str | float, code: str, *, unseen: bool, from_1904: bool) -> str:
    if isinstance(value, bool):
        text = str(value).upper()
    elif isinstance(value, str):
        text, unseen = value.strip(), unseen or code == ";;;"
    else:
        text = displayed(value, code, from_1904=from_1904)
        if not text and value:
            text, unseen = general(value), True
    return hidden(text) if text and unseen else text


def print_line(coded: str) -> str:
    return _PRINT_CODE.sub(lambda code: _PRINT_FIELDS.get(code[0], ""), coded).strip()


def address(row: int, column: int) -> str:
    return f"{column_letters(column)}{row}"


@dataclass
class Cells:
    """Rows and columns count from 1. `room` is what the workbook's earlier sheets have left of the limit."""

    room: int
    rows: dict[int, dict[int, str]] = field(default_factory=dict)
    merges: list[tuple[int, int, int, int]] = field(default_factory=list)  # first and last row, then column
    cut_at: int | None = None

    def put(self, row: int, column: int, text: str) -> None:
        if text and self.room <= 0:
            self.cut_at = self.cut_at or row
        elif text:
            self.room -= 1
            self.rows.setdefault(row, {})[column] = text

    def add_to(self, draft: Draft, lists: dict[str, Iterable[str]]) -> None:
        draft.add(sheet_table(self.rows))
        if self.cut_at:
            draft.add(mark(f"rows from {self.cut_at} on not read"))
            draft.lacks(f"Rows past the limit of {limits.CELLS:,} cells are not read.")
        ranges = ", ".join(
            f"{address(top, left)}:{address(bottom, right)}"
            for top, bottom, left, right in self.merges
            if left in self.rows.get(top, ())
        )
        for title, lines in {"merged cells": [ranges], **lists}.items():
            draft.add(listed(title, lines))
