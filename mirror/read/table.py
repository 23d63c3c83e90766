"""`table`: hands what the caller may read of some tables to a process that runs the SQL."""

import json
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from mirror.errors import MirrorError, UsageError
from mirror.read.child import bounded
from mirror.read.deadline import Deadline, OutOfTime
from mirror.read.locate import NoSuchPath, locate
from mirror.read.page import BUDGET, Page
from mirror.read.requests import Table
from mirror.read.view import Document, View
from mirror.store import names
from mirror.tabular.job import LONGEST_CELL, OUT_OF_MEMORY, Input, Job, Result
from mirror.tabular.records import is_table_page

_LONGEST_QUERY = 600  # seconds, where the door sets no deadline
_NOTES_BUDGET = BUDGET // 3
_TURNS = threading.Semaphore(4)  # each process may take all the memory that it is allowed


class _Source(NamedTuple):
    input: Input
    document: Document  # the CSV file or workbook, or the table's page


def table(view: View, request: Table, page: Page) -> None:
    sources = _sources(view, request)
    view = view.within(Deadline(min(view.deadline.seconds_left(), _LONGEST_QUERY)))
    seconds = view.deadline.seconds_left()
    inputs = [source.input for source in sources]
    job = Job(inputs, request.sql, request.partial, request.offset, request.limit, BUDGET, seconds)
    try:
        result = _run(view, job, sources, page)
    except OutOfTime:
        page.cut("time ran out before the query ended, so there is no result; simplify it")
        return
    _show(result, request, page)


def _sources(view: View, request: Table) -> list[_Source]:
    choices = request.sheet, request.header_row, request.skip_rows
    sources = [_source(view, "t", request.path, *choices)] if request.path else []
    for name, path in request.tables.items():
        try:
            sources.append(_source(view, name, path))
        except NoSuchPath:
            workbook, _, sheet = path.rpartition("#")
            if not workbook:
                raise
            sources.append(_source(view, name, workbook, sheet))
    return sources


def _source(
    view: View,
    name: str,
    path: str,
    sheet: str | None = None,
    header_row: int | None = None,
    skip_rows: list[int] | None = None,
) -> _Source:
    place = locate(view, path)
    document = view.document(place.removesuffix("/") + names.DOCUMENT) if isinstance(place, str) else place
    if document is None:
        raise UsageError(
            f"{path[:300]!r} is a folder of documents. Name a CSV file, a workbook, or the top folder of a SQL table."
        )
    if not is_table_page(next(view.repo.chunks(document.blob))):
        return _Source(Input(name, document.path, "sheet", sheet, header_row, skip_rows), document)
    if (sheet, header_row, skip_rows) != (None, None, None):
        raise UsageError("A SQL table or a list is no sheet. Leave out `sheet`, `header_row` and `skip_rows`.")
    return _Source(Input(name, document.path.removesuffix(names.DOCUMENT) + "/", "records"), document)


def _run(view: View, job: Job, sources: list[_Source], page: Page) -> Result:
    if not _TURNS.acquire(timeout=job.seconds):
        raise OutOfTime
    try:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "mirror.tabular.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=_environment(),
        )
        assert process.stdin and process.stdout
        with bounded(process, view.deadline):
            with suppress(BrokenPipeError), process.stdin as pipe:  # it stops reading once it has an error to report
                pickle.dump(job, pipe)
                for source in sources:
                    for piece in _pieces(view, source, page):
                        pipe.write(pickle.dumps(piece))
                    pickle.dump(None, pipe)
            output, status = process.stdout.read(), process.wait()
    finally:
        _TURNS.release()
    if status in (-signal.SIGABRT, -signal.SIGKILL):  # how native code and the kernel end it for want of memory
        return Result(error=OUT_OF_MEMORY)
    if status:
        raise MirrorError(f"The process of a table query ended with status {status}.")
    return Result(**json.loads(output))


def _environment() -> dict[str, str]:
    """None of our secrets. Times are in UTC, and the same code is found."""
    kept = {name: os.environ[name] for name in ("LD_LIBRARY_PATH", "PYTHONHOME") if name in os.environ}
    return kept | {"TZ": "UTC", "PYTHONPATH": os.pathsep.join(each or "." for each in sys.path)}


def _pieces(view: View, source: _Source, page: Page) -> Iterator[bytes]:
    """Cites all that it hands over, since even an error can quote a value."""
    page.cite(*source.document)
    if source.input.kind == "records":
        page.cite(source.input.path, None)
        yield view.repo.read(source.document.blob)
        yield from view.repo.read_many(row.blob for row in view.documents(source.input.path))
        return
    lines = 0
    for chunk in view.repo.chunks(source.document.blob):
        lines += chunk.count(b"\n")
        page.cite(*source.document, (1, lines))
        yield chunk


def _show(result: Result, request: Table, page: Page) -> None:
    notes = [f"Note on {note}" for note in result.notes]
    if (size := sum(map(len, notes))) > _NOTES_BUDGET:
        kept = len(notes) * _NOTES_BUDGET // size
        notes[kept:] = [f"{len(notes) - kept} more notes do not fit. A query that names a column shows those on it."]
    if result.error:
        raise UsageError("\n".join([result.error, *notes]))
    page.add_what_fits(notes)
    if page.add_what_fits(result.heading) < len(result.heading):
        page.cut("there are too many columns to show; select some of them")
        return
    shown = page.add_what_fits(result.rows)
    if result.rows and not shown:
        page.cut("a row is too wide to show; select fewer columns")
    elif shown < len(result.rows) or result.more:
        page.cut(f"the result has more rows; go on with offset={request.offset + shown}")
    if result.cells_cut:
        page.cut(f"values that end in … are longer than {LONGEST_CELL:,} characters; use substr()")
    if request.sql and not result.rows:
        page.found = False
        page.add(f"Nothing at offset {request.offset} or beyond." if request.offset else "No rows.")
