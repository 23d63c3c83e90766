"""One of `server.workers`. It takes orders on standard input and ends with that, so never after the service."""

import gc
import logging
import signal
import socket
import sys
from contextlib import suppress
from multiprocessing.connection import Connection

from mirror.config.load import parse_config
from mirror.daemon.logs import log_as_json
from mirror.daemon.servers import ALIVE, DONE, RELOAD, REPORT, Start
from mirror.daemon.serving import InProcess
from mirror.errors import MirrorError
from mirror.store.record import Store

log = logging.getLogger("mirror.serve")


def serve(service: Connection) -> None:
    start: Start = service.recv()
    config = parse_config(start.content, start.path)
    with Store(config.data_dir, config.audit, or_replica=True) as store:
        serving = InProcess(config, start.path, store, socket.socket(fileno=start.listener), start.allowances)
        for content in start.refused:
            serving.drop_removed_tokens(content)
        with serving.running():
            while True:
                serving.tend()
                if serving.is_responsive(1):
                    service.send(ALIVE)
                while service.poll(0.5):
                    _obey(service, serving, start)


def _obey(service: Connection, serving: InProcess, start: Start) -> None:
    order, value = service.recv()
    if order == REPORT:
        serving.report(value[0], failed=value[1])
        return
    if order == RELOAD:
        serving.reload(parse_config(value, start.path), value)
    else:
        serving.drop_removed_tokens(value)
    service.send(DONE)


if __name__ == "__main__":
    # The collector is set as in the service's own process.
    gc.freeze()
    gc.set_threshold(20_000)
    log_as_json()
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # the service passes a reload on
    try:
        with suppress(EOFError, ConnectionError):
            serve(Connection(0))
    except MirrorError as error:
        log.error("%s", error)
        sys.exit(error.exit_code)
