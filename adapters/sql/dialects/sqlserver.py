from collections.abc import Callable, Collection
from functools import partial
from typing import Any

from adapters.sql.dialects.base import LONGEST_HEX, Column, Dialect, Mark, Relation, RunStatement, Tracking

_MOMENTS = frozenset({"date", "time", "smalldatetime", "datetime", "datetime2", "datetimeoffset"})
_EXACT_NUMBERS = frozenset({"bit", "tinyint", "smallint", "int", "bigint", "decimal", "numeric"})


class SqlServer(Dialect):
    relations_statement = """
SELECT SCHEMA_NAME(schema_id), name, IIF(type = 'V', 1, 0), IIF(object_id = OBJECT_ID(QUOTENAME(name)), 1, 0)
FROM sys.objects WHERE type IN ('U', 'V')"""
    columns_statement = """
SELECT c.name, CONCAT(b.name, CASE
        WHEN b.name IN ('decimal', 'numeric') THEN CONCAT('(', c.precision, ',', c.scale, ')')
        WHEN b.name IN ('time', 'datetime2', 'datetimeoffset') THEN CONCAT('(', c.scale, ')')
        WHEN b.name IN ('char', 'varchar', 'binary', 'varbinary', 'nchar', 'nvarchar') THEN CONCAT('(',
            IIF(c.max_length = -1, 'max', CONCAT('', c.max_length / IIF(b.name LIKE 'n%', 2, 1))), ')') END),
    b.name, c.is_nullable,
    (SELECT k.key_ordinal FROM sys.index_columns k
        JOIN sys.indexes i ON i.object_id = k.object_id AND i.index_id = k.index_id
        WHERE i.is_primary_key = 1 AND k.object_id = c.object_id AND k.column_id = c.column_id),
    (SELECT CAST(p.value AS nvarchar(4000)) FROM sys.extended_properties p
        WHERE p.class = 1 AND p.major_id = c.object_id AND p.minor_id = c.column_id AND p.name = 'MS_Description'),
    c.column_id
FROM sys.columns c
CROSS APPLY (SELECT IIF(c.encryption_type IS NOT NULL, 'encrypted',
    COALESCE(TYPE_NAME(c.system_type_id), TYPE_NAME(c.user_type_id))) AS name) b
WHERE c.object_id = OBJECT_ID(QUOTENAME(?) + '.' + QUOTENAME(?)) ORDER BY c.column_id"""
    # Switching a partition changes `modify_date`. What a view reads is for the database's owner to see, so any policy
    # counts for a view. Without VIEW DEFINITION, the list of policies is simply empty.
    details_statement = """
SELECT CONVERT(varchar(20), o.object_id), CONCAT(o.object_id, ' ', CONVERT(varchar(30), o.modify_date, 126)),
    (SELECT CAST(p.value AS nvarchar(4000)) FROM sys.extended_properties p
        WHERE p.class = 1 AND p.major_id = o.object_id AND p.minor_id = 0 AND p.name = 'MS_Description'),
    CASE WHEN EXISTS (SELECT 1 FROM sys.security_predicates f JOIN sys.security_policies s ON s.object_id = f.object_id
            WHERE s.is_enabled = 1 AND f.predicate_type = 0 AND (f.target_object_id = o.object_id OR o.type = 'V'))
        THEN 1 WHEN HAS_PERMS_BY_NAME(QUOTENAME(DB_NAME()), 'DATABASE', 'VIEW DEFINITION') = 1 THEN 0 ELSE 2 END
FROM sys.objects o WHERE o.object_id = OBJECT_ID(QUOTENAME(?) + '.' + QUOTENAME(?))"""
    foreign_keys_statement = """
SELECT COL_NAME(parent_object_id, parent_column_id), OBJECT_SCHEMA_NAME(referenced_object_id),
    OBJECT_NAME(referenced_object_id), COL_NAME(referenced_object_id, referenced_column_id)
FROM sys.foreign_key_columns WHERE parent_object_id = OBJECT_ID(QUOTENAME(?) + '.' + QUOTENAME(?))"""
    binary_types = frozenset({"binary", "varbinary", "image"})
    has_pulses = True

    def prepare(self, connection: Any, seconds: int) -> None:
        connection.timeout = seconds
        connection.execute("SET DEADLOCK_PRIORITY LOW")  # the company's own work wins
        connection.execute("SET TEXTSIZE 2147483647")  # FreeTDS would cut long values

    def quote(self, name: str) -> str:
        return "[" + name.replace("]", "]]") + "]"

    def limit(self, select: str, rows: int) -> str:
        return f"SELECT TOP ({rows}){select.removeprefix('SELECT')}"

    def text(self, column: Column, longest_hex: int = LONGEST_HEX) -> str:
        value = self.ref(column)
        if column.is_encrypted:  # Always Encrypted: the server has only the cipher text, and converts none of it
            return "'(encrypted)'"
        match column.base_type:
            case "varchar" | "nvarchar":
                return value
            case "char" | "nchar":
                return f"RTRIM({value})"
            case number if number in _EXACT_NUMBERS:
                return f"CONVERT(varchar(50), {value})"
            case moment if moment in _MOMENTS:
                return f"CONVERT(varchar(50), {value}, 126)"
            case "money" | "smallmoney":
                return f"CONVERT(varchar(50), {value}, 2)"
            case "float" | "real":
                return f"CONVERT(varchar(50), {value}, 3)"
            case "uniqueidentifier":
                return f"LOWER(CONVERT(char(36), {value}))"
            case "timestamp":  # the catalogue's name for rowversion
                return f"CONVERT(char(16), CONVERT(binary(8), {value}), 2)"
            case binary if binary in self.binary_types:
                return (
                    f"IIF(DATALENGTH({value}) <= {longest_hex},"
                    f" LOWER(CONVERT(varchar({2 * longest_hex + 2}), CONVERT(varbinary(max), {value}), 1)),"
                    f" '(binary, ' + CONVERT(varchar(20), DATALENGTH({value})) + ' bytes)')"
                )
        return f"CONVERT(nvarchar(max), {value})"

    def respelling(self, column: Column) -> Callable[[str], str] | None:
        # The server's only exact text of a float has 17 digits and an exponent. This is the shortest that is exact.
        precision = {"real": "float32", "float": "float64"}.get(column.base_type)
        return partial(_shortest, precision) if precision else None

    def parameter(self, relation: Relation, column: Column) -> str | None:
        match column.base_type:
            case "char" | "varchar":
                # Text is bound as Unicode, which a SQL_ collation orders differently: it skips hyphens.
                return f"CONVERT({column.type}, ?)"
            case "binary" | "varbinary":
                return f"CONVERT({column.type}, ?, 1)"
            case moment if moment in _MOMENTS:
                return f"CONVERT({column.type}, ?, 126)"
            case base if base in _EXACT_NUMBERS or base in ("nchar", "nvarchar", "uniqueidentifier", "hierarchyid"):
                return f"CONVERT({column.type}, ?)"
        return None

    def file_digest(self, column: Column) -> str:
        value = self.ref(column)
        digest = f"CONVERT(char(64), HASHBYTES('SHA2_256', CONVERT(varbinary(max), {value})), 2)"
        return f"CONVERT(varchar(20), DATALENGTH({value})) + ':' + LOWER({digest})"

    def is_counter(self, column: Column) -> bool:
        return column.base_type == "timestamp"

    def advice(self, query: RunStatement) -> str | None:
        [(versioned,)] = query("SELECT is_read_committed_snapshot_on FROM sys.databases WHERE name = DB_NAME()")
        if versioned:
            return None
        return (
            "READ_COMMITTED_SNAPSHOT is off, so an open write holds up its table, and fails it after"
            " `statement_timeout`. Turn it on."
        )

    def pulses(self, query: RunStatement, relations: Collection[Relation]) -> list[str | None]:
        # TRUNCATE moves only the oldest version.
        return [repr(found) if (found := self.tracking(query, relation)) else None for relation in relations]

    def tracking(self, query: RunStatement, relation: Relation) -> Tracking | None:
        # NULL where tracking is off, or the login may not see it.
        [(oldest, current)] = query(
            "SELECT CHANGE_TRACKING_MIN_VALID_VERSION(OBJECT_ID(QUOTENAME(?) + '.' + QUOTENAME(?))),"
            " CHANGE_TRACKING_CURRENT_VERSION()",
            (relation.schema, relation.name),
        )
        return None if oldest is None or current is None else Tracking(int(oldest), int(current))

    def tracked_changes(self, table: str, version: int) -> str:
        return f"CHANGETABLE(CHANGES {table}, {version:d})"  # it takes no expression for the version

    def mark(self, query: RunStatement) -> Mark:
        [(lowest_open,)] = query("SELECT MIN_ACTIVE_ROWVERSION()")
        [(has_forks,)] = query("SELECT OBJECT_ID('sys.database_recovery_status')")
        # Azure SQL Database lacks that view. There, a restore makes a new database.
        eras = query(
            "SELECT CONVERT(char(36), recovery_fork_guid) FROM sys.database_recovery_status WHERE database_id = DB_ID()"
            if has_forks
            else "SELECT CONVERT(varchar(30), create_date, 126) FROM sys.databases WHERE name = DB_NAME()"
        )
        return Mark((eras[0][0] or "") if eras else "", int.from_bytes(lowest_open))


def _shortest(precision: str, text: str) -> str:
    import numpy  # slow to load, and most tables do without

    number = numpy.dtype(precision).type(text)
    if number and not 1e-9 <= abs(number) < 1e16:
        return numpy.format_float_scientific(number, trim="-")
    return numpy.format_float_positional(number, trim="-")
