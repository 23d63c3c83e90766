"""The child process that takes an update with much text. It imports little, so that it starts quickly."""

from pathlib import Path

from mirror.index.background import serve_parent
from mirror.index.update import update_index
from mirror.store.git.repo import Repo
from mirror.store.layout import DataDir


def main() -> None:
    def update(root: str) -> None:
        data = DataDir(Path(root))
        update_index(data, Repo(data.repo), may_fork=True)

    serve_parent(update)
