"""Says where in a document a line lies, and at which address a person opens it."""

import json
from collections.abc import Iterable, Iterator

from mirror.read.deadline import Deadline
from mirror.read.landmarks import PAGES, TOP, Landmark, landmarks
from mirror.read.page import Citation, clipped
from mirror.store.document import Header

_LONGEST_URL = 4000  # one that is cut short would lead nowhere, so a longer one is left to the header
_BELOW_A_MARKER = 3  # lines, too few to hold a paragraph


class Citer:
    """For one document. Ask in the order of lines: it passes over the text once, and no further than it must."""

    def __init__(self, path: str, header: Header, chunks: Iterable[bytes], deadline: Deadline) -> None:
        self.path = path
        self._title = clipped(header.title)
        self._url = header.url if header.url and len(header.url) <= _LONGEST_URL else None
        self._opens_at_a_page = (header.renderer or "").startswith("pdf/") and "#" not in (self._url or "#")
        self._landmarks = landmarks(path, header, chunks, deadline)
        self._next: Landmark | None = next(self._landmarks, None)
        self.has_landmarks = self._next is not None
        self.position = TOP  # of the line that was last asked about
        self._section = ""  # its section

    def at(self, line: int) -> Citation:
        starts_a_page = False
        while self._next and self._next.line <= line:
            starts_a_page = self._next.line == line and self._next.kind in PAGES
            self.position, self._next = self._next.position, next(self._landmarks, None)
            self._section = self.position.section
        page, section, url = self.position.page, self._section, self._url
        if starts_a_page and self._next and self._next.kind == "heading" and self._next.line <= line + _BELOW_A_MARKER:
            section = self._next.position.section  # the page holds nothing of the section before
        citation: Citation = {"path": self.path, "title": self._title, "line": line}
        if page is not None:
            citation["page"] = page
        if section:
            citation["section"] = section
        if url:
            is_own_page = self._opens_at_a_page and page and not self.position.attachments
            citation["url"] = f"{url}#page={page}" if is_own_page else url
        return citation

    def pages_until(self, last: int) -> Iterator[Citation]:
        """One for each further page, slide or sheet that begins by that line."""
        while (landmark := self._next) and landmark.line <= last:
            citation = self.at(landmark.line)
            if landmark.kind in PAGES:
                yield citation

    def in_words(self, citation: Citation, *, with_url: bool = True) -> str:
        """Of the last citation. The section is quoted, since it is the document's text and not ours."""
        parts = [
            f"{self.position.unit} {citation['page']}" if "page" in citation else "",
            f"section {json.dumps(citation['section'], ensure_ascii=False)}" if "section" in citation else "",
            "%20".join(citation.get("url", "").split()) if with_url else "",
        ]
        return ", ".join(filter(None, parts))
