"""The long-running process behind `mirror daemon` and `mirror serve`."""

import logging
import queue
import signal
from contextlib import ExitStack, suppress
from pathlib import Path

from apscheduler.schedulers.background import BackgroundScheduler

from mirror.config import Config
from mirror.config.load import parse_config, read_config
from mirror.daemon import systemd
from mirror.daemon.logs import log_as_json
from mirror.daemon.supervisor import Supervisor
from mirror.daemon.triggers import trigger
from mirror.errors import MirrorError, UsageError
from mirror.serve.app import App
from mirror.serve.server import Server
from mirror.store.record import Store

log = logging.getLogger(__name__)


class Service:
    def __init__(self, config_path: Path, *, syncs: bool, serves: bool) -> None:
        self._path = config_path
        self._syncs = syncs
        self._serves = serves
        self._content = read_config(config_path)
        self._config = parse_config(self._content, config_path)
        self._app: App | None = None
        self._supervisors: list[Supervisor] = []
        self._scheduler = BackgroundScheduler(timezone="UTC", job_defaults={"misfire_grace_time": None})
        self._signals: queue.SimpleQueue[int] = queue.SimpleQueue()

    def run(self) -> None:
        """Until SIGTERM or SIGINT."""
        log_as_json()
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, lambda number, _: self._signals.put(number))
        with ExitStack() as running:
            self._store = running.enter_context(Store(self._config.data_dir, create=True))
            if self._syncs:
                running.enter_context(self._store.data.lock("daemon", busy="This mirror is already run"))
            self._app = App(self._config, self._store) if self._serves else None
            server = Server(self._app, self._config.server) if self._app else None
            running.callback(self._join_sources)
            if server:
                running.enter_context(server.running())
            self._scheduler.start()
            running.callback(self._scheduler.shutdown, wait=False)
            running.callback(self._stop_sources)
            self._start_sources()
            systemd.notify("READY=1")
            self._watch(server)
            systemd.notify("STOPPING=1")
        log.info("Stopped.")

    def _watch(self, server: Server | None) -> None:
        """The watchdog hears of our own health. A source that is down is no reason for a restart."""
        watchdog = systemd.watchdog_seconds()
        while True:
            with suppress(queue.Empty):
                if self._signals.get(timeout=min(watchdog or 3, 3) / 3) != signal.SIGHUP:
                    return
                self._reload()
            if not all(supervisor.thread.is_alive() for supervisor in self._supervisors):
                raise MirrorError("A source's supervisor has died, so the daemon ends to be started again.")
            if watchdog and (server is None or server.is_responsive(watchdog / 3)):
                systemd.notify("WATCHDOG=1")

    def _reload(self) -> None:
        try:
            content = read_config(self._path)
            config = parse_config(content, self._path)
            if _fixed_at_start(config) != _fixed_at_start(self._config):
                raise UsageError("A new `data_dir`, `server.listen` or TLS file needs a restart.")
            if self._app:
                self._app.reload(config)
        except MirrorError as error:
            log.error("The config was not reloaded, and the old one stays in force: %s", error)
            systemd.notify("STATUS=The last reload failed; the old config is in force.")
            return
        self._content, self._config = content, config
        self._stop_sources()
        self._join_sources()
        self._start_sources()
        log.info("The config was reloaded.")
        systemd.notify("STATUS=")

    def _start_sources(self) -> None:
        """Each runs a first cycle at once."""
        self._scheduler.remove_all_jobs()
        self._supervisors = []
        for source in self._config.sources if self._syncs else ():
            supervisor = Supervisor(source, self._store.data, self._path, self._content)
            supervisor.thread.start()
            self._supervisors.append(supervisor)
            self._scheduler.add_job(supervisor.tick, trigger(source.schedule, self._config.timezone))

    def _stop_sources(self) -> None:
        for supervisor in self._supervisors:
            supervisor.stop()

    def _join_sources(self) -> None:
        for supervisor in self._supervisors:
            supervisor.thread.join()


def _fixed_at_start(config: Config) -> tuple[object, ...]:
    return config.data_dir, config.server.listen, config.server.tls_certificate, config.server.tls_key
