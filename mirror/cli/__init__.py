"""The `mirror` command. Each command's module is imported only when it is needed."""

import gc
import importlib
import logging
import os
import sys
from pathlib import Path

import click

from mirror.cli.shared import print_error
from mirror.errors import MirrorError, UsageError

_MODULES = {
    "init": "setup",
    "check": "setup",
    "sync": "sync",
    "daemon": "serve",
    "serve": "serve",
    "backup": "backup",
    "status": "status",
    "why": "why",
    "secrets": "secrets",
    "console": "console",
    "connect": "connect",
    "ls": "reader",
    "glob": "reader",
    "grep": "reader",
    "search": "reader",
    "read": "reader",
    "table": "reader",
    "changes": "reader",
    "mcp": "serve",
    "audit": "audit",
    "erase": "erase",
    "unblock": "erase",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        command: click.Command = getattr(importlib.import_module(f"mirror.cli.{_MODULES[cmd_name]}"), cmd_name)
        return command

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except MirrorError as error:
            print_error(str(error))
            ctx.exit(error.exit_code)
        except BrokenPipeError:
            raise
        except OSError as error:
            print_error(f"{error.filename or 'A file'}: {error.strerror or error}. Check the path, rights and space.")
            ctx.exit(3)
        except UnicodeEncodeError:
            print_error("An argument is not valid UTF-8. Check the terminal's encoding.")
            ctx.exit(2)
        except KeyboardInterrupt:
            ctx.exit(130)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.option(
    "-c",
    "--config",
    type=click.Path(path_type=Path),
    default="mirror.yaml",
    envvar="MIRROR_CONFIG",
    help="The config file. Default: $MIRROR_CONFIG, else ./mirror.yaml.",
)
@click.option(
    "--data",
    metavar="DIR",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="For `audit` and `console`: a data folder or a copy of one, in place of a config.",
)
@click.version_option(package_name="knowledge-mirror")
@click.pass_context
def cli(ctx: click.Context, config: Path, data: Path | None) -> None:
    """Mirror document stores into one git repository, and let agents read it under each source's ACL.

    Exit codes: 0 done; 1 nothing found, or verification failed; 2 bad usage or config; 3 a source failed or items
    await a retry.
    """
    if data and ctx.invoked_subcommand not in ("audit", "console"):
        raise UsageError(
            f"--data is for `audit` and `console`. `{ctx.invoked_subcommand}` needs the config: give -c FILE."
        )
    if data and ctx.get_parameter_source("config") is click.core.ParameterSource.COMMANDLINE:
        raise UsageError("Give -c or --data, not both.")
    if data and not (data / "repo.git").exists() and not (data / "audit.db").exists():
        raise UsageError(f"There is no mirror in {data}. Name the folder that holds repo.git.")
    ctx.obj = config


def main() -> None:
    logging.basicConfig(format="mirror: %(message)s", level=logging.WARNING, stream=sys.stderr)
    os.umask(0o077)
    gc.set_threshold(20_000)  # the default has the collector walk our imports again and again as they load
    cli(prog_name="mirror")
