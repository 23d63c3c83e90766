"""A table's config, checked against the database's catalogue. Only names from the catalogue reach a statement."""

import difflib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from adapters.sql.connection import Connection
from adapters.sql.dialects.base import Column, Relation
from adapters.sql.paths import template_columns
from adapters.sql.settings import TableSettings
from mirror.errors import SourceError

T = TypeVar("T")


@dataclass(frozen=True)
class FileColumn:
    content: Column
    name: Column | None
    format: str | None


@dataclass(frozen=True)
class Table:
    settings: TableSettings
    relation: Relation
    key: tuple[Column, ...]
    shown: tuple[Column, ...]
    in_path: Mapping[str, Column]  # by its spelling in the template
    readers: Column | None
    files: tuple[FileColumn, ...]
    stamp: str | None  # an expression; with None, every cycle reads every row
    watched: tuple[Column, ...]  # compared along with the stamp

    @property
    def published(self) -> frozenset[str]:
        """The columns whose values a reader can learn."""
        names = [file.name for file in self.files if file.name]
        return frozenset(column.name for column in (*self.key, *self.shown, *self.in_path.values(), *names))


def catalogue(connection: Connection, relations: Sequence[Relation], name: str) -> tuple[Relation, list[Column]]:
    by_name = {f"{each.schema}.{each.name}": each for each in relations}
    relation = _find(name, by_name | {each.name: each for each in relations if each.is_default}, "table")
    return relation, connection.dialect.columns(connection.query, relation)


def resolve(connection: Connection, relations: Sequence[Relation], settings: TableSettings) -> Table:
    dialect = connection.dialect
    relation, columns = catalogue(connection, relations, settings.name)
    named = {column.name: column for column in columns}

    def one(name: str | None) -> Column | None:
        return _find(name, named, "column") if name else None

    def several(names: Iterable[str]) -> tuple[Column, ...]:
        return tuple(dict.fromkeys(_find(name, named, "column") for name in names))

    primary = sorted((column for column in columns if column.key_position), key=lambda column: column.key_position)
    key = several(settings.key) or tuple(primary)
    if not key:
        raise SourceError("It has no primary key. Name the columns that tell its rows apart in `key`.")
    readers, counter, timestamp = one(settings.readers_column), one(settings.rowversion), one(settings.timestamp)
    in_path = {name: _find(name, named, "column") for name in template_columns(settings.path or "")}
    files = tuple(
        FileColumn(_find(each.column, named, "column"), one(each.name_column), each.format) for each in settings.files
    )
    if text := next((file.content for file in files if not dialect.holds_bytes(file.content)), None):
        raise SourceError(f"The column {text.name!r} is {text.type}, not binary. Take it out of `files`.")
    excluded = several(settings.exclude)
    naming = (*key, *in_path.values(), *(file.name for file in files), *(file.content for file in files))
    if needed := next((column for column in excluded if column in naming), None):
        raise SourceError(
            f"The column {needed.name!r} shows through `key`, `path` or `files`, so it cannot be excluded."
        )

    # A stamp covers one table's row, and says nothing of what a view joins to it.
    stamp = None
    watched: tuple[Column, ...] = ()
    if not relation.is_view and (given := counter or timestamp or next(filter(dialect.is_counter, columns), None)):
        stamp = dialect.text(given)
        # An application may forget to stamp a row, and a computed column never does; its readers must not wait.
        watched = tuple(column for column in (readers, *in_path.values()) if column and column not in key)
    elif not relation.is_view:
        stamp = dialect.own_stamp(connection.query, relation)

    if settings.columns is None:
        chosen = [each for each in columns if each not in (readers, counter) and not dialect.is_counter(each)]
    else:
        chosen = list(several(settings.columns))
    ordered = dict.fromkeys((*key, *chosen, *(file.content for file in files)))
    shown = tuple(column for column in ordered if column not in excluded)
    return Table(settings, relation, key, shown, in_path, readers, files, stamp, watched)


def _find(name: str, known: Mapping[str, T], what: str) -> T:
    """The exact name, else the only one that differs from it in case."""
    if name in known:
        return known[name]
    alike = [each for each in known if each.casefold() == name.casefold()]
    if len(alike) == 1:
        return known[alike[0]]
    nearest = alike or difflib.get_close_matches(name, known, 1)
    advice = f"Did you mean {' or '.join(map(repr, nearest))}?" if nearest else "Check the name and the login's rights."
    raise SourceError(f"There is no {what} {name!r}. {advice}")
