"""An ODBC session from the user's plain connection string, with errors that name the fix and hold no password."""

import math
import re
from collections.abc import Sequence
from pathlib import Path

import pyodbc

from adapters.sql.dialects import DIALECTS
from adapters.sql.dialects.base import Row
from adapters.sql.settings import SqlSettings
from mirror.errors import SourceError, Transient
from mirror.retry import Pacer
from mirror.settings import redact

_ATTRIBUTE = re.compile(r"\s*([^=;]+?)\s*=\s*(\{(?:[^}]|\}\})*\}(?!\})|[^;]*)")
_SECRET_KEY = re.compile("pwd|pass|secret|token")
_LOGIN_SECONDS = 30
_DEADLOCK = ("40001", "40P01")
_PACKAGES = {
    "postgres": "the package odbc-postgresql",
    "maria": "the package odbc-mariadb",
    "sqlite": "the package libsqliteodbc",
    "freetds": "the package tdsodbc",
    "sql server": "Microsoft's package msodbcsql18",
}

pyodbc.pooling = False  # a pooled session would outlive `close`, with our settings in it


class Connection:
    """Each statement is a transaction of its own, so nothing is held open between batches."""

    def __init__(self, settings: SqlSettings, pacer: Pacer) -> None:
        self._pacer = pacer
        written = settings.connection.reveal()
        attributes = {key.lower(): _unbraced(value) for key, value in _ATTRIBUTE.findall(written)}
        self._secrets = [value for key, value in attributes.items() if value and _SECRET_KEY.search(key)]
        if not attributes.keys() & {"driver", "dsn", "filedsn"}:
            raise SourceError(
                "`connection` is not an ODBC connection string."
                " Write it like Driver={PostgreSQL Unicode};Server=HOST;Database=NAME;Uid=LOGIN;Pwd=PASSWORD."
            )
        driver = attributes.get("driver") or pyodbc.dataSources().get(attributes.get("dsn", ""), "")
        seconds = max(1, math.ceil(settings.statement_timeout.total_seconds()))
        completed = _completed(written, driver, attributes, settings.connection.base, seconds)
        try:
            self._session = pyodbc.connect(completed, autocommit=True, timeout=_LOGIN_SECONDS)
            engine = self._session.getinfo(pyodbc.SQL_DBMS_NAME)
            if engine not in DIALECTS:
                self.close()
                raise SourceError(f"The database is {engine}; a sql source reads {', '.join(DIALECTS)}.")
            self.engine: str = engine
            self.dialect = DIALECTS[engine]
            self.dialect.prepare(self._session, seconds)
        except pyodbc.Error as error:
            if error.args[0] == "IM002" or "Can't open lib" in str(error):
                raise SourceError(self._scrubbed(_missing_driver(driver))) from None
            raise SourceError(f"Cannot connect: {self._cause(error)}. Check `connection` and the server.") from None

    def query(self, statement: str, parameters: Sequence[str] = ()) -> Sequence[Row]:
        def attempt() -> Sequence[Row]:
            try:
                rows: Sequence[Row] = self._session.execute(statement, *parameters).fetchall()
                return rows
            except pyodbc.Error as error:
                kind = Transient if error.args[0] in _DEADLOCK else SourceError
                raise kind(f"The database answered: {self._cause(error)}.") from None
            except UnicodeError:
                raise SourceError(
                    "A value is not valid text in the database's encoding. Mend it, or `exclude` its column."
                ) from None

        return self._pacer.call(attempt)

    def _cause(self, error: pyodbc.Error) -> str:
        text = re.sub(r"\A(?:\[[^\]]*\] ?)+|(?: \(-?\d+\))? \(SQL\w+\)", "", str(error.args[-1]))
        return self._scrubbed(" ".join(text.replace("\0", "").split()).rstrip(".;"))

    def _scrubbed(self, text: str) -> str:
        for secret in self._secrets:
            text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "[secret]", text)
        return redact(text)

    def close(self) -> None:
        self._session.close()


def _unbraced(value: str) -> str:
    return value[1:-1].replace("}}", "}") if value.startswith("{") and value.endswith("}") else value.strip()


def _completed(written: str, driver: str, attributes: dict[str, str], base: Path, seconds: int) -> str:
    """Adds what a driver needs to be harmless and exact."""
    if "sqlite" in driver.lower():
        # Left alone, this driver creates a missing file and takes a database out of WAL mode. Its first value counts.
        ours = f"NoCreat=1;JournalMode=current;Timeout={seconds * 1000};"
        if "database" in attributes:
            path = base / Path(attributes["database"]).expanduser()
            if not path.is_file():
                raise SourceError(f"There is no SQLite file at {path}. Fix `Database` in `connection`.")
            ours += f"Database={path.absolute()};"
        return ours + written
    if "maria" in driver.lower() and "charset" not in attributes:
        return f"{written.rstrip('; ')};Charset=utf8mb4"
    return written


def _missing_driver(driver: str) -> str:
    installed = ", ".join(pyodbc.drivers()) or "none"
    if not driver:
        return f"ODBC does not know that DSN. Define it in odbc.ini, or name a `Driver`; installed: {installed}."
    package = next((package for word, package in _PACKAGES.items() if word in driver.lower()), "it")
    return f"The ODBC driver {driver!r} is missing. Install {package}, or name one that is installed: {installed}."
