"""A document's landmarks: its headings, its pages, slides or sheets, and the files attached to it."""

import re
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from mirror.read.deadline import Deadline
from mirror.read.page import clipped
from mirror.store import names
from mirror.store.document import Header

Kind = Literal["heading", "page", "slide", "sheet", "attachment", "end of attachment"]

PAGES = ("page", "slide", "sheet")

_LONGEST_LINE = 1000  # bytes; no more of a line is looked at
_LANDMARK = re.compile(
    r"\n(?=[ #`~\xe2])"  # turns most lines down at once; the last is the first byte of a marker
    r"(?:(?P<level>#{1,6}) +(?P<heading>\S.{0,900})"
    r"|⟦(?:(?P<paged>page|slide) (?P<number>\d{1,9})|(?P<named>sheet|attachment) (?P<name>.{1,900})|/attachment)⟧(?=\n)"
    r"| {0,3}(?P<fence>`{3,200}|~{3,200})(?P<after_fence>.{0,200}))".encode()
)
_NOT_THERE = re.compile(rb"(?:.*, )?not read")  # markers that name a sheet or file and open none
_CLOSING_HASHES = re.compile(r" +#+\Z")
_HASH_IS_A_COMMENT = {
    *("yaml", "yml", "toml", "ini", "cfg", "conf", "properties", "log", "sql", "tf", "hcl", "cmake", "mk", "graphql"),
    *("sh", "bash", "zsh", "ps1", "psm1", "py", "rb", "pl", "php", "r"),
}


class Position(NamedTuple):
    """Where a line lies. Within an attached file, the page and the heading are that file's own."""

    page: int | None = None
    unit: str = "page"
    heading: str = ""  # the nearest above, or the sheet's name
    attachments: tuple[str, ...] = ()  # the outermost first

    @property
    def section(self) -> str:
        return clipped(" > ".join(filter(None, [*self.attachments, self.heading])))


TOP = Position()


class Landmark(NamedTuple):
    line: int
    kind: Kind
    level: int  # of a heading; else 0
    position: Position  # of its own line, and of all up to the next landmark

    @property
    def depth(self) -> int:
        return len(self.position.attachments)

    @property
    def is_named(self) -> bool:
        return self.kind in ("heading", "sheet", "attachment")

    def ends(self, earlier: "Landmark") -> bool:
        """Whether the part that began at the earlier one stops here."""
        if self.depth != earlier.depth or earlier.kind == "attachment":
            return self.depth < earlier.depth
        if earlier.kind == "heading":
            return self.kind in ("heading", "slide", "sheet") and self.level <= earlier.level
        return self.kind in PAGES


def landmarks(path: str, header: Header, chunks: Iterable[bytes], deadline: Deadline) -> Iterator[Landmark]:
    """In order. It holds one chunk of the document at a time."""
    is_text = (header.renderer or "").startswith("text/")
    has_headings = not (is_text and path.removesuffix(names.DOCUMENT).rpartition(".")[2].lower() in _HASH_IS_A_COMMENT)
    here, fence = TOP, b""
    outer: list[Position] = []
    for line, match in _matches(chunks, deadline):
        kind: Kind
        if mark := match["fence"]:
            if not fence:
                fence = b"" if b"`" in match["after_fence"] else mark
            elif mark.startswith(fence) and not match["after_fence"].strip():
                fence = b""
            continue
        if match["heading"]:
            if fence or not has_headings:
                continue
            heading = _CLOSING_HASHES.sub("", _text(match["heading"]))
            kind, here = "heading", Position(here.page, here.unit, heading, here.attachments)
        elif match["paged"] == b"page":
            kind, here = "page", here._replace(page=int(match["number"]))
        elif match["paged"]:
            kind, here = "slide", Position(int(match["number"]), "slide", "", here.attachments)
        elif match["named"] and _NOT_THERE.fullmatch(match["name"]):
            continue
        elif match["named"] == b"sheet":
            kind, here = "sheet", Position((here.page or 0) + 1, "sheet", _text(match["name"]), here.attachments)
        elif match["named"]:
            outer.append(here)
            kind, here = "attachment", Position(attachments=(*here.attachments, _text(match["name"])))
        else:
            kind, here = "end of attachment", outer.pop() if outer else here
        fence = b""  # no document can imitate a marker, so one also ends a code block that was left open
        yield Landmark(line, kind, len(match["level"] or b""), here)


def _matches(chunks: Iterable[bytes], deadline: Deadline) -> Iterator[tuple[int, re.Match[bytes]]]:
    line, data, counted, end = 1, b"", 0, 0
    for chunk in chunks:
        deadline.check()
        line += data.count(b"\n", counted, end)
        data = data[end : end + _LONGEST_LINE] + chunk  # after the last chunk's unfinished line
        counted, end = 0, max(data.rfind(b"\n"), 0)
        for match in _LANDMARK.finditer(data, 0, end + 1):
            deadline.check()
            line += data.count(b"\n", counted, match.start() + 1)
            counted = match.start() + 1
            yield line, match


def _text(name: bytes) -> str:
    return clipped(name.decode(errors="ignore"))
