"""`mirror daemon`, `mirror serve` and `mirror mcp`."""

import asyncio
import gc
import os
import secrets
from contextlib import closing
from pathlib import Path

import click

from mirror.cli.shared import caller_options, load, open_store
from mirror.read import ReadTool
from mirror.read.caller import local_caller


@click.command()
@click.option("--no-serve", is_flag=True, help="Only sync; no `auth` is needed.")
@click.pass_obj
def daemon(config_path: Path, no_serve: bool) -> None:
    """Sync each source on its schedule, and serve. A changed config is reloaded by itself."""
    _run_service(config_path, syncs=True, serves=not no_serve)


@click.command()
@click.option("--follow", metavar="GIT_URL", help="Be a replica of the mirror whose repo.git is there.")
@click.pass_obj
def serve(config_path: Path, follow: str | None) -> None:
    """Serve the read tool over HTTP and MCP, without syncing. A changed config is reloaded by itself."""
    _run_service(config_path, syncs=False, serves=True, follow=follow)


def _run_service(config_path: Path, *, syncs: bool, serves: bool, follow: str | None = None) -> None:
    from mirror.daemon.service import Service

    gc.freeze()  # or each full collection would walk all that the libraries hold, in the middle of a call
    Service(config_path, syncs=syncs, serves=serves, follow=follow).run()


@click.command()
@caller_options
@click.option("--run", metavar="ID", help="The run to log the calls under. Default: one for this process.")
def mcp(user: str, groups: tuple[str, ...], run: str | None) -> None:
    """Serve the read tool over stdio, for one trusted person on their own machine."""
    from mirror.serve.gate import Gate
    from mirror.serve.mcp_door import serve_stdio

    config = load()
    caller = local_caller(config, user, groups, client="mcp-stdio")
    run = run or os.environ.get("CLAUDE_CODE_SESSION_ID") or secrets.token_hex(10)
    with closing(ReadTool(config, open_store(config))) as tool, closing(Gate(tool, config.server)) as gate:
        asyncio.run(serve_stdio(gate, caller, run))
