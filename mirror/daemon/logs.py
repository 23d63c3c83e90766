"""Log lines as JSON on standard error."""

import json
import logging
import sys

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
