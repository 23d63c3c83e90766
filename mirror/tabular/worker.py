"""The process of one query. Its limits hold for parsing and for the engine alike, and a crash ends only this call."""

import json
import math
import pickle
import re
import resource
import sys
import traceback
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import partial
from types import TracebackType

from mirror import tables
from mirror.errors import UsageError
from mirror.tabular.columns import Table
from mirror.tabular.engine import ENGINES_OWN, Engine, quoted
from mirror.tabular.job import LONGEST_CELL, MEMORY_BYTES, OUT_OF_MEMORY, Input, Job, Result
from mirror.tabular.records import read_records
from mirror.tabular.sheets import read_sheet

_SAMPLE_ROWS = 5
# A star, `columns()`, no SELECT, a position, or new names for a table's columns.
_EVERY_COLUMN = re.compile(
    r"(?<!\()\*|\bcolumns\s*\(|^\s*from\b|#\d|\b(?:from|join)\s+\S+\s+(?:as\s+)?\w+\s*\(", re.IGNORECASE
)


def main() -> None:
    sys.excepthook = _report_crash
    job: Job = pickle.load(sys.stdin.buffer)
    _lower(resource.RLIMIT_CORE, 0)  # a core file would hold the documents
    _lower(resource.RLIMIT_DATA, MEMORY_BYTES)
    _lower(resource.RLIMIT_CPU, math.ceil(job.seconds) + 1)  # should the tool die before it can end this process
    result = Result()
    try:
        _run(job, result)
    except UsageError as error:
        result.error = str(error)
    except MemoryError:
        result.error = OUT_OF_MEMORY
    json.dump(asdict(result), sys.stdout)


def _report_crash(kind: type[BaseException], _: BaseException, trace: TracebackType | None) -> None:
    """Without the error's message, which could quote a document."""
    sys.stderr.write(f"A table query failed with {kind.__name__}:\n{''.join(traceback.format_tb(trace))}")


def _lower(kind: int, limit: int) -> None:
    hard = resource.getrlimit(kind)[1]
    limit = limit if hard == resource.RLIM_INFINITY else min(limit, hard)
    resource.setrlimit(kind, (limit, limit))


def _run(job: Job, result: Result) -> None:
    engine = Engine(MEMORY_BYTES // 2)
    if job.sql:
        engine.check(job.sql)
    for each in job.inputs:
        if ENGINES_OWN.match(each.name):
            raise UsageError(f"The name {each.name!r} is kept for the engine. Give the table another.")
        table = _read(each, job)
        result.notes += (f"{each.name}: {note}" for note in _notes(table, job.sql))
        engine.load(each.name, table)
        if not job.sql:
            result.heading += _description(engine, each, table)
    if job.sql:
        _select(engine, job.sql, job, result)


def _read(source: Input, job: Job) -> Table:
    pieces: Iterator[bytes] = iter(partial(pickle.load, sys.stdin.buffer), None)
    try:
        if source.kind == "records":
            table = read_records(next(pieces), pieces)
        else:
            table = read_sheet(b"".join(pieces), source, must_choose=bool(job.sql))
    except UsageError as error:
        raise UsageError(f"{source.path} cannot be queried. {error}") from None
    if table.lacking and job.sql and not job.partial:
        raise UsageError(
            f"{source.path} may lack rows ({table.lacking}), so a result could be wrong."
            " Set `partial` to query the rows that are there."
        )
    return table


def _notes(table: Table, sql: str | None) -> Iterator[str]:
    """Leaves out remarks on columns that the query does not touch."""
    if table.lacking:
        yield f"Rows may be missing: {table.lacking}."
    yield from table.notes
    for column in table.columns:
        if not sql or _EVERY_COLUMN.search(sql) or quoted(column.name)[1:-1].lower() in sql.lower():
            yield from (f"The column {quoted(column.name)} {remark}." for remark in column.remarks)


def _description(engine: Engine, source: Input, table: Table) -> list[str]:
    names, rows = engine.select(f"SELECT * FROM {quoted(source.name)}", 0, _SAMPLE_ROWS, 100)
    return [
        f"{source.name} is {source.path}, with {table.rows:,} {'row' if table.rows == 1 else 'rows'}.",
        *tables.table([("column", "type"), *((each.name, each.type) for each in table.columns)]).split("\n"),
        "It starts with:" if table.rows > len(rows) else "It holds:",
        *tables.table([names]).split("\n"),
        *(_line(row, 99) for row in rows),
    ]


def _select(engine: Engine, sql: str, job: Job, result: Result) -> None:
    limit = min(job.limit, job.characters // 5)  # the shortest row takes five characters
    names, rows = engine.select(sql, job.offset, limit + 1, LONGEST_CELL + 1)
    result.heading = tables.table([[name[:200] for name in names]]).split("\n")
    room = job.characters
    for row in rows[:limit]:
        if room < 0:
            break
        result.rows.append(_line(row, LONGEST_CELL))
        result.cells_cut |= any(len(cell or "") > LONGEST_CELL for cell in row)
        room -= len(result.rows[-1])
    result.more = len(rows) > len(result.rows)


def _line(row: Sequence[str | None], longest: int) -> str:
    return tables.line("NULL" if cell is None else cell[:longest] + "…" * (len(cell) > longest) for cell in row)


if __name__ == "__main__":
    main()
