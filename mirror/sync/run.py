"""The steps of a run: list, then commit a cycle, or a narrowing wherever a cycle cannot be had."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field

from mirror.errors import Erasing, MirrorError, StoreError
from mirror.store.blocks import Blocks
from mirror.store.git.upkeep import sweep
from mirror.store.record import Store
from mirror.store.status import SourceStatus
from mirror.sync.cycle import Cycle, Timing
from mirror.sync.listing.apply import find_changes
from mirror.sync.listing.events import Listing, Progress, Recorder
from mirror.sync.listing.known import KnownState
from mirror.sync.listing.lister import Lister
from mirror.sync.narrowing import Narrowing
from mirror.sync.publish.commit import Committed
from mirror.sync.publish.metadata import Metadata
from mirror.sync.publish.rebuild import is_in_step
from mirror.sync.state import State

# With more content to come than this, a listing's revocations are committed first: even the bookkeeping takes long.
_MANY_ITEMS, _MANY_CHARACTERS = 2000, 5_000_000


@dataclass
class Outcome:
    status: SourceStatus
    commits: list[str] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)
    error: MirrorError | None = None
    caught_up: bool = False  # whether the source was listed, and all that this took away has been committed

    def add(self, committed: Committed) -> None:
        self.counts += committed.counts
        if committed.commit:
            self.commits.append(committed.commit)
            self.status.last_commit = committed.commit


@dataclass(frozen=True)
class Run:
    """Whichever of its steps raises, `outcome.caught_up` says whether a revocation may be missing from `main`."""

    source_id: str
    store: Store
    state: State
    lister: Lister
    narrowing: Narrowing
    progress: Progress
    outcome: Outcome

    def apply_new_rules(self) -> None:
        """Readers whom the config has dropped must not wait for a slow source."""
        metadata = Metadata(self.store.repo, self.source_id)
        if self.state.notes.documents and not metadata.has_applied(self.narrowing.rules):
            with suppress(Erasing):  # the listing's own commit or withholding covers the rules too
                self.record(self.narrowing.commit(Listing()))

    def take(self, listing: Listing, blocks: Blocks) -> None:
        """Fills the listing in, and stages its items in the state."""
        state, metadata = self.state, Metadata(self.store.repo, self.source_id)
        self.outcome.caught_up = False
        with state.transaction():
            state.staged.clear()
            known = KnownState(state, metadata.members, metadata.memos())
            self.lister.list(known, Recorder(self.source_id, blocks, state.staged, listing), self.progress)
            find_changes(state, listing)

    def commit(self, listing: Listing, cycle: Cycle, timing: Timing) -> None:
        items, characters = self.state.staged.new_content()
        is_large = items + self.state.queue.size() > _MANY_ITEMS or characters > _MANY_CHARACTERS
        if listing.error or (self.state.notes.documents and is_large):
            self.narrow(listing)
        if listing.error:
            return
        try:
            self.record(cycle.commit(listing, timing))
        except Erasing:
            self.outcome.caught_up = not self.narrowing.is_needed(listing)
            raise
        except Exception:
            sweep(self.store.data, self.store.repo)
            # A state that is out of step shows that the commit did land.
            if not self.outcome.caught_up and is_in_step(self.state, self.store.repo, self.source_id):
                self.narrow(listing)
            self.outcome.caught_up = True
            raise
        self.outcome.caught_up = True

    def narrow(self, listing: Listing, *, keep_names: bool = True) -> None:
        try:
            self.record(self.narrowing.commit(listing, keep_names=keep_names))
        except Erasing:
            self.outcome.caught_up = not self.narrowing.is_needed(listing)
            raise
        self.outcome.caught_up = True

    def record(self, committed: Committed) -> None:
        self.outcome.add(committed)
        # A log that is out of reach must hold up no revocation. The cycle's report tries again, and then says so.
        if committed.commit:
            with suppress(StoreError):
                self.store.log_commits()
