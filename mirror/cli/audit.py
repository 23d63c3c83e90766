"""`mirror audit`."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict
from datetime import datetime
from itertools import chain
from pathlib import Path
from typing import Any

import click

from mirror import clock
from mirror.audit.export import checkout as trees
from mirror.audit.export import feed
from mirror.audit.export import records as formats
from mirror.audit.export.records import word
from mirror.audit.history.readership import who as readerships
from mirror.audit.paths import normal_path
from mirror.audit.query.records import OUTCOMES, find_records
from mirror.audit.query.run_list import list_runs
from mirror.audit.query.runs import caller_of, run_records
from mirror.audit.query.times import parse_time
from mirror.audit.words import counted, line_ranges
from mirror.cli import erase, proof, readership, replicas
from mirror.cli.shared import F, json_option, load, load_or_data, open_store, print_json, say, table
from mirror.config import Config
from mirror.errors import NotFound, UsageError
from mirror.read.requests import REQUESTS
from mirror.store.destinations import check_destination
from mirror.store.log import Record
from mirror.store.log.backend import OPS_OF_THE_MIRROR
from mirror.store.principal_names import PrincipalNames

_OPS = (*REQUESTS, "unknown", *OPS_OF_THE_MIRROR)


def _user_option(help: str = "The caller, where several used the run id.") -> Callable[[F], F]:
    return click.option(
        "--as", "user", metavar="USER", callback=lambda _, __, user: user and user.removeprefix("user:"), help=help
    )


def _period_options(command: F) -> F:
    since = click.option(
        "--since",
        metavar="TIME",
        callback=lambda _, __, text: None if text is None else parse_time(text).first,
        help="From this time on, such as 2026-03-31, '2026-03-31 14:30' or 7d. UTC unless it has an offset.",
    )
    until = click.option(
        "--until",
        metavar="TIME",
        callback=lambda _, __, text: None if text is None else parse_time(text).last,
        help="Up to this time. A date includes the whole day.",
    )
    return since(until(command))


def _check_output(config: Config, output: Path) -> None:
    check_destination(config, output)
    if not output.parent.is_dir():
        raise UsageError(f"There is no folder {output.parent}. Make it, or write the file elsewhere.")


def _failing_if_altered(records: Iterable[Record]) -> Iterator[Record]:
    """Passes all of them on first."""
    altered = []
    for record in records:
        if record.altered:
            altered.append(record.envelope["seq"])
        yield record
    _fail_for(altered)


def _fail_for(altered: list[int]) -> None:
    if altered:
        others = f", and so were {len(altered) - 1:,} more" if altered[1:] else ""
        say(f"mirror: Record {min(altered)} was altered{others}. Run `mirror audit verify`.", err=True)
        click.get_current_context().exit(1)


@click.group()
def audit() -> None:
    """Show what was read, by whom, and exactly what they saw."""


audit.add_command(proof.checkpoint)
audit.add_command(proof.verify)
audit.add_command(erase.retention)
audit.add_command(replicas.move)
audit.add_command(replicas.forget_replica)


@audit.command()
@click.option("--run", metavar="ID", help="Only this run.")
@_user_option("Only this caller.")
@click.option("--path", metavar="PATH", help="Only calls that were served, or asked for, this document or folder.")
@_period_options
@click.option(
    "--outcome", "outcomes", multiple=True, type=click.Choice(OUTCOMES, case_sensitive=False), help="Repeatable."
)
@click.option("--op", "ops", multiple=True, type=click.Choice(_OPS, case_sensitive=False), help="Repeatable.")
@click.option("--read-id", metavar="ID", help="Only the call whose answer had this id.")
@click.option("--after", metavar="SEQ", type=click.IntRange(0, 2**62), help="Only the records after this one.")
@click.option("--follow", is_flag=True, help="Go on to print new records as they come.")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV, for a spreadsheet.")
@json_option
def log(path: str | None, after: int | None, follow: bool, as_csv: bool, as_json: bool, **conditions: Any) -> None:
    """List the records, oldest first. With --json, one object a line.

    With --after or --follow, --json gives a feed for a SIEM: lines of under 8 kB, with no document text.
    """
    if as_csv and as_json:
        raise UsageError("Give --csv or --json, not both.")
    paths = [wanted] if path and (wanted := normal_path(path)) else []
    audit_log, is_feed = open_store(load_or_data()).log, follow or after is not None
    if is_feed:
        records = _failing_if_altered(feed.stream(audit_log, paths, follow=follow, after=after or 0, **conditions))
    else:
        records = _failing_if_altered(find_records(audit_log, paths, **conditions))
        if (first := next(records, None)) is None:
            exact = " Names must be as the log has them, letter case included, and a path starts with its source's id."
            raise NotFound("No record matches." + exact * bool(paths or conditions["user"] or conditions["run"]))
        records = chain([first], records)
    if as_json and not is_feed:
        for record in records:
            print_json(formats.as_object(record))
    else:
        for line in formats.as_csv(records) if as_csv else map(feed.as_event if as_json else formats.as_line, records):
            say(line)


@audit.command()
@_user_option("Only this caller's.")
@click.option("--path", metavar="PATH", help="Only runs that were served, or asked for, this document or folder.")
@_period_options
@click.option(
    "--outcome", "outcomes", multiple=True, type=click.Choice(OUTCOMES, case_sensitive=False), help="Repeatable."
)
@json_option
def runs(path: str | None, as_json: bool, **conditions: Any) -> None:
    """List the runs with a call that meets the filters, oldest first. With --json, one object a line.

    Calls with no run id count as one run for each caller and application, until they pause for 30 minutes.
    """
    store = open_store(load_or_data())
    found = list_runs(store.log, [wanted] if path and (wanted := normal_path(path)) else [], **conditions)
    if not found:
        raise NotFound("No run matches." if path or any(conditions.values()) else "The log has no call yet.")
    names = PrincipalNames(store.repo)
    if as_json:
        for run in found:
            print_json(asdict(run) | {"name": names.by_principal.get(f"user:{run.user}")})
        return
    rows = [["FIRST", "LAST", "USER", "RUN", "CALLS", "REFUSED", "FAILED"]]
    for run in found:
        counts = (f"{count:,}" for count in (run.calls, run.refused, run.failed))
        name = word(run.run) + " (no run id)" * (not run.named)
        rows.append(
            [
                f"{run.first[:19]}Z",
                f"{run.last[:19]}Z",
                readership.caller_in_words(run.user, run.proof, names),
                name,
                *counts,
            ]
        )
    say(table(rows))


@audit.command()
@click.argument("run")
@_user_option()
@json_option
def replay(run: str, user: str | None, as_json: bool) -> None:
    """Print each answer of a run exactly as it was served."""
    for record in _failing_if_altered(run_records(open_store(load_or_data()).log, run, user)):
        if as_json:
            print_json(formats.as_object(record) | {"text": record.answer, "citations": record.citations})
        elif record.answer is not None:
            say(f"=== {formats.as_line(record)}\n{record.answer}")
        else:
            say(f"=== {formats.as_line(record)}\n{formats.ERASED}")
            for each in record.references:
                details = [line_ranges(each.lines) if each.lines else "", each.blob and f"blob {each.blob}"]
                say(f"It also named {', '.join(filter(None, [each.path, *details]))}")


@audit.command()
@click.argument("names", metavar="[RUN] DIR", nargs=-1)
@_user_option("The caller: with --time, or where several used the run id.")
@click.option("--time", metavar="TIME", help="In place of a run. A date means the end of that day.")
@click.option("--served", is_flag=True, help="Only the documents of which the run was served some text.")
@click.option("--group", "groups", multiple=True, metavar="ID", help="With --time, a group of the user's. Repeatable.")
@json_option
def checkout(
    names: tuple[str, ...], user: str | None, time: str | None, served: bool, groups: tuple[str, ...], as_json: bool
) -> None:
    """Write what a caller could see to DIR/<commit>/: for each commit that a run touched, or at a time.

    Without --group, --time takes the groups that were logged for the user nearest that time.
    """
    if not (len(names) == 2 and not groups if time is None else len(names) == 1 and user and not served):
        raise UsageError("Give `RUN DIR` with or without --served, or `--time TIME --as USER [--group ID] DIR`.")
    config, target = load_or_data(), Path(names[-1])
    check_destination(config, target)
    store = open_store(config)
    basis: dict[str, object] = {}
    if time is None or user is None:
        records = _failing_if_altered(run_records(store.log, names[0], user))
        if served:
            written = trees.checkout_served(store.repo, records, target)
        else:
            written = trees.checkout(store.repo, trees.of_run(records), target)
    else:
        moment, now = parse_time(time), clock.now()
        if moment.first > now:
            raise UsageError(
                f"{time!r} has not come yet: it is {clock.iso(now.timestamp())}. Add your offset from UTC."
            )
        then = min(moment.last, now)
        identity = trees.identity_at(store, user, then, groups)
        written = trees.checkout(store.repo, [trees.at_time(store, then, identity)], target)
        basis = {
            "time": then.strftime(clock.PRECISE),
            "principals": identity.principals,
            "groups_from": "arguments" if identity.groups_given else "log",
            "record": identity.call and identity.call["seq"],
        }
        if not as_json:
            say(_identity(user, then, identity))
    if as_json:
        print_json([asdict(tree) | basis for tree in written])
        return
    for tree in written:
        erased = ", less any that were erased since" if tree.rewritten_as else ""
        wider = ". What was withheld then has been erased from the log, so it may hold more" * tree.may_hold_more
        say(f"{tree.path}: {counted(tree.documents, 'document')}{erased}{wider}")


def _identity(user: str, time: datetime, identity: trees.Identity) -> str:
    origin = "The groups are those given with --group"
    if call := identity.call:
        record = f"record {call['seq']} of {call['time'][:19]}Z"
        nearest = "call, which was made with --as" if call["caller"]["proof"] == "as" else "verified call"
        origin = f"{origin}; the rest is from" if identity.groups_given else "The groups are those logged in"
        origin += f" {record}, the user's nearest {nearest}"
    return f"At {clock.iso(time.timestamp())}, {user} is taken to be: {', '.join(identity.principals)}\n{origin}."


@audit.command()
@click.argument("path")
@json_option
def who(path: str, as_json: bool) -> None:
    """Show who was served a document under any of its names, and who could have read it in each period.

    A folder stands for every document that was ever in it. With --json, one object a document.
    """
    store = open_store(load_or_data())
    documents, names = readerships(store, path), PrincipalNames(store.repo)
    for number, document in enumerate(documents):
        if as_json:
            print_json(asdict(document))
        else:
            say("\n" * bool(number) + readership.describe(document, names))
    _fail_for(list({call.seq for each in documents for call in (*each.served, *each.refused) if call.altered}))


@audit.command()
@click.argument("run")
@click.option(
    "-o",
    "--output",
    required=True,
    metavar="FILE",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The page to write.",
)
@_user_option()
@_period_options
@click.option(
    "--checkpoint",
    "checkpoints",
    multiple=True,
    metavar="FILE",
    type=click.Path(exists=True, path_type=Path),
    help="A checkpoint to verify against, or a folder of them. Repeatable.",
)
@click.option(
    "--key",
    "keys",
    multiple=True,
    metavar="FILE",
    type=click.Path(exists=True, path_type=Path),
    help="A public key to trust. Repeatable.",
)
@json_option
def report(
    run: str,
    output: Path,
    user: str | None,
    since: datetime | None,
    until: datetime | None,
    checkpoints: tuple[Path, ...],
    keys: tuple[Path, ...],
    as_json: bool,
) -> None:
    """Write one HTML page on a run: its calls and answers, what has changed since, and whether the record verifies.

    If verification fails, the page says why and the exit code is 1.
    """
    from mirror.audit.report.gather import gather
    from mirror.audit.report.page import write_page
    from mirror.audit.verify import verify

    config = load_or_data()
    _check_output(config, output)
    store = open_store(config)
    found = gather(store, run, caller_of(store.log, run, user), since, until)
    verdict = verify(config, checkpoints, keys)
    write_page(found, verdict, output)
    if as_json:
        print_json({"path": str(output), "calls": len(found.calls), "verified": verdict.ok})
    else:
        outcome = "The record verifies." if verdict.ok else "Verification FAILED, and the page says why."
        say(f"Wrote {output}, with {counted(len(found.calls), 'call')}. {outcome}")
    click.get_current_context().exit(0 if verdict.ok else 1)


@audit.command()
@click.argument("run")
@click.option(
    "-o",
    "--output",
    required=True,
    metavar="FILE",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The zip file.",
)
@_user_option()
@_period_options
@click.option("--by", metavar="NAME", help="Who exports it, for the log. Default: the user who runs this.")
@json_option
def export(
    run: str,
    output: Path,
    user: str | None,
    since: datetime | None,
    until: datetime | None,
    by: str | None,
    as_json: bool,
) -> None:
    """Write a run as a signed zip file, which holds only what its caller asked and was served. This is logged."""
    from mirror.audit.bundle.write import write_bundle

    config = load()
    _check_output(config, output)
    store = open_store(config)
    user = caller_of(store.log, run, user)
    manifest = write_bundle(config, store, output, run=run, user=user, by=by or proof.operator(), period=(since, until))
    if as_json:
        print_json({"path": str(output), "calls": manifest["calls"], "key": manifest["key"]})
    else:
        say(f"Wrote {output}, with {counted(manifest['calls'], 'call')}. Check it with the signing key's .pub file.")
