"""A large load is indexed by two processes at once."""

import shutil
import subprocess
import sys

import psutil
import pytest

from mirror.index.reader import Index
from tests.daemon.running import eventually, has_ended

BULK = "filler and more of the same filler\n" * 8000
STUCK_UPDATE = """
import pathlib, sys
from mirror.index.segment_writer import Stored, write_segments_in_pairs
from mirror.store.git.repo import Repo
def documents():
    print(flush=True)
    sys.stdin.readline()
    yield Stored("docs/d.md", sys.argv[2], 1)
data = pathlib.Path(sys.argv[1])
list(write_segments_in_pairs(data, Repo(data / "repo.git"), documents()))
"""


def test_the_two_halves_of_a_load_are_found_alike_and_a_small_cycle_leaves_them_alone(store, mirror):
    for number in range(10):
        store.put(f"d{number}", f"{BULK}needle {number}")
    mirror.sync()
    index = Index(mirror.store.data, mirror.store.repo)
    halves = index.current().segments
    assert [each.info.documents for each in halves] == [5, 5]
    store.put("new", "needle")
    mirror.sync()
    assert index.current().segments[:2] == halves
    expected = [*(f"docs/d{number}.md" for number in range(10)), "docs/new.md"]
    assert mirror.find("ann", "needle") == expected
    assert set(expected) <= {*mirror.call("ann", "search", query="needles", limit=20).text.split()}


@pytest.fixture
def stuck_update(store, mirror):
    store.put("d", "needle")
    mirror.sync()
    command = [sys.executable, "-c", STUCK_UPDATE, mirror.data, mirror.tree()["docs/d.md"]]
    with psutil.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as update:
        assert update.stdout.readline()
        assert len(update.children()) == 2
        yield update


def test_the_writers_end_when_the_process_that_started_them_is_killed(stuck_update):
    writers = stuck_update.children()
    stuck_update.kill()
    eventually(lambda: all(map(has_ended, writers)))


def test_a_writer_that_is_killed_ends_the_update_with_the_likely_cause(stuck_update):
    writers = sorted(stuck_update.children(), key=lambda each: each.pid)
    writers[0].kill()
    assert b"perhaps for lack of memory" in stuck_update.communicate(b"\n")[1]
    assert all(map(has_ended, writers))


def test_a_writers_error_is_told_in_its_own_words(stuck_update, mirror):
    for pack in (mirror.data / "repo.git" / "objects" / "pack").iterdir():
        pack.unlink()
    assert b"lacks the object" in stuck_update.communicate(b"\n")[1].splitlines()[-1]


def test_a_load_is_indexed_where_shared_memory_is_read_only(store, mirror):
    confined = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o ro none /dev/shm && exec "$@"', "-"]
    if not shutil.which("unshare") or subprocess.run([*confined, "true"]).returncode:
        pytest.skip("This machine allows no mount namespace.")
    store.put("d", "needle")
    mirror.sync()
    shutil.rmtree(mirror.data / "cache" / "index")
    update = "from mirror.index.large_update import main; main()"
    with subprocess.Popen([*confined, sys.executable, "-c", update, mirror.data], stdin=subprocess.PIPE) as child:
        assert child.wait() == 0
    assert Index(mirror.store.data, mirror.store.repo).current().commit == mirror.head()
