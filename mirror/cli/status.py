"""`mirror status`."""

from dataclasses import asdict
from typing import Any

import click

from mirror import clock
from mirror.cli.shared import json_option, load, open_store, print_json, say, table
from mirror.config import SourceConfig
from mirror.errors import StoreError
from mirror.render import usage
from mirror.serve.health import HEALTHY, condition
from mirror.store.layout import DataDir
from mirror.store.status import read_status

_TIMES = ("last_attempt", "last_success", "permissions_as_of")
_COUNTS = ("documents", "pending", "partial", "unreadable")


@click.command()
@json_option
@click.pass_context
def status(ctx: click.Context, as_json: bool) -> None:
    """Show each source's freshness, backlog and failures. Exits with 3 if one needs attention."""
    config = load()
    data = DataDir(config.data_dir)
    commit = problem = None
    # Asked afresh, since a cycle cannot note in its status that the disk is full.
    if data.repo.exists():
        store = open_store(config)
        commit = store.repo.head()
        try:
            store.check()
        except StoreError as error:
            problem = str(error)
    sources = [_describe(source, data) for source in config.sources]
    if as_json:
        times = [{key: source[key] and clock.iso(source[key]) for key in _TIMES} for source in sources]
        described = [each | iso for each, iso in zip(sources, times, strict=True)]
        print_json({"commit": commit, "problem": problem, "sources": described})
    else:
        _print(sources, commit, problem)
    ctx.exit(3 if problem or any(source["state"] not in HEALTHY for source in sources) else 0)


def _describe(source: SourceConfig, data: DataDir) -> dict[str, Any]:
    found = read_status(data, source.id)
    state, transcribed = condition(source, found), usage(data.root, source.id)
    return {"id": source.id, "type": source.type, "state": state, **asdict(found), "transcribed": transcribed}


def _print(sources: list[dict[str, Any]], commit: str | None, problem: str | None) -> None:
    rows = [["SOURCE", "STATE", "SYNCED", "PERMISSIONS READ", *map(str.upper, _COUNTS), "TRANSCRIBED"]]
    for source in sources:
        spent = ", ".join(
            f"{count:,} {unit.replace('_', ' ').removesuffix('s' if count == 1 else '')}"
            for unit, count in source["transcribed"].items()
            if count
        )
        ages = (_age(source["last_success"]), _age(source["permissions_as_of"]))
        rows.append([source["id"], source["state"], *ages, *(f"{source[key]:,}" for key in _COUNTS), spent or "-"])
    say(table(rows))
    for source in sources:
        for line in filter(None, (source["error"], *source["problems"], *source["notices"])):
            say(f"{source['id']}: {line}")
    if problem:
        say(problem)
    if commit:
        say(f"Current commit: {commit}")


def _age(then: float | None) -> str:
    if then is None:
        return "never"
    seconds = max(0, clock.now().timestamp() - then)
    for unit, size in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{int(seconds // size)} {unit} ago"
    return f"{int(seconds)} s ago"
