from adapters.sql.dialects.base import Dialect
from adapters.sql.dialects.mariadb import MariaDb
from adapters.sql.dialects.postgresql import PostgreSql
from adapters.sql.dialects.sqlite import Sqlite
from adapters.sql.dialects.sqlserver import SqlServer

# By the name that the driver reports.
DIALECTS: dict[str, Dialect] = {
    "Microsoft SQL Server": SqlServer(),
    "PostgreSQL": PostgreSql(),
    "MariaDB": MariaDb(),
    "SQLite": Sqlite(),
}
