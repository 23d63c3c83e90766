"""The bare repository, read in this process and driven through git's plumbing."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from mirror.errors import StoreError, UsageError
from mirror.store.format import readable_format
from mirror.store.git.objects import Objects
from mirror.store.layout import FORMAT_FILE
from mirror.store.watched import Watched

MAIN = "refs/heads/main"
REPLACE = "refs/replace/"
MASKED = "Masked"  # the trailer of a commit before which each document that it changes is closed to readers
DROPPED_CONTENT = "Dropped-Content"  # the trailer of a commit before which its source is closed to readers

_NARROWING = ("Removed", "Retagged", "Groups", DROPPED_CONTENT, MASKED)
_OLDEST_GIT = (2, 32)  # for `repack --geometric` and GIT_CONFIG_GLOBAL
_NEEDED_GIT = ".".join(map(str, _OLDEST_GIT))
_TREE_ENTRY = re.compile(rb"(\d+) ([^\0]+)\0(.{20})", re.DOTALL)
_CHUNK = 2**20


@dataclass(frozen=True, slots=True)
class Commit:
    id: str
    tree: str
    parent: str | None
    time: int
    source: str | None  # whose cycle made it
    trailers: dict[str, str]

    @property
    def narrows(self) -> bool:
        """Whether it may take something away from somebody."""
        return any(self.trailers.get(name, "0") != "0" for name in _NARROWING)


@dataclass(frozen=True, slots=True)
class Change:
    path: str
    old: str | None
    new: str | None


def _parse_packed_refs(data: bytes) -> dict[str, str]:
    return {name: target for target, name in re.findall(r"^(\w{40}) (\S+)$", data.decode(), re.MULTILINE)}


class Repo:
    """Safe to share between threads."""

    def __init__(self, path: Path) -> None:
        try:
            import git
        except ImportError:  # as it is loaded, GitPython looks for the program
            raise UsageError(f"This machine has no git on its PATH. Install git {_NEEDED_GIT} or later.") from None
        self.path = path
        self._objects = Objects(path)
        self._git = git.Git(path.parent)
        # The machine's and the user's git settings must not change what is stored or read.
        self._git.update_environment(
            GIT_DIR=str(path),
            GIT_CONFIG_NOSYSTEM="1",
            GIT_CONFIG_GLOBAL=os.devnull,
            GIT_NO_REPLACE_OBJECTS="1",
            GIT_TERMINAL_PROMPT="0",
            GIT_LITERAL_PATHSPECS="1",
            GIT_OBJECT_DIRECTORY=str(path / "objects"),
            GIT_DEFAULT_HASH="sha1",
            GIT_DEFAULT_REF_FORMAT="files",
            # Or glibc would hand zlib's buffers back after each object, and git spend a third of its time on that.
            MALLOC_TOP_PAD_=str(4 << 20),
        )
        self._packed = Watched(path / "packed-refs", _parse_packed_refs)
        self._main = Watched(path / MAIN, lambda data: data.decode().strip())
        self.commit = lru_cache(maxsize=50_000)(self._commit)

    def run(self, *arguments: str, holding: int | None = None) -> bytes:
        """`holding` is a lock for git to keep until it ends."""
        status, output, errors = self._git.execute(
            ["git", *arguments],
            with_extended_output=True,
            with_exceptions=False,
            stdout_as_string=False,
            strip_newline_in_stdout=False,
            pass_fds=[] if holding is None else [holding],
        )
        if status:
            raise self.failure(arguments[0], errors)
        return bytes(output)

    def start(self, *arguments: str) -> Any:
        """A git process with pipes on all three streams. It is ended when the result is dropped."""
        return self._git.execute(["git", *arguments], istream=-1, as_process=True)

    def failure(self, command: str, errors: str) -> StoreError:
        cause = next(iter(errors.strip().splitlines()), "it gave no reason")
        return StoreError(f"git {command} failed in {self.path}: {cause}. Check the disk's space and rights.")

    def head(self) -> str:
        return self._main.get() or self.ref(MAIN) or self._no_head()

    def _no_head(self) -> str:
        raise StoreError(f"{self.path} has no branch main. Restore it from a backup.")

    def ref(self, name: str) -> str | None:
        # A file read costs a thousandth of a git process.
        try:
            if value := (self.path / name).read_text().strip():
                return value
        except FileNotFoundError:
            pass
        return (self._packed.get() or {}).get(name)

    def replacements(self) -> dict[str, str]:
        """For each commit that an erasure rewrote, the one that stands for it."""
        lines = self.run("for-each-ref", "--format=%(refname) %(objectname)", REPLACE).decode().splitlines()
        return {name.removeprefix(REPLACE): target for name, target in map(str.split, lines)}

    def check_git(self) -> None:
        if (version := type(self._git)().version_info[:2]) < _OLDEST_GIT:
            raise UsageError(f"This machine has git {version[0]}.{version[1]}. Install git {_NEEDED_GIT} or later.")

    def check_format(self, commit: str | None = None) -> int:
        """Returns it, if this release can read it."""
        stated = self.file(commit or self.head(), FORMAT_FILE) or b""
        return readable_format(self.path, stated.decode(errors="replace").strip())

    def read(self, object_id: str) -> bytes:
        if (data := self._objects.content(object_id)) is None:
            raise self._lack_of(object_id)
        return data

    def size(self, object_id: str) -> int:
        if (size := self._objects.size(object_id)) is None:
            raise self._lack_of(object_id)
        return size

    def _lack_of(self, object_id: str) -> StoreError:
        return StoreError(f"{self.path} lacks the object {object_id}. Run `git fsck` there, or restore a backup.")

    def read_many(self, object_ids: Iterable[str]) -> Iterator[bytes]:
        return map(self.read, object_ids)

    def chunks(self, blob: str) -> Iterator[bytes]:
        """A megabyte at a time, so that a large one is never held whole."""
        if (left := self.size(blob)) <= _CHUNK:
            yield self.read(blob)
            return
        git = self.start("-c", "core.bigFileThreshold=8m", "cat-file", "blob", blob)  # git streams these
        while chunk := git.proc.stdout.read(_CHUNK):
            left -= len(chunk)
            yield chunk
        errors = git.proc.communicate()[1]
        if left:
            raise self.failure("cat-file", errors.decode(errors="replace"))

    def has(self, object_id: str) -> bool:
        self.release_old_packs()
        return self._objects.size(object_id) is not None

    def find(self, object_id: str) -> bytes | None:
        self.release_old_packs()
        return self._objects.content(object_id)

    def file(self, commit: str, path: str) -> bytes | None:
        return self.read(blob) if (blob := self.id_at(commit, path)) else None

    def id_at(self, commit: str, path: str) -> str | None:
        """The blob or tree at a path."""
        found: str | None = self.commit(commit).tree
        for name in path.split("/"):
            if found is None:
                return None
            found = next((entry for each, entry, _ in self.entries(found) if each == name), None)
        return found

    def is_folder(self, commit: str, path: str) -> bool:
        above, _, name = path.rpartition("/")
        tree = self.id_at(commit, above) if above else self.commit(commit).tree
        return tree is not None and any(each == name and is_tree for each, _, is_tree in self.entries(tree))

    def entries(self, tree: str) -> list[tuple[str, str, bool]]:
        """Name, object id and whether it is a folder, in the order of the full paths."""
        return [
            (name.decode(), raw.hex(), mode == b"40000") for mode, name, raw in _TREE_ENTRY.findall(self.read(tree))
        ]

    def files(self, tree: str | None, prefix: str = "") -> Iterator[tuple[str, str]]:
        """The path and blob of every file below a tree."""
        for name, entry, is_folder in self.entries(tree) if tree else ():
            if is_folder:
                yield from self.files(entry, f"{prefix}{name}/")
            else:
                yield prefix + name, entry

    def diff(self, old: str | None, new: str | None, prefix: str = "") -> Iterator[Change]:
        """The files that differ between two trees, in path order."""
        if old == new:
            return
        before, after = (set(_TREE_ENTRY.findall(self.read(tree))) if tree else set() for tree in (old, new))
        gone, come = (
            {name.decode() + "/" * (mode == b"40000"): raw.hex() for mode, name, raw in entries}
            for entries in (before - after, after - before)
        )
        for name in sorted(gone | come):
            if name[-1] == "/":
                yield from self.diff(gone.get(name), come.get(name), prefix + name)
            elif gone.get(name) != come.get(name):
                yield Change(prefix + name, gone.get(name), come.get(name))

    def history(self, head: str) -> Iterator[Commit]:
        """Newest first."""
        commit_id: str | None = head
        while commit_id:
            commit = self.commit(commit_id)
            yield commit
            commit_id = commit.parent

    def successor(self, commit_id: str) -> str:
        """The commit that stands for this one since an erasure rewrote history; else itself. An id may be cut short."""
        name = REPLACE + commit_id
        if len(commit_id) < 40:
            name = next((each for each in self._packed.get() or () if each.startswith(name)), name)
        return self.ref(name) or commit_id

    def _commit(self, commit_id: str) -> Commit:
        head, _, message = self.read(commit_id).decode().partition("\n\n")
        values = dict(line.partition(" ")[::2] for line in head.splitlines())
        subject = re.match(r"sync: (\S+) @", message)
        return Commit(
            id=commit_id,
            tree=values["tree"],
            parent=values.get("parent"),
            time=int(values["committer"].split()[-2]),
            source=subject[1] if subject else None,
            trailers=dict(re.findall(r"(?<=\n)([A-Z][\w-]*): (.*)", message)),
        )

    def release_old_packs(self) -> None:
        self._objects.release_old_packs()

    def close(self) -> None:
        """Lets go of the packs; a later read opens them again."""
        self._objects.close()
