"""Gets a transcript for each picture of a document, from the cache or from the engine."""

from collections import deque
from concurrent.futures import Future
from dataclasses import dataclass
from hashlib import sha256

from mirror.errors import Transient
from mirror.render.draft import Picture, Refused
from mirror.render.jobs import Jobs
from mirror.render.transcribe.cache import TranscriptCache
from mirror.render.transcribe.engine import Engine, Transcript


@dataclass(frozen=True, slots=True)
class Unread:
    reason: str
    pending: bool = False


@dataclass(frozen=True)
class Transcriber:
    engine: Engine | None
    cache: TranscriptCache
    jobs: Jobs
    source_id: str

    def read(self, original: bytes, pictures: list[Picture]) -> list[Transcript | Unread]:
        if not pictures or self.engine is None:
            return [Unread("Pictures are not read, because transcribe.engine is none.")] * len(pictures)
        hashes = [sha256(picture.image).hexdigest() for picture in pictures]
        self.cache.link(sha256(original).hexdigest(), hashes)
        results: dict[str, Transcript | Unread] = {**self.cache.get(hashes, self.engine.key)}
        waiting = deque(
            {name: each.image for name, each in zip(hashes, pictures, strict=True) if name not in results}.items()
        )
        # A few at a time, so that a long scan does not queue ahead of every other document.
        running: deque[tuple[str, Future[Transcript]]] = deque()
        try:
            while waiting or running:
                while waiting and len(running) < self.engine.width:
                    name, image = waiting.popleft()
                    running.append((name, self.engine.start(image)))
                name, future = running.popleft()
                results[name] = self._finish(name, future, self.engine.key)
        finally:
            for _, future in running:
                future.cancel()
        return [results[name] for name in hashes]

    def _finish(self, name: str, future: Future[Transcript], key: str) -> Transcript | Unread:
        try:
            transcript = self.jobs.finish(future)
        except Refused as error:
            return Unread(f"A picture could not be transcribed. {error}")
        except Transient as error:
            return Unread(f"Transcription will be tried again. {error}", pending=True)
        self.cache.put(name, key, transcript, self.source_id, {"pages": 1})
        return transcript
