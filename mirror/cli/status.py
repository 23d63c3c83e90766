"""`mirror status`."""

from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from mirror import clock
from mirror.audit.words import counted
from mirror.cli.replicas import described_replicas, not_confirmed
from mirror.cli.shared import json_option, load, open_store, print_json, say, table
from mirror.config import Config, SourceConfig
from mirror.config.load import data_dir_of_refused
from mirror.erase.retention import retention_problem
from mirror.errors import MirrorError, StoreError, UsageError
from mirror.explain.ages import age, doing
from mirror.explain.inventory import Inventory, Problem
from mirror.render import usage
from mirror.serve.health import HEALTHY, health
from mirror.serve.tokens import expiry_warnings
from mirror.store.activity import Activity
from mirror.store.blocks import blocked_items
from mirror.store.layout import DataDir
from mirror.store.status import read_status, refused_reloads

_TIMES = ("last_attempt", "last_success", "permissions_as_of")
_COUNTS = ("documents", "pending", "partial", "unreadable")


@click.command()
@click.option("--problems", "with_documents", is_flag=True, help="Also name each document that is not ok, by cause.")
@json_option
@click.pass_context
def status(ctx: click.Context, with_documents: bool, as_json: bool) -> None:
    """Show each source's freshness, backlog and failures. Exits with 3 if one needs attention."""
    config = _load(ctx.find_root().obj)
    data = DataDir(config.data_dir)
    commit, problems, blocked = None, list[str](), Counter[str]()
    flawed: list[Problem] = []
    replicas: list[dict[str, Any]] = []
    # Asked afresh, since a cycle cannot note in its status that the disk is full.
    if data.repo.exists():
        store = open_store(config, or_replica=True)
        commit = store.repo.head()
        if with_documents:
            inventory = Inventory(store.repo, [source.id for source in config.sources])
            inventory.catch_up(commit)
            flawed = inventory.problems
        try:
            store.check()
            if not store.is_replica:  # whose login cannot read the log
                blocked, replicas = blocked_items(store.log, config.audit), described_replicas(store)
                behind = [each["name"] for each in replicas if not each["has_erased"]]
                problems += filter(None, [retention_problem(config, store), not_confirmed(behind) if behind else None])
        except StoreError as error:
            problems.append(str(error))
    problem = " ".join([*problems, *refused_reloads(data)]) or None
    sources = [_describe(source, data) | {"blocked": blocked[source.id]} for source in config.sources]
    warnings = expiry_warnings(config.auth, clock.now())
    if as_json:
        times = [{key: source[key] and clock.iso(source[key]) for key in _TIMES} for source in sources]
        described = [each | iso for each, iso in zip(sources, times, strict=True)]
        listed = {"documents_not_ok": list(map(asdict, flawed))} if with_documents else {}
        summary = {"commit": commit, "problem": problem, "warnings": warnings}
        print_json(summary | {"sources": described, "replicas": replicas} | listed)
    else:
        heard = [f"Replica {each['name']}: last heard from at {each['heard']}." for each in replicas]
        _print(sources, commit, [*heard, *filter(None, [problem]), *warnings])
        if with_documents:
            _print_problems(flawed, sources)
    ctx.exit(3 if problem or any(source["state"] not in HEALTHY for source in sources) else 0)


def _load(path: Path) -> Config:
    """A mistake in the config needs attention if a service has refused it, and so runs on an older one."""
    try:
        return load()
    except UsageError:
        if refusals := refused_reloads(DataDir(data_dir_of_refused(path))):
            raise MirrorError(" ".join(refusals)) from None
        raise


def _describe(source: SourceConfig, data: DataDir) -> dict[str, Any]:
    found = read_status(data, source.id)
    now = health(data, source, found)
    described: dict[str, Any] = {"id": source.id, "type": source.type, "state": now.condition, "withheld": now.withheld}
    described |= {"activity": now.activity and asdict(now.activity)}
    return described | asdict(found) | {"transcribed": usage(data.root, source.id)}


def _print(sources: list[dict[str, Any]], commit: str | None, remarks: list[str]) -> None:
    rows = [["SOURCE", "STATE", "SYNCED", "PERMISSIONS READ", *map(str.upper, _COUNTS), "TRANSCRIBED"]]
    for source in sources:
        spent = ", ".join(
            f"{count:,} {unit.replace('_', ' ').removesuffix('s' if count == 1 else '')}"
            for unit, count in source["transcribed"].items()
            if count
        )
        ages = (age(source["last_success"]), age(source["permissions_as_of"]))
        rows.append([source["id"], source["state"], *ages, *(f"{source[key]:,}" for key in _COUNTS), spent or "-"])
    say(table(rows))
    for source in sources:
        if source["activity"]:
            say(f"{source['id']}: {doing(Activity(**source['activity']))}")
        for line in filter(None, (source["error"], *source["withheld"], *source["problems"], *source["notices"])):
            say(f"{source['id']}: {line}")
        if source["secrets"]:
            say(f"{source['id']}: {counted(source['secrets'], 'secret')} found. `mirror secrets` says where.")
        if source["blocked"]:
            say(f"{source['id']}: Erasures keep out {counted(source['blocked'], 'item')}, until `mirror unblock`.")
    for remark in remarks:
        say(remark)
    if commit:
        say(f"Current commit: {commit}")


def _print_problems(problems: list[Problem], sources: list[dict[str, Any]]) -> None:
    for each in problems:
        say(f"\n{each.source}: {counted(len(each.paths), f'{each.status} document')}. {each.cause}\nFix: {each.fix}")
        say("\n".join(f"  {path}" for path in each.paths))
    for source in sources:
        named = sum(len(each.paths) for each in problems if (each.source, each.status) == (source["id"], "pending"))
        if (unnamed := source["pending"] - named) > 0:
            say(f"\n{source['id']}: {unnamed:,} more are listed, and the next cycle gives them their paths.")
    if not problems:
        say("\nEvery document in the mirror has its full text.")
