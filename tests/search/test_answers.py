import re

import pytest

from mirror.audit.verify import verify
from mirror.read.caller import local_caller
from tests.support.memory import only

PADDING = "Nothing of interest stands on this line of the text.\n" * 60


def numbered(answer):
    return [line for line in answer.text.splitlines() if re.match(r" *\d+\t", line)]


def record_of(mirror, answer):
    [record] = mirror.store.log.find(read_id=answer.read_id)
    return record


def test_a_result_has_path_title_date_and_the_lines_that_read_gives(store, mirror):
    text = f"{PADDING}The gasket leaks.\n{PADDING}Order a spare flange.\n{PADDING}"
    store.put("d", text, title="Pump notes", modified="2030-03-16T09:30:00Z")
    mirror.sync()
    answer = mirror.call("ann", "search", query="gasket flange")
    assert answer.text.startswith("docs/d.md | Pump notes | 2030-03-16T09:30:00Z\n")
    shown = numbered(answer)
    assert "The gasket leaks." in answer.text and "spare flange" in answer.text and len(shown) < 50
    assert set(shown) <= set(numbered(mirror.call("ann", "read", path="docs/d.md")))
    [reference] = record_of(mirror, answer).references
    logged = [number for first, last in reference.lines for number in range(first, last + 1)]
    assert logged == [int(line.split()[0]) for line in shown]


def test_a_passage_inside_a_long_line_names_the_column_that_read_takes(store, mirror):
    store.put("d", "wörter " * 900 + "gasket " + "wörter " * 900)
    mirror.sync()
    [line] = numbered(mirror.call("ann", "search", query="gasket"))
    number, column, text = re.fullmatch(r" *(\d+)\t\[from column (\d+)\] (.*gasket.*)…", line).groups()
    assert f"\t{text}" in mirror.call("ann", "read", path="docs/d.md", offset=number, column=column).text


def test_a_phrase_is_found_and_shown_wherever_the_passages_are_cut(store, mirror):
    for number in range(12):
        store.put(f"d{number:02}", "word\n" * (190 + number) + "final\ninspec-\ntion\nreport\n" + "word\n" * 200)
    mirror.sync()
    for number in range(12):
        answer = mirror.call("ann", "search", query='"final inspection report"', path=f"docs/d{number:02}.md")
        assert "lacks" not in answer.text
        assert [line[7:] for line in numbered(answer) if line[7:] != "word"] == ["final", "inspec-", "tion", "report"]


def test_with_several_phrases_the_most_come_first_and_each_result_names_those_it_lacks(store, mirror):
    store.put("a", "pump seal, valve leak " * 5)
    store.put("b", "seal pump " * 9)
    store.put("c", f"{PADDING}seal pump and leak valve")
    mirror.sync()
    text = mirror.call("ann", "search", query='"seal pump" "leak valve"').text
    assert [line for line in text.splitlines() if line.startswith("docs/")] == [
        "docs/c.md | c | no date",
        'docs/b.md | b | no date [lacks "leak valve"]',
        "docs/a.md | a | no date [lacks the phrases]",
    ]


def test_rows_deep_in_a_table_come_below_their_header(store, mirror):
    rows = "".join(f"{'gasket' if number == 150 else 'bolt'},{number}\n" for number in range(200))
    store.put("parts", f"Printed,2030-01-05\npart,price\n{rows}", format="csv")
    mirror.sync()
    text = mirror.call("ann", "search", query="gasket").text
    assert text.index("| part | price |") < text.index("| gasket | 150 |") and "| bolt | 1 |" not in text


def test_of_the_header_only_the_title_counts(store, mirror):
    store.put("secretid", "Plain words.", name="a", title="Gasket", url="https://files.example/flange")
    store.put("b", "One gasket, and then a few plain words.")
    mirror.sync()
    assert mirror.call("ann", "search", query="gasket").paths == ["docs/a.md", "docs/b.md"]
    assert mirror.call("ann", "search", query="secretid flange status renderer").paths == []


def test_filters_and_the_newest_first(store, mirror):
    store.put("old")
    store.put("a", "gasket", parent="old", modified="2029-01-01T00:00:00Z")
    store.put("b", "gasket", modified="2030-03-16T01:00:00+02:00")
    store.put("c", "gasket", modified="2030-03-16T00:00:00Z")
    store.put("undated", "gasket")
    mirror.sync()

    def names(**arguments):
        return [path.rpartition("/")[2][:-3] for path in mirror.call("ann", "search", **arguments).paths]

    assert names() == ["c", "b", "a", "undated"]
    assert names(modified_after="2030-03-16") == ["c"]
    assert names(modified_before="2030-03-16") == ["b", "a"]
    assert names(query="gasket", modified_after="2030-01-01", modified_before="2030-03-16") == ["b"]
    assert names(query="gasket", path="docs/old") == ["a"]
    assert names(query="gasket", glob="{b,c}") == ["b", "c"]
    assert "outside them" in mirror.call("ann", "search", query="gasket", glob="z").text


def test_following_the_last_line_reaches_every_result_once_and_ties_go_by_path(store, mirror):
    for number in range(90):
        store.put(f"d{number:02}", "gasket " * (140 if number < 80 else 1 + number))
    mirror.sync()
    paths, answer = [], None
    while answer is None or answer.truncated:
        answer = mirror.call("ann", "search", query="gasket", offset=len(paths), limit=50)
        paths += answer.paths
        assert len(answer.text) < 25_000 and (f"offset={len(paths)}]" in answer.text) == answer.truncated
    assert paths == [f"docs/d{number:02}.md" for number in (*range(80), *range(89, 79, -1))]


def test_a_suggestion_comes_from_the_callers_documents_and_is_cited_in_the_record(store, mirror):
    store.put("open", "Die Prüfung ist fertig.")
    for number in range(3):
        store.put(f"closed{number}", "Prufunk Zanzibar", access=only("user:bob"))
    mirror.sync()
    answer = mirror.call("ann", "search", query="Prufunc Zanzibra")
    assert answer.text.startswith("No matches. Did you mean: prüfung?\n")
    assert (answer.status, answer.paths) == ("empty", [])
    assert [reference.path for reference in record_of(mirror, answer).references] == ["docs/open.md"]
    assert "Did you mean: prufunk zanzibar?" in mirror.call("bob", "search", query="Prufunc Zanzibra").text
    assert verify(mirror.config).complaints == []


@pytest.mark.parametrize("query", ["?!", "\0", "gasket " * 570, '"gasket" ' * 440, "検" * 4000])
def test_odd_queries_get_an_answer(store, mirror, query):
    store.put("d", "gasket 検")
    store.put("empty", "")
    mirror.sync()
    assert mirror.call("ann", "search", query=query).status in ("ok", "empty")


def test_an_answer_that_could_not_read_everything_says_so(store, mirror):
    store.put("d", "".join(f"word{number} " for number in range(400_000)))
    with mirror.store.data.lock("index"):
        mirror.sync()
    mirror.call("ann", "search", query="warm", at=mirror.git("rev-list", "--max-parents=0", "main").strip())
    answer = mirror.tool.call(local_caller(mirror.config, "ann"), {"op": "search", "query": "absent"}, seconds=0.2)
    assert answer.truncated and "incomplete, as time ran out" in answer.text and "No matches" not in answer.text
