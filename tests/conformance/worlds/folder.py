import shutil
from contextlib import contextmanager

from tests.conformance.world import World
from tests.support.folders import unlistable


class FolderWorld(World):
    stable_ids = False

    def __init__(self, root):
        self.root = root
        self.rules = {}
        (root / "kept").mkdir(parents=True)

    def settings(self):
        rules = [{"match": f"{folder}/**", "readers": readers} for folder, readers in self.rules.items()]
        source = {"id": "src", "type": "folder", "path": str(self.root), "readers": ["user:ann", "user:bob"]}
        return {"sources": [source | {"rules": rules}]}

    def _file(self, path):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        return self.root / path

    def write(self, path, text):
        self._file(path).write_text(text)

    def move(self, path, new_path):
        self._file(path).rename(self._file(new_path))

    def delete(self, path):
        shutil.rmtree(self._file(path)) if self._file(path).is_dir() else self._file(path).unlink()

    def set_readers(self, folder, users):
        self.rules[folder] = [f"user:{user}" for user in users]

    @contextmanager
    def failing_halfway(self):
        with unlistable(max(folder for folder in self.root.iterdir() if folder.is_dir())):
            yield


def folder(request, tmp_path):
    yield FolderWorld(tmp_path / "share")


WORLDS = {"folder": folder}
