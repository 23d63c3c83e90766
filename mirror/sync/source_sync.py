"""Keeps one source in step: decides what to list and when, runs its cycles, and keeps its status."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import NamedTuple

from mirror import tracing
from mirror.config import Config, SourceConfig
from mirror.config.rules import Rules
from mirror.config.schedule import seconds_until_next
from mirror.errors import MirrorError, StoreError
from mirror.index.indexer import Indexer
from mirror.render import Renderer, Session
from mirror.retry import Pacer
from mirror.settings import redact
from mirror.source import EVERYTHING
from mirror.store.activity import ActivityWriter
from mirror.store.blocks import Blocks, read_blocks
from mirror.store.faults import storage_error
from mirror.store.git.upkeep import Packer, sweep
from mirror.store.record import Store
from mirror.store.status import SourceStatus, read_status, record_failure, withheld_marker, withhold, write_status
from mirror.sync.content.loader import Loader
from mirror.sync.content.refresh import queue_outdated
from mirror.sync.content.workers import ContentWorkers
from mirror.sync.cycle import Cycle, Timing
from mirror.sync.listing.events import Listing, Progress, as_mirror_error
from mirror.sync.listing.lister import Lister
from mirror.sync.listing.signals import Signals
from mirror.sync.narrowing import Narrowing
from mirror.sync.publish.rebuild import is_in_step, rebuild
from mirror.sync.report import report_attempt, report_documents, report_freshness
from mirror.sync.rescan import is_rescan_due, rescan
from mirror.sync.run import Outcome, Run
from mirror.sync.state import State, StateError, delete_state, is_damage, state_path
from mirror.sync.state.renders import CommittedRenders

log = logging.getLogger(__name__)

_UPKEEP_WAIT = 1  # seconds; what takes longer goes on beside the next run


@dataclass(frozen=True)
class Options:
    full: bool = False  # compare everything with the source
    rerender: bool = False  # render again what an older renderer wrote, or what came out incomplete
    retry_now: bool = True  # do not wait out the back-off of items that failed
    signalled: bool = False  # list only where signals point, unless a whole listing is due


class _WholeListing(NamedTuple):
    """The last listing of the whole source, which listings of a part build on."""

    listing: Listing
    next_due: float  # on the monotonic clock


class SourceSync:
    """Keeps the adapter open from one `run` to the next. Use it from one thread at a time.

    With `on_signal`, it watches a source that can be watched, and calls that when a `signalled` run is wanted.
    """

    def __init__(
        self,
        config: Config,
        source: SourceConfig,
        store: Store,
        renderer: Renderer,
        stop: threading.Event | None = None,
        on_signal: Callable[[], None] | None = None,
    ) -> None:
        self._config = config
        self._source = source
        self._store = store
        self._renderer = renderer
        self._rules = Rules(source.readers, source.rules)
        self._pacer = Pacer(stop)
        self._signals = Signals(on_signal or (lambda: None))
        self._lister = Lister(
            source, self._pacer, store.data.root, self._signals if on_signal and source.watch else None
        )
        self._indexer = Indexer(store, self._pacer.stop)
        self._packer = Packer(store.data, store.repo)
        self._state_path = state_path(store.data, source.id)
        self._whole: _WholeListing | None = None
        self._session: Session | None = None
        self._session_began = 0.0

    def run(self, options: Options | None = None, progress: Progress = lambda *_: None) -> Outcome:
        """A failure is part of the outcome. Raises `Busy` if another process is syncing the source."""
        data, source_id = self._store.data, self._source.id

        def tell(step: str, done: int, total: int | None) -> None:
            activity.note(step, done, total)
            progress(step, done, total)

        with (
            data.source_lock(source_id),
            closing(ActivityWriter(data, source_id)) as activity,
            tracing.span("mirror sync") as span,
        ):
            outcome = Outcome(read_status(data, source_id))
            sweep(data, self._store.repo)
            try:
                self._run_with_sound_state(options or Options(), tell, outcome)
            except Exception as error:  # noqa: BLE001 - whatever ended the cycle, the status must not say ok
                self._whole, outcome.error = None, self._explained(error)
                if not outcome.caught_up:
                    withhold(data, source_id)
                sweep(data, self._store.repo)
                record_failure(data, source_id, outcome.status, redact(str(outcome.error)))
                with suppress(StoreError, OSError):  # the status has the first error, and the daemon tries again
                    self._store.log_commits()
            counts = {name.lower(): count for name, count in outcome.counts.items()}
            span.note(failed=outcome.error is not None, source=source_id, **counts)
            return outcome

    def _explained(self, error: Exception) -> MirrorError:
        if isinstance(error, StateError):
            return storage_error(error, self._state_path)
        return storage_error(error, self._store.data.root) if isinstance(error, OSError) else as_mirror_error(error)

    def _run_with_sound_state(self, options: Options, progress: Progress, outcome: Outcome) -> None:
        try:
            self._run(options, progress, outcome)
        except StateError as error:
            if not is_damage(error):
                raise
            log.warning("The sync state of source %s is damaged, and is being rebuilt.", self._source.id)
            delete_state(self._state_path)
            self._run(options, progress, outcome)

    def _run(self, options: Options, progress: Progress, outcome: Outcome) -> None:
        store, source = self._store, self._source
        with closing(State(self._state_path)) as state:
            self._prepare(state, options, outcome.status)
            run = Run(
                source.id,
                store,
                state,
                self._lister,
                Narrowing(source.id, store, state, self._rules),
                progress,
                outcome,
            )
            run.apply_new_rules()
            try:
                if is_rescan_due(state):
                    run.record(rescan(store, state, source.id, self._renderer))
                content = self._start_content(new_budget=not options.signalled)
            except MirrorError as error:
                if not is_in_step(state, store.repo, source.id):
                    raise
                # Without its keys, or the scan for secrets, sync cannot tell what must stay out. It still narrows.
                run.take(listing := Listing(), Blocks())
                run.narrow(listing, keep_names=False)
                self._report(state, listing, outcome, error)
                return
            with closing(content):
                cycle = Cycle(source, store, state, self._rules, content, self._pacer, progress)
                while self._run_cycle(run, cycle, signalled=options.signalled):
                    pass
        self._report_on_upkeep(outcome.status)

    def _run_cycle(self, run: Run, cycle: Cycle, *, signalled: bool) -> bool:
        """Returns whether work is left."""
        began, stop = time.monotonic(), self._pacer.stop
        listing, next_due = self._next_listing(run.state, signalled=signalled)
        run.take(listing, cycle.content.loader.blocks)
        run.commit(listing, cycle, Timing(began, next_due, lambda: bool(self._signals)))
        if listing.signals is None:
            self._whole = _WholeListing(listing, next_due)
        self._report(run.state, listing, run.outcome)
        self._indexer.start()
        if stop.is_set() or listing.error or self._pacer.is_held:
            return False
        self._packer.start()
        return run.state.queue.has_due(but=listing.failed)

    def _next_listing(self, state: State, *, signalled: bool) -> tuple[Listing, float]:
        """An empty listing of the whole or of the signalled parts, and when the next whole one is due."""
        now, whole, signals = time.monotonic(), self._whole, self._signals.take()
        in_part = (signalled or signals) and EVERYTHING not in signals and self._lister.is_watching
        if whole and in_part and now < whole.next_due:
            # It may not come to what a failed listing found, so that stays narrowed until the next whole one.
            partial, failed = state.marks.scopes_with_limits(), dict(whole.listing.failed)
            return Listing(signals=signals, partial=partial, failed=failed), whole.next_due
        return Listing(), now + seconds_until_next(self._source.schedule, self._config.timezone)

    def _report(self, state: State, listing: Listing, outcome: Outcome, error: MirrorError | None = None) -> None:
        data, status, source = self._store.data, outcome.status, self._source
        marker = withheld_marker(data, source.id)
        if is_fresh := listing.error is None and listing.signals is None:
            report_freshness(status, state, source, listing, was_withheld=marker.exists())
        outcome.error = listing.error = error or listing.error
        if listing.error or (self._whole and listing.failed.keys() - self._whole.listing.failed.keys()):
            self._whole = None  # only a whole listing makes up for what has failed
        told = self._whole.listing if self._whole else listing
        if told is listing:
            report_attempt(status, listing)
        report_documents(status, state, source.id, told)
        status.throttled += self._pacer.take_throttled()
        status.problems += filter(None, [self._renderer.problem(since=self._session_began)])
        status.notices += filter(None, [self._signals.notice])
        write_status(data, source.id, status)
        if is_fresh:
            marker.unlink(missing_ok=True)
        self._store.log_commits()

    def _report_on_upkeep(self, status: SourceStatus) -> None:
        for upkeep in (self._indexer, self._packer):
            upkeep.wait(0 if self._signals else _UPKEEP_WAIT)
        if problems := [problem for problem in (self._indexer.problem, self._packer.problem) if problem]:
            status.problems += problems
            write_status(self._store.data, self._source.id, status)

    def _start_content(self, *, new_budget: bool) -> ContentWorkers:
        """Signalled runs spend the page budget of the scheduled run before them."""
        source, store, pacer = self._source, self._store, self._pacer
        blocks = read_blocks(store.log, self._config.audit, source.id)
        if new_budget or self._session is None:
            transcribe = source.transcribe or self._config.transcribe
            self._session = self._renderer.session(source.id, transcribe, pacer.stop, masks=source.secrets == "mask")
            self._session_began = time.time()
        renders = CommittedRenders(self._state_path)
        loader = Loader(self._lister.source, self._renderer, self._session, store.repo, renders, blocks, source.secrets)
        return ContentWorkers(source, loader, pacer)

    def _prepare(self, state: State, options: Options, status: SourceStatus) -> None:
        """Committed ahead of the first cycle, so that a request such as `--full` holds until it has been met."""
        source, repo = self._source, self._store.repo
        # Another process may have synced since, with another config or to no good end.
        if not (options.signalled and self._whole and status.last_attempt == self._whole.listing.started):
            self._whole = None
        with state.transaction():
            if state.notes.secrets != source.secrets or not is_in_step(state, repo, source.id):
                self._whole = None
                rebuild(state, repo, source.id)
                state.notes.secrets = source.secrets
            if state.notes.rules != self._rules.digest and state.items.any_masked():
                state.cursors.expire()  # a new rule may name what is masked, which only a listing shows
            if options.full or state.notes.settings != source.settings_digest:
                state.cursors.expire()
                state.notes.settings = source.settings_digest
            if options.full:
                state.documents.doubt_weak_versions()
            queue_outdated(state, self._renderer, flawed_too=options.rerender)
            if not options.signalled:
                state.queue.renew_budget()
            if options.retry_now:
                state.queue.end_back_offs()

    def close(self) -> None:
        """Waits for the search index and the packing, unless told to stop."""
        self._indexer.wait()
        self._packer.wait(_UPKEEP_WAIT if self._pacer.stop.is_set() else None)
        self._lister.close()
