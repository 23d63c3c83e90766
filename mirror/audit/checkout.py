"""Writes out the tree that a run's caller could see, for each commit that the run touched."""

from collections.abc import Iterable
from datetime import datetime
from pathlib import Path

from mirror.errors import UsageError
from mirror.read.history import History
from mirror.read.snapshot import Snapshots
from mirror.read.view import View
from mirror.store.chain import Record
from mirror.store.repo import Repo


def checkout(repo: Repo, records: Iterable[Record], target: Path) -> dict[str, int]:
    """Fills `target/<commit>/`, and returns the number of documents in each.

    Where the caller's access changed between calls at one commit, it holds what any of those calls could see.
    """
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise UsageError(f"{target} is not an empty folder. Name a new one.")
    snapshots, history = Snapshots(repo), History(repo)
    trees: dict[str, dict[str, str]] = {}
    done = set()
    for envelope in (record.envelope for record in records):
        for commit in filter(None, (envelope["commit"], envelope.get("since"))):
            principals, sources = envelope["caller"]["principals"], envelope["sources"]
            # Time only ever ends grants, so the first call of a kind saw the most.
            if (kind := (commit, envelope["head"], *principals, "", *sources)) in done:
                continue
            done.add(kind)
            view = View(
                snapshots,
                history,
                commit=repo.successor(commit),
                head=repo.successor(envelope["head"]),
                now=datetime.fromisoformat(envelope["asked"]),
                sources=sources,
                principals=principals,
            )
            trees.setdefault(commit, {}).update(view.documents(""))
    target.mkdir(mode=0o700, parents=True, exist_ok=True)
    for commit, documents in trees.items():
        (target / commit).mkdir()
        for path, data in zip(documents, repo.read_many(documents.values()), strict=True):
            file = target / commit / path
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(data)
    return {commit: len(documents) for commit, documents in trees.items()}
