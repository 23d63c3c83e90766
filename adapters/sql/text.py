"""The text of a row's document and of a table's page."""

import json
import re

from adapters.sql.table import Table

_LINE_END = re.compile("\r\n|[\n\r\v\f\x85\u2028\u2029]")
_NOT_PLAIN = re.compile(r'\A(?:NULL|\|)?\Z|\A[\s"]|\s\Z|[\0\n\r\v\f\x85\u2028\u2029]')


def label(name: str) -> str:
    return json.dumps(name) if _NOT_PLAIN.search(name) or ": " in name else name


def spelled(value: str | None) -> str:
    """What follows a column's name. Further lines are indented, so that no value can pass for another field."""
    if value is None:
        return "NULL"
    if not _NOT_PLAIN.search(value):
        return value
    lines = _LINE_END.split(value.replace("\0", "␀"))
    if len(lines) == 1:
        return json.dumps(value, ensure_ascii=False)
    return "|" + "".join(f"\n    {line}" if line else "\n" for line in lines)


def page(table: Table) -> str:
    """Holds nothing that depends on the rows, some of which a reader may not see."""
    kind = "view" if table.relation.is_view else "table"
    lines = [
        f"# {_cell(table.settings.scope)}",
        "",
        f"Each document in the folder of this name is a row of the {kind} {_cell(table.relation.name)}, with a line"
        ' `column: value` for each column. `NULL` is no value, `""` is empty text, and indented lines after `|` are'
        " one text.",
        "",
        "| Column | Type | Notes |",
        "| --- | --- | --- |",
    ]
    for column in table.shown:
        notes = {
            "key": column in table.key,
            "a file, mirrored below its row": any(file.content == column for file in table.files),
            column.comment: bool(column.comment),
        }
        cells = (column.name, column.type, "; ".join(note for note, applies in notes.items() if applies))
        lines.append(f"| {' | '.join(map(_cell, cells))} |")
    return "\n".join(lines) + "\n"


def _cell(text: str) -> str:
    return " ".join(text.split()).replace("|", "\\|")
