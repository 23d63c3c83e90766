"""Collects the text of formats that are one stream, in which marks end paragraphs, cells and rows."""

from dataclasses import dataclass, field

from mirror.render.tables import grid


@dataclass
class Flow:
    line: str = ""
    _blocks: list[str] = field(default_factory=list)
    _rows: list[list[str]] = field(default_factory=list)
    _row: list[str] = field(default_factory=list)
    _cell: list[str] = field(default_factory=list)

    def write(self, text: str) -> None:
        self.line += text

    def end_paragraph(self, *, in_table: bool) -> None:
        line, self.line = self.line.strip(), ""
        if in_table:
            self._cell.append(line)
            return
        if self._cell or self._row or self._rows:
            self.end_row()
            self._blocks.append(grid(self._rows))
            self._rows = []
        self._blocks.append(line)

    def end_cell(self) -> None:
        self.end_paragraph(in_table=True)
        self._row.append("\n".join(self._cell))
        self._cell = []

    def end_row(self) -> None:
        if any(self._cell) or self.line.strip():
            self.end_cell()
        self._rows.append(self._row)
        self._row, self._cell = [], []

    def finish(self) -> list[str]:
        self.end_paragraph(in_table=False)
        return [block for block in self._blocks if block]
