"""Writing: blobs and a commit through `git fast-import`, then one atomic move of `main`."""

import fcntl
import hashlib
import shutil
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import islice
from typing import Any

from mirror.errors import StoreError
from mirror.store.format import FORMAT
from mirror.store.git.repo import MAIN, Commit, Repo
from mirror.store.layout import FORMAT_FILE, DataDir, flush, owned_by

_SCRATCH = b"refs/mirror/scratch"
_ROOT = '""'
# fast-import keeps file names in a hash table of fixed size, and so slows with the square of their number. A larger
# commit is built up by several processes, through commits that nothing refers to.
_FILES_AT_ONCE = 60_000
_PIPE_BYTES = 1 << 20  # holds a batch of small files, which git packs while the next is read
_BYTES_A_WRITE = 1 << 17  # each write wakes git, which costs more than a small file does
_SETTINGS = {
    "core.fsync": "all",
    "core.compression": "1",
    "core.logAllRefUpdates": "false",
    "fastimport.unpackLimit": "0",  # one pack and one flush a cycle, in place of a flush for each object
    "gc.auto": "0",
}


def blob_id(data: bytes) -> str:
    return hashlib.sha1(b"blob %d\0" % len(data) + data, usedforsecurity=False).hexdigest()


class Import:
    """Objects on their way into the repository. Nothing can reach them until `main` moves."""

    def __init__(self, repo: Repo) -> None:
        self._repo = repo
        self._process: Any = None
        self._unsent = bytearray()

    def add(self, data: bytes) -> str:
        self._send(b"blob\ndata %d\n%b\n" % (len(data), data))
        return blob_id(data)

    def commit(
        self, parent: str | None, message: str, files: Iterable[tuple[str, str | None]], trees: Iterable[str] = ()
    ) -> str:
        """Ends the import. A file with no id is deleted; `trees` names those paths whose id is a folder's."""
        remaining, folders, base = iter(files), set(trees), parent
        while True:
            some = list(islice(remaining, _FILES_AT_ONCE))
            if len(some) < _FILES_AT_ONCE:
                break
            self._write_commit(1, base, "", 0, some, folders)
            [base] = self._finish(1)
        if base and base != parent:
            some.insert(0, (_ROOT, self._repo.commit(base).tree))
        self._write_commit(1, parent, message, time.time(), some, folders | {_ROOT})
        return self._finish(1)[0]

    def copy_commits(self, commits: Iterable[tuple[Commit, Iterable[tuple[str, str | None]]]]) -> dict[str, str]:
        """Writes a run of commits again, with other changes, and ends the import. Returns each one's new id."""
        old: list[str] = []
        for commit, files in commits:
            message = self._repo.read(commit.id).decode().partition("\n\n")[2]
            self._write_commit(len(old) + 1, None if old else commit.parent, message, commit.time, files, set())
            old.append(commit.id)
        return dict(zip(old, self._finish(len(old)), strict=True))

    def _write_commit(
        self,
        mark: int,
        parent: str | None,
        message: str,
        when: float,
        files: Iterable[tuple[str, str | None]],
        folders: set[str],
    ) -> None:
        """With no parent it follows this import's last commit, if any."""
        text = message.encode()
        self._send(b"commit %b\nmark :%d\n" % (_SCRATCH, mark))
        self._send(b"committer knowledge-mirror <mirror@localhost> %d +0000\n" % when)
        self._send(b"data %d\n%b\n" % (len(text), text))
        if parent:
            self._send(f"from {parent}\n".encode())
        for path, object_id in files:
            mode = "040000" if path in folders else "100644"
            self._send((f"M {mode} {object_id} {path}\n" if object_id else f"D {path}\n").encode())
        self._send(b"\n")

    def _finish(self, commits: int) -> list[str]:
        """Makes what was added durable, and returns the commits' ids."""
        self._write_unsent()
        process, self._process = self._process, None
        marks = b"".join(b"get-mark :%d\n" % (mark + 1) for mark in range(commits))
        output, errors = process.proc.communicate(marks + b"reset %b\n\ndone\n" % _SCRATCH)
        if process.proc.returncode:
            raise self._repo.failure("fast-import", errors.decode(errors="replace"))
        return str(output.decode()).split()

    def abandon(self) -> None:
        self._unsent.clear()
        if self._process is not None:
            process, self._process = self._process, None
            process.proc.kill()
            with suppress(BrokenPipeError):
                process.proc.communicate()

    def _send(self, data: bytes) -> None:
        if self._process is None:
            # It would try each blob as a delta of the one before, which is another document. Repacking finds better.
            self._process = self._repo.start("fast-import", "--quiet", "--done", "--depth=0")
            if sys.platform == "linux":
                with suppress(PermissionError):  # past the user's quota, the pipe keeps its size
                    fcntl.fcntl(self._process.proc.stdin, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
        self._unsent += data
        if len(self._unsent) >= _BYTES_A_WRITE:
            self._write_unsent()

    def _write_unsent(self) -> None:
        data, self._unsent = self._unsent, bytearray()
        try:
            self._process.proc.stdin.write(data)
        except BrokenPipeError:
            errors = self._process.proc.stderr.read().decode(errors="replace")
            self.abandon()
            raise self._repo.failure("fast-import", errors) from None


def create_repo(data: DataDir) -> None:
    """Built aside and renamed, so that a repository is either there with its first commit or not at all."""
    with data.commit_lock():
        if data.repo.exists():
            return
        repo = Repo(data.root / "repo.new")
        shutil.rmtree(repo.path, ignore_errors=True)
        repo.path.mkdir()
        repo.run("init", "--quiet", "--bare", "--template=", "--initial-branch=main")
        for key, value in _SETTINGS.items():
            repo.run("config", key, value)
        objects = Import(repo)
        files = [(".gitattributes", objects.add(b"* -text\n")), (FORMAT_FILE, objects.add(b"%d\n" % FORMAT))]
        move_main(repo, objects.commit(None, f"init: format {FORMAT}\n", files), None)
        flush(*repo.path.rglob("*"), repo.path, data.root)
        repo.path.rename(data.repo)
        flush(data.root)


def land(data: DataDir, repo: Repo, source_id: str, commit: str, message: str, announce: Callable[[], None]) -> str:
    """Makes a source's commit the head. If another source got there first, its folders are grafted onto that head."""
    with data.commit_lock():
        if repo.commit(commit).narrows:
            announce()
        head = repo.head()
        if repo.commit(commit).parent != head:
            paths = owned_by(source_id)
            files = [(path, repo.id_at(commit, path)) for path in paths]
            commit = Import(repo).commit(head, message, files, trees=[p for p in paths if repo.is_folder(commit, p)])
        move_main(repo, commit, head)
    return commit


def move_main(repo: Repo, new: str, old: str | None) -> None:
    """The caller holds the commit lock, so a lock file of git's can only be a killed writer's.

    This is git's own way to write a ref, but git flushes the file only from 2.36 on, and never the folders.
    """
    if repo.ref(MAIN) != old:
        raise StoreError(f"Another program moved main in {repo.path}. Let only `mirror` write there.")
    ref, unfinished = repo.path / MAIN, repo.path / f"{MAIN}.lock"
    ref.parent.mkdir(exist_ok=True)
    unfinished.write_text(f"{new}\n")
    flush(repo.path / "objects" / "pack", unfinished)
    unfinished.replace(ref)
    flush(ref.parent)
