"""An erasure's steps in order."""

import logging
import re
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any

from mirror import clock, globs
from mirror.config import Config
from mirror.erase import history
from mirror.erase.journal import Journal
from mirror.erase.plan import Plan, plan_erasure, plan_finish, plan_repeat
from mirror.erase.record import Records, append_signed, record_erasure
from mirror.erase.traces import Traces
from mirror.erase.versions import plan_old_versions, plan_repeated_versions
from mirror.errors import Busy, StoreError, UsageError
from mirror.index.update import purge_index
from mirror.render.pictures.transcribe.cache import TranscriptCache
from mirror.store.blocks import PURPOSE, Blocks
from mirror.store.databases import scrub
from mirror.store.erasures import Erasure, logged_erasures
from mirror.store.git.upkeep import alone
from mirror.store.kept_erasures import KeptErasures
from mirror.store.keys import available_keys, missing_key, signing_key
from mirror.store.log.blanks import UNBLOCK
from mirror.store.record import Store
from mirror.store.replacements import SignedReplacements
from mirror.store.signing import SigningKey
from mirror.store.status import forget_names
from mirror.sync.state import delete_state, state_path

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Erased:
    plan: Plan
    commit: str
    commits: int  # that were rewritten
    records: int  # that had a part blanked
    held: list[int]  # the records that a legal hold kept whole


def erase(
    config: Config, store: Store, path: str | None, *, by: str, reason: str, old_versions: bool = False
) -> Erased:
    """Reads go on. So do listings, and a source that finds a revocation meanwhile is withheld until it can commit."""

    def make_plan() -> Plan:
        plan = plan_for(config, store, path, old_versions=old_versions)
        if not old_versions:
            _refuse_names_in(reason, plan)
        return plan

    with erasing(config, store) as key:
        return carry_out(config, store, key, make_plan, by=by, reason=reason)


def plan_for(config: Config, store: Store, path: str | None, *, old_versions: bool) -> Plan:
    """With no path, only what legal holds had kept goes."""
    if path is None:
        return plan_finish(config, store)
    return (plan_old_versions if old_versions else plan_erasure)(config, store, path)


@contextmanager
def erasing(config: Config, store: Store) -> Iterator[SigningKey]:
    """Keeps every other erasure out, and first finishes one that was interrupted."""
    store.data.create()
    with store.data.lock("erase"):
        _finish(config, store, wait=True)
        key = signing_key(config, store.log)
        KeptErasures(config.audit, store.log).prepare(store.data.root)
        yield key


def carry_out(
    config: Config, store: Store, key: SigningKey, make_plan: Callable[[], Plan], *, by: str, reason: str
) -> Erased:
    """Within `erasing`. The plan is made once no source can commit."""
    with alone(store.data) as packs_lock:
        plan = make_plan()
        journal = _decide(config, store, plan, key, {"erasure": secrets.token_hex(10), "by": by, "reason": reason})
        records = _rewrite_the_record(config, store, journal, packs_lock)
    KeptErasures(config.audit, store.log).keep(store.data.root)
    _clear_the_rest(store, plan, wait=True)
    return Erased(plan, journal.envelope["commit"], len(journal.successors), *records)


def _refuse_names_in(reason: str, plan: Plan) -> None:
    said = _words(globs.loose(reason))
    for name in Traces(plan).names:
        if len(stem := _words(name.rpartition(".")[0] or name)) > 3 and f" {stem} " in f" {said} ":
            raise UsageError(
                f"The reason is kept for ever, so it must not name what is erased ({stem!r}). Give a case number."
            )


def _words(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", text))


def finish_erasure(config: Config, store: Store) -> None:
    """Finishes one that was interrupted, and applies those that a restored data folder lacks.

    It waits for no other process: one that is in the way does this in its turn.
    """
    data, kept = store.data, KeptErasures(config.audit, store.log)
    if not (data.erasing.exists() or kept.missing() or kept.not_kept()):
        return
    data.create()
    with suppress(Busy), data.lock("erase", busy="An erasure is being run"):
        _finish(config, store, wait=False)
        # None of this may stop the other sources. One that lacks an erasure is neither served nor synced.
        for missing in kept.missing():
            try:
                _repeat(config, store, kept.read(missing))
            except (UsageError, StoreError) as error:
                log.error("Cannot apply an erasure to source %s. %s", missing.source, error)
                if data.erasing.exists():
                    return
        try:
            kept.keep(data.root)
        except (UsageError, StoreError) as error:
            log.error("Restoring a backup would undo an erasure. %s", error)


def _finish(config: Config, store: Store, *, wait: bool) -> None:
    if store.data.erasing.exists():
        if not (journal := Journal.read(store.data)).rewritten:
            with alone(store.data) as packs_lock:
                _rewrite_the_record(config, store, journal, packs_lock)
        _clear_the_rest(store, journal.plan, wait=wait)
    store.migrate()


def _repeat(config: Config, store: Store, erasure: Erasure) -> None:
    """Under the same id and key, but as a new record, since this copy's history and log are not the same."""
    original, key = erasure.envelope, _key(config, erasure.envelope["key"])
    order = {name: original[name] for name in ("erasure", "by", "reason", "source")}
    order["first_made"] = original.get("first_made", original["time"])
    if original["op"] == UNBLOCK:
        lift_blocks(store, key, order, erasure.unblocked, wait=False)
        return
    marks = Blocks([(key.derive(PURPOSE), erasure.blocks | erasure.removed)])
    with alone(store.data) as packs_lock:
        if (kind := erasure.values.get("kind", "documents")) == "documents":
            plan = plan_repeat(config, store, original["source"], marks)
        else:
            plan = plan_repeated_versions(config, store.repo, kind, original["source"], marks)
        journal = _decide(config, store, plan, key, order, sorted(erasure.blocks))
        _rewrite_the_record(config, store, journal, packs_lock)
    log.warning("Applied the erasure of %sZ, which this data folder lacked.", order["first_made"][:19])
    _clear_the_rest(store, plan, wait=False)


def _key(config: Config, public: str) -> SigningKey:
    if key := available_keys(config.audit).get(public):
        return key
    raise missing_key("The erasure needs", public)


def _decide(
    config: Config, store: Store, plan: Plan, key: SigningKey, order: dict[str, Any], blocks: list[str] | None = None
) -> Journal:
    """Until the journal is written, nothing has changed."""
    if SignedReplacements(logged_erasures(store.log)).faults(store.repo.replacements()):  # or it would sign them
        raise StoreError(
            "refs/replace in the repository was altered, so nothing was erased. Run `mirror audit verify`."
        )
    store.log_commits()
    head, (successors, stubs) = store.repo.head(), history.rewrite(store.repo, plan, key.derive(PURPOSE))
    without_ref = history.never_named(store, successors, readable_since=clock.now() - config.pin_window)
    envelope = order | {"op": "erase", "outcome": "ok", "source": plan.source, "commit": successors.get(head, head)}
    journal = Journal(plan, envelope, successors, stubs, without_ref, key.public, blocks)
    journal.write(store.data)
    return journal


def _rewrite_the_record(config: Config, store: Store, journal: Journal, packs_lock: int) -> Records:
    """Each step can be repeated. `main` moves first: that is how the log knows an answer that was overtaken."""
    key = _key(config, journal.key) if journal.key else SigningKey(config.audit.signing_key)
    with store.data.commit_lock() as commit_lock:
        store.publisher.announce()
        history.switch(store.repo, journal.successors, journal.without_ref, commit_lock)
    records = record_erasure(config, store, key, journal)
    if journal.plan.blobs:
        purge_index(store.data, set(journal.plan.blobs).__contains__)
    history.prune(store.repo, packs_lock)
    replace(journal, rewritten=True).write(store.data)
    return records


def _clear_the_rest(store: Store, plan: Plan, *, wait: bool) -> None:
    """Other sources commit again by now. This one's run ends at its next commit, which the journal refuses."""
    data = store.data
    store.log_commits()  # which lets the replicas begin on their copies
    with data.source_lock(plan.source, wait=wait):
        delete_state(state_path(data, plan.source))
        forget_names(data, plan.source)
        transcripts = TranscriptCache(data.root)
        for original in plan.originals:
            transcripts.forget(original)
    if plan.kind != "retention":  # which blanks nothing here
        store.log.scrub()
    for database in set(data.root.glob("*.db")) - {data.log}:
        scrub(database)
    data.erasing.unlink()


def lift_blocks(store: Store, key: SigningKey, order: dict[str, Any], erasures: list[str], *, wait: bool) -> None:
    # The state goes first, so that even after a kill the next cycle lists everything, and meets what was blocked.
    with store.data.source_lock(order["source"], wait=wait):
        delete_state(state_path(store.data, order["source"]))
        append_signed(store, key, order | {"op": UNBLOCK}, {"unblocked": erasures})
