"""Checks the repository against what the log says of it."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from mirror.audit.verify.verdict import Verdict
from mirror.errors import StoreError
from mirror.read.snapshot import Snapshots
from mirror.store.erasures import Erasure
from mirror.store.git.repo import MAIN, REPLACE, Repo
from mirror.store.log import Reference
from mirror.store.replacements import SignedReplacements
from mirror.store.stubs import Stubs

# With any of these, git takes objects from elsewhere or excuses their absence.
_EXCUSES = ("shallow", "info/grafts", "objects/info/alternates", "objects/pack/*.promisor")


class RepoCheck:
    def __init__(self, repo: Repo, verdict: Verdict) -> None:
        self._repo = repo
        self._verdict = verdict
        self._snapshots = Snapshots(repo)
        self._successors: dict[str, str] = {}
        self._main: dict[str, bool] = {}  # newest first, with whether the log has it
        self._signed = SignedReplacements()
        self._stubs = Stubs()
        self._reported: set[str] = set()
        self._blobs_at = lru_cache(maxsize=4096)(self._find_blobs)  # asked only once every erasure is known

    def rewritten(self, erasure: Erasure) -> None:
        """Call it for each in order."""
        self._stubs.add(erasure)
        self._signed.add(erasure)

    def check_objects(self) -> None:
        repo = self._repo
        for file in (file for pattern in _EXCUSES for file in repo.path.glob(pattern)):
            self._verdict.complain(f"The repository has {file.relative_to(repo.path)}, which can hide lost objects.")
        try:
            for commit in repo.history(repo.head()):
                self._main[commit.id] = False
            self._check_replacements()
            repo.check_format()
            repo.run("fsck", "--strict", "--no-dangling", "--no-progress")
            self._check_refs()
        except (StoreError, OSError) as error:
            self._verdict.complain(f"The repository is damaged. {error}")
        except (KeyError, ValueError, IndexError):
            self._verdict.complain("The repository is damaged. Main leads to something that is not a commit.")
        self._verdict.commits = len(self._main)

    def _check_replacements(self) -> None:
        found = self._repo.replacements()
        self._successors = self._signed.trusted(found)
        for old in self._signed.faults(found):
            self._verdict.complain(f"refs/replace/{old} is not as the signed erasures leave it.")

    def _check_refs(self) -> None:
        repo = self._repo
        if (repo.path / "HEAD").read_bytes().strip() != f"ref: {MAIN}".encode():
            self._verdict.complain("The repository's HEAD is not main, so a clone would show another history.")
        for name in repo.run("for-each-ref", "--format=%(refname)").decode(errors="replace").splitlines():
            if name != MAIN and not name.startswith(REPLACE):
                self._verdict.complain(f"The repository has {name}, which the mirror did not make.")
        if kept := next((old for old in self._successors if repo.find(old) is not None), None):
            self._verdict.complain(f"The repository holds the commit {kept} again, which an erasure had removed.")

    def holds(self, commit: str) -> bool:
        return self._successors.get(commit, commit) in self._main

    def check_record(self, seq: int, envelope: dict[str, Any], references: Iterable[Reference]) -> None:
        for commit in filter(None, (envelope["commit"], envelope.get("head"), envelope.get("since"))):
            if not self.holds(commit) and commit not in self._reported:
                self._reported.add(commit)
                self._verdict.complain(f"Record {seq} names the commit {commit}, which main does not hold.")
        if envelope["op"] == "commit" and self.holds(envelope["commit"]):
            self._main[self._successors.get(envelope["commit"], envelope["commit"])] = True
        for reference in references:
            commit = reference.commit or envelope["commit"]
            if reference.blob and self.holds(commit) and reference.blob not in self._blobs_at(commit, reference.path):
                self._verdict.complain(
                    f"Record {seq} served {reference.path} as blob {reference.blob}; its commit does not hold that."
                )

    def _find_blobs(self, commit: str, path: str) -> set[str]:
        try:
            entry = self._snapshots.entry(self._snapshots.root(self._successors.get(commit, commit)), path)
        except StoreError:
            return set()  # its tree is lost, which the complaint covers
        return self._stubs.served_as(path, entry[0] if entry else None)

    def finish(self) -> None:
        logged = list(self._main.values())
        newest = logged.index(True) if True in logged else len(logged)
        if newest:
            self._verdict.notes.append(
                f"The log does not have the {newest} newest commits yet; the next cycle adds them."
            )
        for commit, is_logged in list(self._main.items())[newest:]:
            if not is_logged:
                self._verdict.complain(f"Main holds the commit {commit}, which the log does not have.")
