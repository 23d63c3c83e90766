"""The operations' arguments."""

import difflib
import unicodedata
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from mirror.addresses import is_address
from mirror.errors import UsageError

# What models know these arguments as from other tools.
_HABITS = {
    "file_path": "path",
    "file": "path",
    "query": "pattern sql",
    "pattern": "query",
    "regex": "pattern",
    "head_limit": "limit",
    "output_mode": "output",
    "file_pattern": "glob",
    "include": "glob",
    "context_lines": "context",
    "-i": "ignore_case",
    "-F": "fixed",
    "-A": "context",
    "-B": "context",
    "-C": "context",
    "commit": "at",
    "url": "path",
    "heading": "section",
    "chapter": "section",
    "slide": "page",
}


def _normal(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def _path(text: str) -> str:
    if "\0" in text:
        raise ValueError("a path cannot hold a NUL character")
    return "/".join(step for step in _normal(text).split("/") if step not in ("", "."))


def _path_or_address(text: str) -> str:
    return _normal(text.strip()) if is_address(text.strip()) else _path(text)


def _sql(text: str) -> str:
    if "\0" in text:
        raise ValueError("the SQL cannot hold a NUL character")
    return _normal(text).strip()


def parse_time(value: object) -> datetime:
    """An ISO 8601 date or time, in UTC unless it names an offset."""
    try:
        time = datetime.fromisoformat(str(value).strip().upper())
        return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise ValueError("write a date or time such as 2030-03-16 or 2030-03-16T09:30:00Z") from None


Time = Annotated[datetime, BeforeValidator(parse_time)]
MirrorPath = Annotated[str, Field(max_length=4096), AfterValidator(_path)]
Glob = Annotated[str, Field(min_length=1, max_length=1000), AfterValidator(_normal)]
Skip = Annotated[int, Field(ge=0, le=10**9)]
Count = Annotated[int, Field(ge=1, le=10**9)]
CommitName = Annotated[str, Field(max_length=200)]


class Request(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, coerce_numbers_to_str=True)

    path: MirrorPath = ""
    at: CommitName | None = None


class Ls(Request):
    depth: Count = 1
    offset: Skip = 0
    limit: Count = 500


class Find(Request):
    pattern: Glob
    ignore_case: bool = False
    offset: Skip = 0
    limit: Count = 200


class Grep(Request):
    pattern: Annotated[str, Field(min_length=1, max_length=2000)]
    glob: Glob | None = None
    ignore_case: bool = False
    fixed: bool = False
    context: Annotated[int, Field(ge=0, le=100)] = 0
    output: Literal["content", "files", "count"] = "content"
    offset: Skip = 0
    limit: Count = 100


class Search(Request):
    query: Annotated[str, Field(max_length=4000)] = ""
    glob: Glob | None = None
    modified_after: Time | None = None  # or at that very time
    modified_before: Time | None = None
    offset: Skip = 0
    limit: Count = 10


class Read(Request):
    path: Annotated[str, Field(max_length=4096), AfterValidator(_path_or_address)]
    outline: bool = False
    section: Annotated[str, Field(min_length=1, max_length=500), AfterValidator(_normal)] | None = None
    page: Count | None = None
    offset: Skip = 1
    column: Count = 1
    limit: Count = 2000

    @model_validator(mode="after")
    def _asks_for_one_thing(self) -> Self:
        if self.outline + (self.section is not None) + (self.page is not None) > 1:
            raise ValueError("give only one of 'outline', 'section' and 'page'")
        return self


class Table(Request):
    sheet: Annotated[str, Field(max_length=200)] | None = None
    header_row: Skip | None = None
    skip_rows: Annotated[list[Skip], Field(max_length=1000)] | None = None
    sql: Annotated[str, Field(max_length=10_000), AfterValidator(_sql)] | None = None
    tables: Annotated[dict[Annotated[str, Field(max_length=63)], MirrorPath], Field(max_length=8)] = {}
    partial: bool = False
    offset: Skip = 0
    limit: Count = 200

    @model_validator(mode="after")
    def _names_its_tables(self) -> Self:
        names = [*(["t"] if self.path else []), *(name.lower() for name in self.tables)]
        if not names:
            raise ValueError("table needs the argument 'path', or 'tables' for a join")
        if len(set(names)) < len(names) or not all(name.isidentifier() for name in names):
            raise ValueError("each name in 'tables' must be a word of its own, and 't' is taken if there is a 'path'")
        if not self.path and (self.sheet, self.header_row, self.skip_rows) != (None, None, None):
            raise ValueError("'sheet', 'header_row' and 'skip_rows' go with 'path'; in 'tables', write path#sheet")
        return self


class Changes(Request):
    since: CommitName
    diff: bool = False
    offset: Skip = 0
    limit: Count = 200


REQUESTS: dict[str, type[Request]] = {
    "ls": Ls,
    "glob": Find,
    "grep": Grep,
    "search": Search,
    "read": Read,
    "table": Table,
    "changes": Changes,
}


def parse(params: Mapping[str, object]) -> Request:
    """A null argument counts as one left out."""
    op = params.get("op")
    if not isinstance(op, str) or op not in REQUESTS:
        raise UsageError(f"`op` must be one of: {', '.join(REQUESTS)}.")
    model = REQUESTS[op]
    given = {key.encode(errors="replace").decode(): value for key, value in params.items() if value is not None}
    try:
        return model.model_validate({key: value for key, value in given.items() if key != "op"})
    except ValidationError as failure:
        error = min(failure.errors(), key=lambda error: error["type"] != "extra_forbidden")
    name = str(error["loc"][0])[:60] if error["loc"] else ""
    if error["type"] == "extra_forbidden":
        known = list(model.model_fields)
        habits = [each for each in _HABITS.get(name, "").split() if each in known]
        nearest = (habits or difflib.get_close_matches(name, known, 1, 0))[0]
        raise UsageError(f"{op} has no argument {name!r}. Did you mean {nearest!r}? It takes: {', '.join(known)}.")
    if error["type"] == "missing":
        raise UsageError(f"{op} needs the argument {name!r}.")
    problem = error["msg"].removeprefix("Value error, ")
    if not name:
        raise UsageError(f"{problem[:1].upper()}{problem[1:]}.")
    raise UsageError(f"The argument {name!r} is wrong: {problem[:1].lower()}{problem[1:]}.")
