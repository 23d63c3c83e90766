from contextlib import contextmanager

from mirror.source import Kind
from tests.conformance.world import World
from tests.support.memory import MemoryStore, also


class MemoryWorld(World):
    def __init__(self):
        self.store = MemoryStore()
        self.store.put("top", access=also("user:ann", "user:bob"))

    def settings(self):
        return {"sources": [self.store.config("src")]}

    def _find(self, path):
        item = "top"
        for name in filter(None, path.split("/")):
            children = {each.name: each.id for each in self.store.items.values() if each.parent == item}
            if name not in children:
                children[name] = f"id{len(self.store.feed)}"
                self.store.put(children[name], parent=item, name=name)
            item = children[name]
        return item

    def write(self, path, text):
        self.store.put(self._find(path), text, kind=Kind.FILE)

    def move(self, path, new_path):
        folder, _, name = new_path.rpartition("/")
        self.store.put(self._find(path), parent=self._find(folder), name=name)

    def delete(self, path):
        self.store.delete(self._find(path))

    def set_readers(self, folder, users):
        self.store.put(self._find(folder), access=also(*(f"user:{user}" for user in users)))

    @contextmanager
    def failing_halfway(self):
        self.store.fail_after = 1
        yield
        self.store.fail_after = None

    def downloads(self):
        return len(self.store.fetched)


def memory(request, tmp_path):
    yield MemoryWorld()


WORLDS = {"memory": memory}
