"""`mirror audit`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from mirror.audit.checkout import checkout as write_trees
from mirror.audit.runs import run_records
from mirror.cli.shared import json_option, load, open_store, print_json, say
from mirror.errors import NotFound
from mirror.store.chain import Record

_user_option = click.option("--as", "user", metavar="USER", help="The caller, where several used the run id.")


@click.group()
def audit() -> None:
    """Show what was read, by whom, and exactly what they saw."""


@audit.command()
@click.option("--run", metavar="ID", help="Only this run.")
@click.option("--as", "user", metavar="USER", help="Only this caller.")
@json_option
def log(run: str | None, user: str | None, as_json: bool) -> None:
    """List the records, oldest first. With --json, one object a line."""
    filters = {column: value for column, value in {"run": run, "user": user}.items() if value is not None}
    where = " AND ".join(f"{column} = ?" for column in filters) or "1"
    found = False
    for record in open_store(load()).log.records(where, list(filters.values())):
        found = True
        if as_json:
            print_json(_described(record))
        else:
            say(_heading(record))
    if not found:
        raise NotFound("No record matches.")


@audit.command()
@click.argument("run")
@_user_option
@json_option
def replay(run: str, user: str | None, as_json: bool) -> None:
    """Print each answer of a run exactly as it was served."""
    for record in run_records(open_store(load()).log, run, user):
        if as_json:
            print_json(_described(record) | {"text": record.answer})
        else:
            say(f"=== {_heading(record)}\n{'[erased]' if record.answer is None else record.answer}")


@audit.command()
@click.argument("run")
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@_user_option
@json_option
def checkout(run: str, folder: Path, user: str | None, as_json: bool) -> None:
    """Write what a run's caller could see to DIR/<commit>/, for each commit that the run touched."""
    store = open_store(load())
    trees = write_trees(store.repo, run_records(store.log, run, user), folder)
    if as_json:
        print_json([{"commit": commit, "path": str(folder / commit), "documents": n} for commit, n in trees.items()])
    else:
        for commit, count in trees.items():
            say(f"{folder / commit}: {count:,} documents")


def _described(record: Record) -> dict[str, Any]:
    references = [asdict(reference) for reference in record.references]
    return record.envelope | {"arguments": record.arguments, "references": references}


def _heading(record: Record) -> str:
    envelope = record.envelope
    start = f"{envelope['seq']} {envelope['time'][:19]}Z"
    if "caller" not in envelope:
        return f"{start} {envelope['op']} {envelope['commit'][:12]} {envelope.get('source') or ''}".rstrip()
    arguments = json.dumps(
        {key: value for key, value in (record.arguments or {}).items() if key != "op"}, ensure_ascii=False
    )
    caller = envelope["caller"]
    who = f"{caller['user']}{' (--as)' if caller['proof'] == 'as' else ''}"
    call = f"{envelope['op']} {arguments} {envelope['outcome']}"
    return f"{start} {who} run={envelope['run']} {call} {envelope['commit'][:12]}"
