"""A search equals, byte for byte, that of a mirror of only the caller's documents, whatever state the index is in."""

import random
import re
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext

import numpy as np
import pytest

from mirror.index.embedder import Embedder
from mirror.read.deadline import NO_DEADLINE
from mirror.read.search.query import Term
from tests.search.small_model import write_model
from tests.support.memory import MemoryStore, only

WORDS = [
    *("pump", "pumps", "valve", "seal", "seals", "the", "of", "gasket", "basket", "casket"),
    *("Prüfung", "PO-4471/B", "4471", "検査", "inspec-\ntion", "seal-s"),
]
SLIPS = ["masket", "valv", "prufunk", "zanzibra"]
FOLDERS = ["pump", "plans", "hr"]
OPEN = [only("everyone"), only("user:ann", "user:bob")]
CLOSED = [only(), only("user:bob")]


def random_version(rng):
    words = rng.sample(WORDS, 5) + ["zanzibar"] * (rng.random() < 0.1)
    lines = (" ".join(rng.choices(words, k=6)) for _ in range(rng.choice([1, 1, 3, 70])))
    modified = rng.choice([None, f"2030-0{rng.randint(1, 3)}-01T00:00:00Z"])
    text = "\n".join(rng.choices(["", "", "## "])[0] + line for line in lines)
    if rng.random() < 0.3:  # a near copy of others, which may be hidden
        text = f"{' '.join(random.Random(rng.randrange(2)).choices(WORDS, k=60))} {' '.join(words)}"
    return {"content": text, "title": rng.choice(WORDS), "modified": modified}


def random_history(rng):
    """For each of three commits, the documents by id."""
    documents, history = {}, []
    for edits in (40, 12, 12):
        for number in rng.sample(range(45), edits):
            new = {"parent": rng.choice(FOLDERS), "access": rng.choice(OPEN + CLOSED), **random_version(rng)}
            new |= {"url": f"https://wiki.example/{number}", "link": f"page:A/{rng.choice(FOLDERS)}{number % 9}"}
            if old := documents.get(id := f"d{number}"):
                changed = rng.choice([["parent"], ["access"], ["content", "modified"], ["link"]])
                new = old | {key: new[key] for key in changed}
            documents[id] = new
        history.append(dict(documents))
    del history[-1][rng.choice(sorted(history[0]))]
    return history


def hers(history):
    """An old version is hers if she could read it then, and can read its item today."""
    today = {id for id, document in history[-1].items() if document["access"] in OPEN}
    return [{id: each for id, each in state.items() if each["access"] in OPEN and id in today} for state in history]


def build(make_mirror, history, model, *, index_behind=False):
    store, commits, before = MemoryStore(), [], {}
    mirror = make_mirror(store.config(), search={"model": model})
    for folder in FOLDERS:
        store.put(folder)
    for state in history:
        for id in before.keys() - state.keys():
            store.delete(id)
        for id, document in state.items():
            if document != before.get(id):
                store.put(id, **document)
        with mirror.store.data.lock("index") if index_behind and commits else nullcontext():
            mirror.sync()
        with closing(Embedder(mirror.config, mirror.store)) as embedder:
            embedder.start()
            embedder.wait()
        commits.append(mirror.head())
        before = state
    return mirror, commits


def random_call(rng):
    if rng.random() < 0.3:
        addresses = f"https://wiki.example/{rng.randrange(45)}#top", f"page:A/{rng.choice(FOLDERS)}{rng.randrange(9)}"
        return {"op": "read", "path": rng.choice(addresses), "offset": 1, "limit": 1}
    words = rng.choices(WORDS, k=rng.randint(1, 4))
    phrase = f'"{" ".join(rng.choices(WORDS, k=2))}" {words[0]}'
    return {
        "op": "search",
        "query": rng.choice([" ".join(words), " ".join(words), phrase, rng.choice(SLIPS), "zanzibar", None]),
        "path": rng.choice(["", "", "", f"docs/{rng.choice(FOLDERS)}"]),
        "glob": rng.choice([None, None, None, "d1*"]),
        "modified_after": rng.choice([None, None, None, "2030-02-01"]),
        "offset": rng.choice([0, 0, 2]),
        "limit": rng.choice([3, 30]),
    }


def outcome(mirror, call, at):
    answer = mirror.call("ann", **call, at=at)
    return (
        re.sub(r"commit \w{40}", "commit", answer.text),
        answer.paths,
        answer.truncated,
        answer.status,
        answer.citations,
    )


@pytest.mark.parametrize(
    ("seed", "with_model"),
    [
        (0, False),
        *(pytest.param(seed, False, marks=pytest.mark.slow) for seed in range(1, 5)),
        pytest.param(5, True, marks=pytest.mark.slow),
    ],
)
def test_a_caller_cannot_tell_hidden_from_absent(seed, with_model, make_mirror, tmp_path):
    rng = random.Random(seed)
    history, model = random_history(rng), write_model(tmp_path / "model", WORDS) if with_model else None
    alone, her_commits = build(make_mirror, hers(history), model)
    whole, behind = build(make_mirror, history, model), build(make_mirror, history, model, index_behind=True)
    calls = [(random_call(rng), rng.choice([0, 1, 2, 2])) for _ in range(70)]
    expected = [outcome(alone, call, her_commits[when]) for call, when in calls]
    for state, (mirror, commits) in {"whole": whole, "behind": behind, "deleted": behind}.items():
        if state == "deleted":
            shutil.rmtree(mirror.data / "cache" / "index")
        for (call, when), wanted in zip(calls, expected, strict=True):
            mirror.call("bob", **call, at=commits[when])  # what is kept for one caller must not serve another
            assert outcome(mirror, call, commits[when]) == wanted, (state, call, when)
    texts = "\n".join(text for text, *_ in expected)
    assert "near copy" in texts and "  at section" in texts
    assert "Did you mean" in texts and "[lacks" in texts and "incomplete" not in texts
    assert "No document has this link" in texts and "https://wiki.example/" in texts
    assert all("link or address" in line for line in texts.split("\n") if line.startswith("Error"))


def test_a_rule_that_no_cycle_has_applied_takes_its_documents_out_of_the_statistics(store, mirror):
    store.put("hr")
    store.put("a", "pump")
    store.put("b", "valve")
    for number in range(5):
        store.put(f"h{number}", "pump", parent="hr")
    mirror.sync()
    assert mirror.call("ann", "search", query="pump valve", glob="?").paths == ["docs/b.md", "docs/a.md"]
    mirror.configure(rules=[{"match": "hr/**", "readers": ["user:bob"]}])
    assert mirror.call("bob", "search", query="pump valve", glob="?").paths == ["docs/b.md", "docs/a.md"]
    assert mirror.call("ann", "search", query="pump valve").paths == ["docs/a.md", "docs/b.md"]


def test_a_suffix_that_a_hidden_namesake_causes_changes_no_rank(store, mirror):
    store.put("hidden", "pump", name="a", access=only("user:bob"))
    mirror.sync()
    store.put("visible", "pump", name="a")
    store.put("b", "pump")
    mirror.sync()
    first, second = mirror.call("ann", "search", query="pump").paths
    assert first.startswith("docs/a~") and second == "docs/b.md"


def test_a_phrase_counts_once_however_often_hidden_documents_hold_its_words():
    """In "pump seal-s", both "seal" and the joined "seals" are forms of the second word, at one position."""
    for hidden in ([], [100, 200, 300]):
        occurrences = {"pump": np.array([0, *hidden], np.uint32), "seal": np.array([2, 3], np.uint32)}
        assert Term.of("pump", "seal").positions(occurrences.get, NO_DEADLINE).tolist() == [0]


def test_callers_who_meet_at_a_cold_server_each_get_their_own_answer(make_mirror):
    mirror, _ = build(make_mirror, random_history(random.Random(0))[:1], None)
    calls = [(user, op) for user in ("ann", "bob", "eve") for op in ("search", "grep")] * 4

    def ask(call):
        user, op = call
        return mirror.call(user, op, **{"query" if op == "search" else "pattern": "pump"}).text

    expected = list(map(ask, calls))
    assert len(set(expected)) == 6
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        for _ in range(3):
            mirror.close()
            assert mirror.tool
            with ThreadPoolExecutor(len(calls)) as threads:
                assert list(threads.map(ask, calls)) == expected
    finally:
        sys.setswitchinterval(interval)
