"""One cycle: applies a finished listing, takes the content that is ready in time, and commits."""

import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from itertools import islice

from mirror.config import SourceConfig
from mirror.config.rules import Rules
from mirror.render.registry import LIGHT_FORMATS
from mirror.retry import Pacer
from mirror.store.git.upkeep import is_wanted_alone
from mirror.store.layout import ANCHORS
from mirror.store.record import Store
from mirror.sync.access import anchors
from mirror.sync.access.tags import TreeAcls
from mirror.sync.content.workers import BATCH, ContentWorkers
from mirror.sync.listing.apply import apply_listing
from mirror.sync.listing.events import Listing, Progress
from mirror.sync.publish.commit import Committed, new_commit
from mirror.sync.publish.metadata import Metadata
from mirror.sync.publish.paths import Paths
from mirror.sync.publish.plan import Plan
from mirror.sync.state import State

# How long a cycle that narrows access still takes quick content, so that a small edit beside it shares its commit.
_GRACE_SECONDS = 1.0
_LEAST_CONTENT_SECONDS = 1.5  # even when the next listing is overdue, so that content makes progress
_PLACEHOLDER_SECONDS = 1.0  # on top of that
_FIRST_LOAD_FACTOR = 15
_BACKLOG = 1024  # tasks that go on during the commit and the next listing


@dataclass(frozen=True)
class Timing:
    """On the monotonic clock."""

    listing_began: float
    next_listing: float
    is_signalled: Callable[[], bool]  # whether the source has since said that something changed

    def is_listing_due(self) -> bool:
        return time.monotonic() >= self.next_listing or self.is_signalled()


@dataclass(frozen=True)
class Cycle:
    config: SourceConfig
    store: Store
    state: State
    rules: Rules
    content: ContentWorkers
    pacer: Pacer
    progress: Progress

    def commit(self, listing: Listing, timing: Timing) -> Committed:
        state, source_id = self.state, self.config.id
        begun_earlier = self.content.withdraw_all()
        with new_commit(self.store, state, source_id) as commit:
            apply_listing(state, listing)

            is_in_doubt = bool(listing.failed) or state.staged.has_unconfirmed()
            acls = TreeAcls(self.rules, state.items.find, state.staged.find_reported if is_in_doubt else None)
            escaped = self._apply_rules(acls, commit.metadata)
            dropped = commit.metadata.write_coverage(listing, finished=True)
            state.marks.mark_scopes(dropped)
            commit.metadata.write_members(commit.metadata.differing(listing.members))
            commit.metadata.write_memos(listing.memos)
            commit.metadata.write_names(listing.names)

            plan = Plan(
                state,
                commit.documents,
                Paths(state.items, source_id),
                acls,
                self.content.loader,
                failed=listing.failed,
                partial=listing.partial,
                dropped=dropped,
                doubts_new_paths=bool(state.notes.rules_with_a_loss or state.notes.rules_that_miss),
                escaped=escaped,
                only_narrows=bool(state.notes.rules_that_miss),
                # Whoever joins a group may be denied by it.
                narrows=bool(state.notes.documents and (dropped or commit.metadata.groups_changed)),
            )
            has_time = self._content_deadline(plan, timing)
            plan.settle_marked(has_time)
            self._take_content(plan, begun_earlier, has_time)
            plan.settle_waiting()
            plan.add_placeholders(self._placeholder_deadline(plan, timing))

            state.notes.unused_rules = sorted(set(state.notes.unused_rules) - self.rules.used)
            return commit.land(drops_content=bool(dropped))

    def _apply_rules(self, acls: TreeAcls, metadata: Metadata) -> set[str]:
        """Marks every document if the rules are new, or if one has lost what it names or is released from that.

        Returns the keys of the items that a rule named, and that are now in another place.
        """
        state, notes, rules = self.state, self.state.notes, self.rules
        if are_new := notes.rules != rules.digest:
            notes.rules, notes.unused_rules = rules.digest, [pattern.rule.match for pattern in rules.patterns]
            rules.used.clear()
            state.marks.mark_everything()
        metadata.write_rules(rules)
        places = state.marks.places(files=rules.name_files) if rules.patterns else ()
        moves = state.anchors.replace_marked(
            (key, anchor)
            for key, parent, name, kind in places
            for anchor in anchors.anchors_of(rules, acls.parent(parent), name, kind)
        )
        if moves.any_marked or are_new or notes.rules_with_a_loss:
            # After the state was lost, the items of a scope that fails are unknown, which proves no loss.
            final = not state.documents.any_without_item()
            # Something new under the old name does not make up for what has moved away.
            found = anchors.compare(rules, metadata.read(ANCHORS), state.anchors.all() - moves.anchors, final=final)
            metadata.write(ANCHORS, found.file)
            before = bool(notes.rules_with_a_loss), bool(notes.rules_that_miss)
            if before != (bool(found.with_a_loss), bool(found.missing_the_mark)):
                state.marks.mark_everything()
            notes.rules_with_a_loss, notes.rules_that_miss = found.with_a_loss, found.missing_the_mark
        return moves.keys

    def _content_deadline(self, plan: Plan, timing: Timing) -> Callable[[], bool]:
        """Content ends with its budget, or when the next listing is due, since that may bring a revocation."""
        began, budget = time.monotonic(), self.config.content_budget.total_seconds()
        least = min(budget, _LEAST_CONTENT_SECONDS)
        if not self.state.notes.documents:
            # With nothing committed there is nothing to revoke, and listing a large source again would be waste.
            least = max(least, _FIRST_LOAD_FACTOR * (began - timing.listing_began))

        def has_time() -> bool:
            spent = time.monotonic() - began
            if self.pacer.stop.is_set() or (plan.narrows and spent >= _GRACE_SECONDS):
                return False
            return spent < least or (spent < budget and not timing.is_listing_due())

        return has_time

    def _placeholder_deadline(self, plan: Plan, timing: Timing) -> Callable[[], bool]:
        at_least_until = time.monotonic() + _PLACEHOLDER_SECONDS
        is_urgent = plan.narrows or self.pacer.stop.is_set() or is_wanted_alone(self.store.data)
        return lambda: time.monotonic() < at_least_until or not (is_urgent or timing.is_listing_due())

    def _take_content(self, plan: Plan, begun_earlier: set[str], has_time: Callable[[], bool]) -> None:
        total, due = self.state.queue.due(LIGHT_FORMATS, but=plan.failed)
        passed_over, done = set(begun_earlier), 0
        with closing(due):
            tasks = (task for task in due if task.key not in passed_over)
            self.progress("fetching", done, total)
            while not self.pacer.stop.is_set() and not self.pacer.is_held:
                self.content.offer(islice(tasks, BATCH - self.content.waiting))
                if self.content.idle:
                    return
                for loaded in self.content.take(0.1):
                    if pointless := plan.receive(loaded, listed_since=loaded.task.key in begun_earlier):
                        passed_over |= pointless
                        self.content.withdraw(pointless)
                    done += 1
                self.progress("fetching", done, total)
                if not has_time() or is_wanted_alone(self.store.data):
                    self.content.offer(islice(tasks, 0 if self.pacer.stop.is_set() else _BACKLOG))
                    return
        self.content.withdraw_all()
