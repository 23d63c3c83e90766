"""Log lines as JSON on standard error."""

import json
import logging
import sys
import threading

from mirror import clock
from mirror.settings import redact


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": clock.iso(record.created),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": redact(record.getMessage()),
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            line["traceback"] = redact(self.formatException(record.exc_info))
        return json.dumps(line)


def log_as_json() -> None:
    """Libraries log warnings only, since below that they print requests and their bodies."""
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_JsonLines())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("mirror").setLevel(logging.INFO)
    logging.captureWarnings(True)
    # Python would print these itself, with no secret taken out.
    sys.excepthook = lambda _, error, __: _log_crash(error)
    threading.excepthook = lambda crash: _log_crash(crash.exc_value)


def _log_crash(error: BaseException | None) -> None:
    logging.getLogger("mirror").critical("Unexpected %s. Please report it.", type(error).__name__, exc_info=error)
