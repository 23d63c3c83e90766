"""Search with `search.model`."""

import sqlite3
from contextlib import closing

import pytest

from mirror.errors import UsageError
from mirror.index.embedder import Embedder
from mirror.index.model import Model
from mirror.index.vectors import Vectors
from tests.search.small_model import write_model
from tests.support.memory import only

MEANINGS = ["car automobile vehicle", "holiday vacation leave"]


@pytest.fixture
def mirror(make_mirror, store, tmp_path):
    store.put("fleet", "An automobile or other vehicle may be borrowed.")
    store.put("hr", "Ask for vacation early.")
    mirror = make_mirror(store.config(), search={"model": write_model(tmp_path / "model", MEANINGS)})
    mirror.sync()
    return mirror


def embed(mirror):
    with closing(Embedder(mirror.config, mirror.store)) as embedder:
        embedder.start()
        embedder.wait()
        return embedder.problem


def plan(mirror, keep_seconds=60):
    vectors = Vectors(mirror.store.data)
    vectors.plan(mirror.store.repo, "model", keep_seconds)
    return vectors


def test_meaning_is_found_and_an_answer_says_when_the_callers_vectors_are_missing(store, mirror):
    answer = mirror.call("ann", "search", query="holiday")
    assert answer.paths == [] and "incomplete: vectors are missing" in answer.text
    assert embed(mirror) is None
    before = mirror.head()
    answer = mirror.call("ann", "search", query="holiday")
    assert answer.paths[0] == "docs/hr.md" and "Ask for vacation" in answer.text and "incomplete" not in answer.text
    assert answer.text.startswith("No document holds these words.")
    beyond = mirror.call("ann", "search", query="holiday", offset=2)
    assert beyond.status == "empty" and beyond.text.startswith("Nothing at offset 2")

    store.put("secret", "A holiday.", access=only("user:bob"))
    mirror.sync()
    assert "incomplete" not in mirror.call("ann", "search", query="holiday").text
    answer = mirror.call("bob", "search", query="holiday")
    assert answer.paths[0] == "docs/secret.md" and "incomplete" in answer.text

    store.put("hr", "Rewritten.")
    mirror.sync()
    assert embed(mirror) is None
    mirror.close()
    answer = mirror.call("ann", "search", query="holiday", at=before)
    assert answer.paths[0] == "docs/hr.md" and "incomplete" not in answer.text


@pytest.mark.slow
def test_damaged_vectors_or_those_of_another_model_are_not_used_and_are_made_afresh(mirror, tmp_path):
    def alter_a_vector():
        with closing(sqlite3.connect(mirror.data / "cache" / "vectors.db")) as db, db:
            db.execute("UPDATE vectors SET data = zeroblob(length(data))")

    embed(mirror)
    for damage in (alter_a_vector, lambda: write_model(tmp_path / "model", MEANINGS[::-1])):
        damage()
        mirror.close()
        assert "incomplete" in mirror.call("ann", "search", query="car").text
        assert embed(mirror) is None
        assert mirror.call("ann", "search", query="car").paths[0] == "docs/fleet.md"


def test_a_model_that_cannot_be_loaded_is_reported_and_words_still_rank(mirror, tmp_path):
    (tmp_path / "model" / "model.onnx").write_text("not a model")
    assert "Cannot run" in embed(mirror)
    answer = mirror.call("ann", "search", query="vacation")
    assert answer.paths == ["docs/hr.md"] and "incomplete" in answer.text


def test_a_bare_word_is_neither_a_folder_nor_a_name(make_mirror, store):
    with pytest.raises(UsageError, match="a folder that starts with"):
        make_mirror(store.config(), search={"model": "minilm"})


def test_a_move_needs_no_new_vectors_and_an_old_version_loses_its_own_after_the_window(store, mirror):
    vectors = plan(mirror)
    vectors.add(dict.fromkeys(blobs := vectors.waiting(10), b"vector"))
    store.put("folder")
    store.put("fleet", parent="folder")
    store.put("hr", "Rewritten.")
    mirror.sync()
    assert plan(mirror).waiting(10) == [mirror.tree()["docs/hr.md"]]
    assert len(vectors.find("model", blobs)) == 2
    assert list(plan(mirror, keep_seconds=0).find("model", blobs)) == [mirror.tree()["docs/folder/fleet.md"]]


@pytest.mark.slow
def test_a_real_model_knows_meaning_and_reads_past_its_tokenizers_own_limit(make_mirror, store):
    store.put("fleet", "Staff may borrow an automobile.")
    store.put("hr", "Ask your manager before taking a vacation.")
    mirror = make_mirror(store.config(), search={"model": "Xenova/all-MiniLM-L6-v2"})
    mirror.sync()
    if (problem := embed(mirror)) and "Cannot download" in problem:
        pytest.skip(problem)
    assert mirror.call("ann", "search", query="company cars").paths[0] == "docs/fleet.md"
    assert mirror.call("ann", "search", query="holiday approval").paths[0] == "docs/hr.md"
    model = Model(mirror.data / "cache" / "models" / "Xenova" / "all-MiniLM-L6-v2")
    assert (model.embed("a " * 200 + "car") != model.embed("a " * 200 + "dog")).any()
