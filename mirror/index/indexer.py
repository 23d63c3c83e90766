"""Updates the index beside the cycles, so that none of them waits for it."""

import logging
import threading
from concurrent.futures import Future, ThreadPoolExecutor, wait

from mirror.errors import MirrorError, Stopped
from mirror.index import large_update
from mirror.index.background import run_in_child
from mirror.index.update import TooMuchText, update_index
from mirror.store.record import Store

log = logging.getLogger(__name__)

_MOST_ON_A_THREAD = 2**18  # bytes of text, which take less time than starting a process does


class Indexer:
    """Use it from one thread at a time. `problem` tells the operator why the last update failed, if it did."""

    def __init__(self, store: Store, stop: threading.Event) -> None:
        self.problem: str | None = None
        self._store = store
        self._stop = stop
        self._worker = ThreadPoolExecutor(1, thread_name_prefix="index")
        self._latest: Future[None] | None = None

    def start(self) -> None:
        if self._latest is None or self._latest.running() or self._latest.done():
            self._latest = self._worker.submit(self._update)

    def wait(self, seconds: float | None = None) -> None:
        if self._latest is not None:
            wait([self._latest], seconds)

    def _update(self) -> None:
        try:
            try:
                update_index(self._store.data, self._store.repo, self._stop, _MOST_ON_A_THREAD)
            except TooMuchText:
                run_in_child(large_update.__name__, str(self._store.data.root), stop=self._stop)
        except Stopped:
            return
        except Exception as error:
            self.problem = (
                f"The search index was not updated, so searches are slow: {error}."
                f" Check the space and rights of {self._store.data.cache}, which is safe to delete."
            )
            log.error("%s", self.problem, exc_info=not isinstance(error, MirrorError | OSError))
        else:
            self.problem = None
