"""Fetches bodies many at a time, although the engine asks for one page after another."""

import threading
from collections.abc import Iterable
from dataclasses import dataclass, field

from adapters.confluence.client import Refused
from adapters.confluence.model import Body
from adapters.confluence.site import BODIES_PER_REQUEST, Site
from mirror.errors import Changed

_MOST_HELD = 64 << 20  # characters


@dataclass
class _Batch:
    ids: list[str]
    lock: threading.Lock = field(default_factory=threading.Lock)


class Bodies:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._batches: dict[str, _Batch] = {}
        self._held: dict[str, Body] = {}
        self._lock = threading.Lock()

    def expect(self, ids: Iterable[str]) -> None:
        """What will probably be asked for, in that order. Nothing is fetched before it is."""
        ids = list(ids)
        batches = [_Batch(ids[at : at + BODIES_PER_REQUEST]) for at in range(0, len(ids), BODIES_PER_REQUEST)]
        with self._lock:
            self._batches = {id: batch for batch in batches for id in batch.ids}
            self._held = {}

    def get(self, type: str, id: str, version: int) -> Body:
        if batch := self._batches.get(id):
            with batch.lock:
                self._load(batch)
        with self._lock:
            body = self._held.pop(id, None)
        if body is None or body.version != version:
            body = self._site.body(type, id)
        if body is None or body.version != version:
            raise Changed
        return body

    def _load(self, batch: _Batch) -> None:
        ids, batch.ids = batch.ids, []
        if len(ids) < 2:
            return
        try:
            bodies = self._site.bodies(ids)
        except Refused:
            return  # one bad page spoils a search; each is now asked for alone, and fails alone
        with self._lock:
            self._held |= bodies
            size = sum(len(body.storage) for body in self._held.values())
            while size > _MOST_HELD:
                size -= len(self._held.pop(next(iter(self._held))).storage)
