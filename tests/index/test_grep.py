"""What bounds a grep's work, and what it adds to a table's rows."""

import os
import random

import pytest

from mirror.index.pieces import Damaged
from mirror.index.reader import Index
from mirror.index.update import purge_index, update_index
from mirror.read.caller import local_caller
from tests.support.memory import only

# It needs more states than RE2's fast matcher can keep, so each megabyte takes seconds.
COSTLY = "a[ab]{400}c"


def random_lines(count, length):
    rng = random.Random(0)
    return b"".join(rng.randbytes(length).translate(b"ab" * 128) + b"\n" for _ in range(count))


def grep_within(mirror, seconds, **arguments):
    return mirror.tool.call(local_caller(mirror.config, "ann"), {"op": "grep", **arguments}, seconds=seconds)


@pytest.mark.parametrize("line_length", [2000, 2_000_000])
def test_the_deadline_ends_a_costly_pattern_inside_one_document(store, mirror, line_length):
    store.put("d", random_lines(2_000_000 // line_length, line_length))
    with mirror.store.data.lock("index"):
        mirror.sync()
    answer = grep_within(mirror, 0.2, pattern=COSTLY, path="docs/d.md")
    assert answer.truncated and "time ran out" in answer.text


@pytest.mark.parametrize("pattern", [r"^x\pL{20}.*y$", r"\Ax\pL{20}", r"\pL{20}y\z", r"\pL{20}z"])
def test_a_line_too_long_to_match_at_once_gives_the_same_answer(store, mirror, pattern):
    store.put("d", f"short\nx{'é' * 20_000}y\n{'a' * 30}z\n")
    mirror.sync()
    unlimited = grep_within(mirror, None, pattern=pattern)
    assert grep_within(mirror, 300, pattern=pattern).text == unlimited.text
    assert unlimited.status == ("empty" if r"\A" in pattern or r"\z" in pattern else "ok")


def test_a_hidden_document_is_not_even_read(store, mirror, caplog):
    for number in range(20):
        store.put(f"d{number:02}", "needle zanzibar" if number % 2 else "hay", access=only(f"user:u{number % 2}"))
    mirror.sync()
    [segment] = (file for file in (mirror.data / "cache" / "index").iterdir() if file.name != "manifest")
    segment.write_bytes(segment.read_bytes().replace(b"needle zanzibar", b"needle ZANZIBAR"))
    assert mirror.find("u0", "needle") == []
    assert len(mirror.find("u0", "hay")) == 10
    assert not caplog.records
    assert len(mirror.find("u1", "needle")) == 10
    assert "damaged" in caplog.text


def test_a_slow_call_that_meets_a_purged_file_does_not_switch_the_new_index_off(store, mirror):
    store.put("d", "needle")
    mirror.sync()
    index = Index(mirror.store.data, mirror.store.repo)
    [old] = index.current().segments
    purge_index(mirror.store.data, lambda _: True)
    update_index(mirror.store.data, mirror.store.repo)
    new = index.current()
    with pytest.raises(Damaged) as damage:
        old.entry(0)
    index.discard(damage.value)
    assert index.current() is new


def test_a_large_load_is_indexed_by_another_process_and_a_small_one_is_not(store, mirror):
    for lines, here in ((10, True), (50_000, False)):
        store.put("d", "needle\n" * lines)
        mirror.sync()
        assert (mirror.data / "locks" / "index").read_text().startswith(f"process {os.getpid()} ") == here
        assert Index(mirror.store.data, mirror.store.repo).current().commit == mirror.head()


def lines_of(mirror, pattern, **arguments):
    """The mark and the text of each."""
    lines = mirror.call("ann", "grep", pattern=pattern, **arguments).text.splitlines()[:-1]
    return [line.removeprefix("docs/d.md")[1:].lstrip("0123456789") for line in lines]


def test_a_hit_in_a_row_shows_its_own_tables_header_once(store, mirror):
    first = "| part | price |\n|---|---|\n| bolt | 1 |\n| seal | 2 |\n| nut | 3 |\n| seal | 4 |\n"
    second = "| name | seals |\n| :-- | --: |\n| ann | 5 |\n"
    store.put("d", f"{first}\n{second}\nA seal.\n| no table | 6 |\n| seal | 7 |\n")
    mirror.sync()
    header = "-| part | price |"
    assert lines_of(mirror, r"\| seal \|") == [header, ":| seal | 2 |", ":| seal | 4 |", ":| seal | 7 |"]
    assert lines_of(mirror, "nut|ann") == [header, ":| nut | 3 |", "-| name | seals |", ":| ann | 5 |"]
    assert lines_of(mirror, "seals|ann") == [":| name | seals |", ":| ann | 5 |"]
    assert lines_of(mirror, r"\| seal \|", offset=1, limit=1) == [header, ":| seal | 4 |"]
    answer = mirror.call("ann", "grep", pattern="nut")
    [record] = mirror.store.log.find(read_id=answer.read_id)
    assert [last - first for first, last in record.references[0].lines] == [0, 0]


def test_a_hit_in_a_sheet_shows_the_names_of_its_columns_and_not_its_title(store, mirror):
    store.put("d", "Price list\npart,price,unit\nbolt,1,kg\nseal,2,m\n", format="csv")
    mirror.sync()
    assert lines_of(mirror, "seal") == [
        "-| row | A | B | C |",
        "-| row 2 | part | price | unit |",
        ":| row 4 | seal | 2 | m |",
    ]
