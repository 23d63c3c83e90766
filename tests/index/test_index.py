"""With the index in any state, grep and search answer as they do from git."""

import os
import random
import shutil
import subprocess
import sys
import threading
from contextlib import closing

import pytest

from mirror.erase.run import erase
from mirror.errors import Stopped
from mirror.index.segment_writer import MOST_BYTES
from mirror.index.update import purge_index, update_index
from mirror.read import ReadTool
from mirror.read.caller import local_caller
from mirror.store.record import Store
from mirror.sync import SourceSync
from tests.index.patterns import random_line, random_pattern
from tests.support.memory import only


def folder(mirror):
    return mirror.data / "cache" / "index"


def segments(mirror):
    return sorted(file for file in folder(mirror).iterdir() if file.name != "manifest")


def filler(rng, lines):
    return "".join(f"filler {rng.randrange(10**6)} and more of the same filler\n" for _ in range(lines))


def fill(store, mirror):
    """Enough text to get trigrams. Returns the paths that hold the needle."""
    rng = random.Random(0)
    for number in range(30):
        store.put(f"d{number:02}", filler(rng, 120) + "needle" * (number % 7 == 0))
    mirror.sync()
    return [f"docs/d{number:02}.md" for number in range(0, 30, 7)]


def holders(mirror, words):
    return [file for file in segments(mirror) if words.encode() in file.read_bytes()]


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (1, 2))])
def test_grep_equals_a_plain_scan(seed, store, mirror, tmp_path):
    rng = random.Random(seed)
    lines = [random_line(rng) for _ in range(60)]
    folders = ["a", "a b", "a0", "é"]
    for name in folders:
        store.put(name, access=only("user:bob") if name == "a b" else only("everyone"))
    commits = []
    for cycle, edits in enumerate([60, 8, 1, 25, 3, 5]):
        for _ in range(edits):
            id, luck = f"d{rng.randrange(60)}", rng.random()
            if ("", id) not in store.items or luck < 0.5:
                parts = [filler(rng, rng.choice([0, 0, 10, 400])) + rng.choice(lines) for _ in range(rng.randint(0, 3))]
                store.put(id, "\n".join(parts), parent=rng.choice(folders))
            elif luck < 0.65:
                store.delete(id)
            elif luck < 0.8:
                store.put(id, parent=rng.choice(folders))
            else:
                store.put(id, access=only(rng.choice(["user:ann", "user:bob"])))
        if cycle < 5:
            mirror.sync()
        else:
            with mirror.store.data.lock("index"):  # the index falls behind
                mirror.sync()
        commits.append(mirror.head())
    assert max(file.stat().st_size for file in segments(mirror)) > 2**18  # large enough to have trigrams

    shutil.copytree(mirror.data, tmp_path / "plain", ignore=shutil.ignore_patterns("cache"))
    found = 0
    with Store(tmp_path / "plain") as without_index:
        plain = ReadTool(mirror.config, without_index)
        tools = [mirror.tool, ReadTool(mirror.config, mirror.store, one_call=True)]
        for _ in range(200):
            caller = local_caller(mirror.config, rng.choice(["ann", "bob"]))
            call = {
                "op": "grep",
                "pattern": random_pattern(rng, lines) if rng.random() < 0.9 else rng.choice(["^$", r"\A-", r"r\Cf"]),
                "ignore_case": rng.random() < 0.3,
                "fixed": rng.random() < 0.1,
                "at": rng.choice([None, rng.choice(commits)]),
                "path": rng.choice(["", "", "docs", f"docs/{rng.choice(folders)}"]),
                "glob": rng.choice([None, None, "d1*", "!d1*"]),
                "output": rng.choice(["content", "files", "count"]),
                "offset": rng.choice([0, 0, 2]),
                "limit": rng.choice([3, 100]),
            }
            ours, expected = rng.choice(tools).call(caller, call), plain.call(caller, call)
            assert (ours.text, ours.paths, ours.status) == (expected.text, expected.paths, expected.status), call
            assert ours.status != "error"
            found += ours.status == "ok"
    assert found > 40


def test_a_search_reads_from_git_only_what_the_index_lacks(store, mirror):
    expected = fill(store, mirror)
    mirror.close()
    repo = mirror.data / "repo.git"
    packs = list((repo / "objects" / "pack").iterdir())
    blobs = [blob for path, blob in mirror.tree().items() if path.endswith(".md")]
    others = {line[:40] for line in mirror.git("rev-list", "--objects", "main").splitlines()} - set(blobs)
    repack = ["git", "--git-dir", repo, "pack-objects", "-q", repo / "objects" / "pack" / "pack"]
    subprocess.run(repack, input="\n".join([*others, ""]).encode(), check=True, capture_output=True)
    for file in packs:
        file.unlink()
    assert mirror.find("ann", "needle") == expected
    purge_index(mirror.store.data, lambda _: True)
    assert mirror.call("ann", "grep", pattern="needle").status == "error"


def overwrite(file, share):
    with file.open("r+b") as opened:
        opened.seek(int(file.stat().st_size * share))
        opened.write(bytes(file.stat().st_size // 10))


@pytest.mark.parametrize("already_open", [False, True])
def test_damage_changes_no_answer_and_the_next_cycle_mends_it(store, mirror, caplog, already_open):
    expected = fill(store, mirror)
    for damage in (
        *(lambda share=share: overwrite(segments(mirror)[0], share) for share in (0, 0.3, 0.5, 0.7, 0.9)),
        lambda: os.truncate(segments(mirror)[0], 40_000),
        lambda: segments(mirror)[0].unlink(),
        lambda: overwrite(folder(mirror) / "manifest", 0.5),
        lambda: shutil.rmtree(mirror.data / "cache"),
    ):
        if not already_open:
            mirror.close()
        damage()
        assert mirror.find("ann", "needle") == expected
        assert sorted(mirror.call("ann", "search", query="needles").paths) == expected
        assert len(mirror.call("ann", "grep", pattern="n.e.l.", output="files").paths) == len(expected)
        mirror.sync()
        assert holders(mirror, "needle")
        caplog.clear()
        assert mirror.find("ann", "needle") == expected
        assert not caplog.records


def test_an_index_of_another_history_is_not_trusted(store, mirror, make_mirror):
    fill(store, mirror)
    store.put("new", "needle")
    other = make_mirror(store.config("other"))
    other.sync()
    expected = other.find("ann", "needle")
    shutil.rmtree(folder(other))
    shutil.copytree(folder(mirror), folder(other))
    assert other.find("ann", "needle") == expected
    other.sync()
    assert holders(other, "other/new.md") and not holders(other, "docs/d00.md")


def test_a_small_cycle_leaves_the_bulk_alone_and_segments_stay_few(store, mirror):
    fill(store, mirror)
    [bulk] = segments(mirror)
    for number in range(16):
        store.put(f"new{number}", "fresh words")
        mirror.sync()
        assert len(mirror.find("ann", "fresh words")) == number + 1
        assert bulk.exists() and holders(mirror, f"id: new{number}\n") and len(segments(mirror)) <= 5
    for number in range(20):
        store.delete(f"d{number:02}")
    mirror.sync()
    assert not holders(mirror, "id: d00") and holders(mirror, "id: d29")


@pytest.mark.slow
def test_a_load_that_fills_several_segments_is_indexed_whole_and_once(store, mirror):
    bulk = filler(random.Random(0), 1) * (MOST_BYTES // 400)
    for number in range(14):
        store.put(f"d{number:02}", f"{bulk}needle {number}.")
    mirror.sync()
    assert len(segments(mirror)) == 2
    assert [len(holders(mirror, f"needle {number}.")) for number in range(14)] == [1] * 14
    assert mirror.find("ann", "needle") == [f"docs/d{number:02}.md" for number in range(14)]


def test_purging_leaves_no_text_even_in_a_file_that_is_held_open(store, mirror):
    expected = fill(store, mirror)
    with segments(mirror)[0].open("rb") as held:
        purge_index(mirror.store.data, lambda _: True)
        assert held.read() == b""
    assert not folder(mirror).exists()
    assert mirror.find("ann", "needle") == expected


def test_an_erasure_takes_only_the_segments_that_held_the_document(store, mirror):
    expected = fill(store, mirror)
    [large] = segments(mirror)
    for name in ("gone", "kept"):
        store.put(name, f"needle of the {name} one")
    mirror.sync()
    (folder(mirror) / "left-by-a-kill").write_text("needle of the gone one")
    erase(mirror.config, mirror.store, "docs/gone.md", by="dpo", reason="case 17")
    assert segments(mirror) == [large]
    for _ in ("before it is indexed again", "after"):
        assert mirror.find("ann", "needle") == [*expected, "docs/kept.md"]
        assert sorted(mirror.call("ann", "search", query="needle").paths) == [*expected, "docs/kept.md"]
        mirror.sync()
    assert (large in segments(mirror), len(holders(mirror, "kept one")), holders(mirror, "gone one")) == (True, 1, [])
    assert holders(mirror, "more of the same filler") == [large]


def test_a_revocation_does_not_wait_for_the_index(store, mirror):
    fill(store, mirror)
    store.put("d00", access=only("user:bob"))
    with mirror.store.data.lock("index"):
        mirror.sync()
        assert "docs/d00.md" not in mirror.find("ann", "needle")


def test_a_failure_of_the_index_is_reported_and_the_commit_stands(store, mirror):
    store.put("d", "needle")
    with closing(SourceSync(mirror.config, mirror.config.sources[0], mirror.store, mirror.renderer)) as syncing:
        folder(mirror).write_text("a file in the folder's place")
        outcome = syncing.run()
        assert outcome.commits and outcome.error is None
        assert "search index was not updated" in outcome.status.problems[0]
        assert mirror.find("ann", "needle") == ["docs/d.md"]
        folder(mirror).unlink()
        assert syncing.run().status.problems == []


def test_an_update_that_is_told_to_stop_leaves_the_rest_to_the_next(store, mirror):
    with mirror.store.data.lock("index"):
        expected = fill(store, mirror)
    stop = threading.Event()
    stop.set()
    with pytest.raises(Stopped):
        update_index(mirror.store.data, mirror.store.repo, stop)
    assert mirror.find("ann", "needle") == expected
    mirror.sync()
    assert holders(mirror, "needle")


REBUILD_FOR_EVER = """
import sys, pathlib
from mirror.index.update import purge_index
from mirror.index.update import update_index
from mirror.store.record import Store
store = Store(pathlib.Path(sys.argv[1]))
while True:
    purge_index(store.data, lambda _: True)
    update_index(store.data, store.repo)
    print(flush=True)
"""


def test_answers_hold_while_another_process_rebuilds_the_index_and_is_killed(store, mirror):
    expected = fill(store, mirror)
    with subprocess.Popen([sys.executable, "-c", REBUILD_FOR_EVER, mirror.data], stdout=subprocess.PIPE) as writer:
        try:
            assert writer.stdout.readline()
            for _ in range(150):
                assert mirror.find("ann", "needle") == expected
            assert writer.poll() is None
        finally:
            writer.kill()
    assert mirror.find("ann", "needle") == expected
    mirror.sync()
    assert holders(mirror, "needle") == segments(mirror) != []


def test_a_writer_gives_way_to_an_erasure(store, mirror):
    with mirror.store.data.lock("index"):
        fill(store, mirror)
    with mirror.store.data.lock("index-purge"), pytest.raises(Stopped):
        update_index(mirror.store.data, mirror.store.repo)
