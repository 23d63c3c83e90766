"""Long work on the index runs in a child process. On a thread it would keep the interpreter from a cycle."""

import gc
import logging
import os
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress

from mirror.errors import MirrorError, Stopped, StoreError

log = logging.getLogger(__name__)


def run_in_child(module: str, *arguments: str, stop: threading.Event) -> None:
    """`module` calls `serve_parent`. With `stop` set the child is killed, which its work must allow at any instant."""
    waits_on, kept_open = os.pipe()
    command = [sys.executable, "-P", "-c", f"import {module} as work; work.main()", *arguments]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    with (
        os.fdopen(waits_on) as stdin,
        os.fdopen(kept_open, "w"),
        subprocess.Popen(  # in a session of its own, since Ctrl-C is the parent's to handle
            command, stdin=stdin, stderr=subprocess.PIPE, env=environment, start_new_session=True, errors="replace"
        ) as child,
    ):
        while child.returncode is None:
            if stop.is_set():
                child.kill()
                raise Stopped("The search index was left for the next cycle.")
            with suppress(subprocess.TimeoutExpired):
                said = child.communicate(timeout=0.1)[1].strip()
    if child.returncode:
        raise StoreError(said.rpartition("\n")[2] or f"its process ended with status {child.returncode}")
    if said:
        log.warning("%s", said)


def serve_parent(work: Callable[..., None]) -> None:
    """Runs `work` with the process's arguments, for no longer than the parent lives."""

    def end_with_parent() -> None:
        os.read(0, 1)
        os._exit(1)

    gc.set_threshold(20_000)  # the work makes many objects, and hardly any cycles
    threading.Thread(target=end_with_parent, daemon=True).start()
    try:
        with suppress(Stopped):
            work(*sys.argv[1:])
    except (MirrorError, OSError) as error:
        sys.exit(" ".join(str(error).split()))
