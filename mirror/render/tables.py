"""Markdown tables with one row on one line."""

from collections.abc import Iterable, Mapping, Sequence


def _cell(text: str) -> str:
    text = text.strip()
    return text if text.isalnum() else "<br>".join(text.replace("|", "\\|").splitlines())


def _line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(map(_cell, cells))} |"


def table(rows: Sequence[Sequence[str]]) -> str:
    """The first row is the header."""
    return "\n".join([_line(rows[0]), "|" + "---|" * len(rows[0]), *map(_line, rows[1:])])


def column_letters(number: int) -> str:
    return column_letters((number - 1) // 26) + chr(65 + (number - 1) % 26) if number else ""


def sheet_table(rows: Mapping[int, Mapping[int, str]]) -> str:
    """Cells by row and column number, from 1, under the numbers and letters that a person would cite.

    Empty rows and columns are left out and a row ends with its last value, so that a stray far cell costs little.
    """
    columns = sorted({column for row in rows.values() for column in row})
    position = {column: index for index, column in enumerate(columns, 1)}
    lines = [table([["row", *map(column_letters, columns)]])]
    for number in sorted(rows):
        if row := rows[number]:
            cells = [str(number)] + [""] * position[max(row)]
            for column, text in row.items():
                cells[position[column]] = text
            lines.append(_line(cells))
    return "\n".join(lines) if columns else ""
