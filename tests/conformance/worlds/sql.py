"""A table as folders and names: a path template over a few columns, and a column of readers."""

from contextlib import contextmanager

from tests.conformance.world import World
from tests.servers.databases import empty_database

DEPTH = 3


class SqlWorld(World):
    def __init__(self, database):
        self.database = database
        self.ids = {}
        self.readers = {}
        self.added = 0
        database.run("CREATE TABLE notes (id int, a text, b text, c text, name text, body text, acl text)")

    def settings(self):
        table = {"name": "notes", "key": ["id"], "path": "{a}/{b}/{c}/{name}", "readers_column": "acl"}
        return {"sources": [self.database.source(table, batch_rows=2)]}

    def _below(self, path):
        return [each for each in self.ids if f"{each}/".startswith(f"{path}/")]

    def _place(self, path):
        *folders, name = path.split("/")
        users = next((users for folder, users in self.readers.items() if path.startswith(f"{folder}/")), None)
        acl = "everyone" if users is None else ", ".join(f"user:{user}" for user in users)
        values = [*folders, *[""] * (DEPTH - len(folders)), name, acl, self.ids[path]]
        self.database.run("UPDATE notes SET a = ?, b = ?, c = ?, name = ?, acl = ? WHERE id = ?", *values)

    def write(self, path, text):
        if path not in self.ids:
            self.added += 1
            self.ids[path] = self.added
            self.database.run("INSERT INTO notes (id) VALUES (?)", self.added)
            self._place(path)
        self.database.run("UPDATE notes SET body = ? WHERE id = ?", text, self.ids[path])

    def move(self, path, new_path):
        for each in self._below(path):
            moved = new_path + each.removeprefix(path)
            self.ids[moved] = self.ids.pop(each)
            self._place(moved)

    def delete(self, path):
        for each in self._below(path):
            self.database.run("DELETE FROM notes WHERE id = ?", self.ids.pop(each))

    def set_readers(self, folder, users):
        self.readers[folder] = users
        for each in self._below(folder):
            self._place(each)

    @contextmanager
    def failing_halfway(self):
        """A repeated key stops the listing in its second batch."""
        self.database.run("INSERT INTO notes SELECT id, a, b, c, 'twin', body, acl FROM notes WHERE id = 3")
        yield
        self.database.run("DELETE FROM notes WHERE name = 'twin'")


def _on(engine):
    def world(request, tmp_path):
        yield SqlWorld(empty_database(request, engine, tmp_path))

    return world


WORLDS = {f"sql-{engine}": _on(engine) for engine in ("postgresql", "sqlite")}
