"""A sheet of any spreadsheet format: its cells, then the lists that belong to it."""

import math
import re
from bisect import bisect_left, bisect_right
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from openpyxl.styles.numbers import BUILTIN_FORMATS

from mirror.render import limits
from mirror.render.draft import Draft
from mirror.render.formats.sheets.links import target_of
from mirror.render.formats.sheets.number_format import TWO_READINGS, apparent_value, displayed, displayed_text, general
from mirror.render.markdown.markers import hidden, mark
from mirror.render.markdown.prose import listed, styled
from mirror.render.markdown.symbols import in_font
from mirror.render.markdown.tables import column_letters, repeats, sheet_table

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

# `cell_text` ends a cell with one of these, and `Cells` says it once for the whole column.
_REMARKS = {mark(remark): remark for remark in ("rounded for display", "numbers stored as text")}
_ROUNDED, _AS_TEXT = _REMARKS
_MERELY_ROUNDED = 0.02  # of the value
_THOUSANDS_OR_DECIMALS = re.compile(rf"\D{{0,5}}{TWO_READINGS.pattern}\D{{0,5}}")


class Font(NamedTuple):
    ink: Hashable = None  # None where it is automatic or not known
    tiny: bool = False
    struck: bool = False
    raised: bool = False
    name: str = ""


class Style(NamedTuple):
    code: str = "General"
    font: Font = Font()
    paper: Hashable = None  # spelt like `Font.ink`


Runs = list[tuple[str, Font | None]]  # text in several fonts; None is the cell's own


def cell_text(value: str | float | Runs, style: Style, *, folded: bool, from_1904: bool) -> str:
    """`folded` says that its row or column is hidden."""
    if isinstance(value, list):
        folded = folded or style.code == ";;;"
        return "".join(_in_font(text, font or style.font, style.paper, folded) for text, font in value).strip()
    remark = ""
    if isinstance(value, bool):
        text = str(value).upper()
    elif isinstance(value, str):
        text, folded = displayed_text(value.strip(), style.code), folded or style.code == ";;;"
        remark = _AS_TEXT if _THOUSANDS_OR_DECIMALS.fullmatch(text) else ""
    else:
        text = displayed(value, style.code, from_1904=from_1904)
        if not text and value:
            text, folded = general(value), True
        else:
            remark = remark_on(text, value, apparent_value(value, style.code))
    return _in_font(text, style.font, style.paper, folded, is_whole=True) + remark


def remark_on(text: str, value: float, apparent: float) -> str:
    """What follows a number that appears as another. Beside every rounded one, its value would swamp the sheet."""
    if not math.isfinite(value) or math.isclose(apparent, value, abs_tol=1e-12):
        return ""
    if math.isclose(apparent, value, rel_tol=_MERELY_ROUNDED, abs_tol=1e-9):
        return _ROUNDED
    stored = f"{general(round(100 * value, 9))}%" if "%" in text else general(round(value, 9))
    return f" {mark(f'stored as {stored}')}"


def _in_font(text: str, font: Font, paper: Hashable, folded: bool, *, is_whole: bool = False) -> str:
    unseen = folded or font.tiny or (font.ink is not None and font.ink == paper)
    return styled(in_font(text, font.name), unseen=unseen, struck=font.struck, raised=font.raised and not is_whole)


def runs_of(text: str, starts: Sequence[tuple[int, Font]]) -> Runs:
    """The binary formats give the position at which each font starts."""
    edges = [0, *(at for at, _ in starts), len(text)]
    fonts = [None, *(font for _, font in starts)]
    return [(text[start:end], font) for (start, end), font in zip(pairwise(edges), fonts, strict=True)]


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
    link_formulas: dict[tuple[int, int], str] = field(default_factory=dict)  # by row and column
    remarks: dict[str, set[int]] = field(default_factory=dict)  # with the columns that each is about
    cut_at: int | None = None

    def put(self, row: int, column: int, text: str) -> None:
        for ending, remark in _REMARKS.items():
            if text.endswith(ending):
                text = text.removesuffix(ending)
                self.remarks.setdefault(remark, set()).add(column)
        if text and self.room <= 0:
            self.cut_at = self.cut_at or row
        elif text:
            self.room -= 1
            self.rows.setdefault(row, {})[column] = text

    def _fill_merged(self) -> None:
        """A label repeats downwards. A range shows its first cell only, but the others can keep their values."""
        numbers = sorted(self.rows) if self.merges else []
        for top, bottom, left, right in self.merges:
            first = self.rows.get(top, {}).get(left, "")
            label = first if bottom > top and repeats(first) else ""
            for number in numbers[bisect_left(numbers, top) : bisect_right(numbers, bottom)]:
                row = self.rows[number]
                for column in range(left + (number == top), right + 1) if right - left < len(row) else list(row):
                    is_covered = left <= column <= right and (number, column) != (top, left)
                    if is_covered and column in row and not row[column].startswith(mark("hidden")):
                        row[column] = hidden(row[column])
                if label and number > top:
                    row[left] = label if row.get(left) == hidden(label) else label + row.get(left, "")

    def add_to(self, draft: Draft, lists: dict[str, Iterable[str]]) -> None:
        self._fill_merged()
        draft.add(sheet_table(self.rows))
        for remark, columns in sorted(self.remarks.items()):
            draft.add(mark(f"{remark} in {', '.join(map(column_letters, sorted(columns)))}"))
        if self.cut_at:
            draft.add(mark(f"rows from {self.cut_at} on not read"))
            draft.lacks(f"Rows past the limit of {limits.CELLS:,} cells are not read.")
        ranges = ", ".join(
            f"{address(top, left)}:{address(bottom, right)}"
            for top, bottom, left, right in self.merges
            if left in self.rows.get(top, ())
        )
        links = [f"{address(*cell)}: {target_of(formula, self.rows)}" for cell, formula in self.link_formulas.items()]
        for title, lines in {"merged cells": [ranges], **lists, "links": [*lists.get("links", ()), *links]}.items():
            draft.add(listed(title, lines))
