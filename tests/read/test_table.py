"""`table` through the tool, over real files and a real database."""

import io
import json
import random
import re
import shutil
from contextlib import closing, nullcontext

import openpyxl
import pytest

from mirror import rows
from mirror.read.caller import local_caller
from mirror.source import Kind
from tests.servers.databases import sqlite
from tests.support.memory import MemoryStore, only
from tests.support.mirror import Mirror
from tests.support.serving import call, serving

SALES = 'Sales\n\nCustomer;"Net ""amount""";Weight\n1;0,10;1,50\n1;0,20;1,500\n2;5,00;2\nSumme;5,30;\n'
NET = '"Net ""amount"""'
TOKEN = "a-dummy-token-for-ann-0123456789"


def workbook(*, uncalculated=False):
    book = openpyxl.Workbook()
    book.active.title = "Plan"
    for row in [("Region", "Units"), ("North", 1500), ("South", 2250), ("West", 950), ("Total", 4700)]:
        book.active.append(row)
        book.active.cell(book.active.max_row, 2).number_format = "#,##0"
    book.active.row_dimensions[3].hidden = True
    book.create_sheet("Notes").append(["=1+1" if uncalculated else "nothing"])
    book.save(file := io.BytesIO())
    return file.getvalue()


@pytest.fixture(scope="module")
def plant(tmp_path_factory):
    folder = tmp_path_factory.mktemp("table")
    (files := folder / "files").mkdir()
    (files / "sales.csv").write_text(SALES)
    (files / "plan.xlsx").write_bytes(workbook())
    (files / "unsaved.xlsx").write_bytes(workbook(uncalculated=True))
    (files / "letter.txt").write_text("Dear all")
    docs = {"id": "docs", "type": "folder", "path": str(files), "readers": ["everyone"]}
    with closing(sqlite(folder / "erp.db")) as database:
        database.run("CREATE TABLE customers (id integer PRIMARY KEY, country text, code text)")
        database.run("INSERT INTO customers VALUES (1, 'DE', '007'), (2, 'FR', 'NULL'), (3, NULL, 'a|b\n\n c: d')")
        database.run("CREATE TABLE orders (id integer PRIMARY KEY, customer int, price real, day date, acl text)")
        for row in [(1, 1, 1.125, "user:ann"), (2, 1, 100, "user:bob"), (3000, 2, 2.5, "user:ann")]:
            database.run("INSERT INTO orders VALUES (?, ?, ?, '2030-03-16', ?)", *row)
        tables = database.source({"name": "customers"}, {"name": "orders", "readers_column": "acl"})
    auth = {"tokens": [{"user": "ann", "token": TOKEN}]}
    with closing(Mirror(folder / "mirror", docs, tables, auth=auth)) as mirror:
        mirror.sync()
        yield mirror


def result(answer):
    assert answer.status == "ok", answer.text
    return [line for line in answer.text.split("\n") if line.startswith("| ")][1:]


def test_a_sum_is_exact_and_leaves_out_the_totals_row(plant):
    answer = plant.call("ann", "table", path="docs/sales.csv", sql=f"SELECT sum({NET}) AS net FROM t;")
    assert answer.text.split("\n")[:-1] == [
        "Note on t: Left out above the header in row 3: row 1.",
        "Note on t: Left out as totals: row 7.",
        "| net |",
        "|---|",
        "| 5.30 |",
    ]
    assert answer.paths == ["docs/sales.csv.md"]


def test_an_ambiguous_column_cannot_be_summed_and_says_why(plant):
    answer = plant.call("ann", "table", path="docs/sales.csv", sql="SELECT sum(weight) FROM t")
    assert answer.status == "invalid" and "\"Weight\" stays text: '1,500' in row 5 can be read in two" in answer.text


def test_without_sql_it_describes_the_table(plant):
    answer = plant.call("ann", "table", path="src/customers")
    assert answer.text.startswith("t is src/customers/, with 3 rows.")
    assert result(answer) == [
        *("| id | BIGINT |", "| country | VARCHAR |", "| code | VARCHAR |", "| id | country | code |"),
        *("| 1 | DE | 007 |", "| 2 | FR | NULL |", "| 3 | NULL | a\\|b<br><br> c: d |"),
    ]


def test_a_join_sees_only_the_callers_rows_and_its_record_names_each_table(plant):
    tables = {"o": "src/orders", "c": "src/customers.md", "s": "docs/sales.csv"}
    sql = """SELECT country, sum(price), max(year(day)), count(code) FROM o JOIN c ON c.id = o.customer
        WHERE c.id IN (SELECT customer FROM s) GROUP BY 1 ORDER BY 1"""
    assert result(plant.call("ann", "table", tables=tables, sql=sql)) == [
        "| DE | 1.125 | 2030 | 1 |",
        "| FR | 2.500 | 2030 | 1 |",
    ]
    assert result(plant.call("bob", "table", tables=tables, sql=sql, run="join"))[0].startswith("| DE | 100")
    [record] = plant.store.log.find(run="join")
    assert {reference.path: bool(reference.lines) for reference in record.references} == {
        **dict.fromkeys(["src/orders.md", "src/orders/", "src/customers.md", "src/customers/"], False),
        "docs/sales.csv.md": True,
    }


def test_a_workbook_needs_its_sheet_and_counts_hidden_rows(plant):
    sql = "SELECT sum(units), count(*) FILTER (region = 'South') FROM t"
    assert "sheets 'Plan', 'Notes'. Choose one" in plant.call("ann", "table", path="docs/plan.xlsx", sql=sql).text
    answer = plant.call("ann", "table", tables={"t": "docs/plan.xlsx#plan"}, sql=sql)
    assert result(answer) == ["| 4700 | 1 |"] and "would not see are included, in row 3" in answer.text


def test_a_partial_document_is_queried_only_on_request(plant):
    arguments = {"path": "docs/unsaved.xlsx", "sheet": "Plan", "sql": "SELECT count(*) FROM t"}
    refused = plant.call("ann", "table", **arguments)
    assert refused.status == "invalid" and "Set `partial`" in refused.text
    answer = plant.call("ann", "table", partial=True, **arguments)
    assert result(answer) == ["| 3 |"] and "Rows may be missing" in answer.text


def test_a_cut_result_says_how_to_go_on(plant):
    sql = "SELECT range, repeat('x', 2000) FROM range(30) ORDER BY 1 DESC"
    first = plant.call("ann", "table", path="docs/sales.csv", sql=sql)
    assert first.truncated and len(first.text) < 25_000 and "longer than 1,000 characters" in first.text
    rest = plant.call("ann", "table", path="docs/sales.csv", sql=sql, offset=re.search(r"offset=(\d+)", first.text)[1])
    assert [int(line.split()[1]) for line in result(first) + result(rest)] == list(range(29, -1, -1))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({}, "needs the argument 'path'"),
        ({"path": "docs"}, "is a folder of documents"),
        ({"path": "docs/letter.txt"}, "holds no sheet or CSV table"),
        ({"path": "docs/sales.csv", "tables": {"T": "src/orders"}}, "'t' is taken"),
        ({"path": "src/orders", "sheet": "1"}, "is no sheet"),
        ({"path": "src/orders", "sql": 'SELECT "prize" FROM t'}, "price"),
        ({"path": "src/orders", "query": "SELECT 1"}, "Did you mean 'sql'?"),
    ],
)
def test_a_mistake_gets_advice(plant, arguments, words):
    answer = plant.call("ann", "table", **arguments)
    assert answer.status == "invalid" and words in answer.text


@pytest.mark.slow
@pytest.mark.parametrize(
    "sql",
    [
        "SELECT * FROM read_text('{file}')",
        "SELECT * FROM '{file}'",
        "SELECT * FROM query('SELECT * FROM duckdb_settings()')",
        "SELECT * FROM pg_settings",
        "SELECT * FROM information_schema.tables",
        "SELECT (SELECT 'secret_directory'.CURRENT_SETTING())",
        "SHOW ALL TABLES",
        "PRAGMA version",
        "SET enable_external_access = true",
        "INSTALL '{file}'",
        "ATTACH '{file}.db'",
        "COPY t TO '{file}.copy'",
        "SELECT 1; COPY t TO '{file}.copy'",
        "WITH gone AS (DELETE FROM t RETURNING *) SELECT * FROM gone",
        "SELECT " + "(" * 4000 + "1" + ")" * 3999,
        "SELECT " + "1+" * 900 + "x",
    ],
    ids=lambda sql: sql[:40],
)
def test_the_sql_reaches_nothing_but_its_tables(plant, tmp_path, sql):
    (file := tmp_path / "other.csv").write_text("word\nunmirrored\n")
    answer = plant.call("ann", "table", path="docs/sales.csv", sql=sql.format(file=file))
    assert answer.status == "invalid" and "unmirrored" not in answer.text
    assert list(tmp_path.iterdir()) == [file]


@pytest.mark.slow
def test_a_query_ends_at_the_deadline_and_at_the_memory_limit(plant):
    endless = {"op": "table", "path": "docs/sales.csv", "sql": "SELECT sum(range % 7) FROM range(1000000000000)"}
    answer = plant.tool.call(local_caller(plant.config, "ann"), endless, seconds=1)
    assert answer.truncated and "time ran out before the query ended" in answer.text
    for sql in ("SELECT length(repeat('x', 2000000000 + customer)) FROM t", "SELECT list(range) FROM range(900000000)"):
        assert "MB of memory" in plant.call("ann", "table", path="docs/sales.csv", sql=sql).text


@pytest.mark.slow
def test_the_command_and_the_server_give_the_same_answer(plant):
    sql = "SELECT count(*) FROM o, c"
    done = plant.cli("table", "--table=o=src/orders", "--table=c=src/customers", "--sql", sql, "--as=ann", "--json")
    with serving(plant) as client:
        served = call(client, TOKEN, op="table", tables={"o": "src/orders", "c": "src/customers"}, sql=sql).json()
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["text"] == served["text"] and "\n| 6 |\n" in served["text"]
    for skipped, count in (("none", 4), ("4,7", 2)):
        done = plant.cli("table", "docs/sales.csv", "--sql=SELECT count(*) FROM t", "--as=ann", "--skip-rows", skipped)
        assert f"\n| {count} |\n" in done.stdout, done.stderr


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (1, 2))])
def test_a_caller_cannot_tell_hidden_rows_from_absent_ones(seed, make_mirror):
    """Hidden rows would change sums, counts, types, notes and errors."""
    rng = random.Random(seed)

    def random_row(id, is_open):
        amount = rng.choice(["1", "2.5", "30", None] if is_open else ["0.0001", "lots", "1e+30"])
        return rows.row_text(
            [("id", id), ("kind", rng.choice("ab" if is_open else "abc")), ("amount", amount)]
        ), is_open

    ids = [str(number) for number in rng.sample(range(5000), 30)]
    earlier, later = ({id: random_row(id, rng.random() < 0.7) for id in rng.sample(ids, 25)} for _ in range(2))
    hers_later = {id: row for id, row in later.items() if row[1]}
    hers_earlier = {id: row for id, row in earlier.items() if row[1] and id in hers_later}
    page = rows.table_page("orders", "the table orders", [("id", "int", ""), ("kind", "text", ""), ("amount", "", "")])
    answers = []
    indexes = [("whole", hers_earlier, hers_later), *((it, earlier, later) for it in ("whole", "behind", "deleted"))]
    for index, *states in indexes:
        store = MemoryStore()
        store.put("orders", page, kind=Kind.PAGE, format="md")
        mirror, commits = make_mirror(store.config()), []
        for state in states:
            for id in ids:
                if id in state:
                    text, is_open = state[id]
                    store.put(
                        id, text, parent="orders", format="md", access=only("everyone" if is_open else "user:bob")
                    )
                elif ("", id) in store.items:
                    store.delete(id)
            with mirror.store.data.lock("index") if index == "behind" and commits else nullcontext():
                mirror.sync()
            commits.append(mirror.head())
        if index == "deleted":
            shutil.rmtree(mirror.data / "cache" / "index")
        queries = [None, "SELECT kind, count(*), sum(amount) FROM t GROUP BY kind"]
        calls = [mirror.call("ann", "table", path="docs/orders", sql=sql, at=at) for sql in queries for at in commits]
        answers.append([(each.text.replace(each.commit, ""), each.paths, each.status) for each in calls])
    assert answers[1:] == [answers[0]] * 3
    assert [status for _, _, status in answers[0]] == ["ok"] * 4
    assert f"with {len(hers_earlier)} rows" in answers[0][0][0] and f"with {len(hers_later)} rows" in answers[0][1][0]
