"""Turns a task into text: downloads the item, and renders it unless that has been done before."""

import hashlib
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from typing import NamedTuple

from mirror import masking
from mirror.errors import MirrorError, Unreadable
from mirror.render import Rendered, Renderer, Session
from mirror.settings import redact
from mirror.source import Source
from mirror.store.blocks import Blocks
from mirror.store.document import body_of, header_of, masked_digest
from mirror.store.git.repo import Repo
from mirror.sync.keys import format_of
from mirror.sync.listing.events import as_mirror_error
from mirror.sync.state.queue import Purpose, Task
from mirror.sync.state.renders import CommittedRenders

INLINE_FORMAT = "md"


@dataclass(frozen=True, slots=True)
class Text:
    """An item's content. `sha256` is None where no original was fetched."""

    rendered: Rendered
    sha256: str | None = None
    costly: bool = False  # worth remembering in the render cache


class Loaded(NamedTuple):
    task: Task  # with the item as it was listed when the work began
    result: Text | MirrorError | None  # None: these bytes were erased, and stay out


@dataclass(frozen=True)
class Loader:
    """Safe to share between threads."""

    source: Callable[[], Source]
    renderer: Renderer
    session: Session
    repo: Repo
    renders: CommittedRenders
    blocks: Blocks
    secrets: masking.Mode

    def masked(self, text: str) -> str:
        return masking.mask(text) if self.secrets == "mask" else text

    def inline(self, text: str) -> Text:
        """Markdown that came with the listing."""
        return Text(self._without_secrets(self.session.render(text.encode(), INLINE_FORMAT)))

    def steps(self, task: Task) -> Iterator[int | Loaded | None]:
        """Yields the size of each chunk as it comes, None when the download is over, and last the outcome.

        It yields 0 between stages. A batch then does one stage for all its tasks, which suits the processor's caches.
        """
        result: Text | MirrorError | None
        try:
            result = yield from self._load(task)
        except Unreadable as error:
            result = Text(Rendered("", "unreadable", reason=redact(str(error))))
        except Exception as error:  # noqa: BLE001 - it becomes the item's reason, and the item is tried again
            result = as_mirror_error(error)
        yield Loaded(task, result)

    def _load(self, task: Task) -> Generator[int | None, None, Text | None]:
        if task.text is not None:
            yield None
            return self.inline(task.text)
        format, received = format_of(task.item), bytearray()
        if refusal := self.renderer.refuse(format, task.item.size):
            return Text(refusal)
        for chunk in self.source().fetch(task.item):
            received += chunk
            if len(received) > self.renderer.max_bytes and (refusal := self.renderer.refuse(format, len(received))):
                return Text(refusal)
            yield len(chunk)
        data = bytes(received)
        del received  # the file may wait long for a worker
        sha256 = hashlib.sha256(data).hexdigest()
        if self.blocks.has("content", sha256):
            return None
        costly = not self.renderer.is_instant(format, len(data))
        yield None if costly else 0
        cached = self._cached(sha256, format) if costly and task.purpose is not Purpose.RERENDER else None
        rendered = cached or self.session.render(data, format)
        yield None if costly else 0
        rendered = self._without_secrets(rendered)
        # An erasure knows an original by the hash in its header, which for a masked document is that of its text.
        if digest := masked_digest(rendered.body):
            if self.blocks.has("content", digest):
                self.renderer.transcripts.forget(sha256)
                return None
            self.renderer.transcripts.relink(sha256, digest)
        return Text(rendered, sha256, costly)

    def _without_secrets(self, rendered: Rendered) -> Rendered:
        body = self.masked(rendered.body)
        if rendered.author or rendered.editor:
            author, editor = (each and self.masked(each) for each in (rendered.author, rendered.editor))
            return replace(rendered, body=body, author=author, editor=editor)
        return rendered if body is rendered.body else replace(rendered, body=body)

    def _cached(self, sha256: str, format: str) -> Rendered | None:
        blob = self.renders.blob(sha256, format)
        if blob is None or (document := self.repo.find(blob)) is None:
            return None
        header = header_of(document)
        if not self.renderer.is_current(header.renderer, format):
            return None
        return Rendered(
            body_of(document),
            header.status,  # type: ignore[arg-type]
            header.renderer,
            header.reason,
            header.transcribed,
            header.flags,
            author=header.author,
            editor=header.editor,
            date=datetime.fromisoformat(header.date) if header.date else None,
        )
