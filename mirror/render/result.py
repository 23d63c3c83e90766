"""What rendering gives back."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

Status = Literal["ok", "partial", "pending", "unreadable"]


@dataclass(slots=True)
class Rendered:
    """`pending` means that some pages wait for transcription: the body is committed and the item is tried again."""

    body: str
    status: Status = "ok"
    renderer: str | None = None  # such as "pdf/1"
    reason: str | None = None
    transcribed: str | None = None  # such as "pages 1-3 by rapidocr"
    flags: tuple[str, ...] = ()
    over_budget: bool = False  # it is pending for no other cause than the page budget
    author: str | None = None  # these three are the file's own word, sanitized and on one line
    editor: str | None = None  # who saved it last
    date: datetime | None = None  # in UTC: when it was last saved or else created, or when a mail was sent
