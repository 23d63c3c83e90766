"""What an engine must offer."""

from collections.abc import Iterator
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Protocol

from mirror.source import Finding


@dataclass(frozen=True, slots=True)
class Transcript:
    text: str  # sealed; empty if the picture has no text
    by: str  # for the header and the marker
    problem: str | None = None  # one sentence on what could not be read


class Engine(Protocol):
    key: str  # transcripts are cached under it, so change it only to have pictures read again
    width: int  # how many of a document's pictures to have under way

    def start(self, image: bytes) -> Future[Transcript]:
        """The future raises `Refused` if this picture can never be read, and `Transient` to leave it pending."""

    def check(self) -> Iterator[Finding]: ...
