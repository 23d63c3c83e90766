from contextlib import ExitStack, closing

import pytest

from mirror.retry import Pacer
from tests.servers.confluence import StandIn


class Wiki:
    """A stand-in with the space ENG and the users ann, bob and eve, and a mirror of it."""

    def __init__(self, server, make_mirror):
        self.server, self.site, self.quirks = server, server.site, server.quirks
        self._make_mirror, self._mirror = make_mirror, None
        if not self.site.spaces:
            for name in ("ann", "bob", "eve"):
                self.site.add_user(name)
            self.site.add_space("ENG")

    @property
    def mirror(self):
        self._mirror = self._mirror or self.fresh()
        return self._mirror

    def fresh(self, **settings):
        return self._make_mirror(self.server.source(**settings), auth=self.server.callers())

    def page(self, where, title, **traits):
        return self.site.add(where, title, f"<p>words of {title}.</p>", **traits)

    def readers(self, title):
        return {name for name in ("ann", "bob", "eve") if self.mirror.find(name, f"words of {title}.")}

    def body(self, path):
        return self.mirror.text(f"wiki/ENG/{path}.md").split("\n---\n", 1)[1].strip()

    def check(self):
        with closing(self.mirror.config.sources[0].open(Pacer(attempts=2), self.mirror.data)) as source:
            return list(source.check())


@pytest.fixture
def start(make_mirror):
    with ExitStack() as servers:
        yield lambda *arguments, **quirks: Wiki(servers.enter_context(StandIn(*arguments, **quirks)), make_mirror)


@pytest.fixture(params=["cloud", "datacenter"])
def wiki(request, start):
    return start(request.param)


@pytest.fixture
def cloud(start):
    return start("cloud")


@pytest.fixture
def datacenter(start):
    return start("datacenter")
