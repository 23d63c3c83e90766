"""A PostgreSQL table's first load and a cycle with 100 changed rows: `python -m bench.sql [ROWS]`."""

import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from statistics import median

import pyodbc

from bench.memory import run_measured
from bench.report import report
from tests.servers.databases import Database, postgresql
from tests.support.mirror import Mirror

CHANGED = 100
ROUNDS = 3


def fill(database: Database, rows: int) -> None:
    database.run(
        "CREATE TABLE orders (id bigint PRIMARY KEY, supplier text, quantity int, price numeric(12, 2),"
        " ordered_at timestamptz, note text)"
    )
    database.run(
        "INSERT INTO orders SELECT 4500000000 + n, 'Supplier ' || n % 977, n % 500, n % 9973 / 7.0,"
        " timestamptz '2024-01-01' + n * interval '37 seconds', repeat(md5(n::text) || ' ', 4) || 'end'"
        f" FROM generate_series(1, {rows}) n"
    )
    database.run("VACUUM ANALYZE orders")


def bare_scan(database: Database, rows: int) -> float:
    started = time.perf_counter()
    with closing(pyodbc.connect(database.connection)) as connection:
        assert len(connection.execute("SELECT id, xmin FROM orders").fetchall()) == rows
    return time.perf_counter() - started


def changed_cycle(database: Database, mirror: Mirror, rows: int, round: int) -> tuple[float, int]:
    """Seconds, and how many rows the server sent in full. The changes are spread over the whole table."""
    database.run(f"UPDATE orders SET quantity = quantity + 1 WHERE id % {rows // CHANGED} = {round}")
    database.rows_sent("note")
    started = time.perf_counter()
    counts = mirror.sync()
    seconds = time.perf_counter() - started
    assert counts == {"Changed": CHANGED}, counts
    return seconds, database.rows_sent("note")


def deleting_cycle(database: Database, mirror: Mirror) -> float:
    """A deletion calls for the scan of all keys, as every cycle does on the other engines."""
    database.run("DELETE FROM orders WHERE id = (SELECT max(id) FROM orders)")
    started = time.perf_counter()
    assert mirror.sync() == {"Removed": 1}
    return time.perf_counter() - started


def main(rows: int) -> bool:
    with postgresql() as server, closing(server.database()) as database, tempfile.TemporaryDirectory() as folder:
        fill(database, rows)
        with closing(Mirror(Path(folder, "mirror"), database.source({"name": "orders"}))) as mirror:
            seconds, peak = run_measured(mirror.command("sync"))
            assert mirror.git("ls-tree", "-r", "--name-only", "main", "src/orders").count(".md\n") == rows
            detail = f"{seconds:.0f} s, {rows / seconds:,.0f} rows/s; git's processes included"
            met = [report(f"first load of {rows:,} rows", peak, at_most=1000, unit="MB", detail=detail)]
            rounds = [(bare_scan(database, rows), *changed_cycle(database, mirror, rows, n)) for n in range(ROUNDS)]
            deleting = deleting_cycle(database, mirror)
    scans, cycles, sent = zip(*rounds, strict=True)
    case = f"cycle with {CHANGED} changed rows"
    met.append(report(f"{case}, rows read in full", max(sent), at_most=CHANGED, at_least=CHANGED, unit="rows"))
    detail = f"{median(cycles):.2f} s against {median(scans):.2f} s, medians of {ROUNDS}"
    met.append(report(f"{case}, against a bare scan", median(cycles) / median(scans), at_most=3, detail=detail))
    report("cycle with a deleted row, against a bare scan", deleting / median(scans), detail=f"{deleting:.2f} s")
    return all(met)


if __name__ == "__main__":
    sys.exit(0 if main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000) else 1)
