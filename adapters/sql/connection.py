"""An ODBC session from the user's plain connection string, with errors that name the fix and hold no password."""

import math
import re
from collections.abc import Sequence

import pyodbc

from adapters.sql.connection_string import ConnectionString
from adapters.sql.dialects import DIALECTS
from adapters.sql.dialects.base import Row
from adapters.sql.settings import SqlSettings
from mirror.errors import SourceError, Transient
from mirror.retry import Pacer

_LOGIN_SECONDS = 30
_DEADLOCK = ("40001", "40P01")
_TIMED_OUT = "HYT00"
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
        self._string = string = ConnectionString(settings.connection)
        seconds = max(1, math.ceil(settings.statement_timeout.total_seconds()))
        try:
            self._session = pyodbc.connect(string.completed(seconds), autocommit=True, timeout=_LOGIN_SECONDS)
            engine = self._session.getinfo(pyodbc.SQL_DBMS_NAME)
            if engine not in DIALECTS:
                self.close()
                raise SourceError(f"The database is {engine}; a sql source reads {', '.join(DIALECTS)}.")
            self.engine: str = engine
            self.dialect = DIALECTS[engine]
            self.dialect.prepare(self._session, seconds)
        except pyodbc.Error as error:
            if error.args[0] == "IM002" or "Can't open lib" in str(error):
                raise SourceError(string.scrubbed(_missing_driver(string.driver))) from None
            raise SourceError(f"Cannot connect: {self._cause(error)}. Check `connection` and the server.") from None

    def query(self, statement: str, parameters: Sequence[str] = ()) -> Sequence[Row]:
        def attempt() -> Sequence[Row]:
            try:
                rows: Sequence[Row] = self._session.execute(statement, *parameters).fetchall()
                return rows
            except pyodbc.Error as error:
                if error.args[0] == _TIMED_OUT:
                    raise SourceError(
                        "A statement outlasted `statement_timeout`. Raise it, or end the transaction that it waits for;"
                        " on SQL Server, turn on READ_COMMITTED_SNAPSHOT."
                    ) from None
                kind = Transient if error.args[0] in _DEADLOCK else SourceError
                raise kind(f"The database answered: {self._cause(error)}.") from None
            except UnicodeDecodeError as error:
                raise SourceError(
                    f"A value is not {error.encoding} text: it holds 0x{error.object[error.start : error.end].hex()}."
                    " Convert it, or `exclude` its column."
                ) from None

        return self._pacer.call(attempt)

    def _cause(self, error: pyodbc.Error) -> str:
        text = re.sub(r"\A(?:\[[^\]]*\] ?)+|(?: \(-?\d+\))? \(SQL\w+\)", "", str(error.args[-1]))
        return " ".join(self._string.scrubbed(text.replace("\0", "")).split()).rstrip(".;")

    def close(self) -> None:
        self._session.close()


def _missing_driver(driver: str) -> str:
    installed = ", ".join(pyodbc.drivers()) or "none"
    if not driver:
        return f"ODBC does not know that DSN. Define it in odbc.ini, or name a `Driver`; installed: {installed}."
    package = next((package for word, package in _PACKAGES.items() if word in driver.lower()), "it")
    return f"The ODBC driver {driver!r} is missing. Install {package}, or name one that is installed: {installed}."
