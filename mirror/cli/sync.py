"""`mirror sync`."""

import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from typing import Any

import click

from mirror.cli.shared import json_option, load, open_store, print_json, say
from mirror.config import Config, SourceConfig
from mirror.config.schedule import longest_gap
from mirror.erase.run import finish_erasure
from mirror.errors import Busy, MirrorError, UsageError
from mirror.index.embedder import Embedder
from mirror.render import Renderer
from mirror.store.record import Store
from mirror.store.status import SourceStatus
from mirror.sync import Options, Outcome, Progress, SourceSync

_LEAST_EMBEDDING_SECONDS = 60


@click.command()
@click.argument("source_ids", metavar="[SOURCE]...", nargs=-1)
@click.option("--full", is_flag=True, help="Compare everything with the source, not only what it reports as changed.")
@click.option("--rerender", is_flag=True, help="Render again what an older renderer wrote or left incomplete.")
@click.option(
    "--dry-run", is_flag=True, help="Only list: say what would be loaded, opened and closed, and at what cost."
)
@json_option
@click.pass_context
def sync(
    ctx: click.Context, source_ids: tuple[str, ...], full: bool, rerender: bool, dry_run: bool, as_json: bool
) -> None:
    """Run cycles until nothing is left to do now."""
    config = load()
    sources = [config.source(source_id) for source_id in dict.fromkeys(source_ids)] or list(config.sources)
    if not sources:
        raise UsageError("The config has no sources. Add one under `sources`.")
    if dry_run:
        from mirror.cli.dry_run import gather, show

        if rerender:
            raise UsageError("--dry-run does not estimate --rerender. Give one of the two.")
        with _stop_on_signal() as stop, _bars() as bar_for:
            found = gather(config, sources, stop, bar_for)
        show(*found, as_json=as_json)
        return
    store = open_store(config, create=True)
    unfinished = None
    try:
        finish_erasure(config, store)
    except MirrorError as error:
        unfinished = error  # the sources are still listed, and one with something to revoke is withheld
    renderer = ctx.with_resource(closing(Renderer(config.render, config.data_dir)))

    def run(source: SourceConfig) -> Outcome:
        with closing(SourceSync(config, source, store, renderer, stop)) as syncing:
            try:
                return syncing.run(Options(full, rerender), bar_for(source.id))
            except Busy as error:
                return Outcome(SourceStatus(error=str(error)), error=error)

    with _stop_on_signal() as stop, _bars() as bar_for, ThreadPoolExecutor(len(sources)) as threads:
        outcomes = dict(zip((source.id for source in sources), threads.map(run, sources), strict=True))
        _embed(config, store, stop)
    if unfinished:
        raise unfinished
    if as_json:
        described = [_describe(source_id, outcome) for source_id, outcome in outcomes.items()]
        print_json({"commit": store.repo.head(), "sources": described})
    else:
        for source_id, outcome in outcomes.items():
            _print(source_id, outcome)
    if any(isinstance(outcome.error, UsageError) for outcome in outcomes.values()):
        ctx.exit(2)
    ctx.exit(3 if stop.is_set() or any(outcome.status.needs_attention for outcome in outcomes.values()) else 0)


def _embed(config: Config, store: Store, stop: threading.Event) -> None:
    """Behind the cycles, and not for so long that a timer's next sync would wait. That one goes on with the rest."""
    shortest_gap = min(longest_gap(source.schedule) for source in config.sources).total_seconds()
    until = time.monotonic() + max(shortest_gap / 2, _LEAST_EMBEDDING_SECONDS)
    with closing(Embedder(config, store)) as embedder:
        embedder.start()
        while not (embedder.wait(0.2) or stop.is_set() or time.monotonic() > until):
            pass
    if embedder.problem:
        say(embedder.problem, err=True)


@contextmanager
def _stop_on_signal() -> Iterator[threading.Event]:
    """The first signal commits what is done. A second one kills, which is safe too."""
    stop = threading.Event()

    def handle(number: int, _: object) -> None:
        stop.set()
        signal.signal(number, signal.SIG_DFL)

    before = {number: signal.signal(number, handle) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@contextmanager
def _bars() -> Iterator[Callable[[str], Progress]]:
    if not sys.stderr.isatty():
        yield lambda _: lambda *_: None
        return
    from rich import progress
    from rich.console import Console

    columns = ("{task.description}", progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeElapsedColumn())
    with progress.Progress(*columns, console=Console(stderr=True), transient=True) as bars:

        def bar_for(source_id: str) -> Progress:
            task = bars.add_task(source_id, total=None)
            return lambda step, done, total: bars.update(
                task, description=f"{source_id}: {step}", completed=done, total=total
            )

        yield bar_for


def _describe(source_id: str, outcome: Outcome) -> dict[str, Any]:
    status = outcome.status
    return {
        "id": source_id,
        "commits": outcome.commits,
        **{name.lower(): outcome.counts[name] for name in ("Added", "Changed", "Moved", "Removed", "Retagged")},
        **{name: getattr(status, name) for name in ("documents", "pending", "partial", "unreadable")},
        "error": status.error,
        "problems": status.problems,
        "notices": status.notices,
    }


def _print(source_id: str, outcome: Outcome) -> None:
    status = outcome.status
    if outcome.commits or not status.error:
        done = ", ".join(f"{count:,} {name.lower()}" for name, count in outcome.counts.items()) or "no changes"
        commits = f"{len(outcome.commits)} commits, the last" if outcome.commits[1:] else "commit"
        commit = f" in {commits} {outcome.commits[-1][:12]}" if outcome.commits else ""
        flawed = [f", {n:,} {name}" for name in ("pending", "partial", "unreadable") if (n := getattr(status, name))]
        total = f"{status.documents:,} document{'' if status.documents == 1 else 's'}"
        say(f"{source_id}: {done}{commit}; {total}{''.join(flawed)}")
    for line in filter(None, (status.error, *status.problems, *status.notices)):
        say(f"{source_id}: {line}", err=True)
