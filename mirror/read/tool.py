"""One call, from its arguments to its record in the log."""

import logging
import secrets
import threading
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from typing import Any, Literal

from mirror import clock
from mirror.addresses import is_address
from mirror.config import Config
from mirror.directory import Directory
from mirror.errors import MirrorError, Overtaken, SourceError, UsageError
from mirror.index.reader import Index
from mirror.read import requests
from mirror.read.arguments import LARGEST_CALL, LARGEST_REFUSED, bounded_arguments
from mirror.read.caller import Caller
from mirror.read.changes import changes
from mirror.read.deadline import Deadline, OutOfTime
from mirror.read.freshness import Freshness, Statuses
from mirror.read.history import COMMIT_ID, TOO_LONG_AGO, History
from mirror.read.links import NoSuchAddress, follow
from mirror.read.listing import glob, ls
from mirror.read.locate import NoSuchPath
from mirror.read.page import Citation, Page
from mirror.read.reading import read
from mirror.read.restrictions import UNRESTRICTED, ConfigRules, Restrictions
from mirror.read.search import Searcher
from mirror.read.snapshot import Snapshots
from mirror.read.table import table
from mirror.read.view import View
from mirror.store.git.repo import Commit
from mirror.store.log import Basis, Entry
from mirror.store.record import Store

log = logging.getLogger(__name__)

# What a door may tell the caller. The log splits "missing" into "missing" and "forbidden".
Status = Literal["ok", "empty", "missing", "invalid", "denied", "limited", "error"]

ATTEMPTS = 10  # at a call that narrowings keep overtaking


@dataclass(frozen=True, slots=True)
class Answer:
    commit: str
    read_id: str
    text: str
    paths: list[str]
    truncated: bool
    status: Status
    citations: list[Citation]

    def to_json(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in ("commit", "read_id", "text", "paths", "truncated", "citations")}


@dataclass(slots=True)
class _Call:
    head: str
    commit: str
    now: datetime
    fresh: Freshness
    principals: frozenset[str]
    all_groups_known: bool
    deadline: Deadline
    restrictions: Restrictions = UNRESTRICTED
    page: Page = field(default_factory=Page)
    since: str | None = None


class ReadTool:
    """Safe to share between threads."""

    def __init__(self, config: Config, store: Store, *, one_call: bool = False) -> None:
        self._config = config
        self._store = store
        self.snapshots = Snapshots(store.repo)
        self.history = History(store.repo)
        self._statuses = Statuses(config, store)
        self._rules = ConfigRules(config, store.repo)
        self._index = Index(store.data, store.repo)
        self._searcher = Searcher(config, store, self._index, one_call=one_call)
        self._directory: Directory | None = None
        self._opening = threading.Lock()

    def call(
        self,
        caller: Caller,
        params: Mapping[str, object],
        *,
        run: str | None = None,
        risky: bool | None = None,
        seconds: float | None = None,
        refusal: tuple[Status, str] | None = None,
    ) -> Answer:
        """Every outcome is a logged answer. Raises only `StoreError`, when there can be no record and so no answer.

        A call with no run id is a run of its own, named by its read id. `seconds` bounds any walk or search. A door
        that has already decided to refuse passes its `refusal`, so that this is logged like any other answer.
        """
        begin, overtaken = (
            partial(self.begin, caller, params, run=run, risky=risky, seconds=seconds, refusal=refusal),
            None,
        )
        for _ in range(ATTEMPTS - 1):
            try:
                return begin(after=overtaken)()
            except Overtaken as error:
                overtaken = error
        return begin(after=overtaken)()

    def begin(
        self,
        caller: Caller,
        params: Mapping[str, object],
        *,
        run: str | None,
        risky: bool | None,
        seconds: float | None,
        refusal: tuple[Status, str] | None,
        after: Overtaken | None = None,
    ) -> Callable[[], Answer]:
        """One attempt at `call`, but for the wait for the log, which is in what it returns and may raise `Overtaken`.

        Calls begun together share a flush.
        """
        announcement = self._store.present.announcement(after)
        now = clock.now()  # before the head, so that the log can tell an overtaken call
        fresh = self._statuses.freshness(now)
        head = self._store.repo.head()
        all_groups_known = caller.all_groups_known or caller.look_up
        call = _Call(head, head, now, fresh, caller.principals, all_groups_known, Deadline(seconds or None))
        if refusal:
            call.page.add(f"Error: {refusal[1]}")
        arguments, omitted = bounded_arguments(params, LARGEST_CALL)
        status, outcome = (refusal[0], refusal[0]) if refusal else self._attempt(call, caller, params, run, omitted)
        page = call.page
        text = "\n".join([*page.lines, f"[{'; '.join([f'commit {call.commit}', *page.notes])}]"])
        read_id = secrets.token_hex(10)
        op = params.get("op")
        envelope = {
            "read_id": read_id,
            "run": run if run and _is_run_id(run) else read_id,
            "caller": {
                "user": caller.user,
                "client": caller.client,
                "proof": caller.proof,
                "principals": sorted(call.principals),
                **({} if all_groups_known else {"all_groups_known": False}),
                **({"address": caller.address} if caller.address else {}),
            },
            "op": op if isinstance(op, str) and op in requests.REQUESTS else "unknown",
            "outcome": outcome,
            "commit": call.commit,
            "head": head,
            "asked": now.strftime(clock.PRECISE),
            "sources": call.fresh.served,
            **({"since": call.since} if call.since else {}),
            **({"risky": risky} if risky is not None else {}),
            **({"trace_id": caller.trace_id} if caller.trace_id else {}),
        }
        references = page.references
        if refusal or status == "denied":
            arguments, _ = bounded_arguments(params, LARGEST_REFUSED)
        limits = call.restrictions.to_json() if call.restrictions.sources else None
        basis = Basis(head, tuple(call.fresh.served), announcement)
        entry = Entry.of(envelope, arguments, text, references, limits=limits, citations=page.citations, basis=basis)
        self._store.log.submit(entry)
        served = [reference.path for reference in references if reference.commit is None]
        paths = served if status == "ok" or (status == "empty" and op != "search") else []

        def finish() -> Answer:
            self._store.log.confirm(entry)
            return Answer(call.commit, read_id, text, paths, page.truncated, status, page.citations)

        return finish

    def principals(self, caller: Caller) -> frozenset[str]:
        """Raises `SourceError` if the directory does not vouch for the caller."""
        if not caller.look_up:
            return caller.principals
        if self._config.directory is None:
            raise SourceError("The token leaves out the caller's groups, and the config has no `directory` to ask.")
        with self._opening:
            self._directory = directory = self._directory or self._config.directory.open()
        return caller.principals | directory.principals(caller.user)

    def _attempt(
        self, call: _Call, caller: Caller, params: Mapping[str, object], run: str | None, omitted_arguments: int
    ) -> tuple[Status, str]:
        status: Status
        outcome = None
        try:
            if run and not _is_run_id(run):
                raise UsageError("A run id is up to 128 printable characters.")
            request = requests.parse(params)
            if omitted_arguments:
                raise UsageError(f"The arguments are longer than {LARGEST_CALL:,} characters in all. Shorten them.")
            call.principals = self.principals(caller)
            self._perform(call, request)
        except OutOfTime:
            call.page.cut("time ran out before the search ended, so there may be more; narrow `path` or the pattern")
            return "ok", "ok"
        except NoSuchPath as error:
            status, outcome, message = "missing", "forbidden" if error.hidden else None, str(error)
            if error.suggestion:
                call.page.cite(*error.suggestion)
        except NoSuchAddress as error:
            status, outcome, message = "missing", "forbidden" if error.hidden else None, str(error)
        except UsageError as error:
            status, message = "invalid", str(error)
        except SourceError as error:
            log.warning("The directory did not vouch for a caller: %s", error)
            status, message = "denied", "The company directory did not confirm this caller, so nothing can be shown."
            call.principals = frozenset()
        except Exception as error:
            log.error("A read failed: %s", error, exc_info=not isinstance(error, MirrorError))
            call.page = Page()
            status, message = "error", "The mirror could not answer. Its operator can find the cause in the log."
        else:
            status = "ok" if call.page.found else "empty"
            return status, status
        call.page.add(f"Error: {message}")
        return status, outcome or status

    def _perform(self, call: _Call, request: requests.Request) -> None:
        call.restrictions = self._rules.restrictions(call.head, call.fresh.withheld)
        if request.at:
            call.commit = self._pinned(call, request.at)
        view, page = self._view(call, call.commit), call.page
        paths = [request.path, *(request.tables.values() if isinstance(request, requests.Table) else ())]
        self._note_freshness(call, view, {path.partition("/")[0] for path in paths if path and not is_address(path)})
        match request:
            case requests.Ls():
                ls(view, request, page)
            case requests.Find():
                glob(view, request, page)
            case requests.Grep():
                self._searcher.grep(view, request, page)
            case requests.Search():
                self._searcher.search(view, request, page)
            case requests.Read():
                read(view, request, page, lambda address: follow(view, self._index, self._config, address, page))
            case requests.Table():
                table(view, request, page)
            case requests.Changes():
                since = self._since(call, request.since)
                if not self.history.is_before(since, call.commit, call.head):
                    raise UsageError("`since` is later than `at`. Swap the two.")
                call.since = since
                changes(
                    self._view(call, since),
                    view,
                    self.history.lineage(since, call.commit, call.deadline),
                    request,
                    page,
                )

    def _pinned(self, call: _Call, name: str) -> str:
        return self.history.resolve(name, self._reachable(call))

    def _since(self, call: _Call, commit_or_time: str) -> str:
        if COMMIT_ID.fullmatch(commit_or_time.strip().lower()):
            return self._pinned(call, commit_or_time)
        try:
            time = requests.parse_time(commit_or_time)
        except ValueError as error:
            raise UsageError(f"`since` is neither a commit id nor a time. For a time, {error}.") from None
        if call.now - time > self._config.pin_window:  # whatever the commits' times, which tell of hidden documents
            raise UsageError(TOO_LONG_AGO)
        return self.history.current_at(time, self._reachable(call))

    def _reachable(self, call: _Call) -> Iterator[Commit]:
        return self.history.reachable(call.head, call.now, self._config.pin_window, call.deadline)

    def _view(self, call: _Call, commit: str) -> View:
        return View(
            self.snapshots,
            self.history,
            commit=commit,
            head=call.head,
            now=call.now,
            sources=call.fresh.served,
            principals=call.principals,
            all_groups_known=call.all_groups_known,
            restrictions=call.restrictions,
            deadline=call.deadline,
        )

    def _note_freshness(self, call: _Call, view: View, asked_about: set[str]) -> None:
        """Names only sources, and only to a caller who has something to read there, or would have."""
        asked_about = asked_about or {source.id for source in self._config.sources}
        notes = call.page.notes
        notes += [
            f"source {source} is stale: it may lack recent changes"
            for source in call.fresh.stale
            if source in asked_about and view.has_folder(f"{source}/")
        ]
        withheld = [path for path in call.fresh.withheld if path.partition("/")[0] in asked_about]
        if not withheld:
            return
        as_if_fresh = replace(
            call,
            fresh=Freshness([source.id for source in self._config.sources]),
            restrictions=replace(call.restrictions, withheld=frozenset()),
        )
        view = self._view(as_if_fresh, call.head)
        for path in withheld:
            source, slash, _ = path.partition("/")
            note = f"{'part of ' * bool(slash)}source {source} is withheld until its permissions have been read again"
            if note not in notes and (view.document(path) or view.has_folder(f"{path.removesuffix('/')}/")):
                notes.append(note)

    def close(self) -> None:
        if self._directory is not None:
            self._directory.close()


def _is_run_id(run: str) -> bool:
    return len(run) <= 128 and run.isprintable()
