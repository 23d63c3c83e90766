"""The read tool on the command line."""

from collections.abc import Callable
from contextlib import closing
from typing import Any

import click

from mirror.cli.shared import F, caller_options, json_option, load, open_store, print_json, say
from mirror.read import ReadTool
from mirror.read.caller import local_caller

_EXIT_CODES = {"ok": 0, "empty": 1, "missing": 1, "invalid": 2, "denied": 3, "error": 3}


def _reader(offset: str = "How many results to skip.") -> Callable[[F], F]:
    def decorate(command: F) -> F:
        for option in (
            json_option,
            click.option("--at", metavar="COMMIT", help="Read this commit instead of the current one."),
            click.option("--run", metavar="ID", help="The run that the log files this call under."),
            caller_options,
            click.option("--limit", type=int, help="The most to show."),
            click.option("--offset", type=int, help=offset),
        ):
            command = option(command)
        return command

    return decorate


def _call(op: str, user: str, groups: tuple[str, ...], run: str | None, as_json: bool, **arguments: Any) -> None:
    config = load()
    caller = local_caller(config, user, groups)
    params = {"op": op} | {key: value for key, value in arguments.items() if value is not None and value is not False}
    with closing(ReadTool(config, open_store(config), one_call=True)) as tool:
        answer = tool.call(caller, params, run=run)
    if as_json:
        print_json(answer.to_json())
    else:
        say(answer.text, err=answer.status not in ("ok", "empty"))
    click.get_current_context().exit(_EXIT_CODES[answer.status])


@click.command()
@click.argument("path", required=False)
@click.option("--depth", type=int, help="How many levels to list.")
@_reader()
def ls(**arguments: Any) -> None:
    """List a folder."""
    _call("ls", **arguments)


@click.command()
@click.argument("pattern")
@click.option("--path", help="The folder to look in.")
@click.option("-i", "--ignore-case", is_flag=True, help="Ignore letter case.")
@_reader()
def glob(**arguments: Any) -> None:
    """Find documents by path, such as '**/*.{pdf,docx}'."""
    _call("glob", **arguments)


@click.command()
@click.argument("pattern")
@click.argument("path", required=False)
@click.option("-i", "--ignore-case", is_flag=True, help="Ignore letter case.")
@click.option("-F", "--fixed", "--fixed-strings", "fixed", is_flag=True, help="The pattern is plain text.")
@click.option("-C", "--context", type=int, help="Lines to show around each match.")
@click.option("-g", "--glob", help="Search only documents that match this glob.")
@click.option("-l", "--files-with-matches", "files", is_flag=True, help="Show paths only.")
@click.option("-c", "--count", is_flag=True, help="Show each document's number of matching lines.")
@click.option("--output", type=click.Choice(["content", "files", "count"]), help="The same choice, by name.")
@click.option("-n", is_flag=True, hidden=True, expose_value=False)
@_reader()
def grep(files: bool, count: bool, output: str | None, **arguments: Any) -> None:
    """Find every line that matches an RE2 pattern."""
    _call("grep", output="files" if files else "count" if count else output, **arguments)


@click.command()
@click.argument("query", required=False)
@click.option("--path", help="The folder to look in.")
@click.option("-g", "--glob", help="Search only documents that match this glob.")
@click.option("--modified-after", metavar="TIME", help="Only documents changed at or after this date or time.")
@click.option("--modified-before", metavar="TIME", help="Only documents changed before this date or time.")
@_reader()
def search(**arguments: Any) -> None:
    """Rank documents by words or a question; with none, list the newest."""
    _call("search", **arguments)


def _named_paths(_: click.Context, __: click.Parameter, values: tuple[str, ...]) -> dict[str, str] | None:
    paths = dict(value.split("=", 1) for value in values if "=" in value)
    if len(paths) < len(values):
        raise click.BadParameter("Write NAME=PATH, with another name each time.")
    return paths or None


def _row_numbers(_: click.Context, __: click.Parameter, text: str | None) -> list[int] | None:
    if text is None:
        return None
    try:
        return [] if text.strip().lower() in ("", "none") else [int(each) for each in text.split(",")]
    except ValueError:
        raise click.BadParameter("Write row numbers with commas between them, or `none`.") from None


@click.command()
@click.argument("path", required=False)
@click.option("--sql", help="One SELECT. PATH is the table t. Without it, the columns are shown.")
@click.option("--sheet", help="Which sheet of a workbook.")
@click.option("--header-row", type=int, help="The number of the row that names the columns, or 0 for none.")
@click.option(
    "--skip-rows", metavar="4,9|none", callback=_row_numbers, help="The rows to leave out, in place of the totals."
)
@click.option(
    "--table", "tables", multiple=True, metavar="NAME=PATH", callback=_named_paths, help="A table to join. Repeatable."
)
@click.option("--partial", is_flag=True, help="Run the query even if rows are missing.")
@_reader()
def table(**arguments: Any) -> None:
    """Run SQL over a CSV file, a workbook, or the folder of a SQL table."""
    _call("table", **arguments)


@click.command()
@click.argument("path")
@click.option("--outline", is_flag=True, help="Show the headings, with their lines and pages.")
@click.option("--section", metavar="HEADING", help="Show only this section. The heading's number or start will do.")
@click.option("--page", type=int, help="Show only this page, slide or sheet.")
@click.option("--column", type=int, help="Where in the first line to start, from 1.")
@_reader(offset="The first line to show, from 1.")
def read(**arguments: Any) -> None:
    """Show a document with line numbers. PATH may also be a link, or the address in the source."""
    _call("read", **arguments)


@click.command()
@click.argument("since", metavar="COMMIT_OR_TIME")
@click.option("--path", help="Only this folder or document.")
@click.option("--diff", is_flag=True, help="Show the changed lines too.")
@_reader()
def changes(**arguments: Any) -> None:
    """Show what has changed since a commit, a date or a time."""
    _call("changes", **arguments)
