"""Times as they are stored and shown: UTC, ISO 8601."""

from datetime import UTC, datetime

PRECISE = "%Y-%m-%dT%H:%M:%S.%fZ"
SKEW = 5  # seconds by which a time may lie in the future before we take the clock to have jumped


def now() -> datetime:
    return datetime.now(UTC)


def iso(epoch_seconds: float) -> str:
    return f"{datetime.fromtimestamp(epoch_seconds, UTC).isoformat()[:19]}Z"
