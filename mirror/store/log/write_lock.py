"""The lock around every write and checkpoint of `audit.db`.

SQLite 3.7.0 to 3.51.2 can lose committed writes if one connection writes while another checkpoints: its "WAL-reset
bug". A commit makes its automatic checkpoint before it returns, and so under this lock. The checkpoint on closing runs
only once no other connection is open.
"""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mirror.store.databases import PATIENCE

POLL = 0.002  # the most seconds between tries, since `flock` itself cannot give up after a time
_FIRST_POLL = 0.0001  # another worker's flush may take less than a millisecond


@contextmanager
def write_lock(database: Path) -> Iterator[None]:
    """It is on the folder. A lock file could be deleted, and closing the database itself would drop SQLite's locks."""
    folder, deadline = os.open(database.parent, os.O_RDONLY), time.monotonic() + PATIENCE
    pause = _FIRST_POLL
    try:
        while True:
            try:
                fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError as error:
                if time.monotonic() > deadline:
                    raise BlockingIOError(error.errno, f"it has been locked for {PATIENCE} seconds") from None
                time.sleep(pause)
                pause = min(1.5 * pause, POLL)
        yield
    finally:
        os.close(folder)
