"""One sheet's cells, as displayed."""

from datetime import date, time
from typing import IO, Any

from openpyxl.utils.datetime import MAC_EPOCH
from openpyxl.utils.escape import unescape
from openpyxl.worksheet._reader import FORMULA_TAG, VALUE_TAG, WorkSheetParser

from mirror.render.sheets import NUMBER_FORMATS, Cells, cell_text

_FIRST_CUSTOM_FORMAT = 164
_WHITES = {("rgb", "FFFFFF"), ("theme", 0), ("indexed", 1), ("indexed", 9)}


class Styles:
    def __init__(self, workbook: Any) -> None:
        self.from_1904 = workbook.epoch == MAC_EPOCH
        codes = {**NUMBER_FORMATS, **dict(enumerate(workbook._number_formats, _FIRST_CUSTOM_FORMAT))}
        fonts, fills = dict(enumerate(workbook._fonts)), dict(enumerate(workbook._fills))
        self.by_id = {
            index: (codes.get(style.numFmtId, "General"), _is_unseen(fonts.get(style.fontId), fills.get(style.fillId)))
            for index, style in enumerate(workbook._cell_styles)
        }


def _shade(colour: Any) -> tuple[Any, ...] | None:
    if colour is None:
        return None
    key = colour.type, (colour.value[-6:].upper() if colour.type == "rgb" else colour.value)
    return ("white",) if key in _WHITES and colour.tint >= 0 else (*key, colour.tint)


def _is_unseen(font: Any, fill: Any) -> bool:
    if font is None:
        return False
    pattern = getattr(fill, "patternType", "gradient")
    paper = ("white",) if pattern is None else _shade(fill.fgColor) if pattern == "solid" else ("mixed",)
    return bool(font.sz and font.sz < 2) or (font.color is not None and _shade(font.color) == paper)


class _Parser(WorkSheetParser):  # type: ignore[misc]
    def parse_cell(self, element: Any) -> Any:
        cell: Any = super().parse_cell(element)
        if cell["value"] is None and (formula := element.find(FORMULA_TAG)) is not None:
            is_empty_text = element.get("t") == "str" and element.find(VALUE_TAG) is not None
            if not is_empty_text:
                cell["value"], cell["data_type"] = f"={formula.text or '(shared formula)'}", "f"
        return cell


class Sheet:
    def __init__(self, source: IO[bytes], strings: Any, styles: Styles, room: int) -> None:
        self.cells = Cells(room)
        self.uncalculated = False
        self.parsed: Any = _Parser(source, strings, data_only=True)
        self._styles = styles
        hidden_columns: set[int] | None = None
        for number, cells in self.parsed.parse():
            if hidden_columns is None:
                hidden_columns = self._hidden_columns()
            look = self.parsed.row_dimensions.pop(str(number), {})
            row_is_hidden = _is_folded(look, "ht")
            for cell in cells:
                if cell["value"] is not None:
                    text = self._text(cell, row_is_hidden or cell["column"] in hidden_columns)
                    self.cells.put(number, cell["column"], text)
            if self.cells.cut_at:
                break
        merges = self.parsed.merged_cells.mergeCell if self.parsed.merged_cells else ()
        self.cells.merges = [(each.min_row, each.max_row, each.min_col, each.max_col) for each in merges]

    def _hidden_columns(self) -> set[int]:
        return {
            column
            for look in self.parsed.column_dimensions.values()
            if _is_folded(look, "width")
            for column in range(int(look["min"]), min(int(look.get("max", look["min"])), 16384) + 1)
        }

    def _text(self, cell: dict[str, Any], is_hidden: bool) -> str:
        value = cell["value"]
        code, is_unseen = self._styles.by_id.get(cell["style_id"], ("General", False))
        if isinstance(value, date | time):
            value = value.isoformat().replace("T", " ").removesuffix(" 00:00:00")
        elif not isinstance(value, int | float):
            value = unescape(str(value)) if "_x" in str(value) else str(value)
            self.uncalculated |= cell["data_type"] == "f"
        return cell_text(value, code, unseen=is_hidden or is_unseen, from_1904=self._styles.from_1904)


def _is_folded(look: dict[str, str], size: str) -> bool:
    return look.get("hidden") in ("1", "true") or float(look.get(size, 1)) == 0
