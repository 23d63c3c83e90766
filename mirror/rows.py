"""How a source's rows stand in the mirror: a document for each row, and a page for their table. A stored format."""

import hashlib
import json
import re
from collections.abc import Iterable

from mirror import tables

_LINE_END = re.compile("\r\n|[\n\r\v\f\x85\u2028\u2029]")
_BREAKS_A_LINE = re.compile("[\0\n\r\v\f\x85\u2028\u2029]")
_COUNTER = re.compile(r"0|[1-9][0-9]{0,11}")


def _is_plain(text: str) -> bool:
    """Whether it reads back the same with no quotes."""
    return text not in ("", "NULL", "|") and text[0] != '"' and text == text.strip() and not _BREAKS_A_LINE.search(text)


def label(name: str) -> str:
    """A column's name, as it starts a line."""
    return name if _is_plain(name) and ": " not in name else json.dumps(name)


def spelled(value: str | None) -> str:
    """What follows a column's name. Further lines are indented, so that no value can pass for another field."""
    if value is None:
        return "NULL"
    if _is_plain(value):
        return value
    lines = _LINE_END.split(value.replace("\0", "␀"))
    if len(lines) == 1:
        return json.dumps(value, ensure_ascii=False)
    return "|" + "".join(f"\n    {line}" if line else "\n" for line in lines)


def row_text(fields: Iterable[tuple[str, str | None]]) -> str:
    """Of a row, given each column's name and value."""
    return "".join([f"{label(name)}: {spelled(value)}\n" for name, value in fields])


def table_page(title: str, what: str, columns: Iterable[tuple[str, str, str]], description: str = "") -> str:
    """`what` is like "the table orders", and each column is a name, a type and notes.

    The page must hold nothing that depends on the rows, some of which its reader may not see.
    """
    paragraphs = [
        f"# {_one_line(title)}",
        description.strip() and f"Description: {_one_line(description)}",
        f"Each document in the folder of this name is a row of {_one_line(what)}, with a line `column: value` for each"
        ' column. `NULL` is no value, `""` is empty text, and indented lines after `|` are one text.',
        "| Column | Type | Notes |\n| --- | --- | --- |"
        + "".join(f"\n{tables.line(map(_one_line, column))}" for column in columns),
    ]
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def shard(row_id: str) -> tuple[str, ...]:
    """A row's folders. Whole numbers go by their leading digits, a thousand to a folder; other ids by their hash."""
    if not _COUNTER.fullmatch(row_id):
        return (hashlib.sha256(row_id.encode()).hexdigest()[:3],)
    widths = range((len(row_id) - 1) // 3 * 3, 0, -3)
    return tuple(row_id[:-width] + "x" * width for width in widths) or ("0xxx",)


def _one_line(text: str) -> str:
    return " ".join(text.split())
