"""`mirror why`."""

from contextlib import closing
from dataclasses import asdict

import click

from mirror.cli.shared import caller_options, json_option, load, open_store, print_json, say
from mirror.read import ReadTool
from mirror.read.caller import local_caller
from mirror.read.why import why as explain


@click.command()
@click.argument("path")
@caller_options
@json_option
def why(path: str, user: str, groups: tuple[str, ...], as_json: bool) -> None:
    """Explain why someone may or may not read a document."""
    config = load()
    store = open_store(config)
    with closing(ReadTool(config, store)) as tool:
        verdict = explain(config, store, path, tool.principals(local_caller(config, user, groups)))
    if as_json:
        print_json(asdict(verdict))
        return
    say(f"{user} {'may' if verdict.allowed else 'may not'} read {verdict.path}")
    for each in verdict.lists:
        outcome = f"admits, as {', '.join(each['matched'])}" if each["matched"] else "stops"
        say(f"  [{', '.join(each['principals'])}] {outcome}")
    for note in verdict.notes:
        say(f"  {note}")
    say(f"{user} is: {', '.join(verdict.principals)}")
