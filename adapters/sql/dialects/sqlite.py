from collections.abc import Callable
from typing import Any

import pyodbc

from adapters.sql.dialects.base import LONGEST_HEX, Column, Dialect, Relation


class Sqlite(Dialect):
    """Any column can hold a value of any type."""

    relations_statement = "SELECT 'main', name, type = 'view', 1 FROM sqlite_master WHERE type IN ('table', 'view')"
    columns_statement = """
SELECT name, type, type, NOT "notnull", pk, '', 0 FROM pragma_table_xinfo
WHERE schema = ? AND arg = ? AND hidden != 1 ORDER BY cid"""
    has_row_values = True
    hashes_files = False

    def prepare(self, connection: Any, seconds: int) -> None:
        # The driver's own decoding drops a byte that is not UTF-8, and says nothing.
        for kind in (pyodbc.SQL_CHAR, pyodbc.SQL_WCHAR):
            connection.setdecoding(kind, encoding="utf-8", ctype=pyodbc.SQL_CHAR)
        connection.execute("PRAGMA query_only = 1")

    def holds_bytes(self, column: Column) -> bool:
        return True

    def text(self, column: Column) -> str:
        value = self.ref(column)
        # The driver ends a text at a NUL, and `replace` can find one only in its JSON spelling.
        without_nul = rf"json_extract(replace(replace(json_quote({value}), '\\', '\u005c'), '\u0000', '\u2400'), '$')"
        return (
            f"CASE typeof({value}) WHEN 'real' THEN quote({value})"
            f" WHEN 'text' THEN CASE WHEN instr({value}, char(0)) THEN {without_nul} ELSE {value} END"
            f" WHEN 'blob' THEN CASE WHEN length({value}) <= {LONGEST_HEX} THEN '0x' || lower(hex({value}))"
            f" ELSE '(binary, ' || length({value}) || ' bytes)' END ELSE CAST({value} AS TEXT) END"
        )

    def parameter(self, relation: Relation, column: Column) -> str | None:
        # Only a column with an affinity converts the text that it is compared with.
        has_affinity = column.base_type not in ("", "any") and "blob" not in column.base_type
        return "?" if has_affinity and not relation.is_view else None

    def file_digest(self, column: Column) -> str:
        return f"CASE WHEN {self.ref(column)} IS NOT NULL THEN hex({self.ref(column)}) END"

    def file_bytes(self, column: Column) -> tuple[str, Callable[[Any], bytes]]:
        return self.file_digest(column), bytes.fromhex
