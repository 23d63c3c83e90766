"""The engine's door to rendering."""

import threading
from collections.abc import Iterator
from pathlib import Path

from mirror.config.render import RenderSettings, TranscribeSettings
from mirror.errors import Stopped
from mirror.render import limits, registry
from mirror.render.draft import Refused
from mirror.render.flags import flags_of
from mirror.render.result import Rendered
from mirror.source import Finding


class Renderer:
    def __init__(self, settings: RenderSettings, data_dir: Path) -> None:
        self.max_bytes = settings.max_file_mb << 20
        self.workers = 1

    def refuse(self, format: str, size: int | None) -> Rendered | None:
        if registry.by_extension(format) is None:
            return Rendered("", "unreadable", reason=registry.why_unsupported(format))
        if size is not None and size > self.max_bytes:
            reason = f"The file is larger than the limit of {self.max_bytes >> 20} MB (render.max_file_mb)."
            return Rendered("", "unreadable", reason=reason)
        return None

    def is_instant(self, format: str, size: int) -> bool:
        found = registry.by_extension(format)
        return found is not None and found.light and size <= limits.INSTANT_BYTES

    def is_current(self, renderer: str | None, format: str) -> bool:
        return registry.is_current(renderer, format)

    def session(self, source_id: str, transcribe: TranscribeSettings, stop: threading.Event) -> "Session":
        return Session(self, stop)

    def close(self) -> None:
        pass


class Session:
    def __init__(self, renderer: Renderer, stop: threading.Event) -> None:
        self._renderer = renderer
        self._stop = stop

    def render(self, data: bytes, format: str) -> Rendered:
        if self._stop.is_set():
            raise Stopped("The sync was told to stop.")
        if refusal := self._renderer.refuse(format, len(data)):
            return refusal
        found = registry.by_extension(format)
        assert found
        try:
            body = "".join(block for block in found.draft(data).blocks if isinstance(block, str))
        except Refused as error:
            return Rendered("", "unreadable", found.tag, str(error))
        return Rendered(body, renderer=found.tag, flags=flags_of(body))

    def check(self) -> Iterator[Finding]:
        yield from ()


def usage(data_dir: Path, source_id: str) -> dict[str, int]:
    return {}
