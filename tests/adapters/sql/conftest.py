import pyodbc
import pytest

from tests.servers.databases import empty_database
from tests.servers.sqlserver import SqlServer


@pytest.fixture(params=["postgresql", "mariadb", "sqlite"])
def database(request, tmp_path):
    return empty_database(request, request.param, tmp_path)


@pytest.fixture
def postgresql(request, tmp_path):
    return empty_database(request, "postgresql", tmp_path)


@pytest.fixture
def mariadb(request, tmp_path):
    return empty_database(request, "mariadb", tmp_path)


@pytest.fixture
def sqlite(request, tmp_path):
    return empty_database(request, "sqlite", tmp_path)


@pytest.fixture
def sqlserver(monkeypatch):
    server = SqlServer()
    server.create("parts", {"id": "int", "name": "nvarchar(50)", "rv": "timestamp"})
    monkeypatch.setattr(pyodbc, "connect", server.connect)
    return server


@pytest.fixture
def mirror_of(make_mirror):
    """A mirror of some tables, not yet synced."""

    def make(database, *tables, **keys):
        source = {"id": "src", "type": "sql", "connection": database.connection, "readers": ["user:ann", "user:bob"]}
        return make_mirror(source | {"tables": [*tables]} | keys)

    return make
