"""Small files are read side by side, and must not be the worse for their neighbours."""

import os
import threading

import psutil
import pytest

FILES = 600


@pytest.fixture
def share(tmp_path):
    (tmp_path / "share").mkdir()
    for number in range(FILES):
        (tmp_path / "share" / f"{number}.txt").write_text(f"words of {number}.")
    return tmp_path / "share"


@pytest.fixture
def mirror(make_mirror, share):
    return make_mirror({"id": "f", "type": "folder", "path": str(share), "readers": ["everyone"]})


def texts(mirror):
    lines = mirror.git("grep", "words of", "main", "--", "*.md").splitlines()
    return {line.split(":")[1]: line.split(":")[2] for line in lines}


def test_files_that_change_or_vanish_cost_their_neighbours_nothing(mirror, share):
    edited, deleted = range(3, FILES, 10), range(7, FILES, 10)

    def disturb(phase, *_):
        if phase == "fetching" and (share / "7.txt").exists():
            for number in edited:
                (share / f"{number}.txt").write_text(f"new words of {number}.")
            for number in deleted:
                (share / f"{number}.txt").unlink()

    mirror.attempt(progress=disturb)
    untouched = {f"f/{n}.txt.md": f"words of {n}." for n in range(FILES) if n not in edited and n not in deleted}
    assert untouched.items() <= texts(mirror).items()
    assert not [file for file in psutil.Process().open_files() if file.path.startswith(str(share))]
    mirror.sync()
    assert texts(mirror) == untouched | {f"f/{n}.txt.md": f"new words of {n}." for n in edited}


def test_a_stop_keeps_what_was_read_and_leaves_the_rest_for_the_next_sync(mirror):
    stop = threading.Event()

    def stop_early(phase, done, _):
        if phase == "fetching" and done >= 100:
            stop.set()

    mirror.attempt(stop=stop, progress=stop_early)
    assert 100 <= len(texts(mirror)) < FILES / 2
    mirror.sync()
    assert texts(mirror) == {f"f/{n}.txt.md": f"words of {n}." for n in range(FILES)}


def test_a_folder_that_is_swapped_during_a_batch_gives_no_text_of_the_one_in_its_place(mirror, share, tmp_path):
    (share / "inner").mkdir()
    (other := tmp_path / "other").mkdir()
    for file in list(share.glob("*.txt")):
        (twin := other / file.name).write_text(file.read_text().replace("words", "WORDS"))
        os.utime(twin, ns=(0, file.stat().st_mtime_ns))
        file.rename(share / "inner" / file.name)

    def swap(phase, done, _):
        if phase == "fetching" and done and not (share / "inner").is_symlink():
            (share / "inner").rename(tmp_path / "moved")
            (share / "inner").symlink_to(other)

    mirror.attempt(progress=swap)
    assert (share / "inner").is_symlink() and 0 < len(texts(mirror)) < FILES
    assert "WORDS" not in mirror.git("log", "--patch", "main")
