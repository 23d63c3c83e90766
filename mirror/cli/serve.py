"""`mirror serve` and `mirror mcp`."""

import asyncio
import logging
import os
import secrets
import signal
import threading
from contextlib import closing

import click

from mirror.cli.shared import caller_options, load, open_store
from mirror.read import ReadTool
from mirror.read.caller import local_caller


@click.command()
def serve() -> None:
    """Serve the read tool over HTTP and MCP, without syncing."""
    from mirror.serve.app import App
    from mirror.serve.server import Server

    logging.getLogger("mirror").setLevel(logging.INFO)
    config = load()
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    with Server(App(config, open_store(config, create=True)), config.server).running():
        stop.wait()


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
