"""systemd's notification protocol. Outside systemd it does nothing."""

import logging
import os
import socket

log = logging.getLogger(__name__)


def notify(state: str) -> None:
    if not (address := os.environ.get("NOTIFY_SOCKET")):
        return
    try:
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as connection:
            connection.settimeout(1)
            connection.sendto(state.encode(), f"\0{address[1:]}" if address.startswith("@") else address)
    except OSError as error:
        log.warning("Cannot reach systemd: %s", error)


def watchdog_seconds() -> float | None:
    return int(os.environ.get("WATCHDOG_USEC") or 0) / 1e6 or None
