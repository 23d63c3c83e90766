"""What the read tool and the query's process say to each other.

The tool pickles a `Job`, and then for each input its pieces and a None. The process answers with a `Result` as JSON,
since it has run a caller's SQL and nothing that it says should be unpickled.
"""

from dataclasses import dataclass, field
from typing import Literal

MEMORY_BYTES = 2**30
LONGEST_CELL = 1000  # characters shown
OUT_OF_MEMORY = f"The query needs more than {MEMORY_BYTES >> 20:,} MB of memory. Ask for less, or use grep and read."


@dataclass(frozen=True, slots=True)
class Input:
    name: str  # in the SQL
    path: str
    kind: Literal["sheet", "records"]  # the pieces are one document's chunks; or a table's page and then its rows
    sheet: str | None = None
    header_row: int | None = None
    skip_rows: list[int] | None = None


@dataclass(frozen=True, slots=True)
class Job:
    inputs: list[Input]
    sql: str | None
    partial: bool
    offset: int
    limit: int
    characters: int  # no more than about this many are worth sending back
    seconds: float


@dataclass(slots=True)
class Result:
    error: str | None = None
    notes: list[str] = field(default_factory=list)
    heading: list[str] = field(default_factory=list)  # the lines above the rows
    rows: list[str] = field(default_factory=list)
    more: bool = False
    cells_cut: bool = False
