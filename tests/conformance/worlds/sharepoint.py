from contextlib import contextmanager

from tests.conformance.world import World
from tests.servers.graph import GraphServer, Quirks, Tenant
from tests.servers.graph.routing import error
from tests.servers.graph.tenant import Grant


class SharePointWorld(World):
    def __init__(self, server):
        self.server, tenant = server, server.tenant
        # The suite's callers are names, and Entra's are object ids, so each name is given a group of its own.
        self.groups = {name: tenant.add_group() for name in ("ann", "bob")}
        site = tenant.add_site("Harbor")
        self.drive = tenant.add_drive(site, readers=[site.add_group("Members", self.groups.values())])

    def settings(self):
        tokens = [
            {"user": name, "groups": [group.id], "token": f"a-dummy-token-of-some-length-for-{name}"}
            for name, group in self.groups.items()
        ]
        return {"sources": [self.server.source_config("src")], "auth": {"tokens": tokens}}

    def write(self, path, text):
        self.drive.write(path, text)

    def move(self, path, new_path):
        self.drive.move(path, new_path)

    def delete(self, path):
        self.drive.delete(path)

    def set_readers(self, folder, users):
        self.drive.set_grants(folder, [Grant((self.groups[name],)) for name in users])

    @contextmanager
    def failing_halfway(self):
        with self.server.intercept("delta", error(503, headers={"Retry-After": "0"}), after=1):
            yield

    def expire_cursor(self):
        self.drive.expire_tokens()

    def downloads(self):
        return self.server.counts["download"]


def sharepoint(request, tmp_path):
    quirks = Quirks(page_size=4, empty_pages=True, children_first=True, repeats=True, rename_bumps_ctag=True)
    with GraphServer(Tenant(quirks)) as server:
        yield SharePointWorld(server)
    assert server.violations == []


WORLDS = {"sharepoint": sharepoint}
