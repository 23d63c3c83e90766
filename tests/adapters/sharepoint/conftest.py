import pytest

from tests.servers.graph import GraphServer


@pytest.fixture
def server():
    with GraphServer() as server:
        yield server
    assert server.violations == []


@pytest.fixture
def tenant(server):
    return server.tenant
