from html import escape

from tests.conformance.world import World
from tests.servers.confluence import StandIn
from tests.servers.confluence.server import LOGIN_PAGE


class ConfluenceWorld(World):
    """A document is a page. So is a folder on Data Center, which has no others."""

    def __init__(self, server):
        self.server, self.site = server, server.site
        self.folders_are_pages = server.edition == "datacenter"
        for user in ("ann", "bob", "eve"):
            self.site.add_user(user)
        self.site.add_space("ENG", users=["ann", "bob"])

    def settings(self):
        return {"sources": [self.server.source("src")], "auth": self.server.callers()}

    def _child(self, above, name):
        place = (None if above == "ENG" else above.id, name, "current")
        return next(
            (node for node in self.site.nodes.values() if (node.parent, node.title, node.status) == place), None
        )

    def _find(self, path):
        node = "ENG"
        type = "page" if self.folders_are_pages else "folder"
        for name in filter(None, path.split("/")):
            node = self._child(node, name) or self.site.add(node, name, type=type)
        return node

    def write(self, path, text):
        folder, _, name = path.rpartition("/")
        above, body = self._find(folder), f"<p>{escape(text)}</p>"
        if page := self._child(above, name):
            self.site.edit(page, body)
        else:
            self.site.add(above, name, body)

    def move(self, path, new_path):
        folder, _, name = new_path.rpartition("/")
        node = self._find(path)
        self.site.move(node, self._find(folder))
        self.site.update(node, title=name)

    def delete(self, path):
        self.site.remove(self._find(path))

    def set_readers(self, folder, users):
        self.site.restrict(self._find(folder), users)

    def failing_halfway(self):
        return self.server.intercept(r"cursor=|/content/page.*start=[1-9]", LOGIN_PAGE)

    def downloads(self):
        return self.server.counts["bodies"]


def _world(edition):
    def start(request, tmp_path):
        with StandIn(edition, most_rows=3) as server:
            yield ConfluenceWorld(server)

    return start


WORLDS = {"confluence_cloud": _world("cloud"), "confluence_datacenter": _world("datacenter")}
