"""The long-running process behind `mirror daemon` and `mirror serve`."""

import logging
import queue
import signal
import threading
from collections.abc import Iterable
from contextlib import AbstractContextManager, ExitStack, closing, suppress
from pathlib import Path

from mirror.audit.checkpoint import write_checkpoint
from mirror.config import Config
from mirror.config.load import parse_config, read_config
from mirror.daemon import systemd
from mirror.daemon.edits import Edits
from mirror.daemon.follower import POLL_SECONDS, Follower, prepare_replica
from mirror.daemon.logs import log_as_json
from mirror.daemon.reloads import ReloadLog
from mirror.daemon.repeating import repeating
from mirror.daemon.retention import Retention
from mirror.daemon.schedules import Schedules
from mirror.daemon.servers import Workers
from mirror.daemon.serving import InProcess, Serving
from mirror.daemon.supervisor import Supervisor
from mirror.errors import MirrorError, UsageError
from mirror.index.embedder import Embedder
from mirror.settings import redact
from mirror.store.git.fetch import checked_url
from mirror.store.record import Store
from mirror.store.status import note_refused_reload, withhold

log = logging.getLogger(__name__)

_CHECKPOINTS = "*checkpoints"  # the job's id, which no source can have


class Service:
    def __init__(self, config_path: Path, *, syncs: bool, serves: bool, follow: str | None = None) -> None:
        self._path = config_path
        self._syncs = syncs
        self._serves = serves
        self._content = read_config(config_path)
        self._config = parse_config(self._content, config_path)
        self._edits = Edits(config_path, self._config, self._content)
        self._follow = follow and checked_url(follow, allow_cleartext=self._config.server.allow_cleartext)
        self._threads: list[threading.Thread] = []
        self._serving: Serving | None = None
        self._supervisors: dict[str, Supervisor] = {}
        self._embedder: Embedder | None = None
        self._retention: Retention | None = None
        self._checkpointing = threading.Lock()
        self._signals: queue.SimpleQueue[int] = queue.SimpleQueue()

    def run(self) -> None:
        """Until SIGTERM or SIGINT."""
        log_as_json()
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, lambda number, _: self._signals.put(number))
        with ExitStack() as running:
            self._store = running.enter_context(self._open_store())
            if self._syncs or self._follow:
                running.enter_context(self._store.data.lock("daemon", busy="This mirror is already run"))
            if self._store.log.board:
                self._threads.append(running.enter_context(self._replication()))
            running.callback(lambda: _join(self._supervisors.values()))
            if self._serves:
                self._serving = self._open_server()
                running.enter_context(self._serving.running())
                log.info("Serving on %s", self._serving.url)
            self._schedules = running.enter_context(closing(Schedules()))
            self._note_reload(None)
            running.callback(lambda: _stop(self._supervisors.values()))
            self._start_embedder()
            running.callback(lambda: self._embedder.close() if self._embedder else None)
            self._start_sources()
            self._start_retention()
            running.callback(self._stop_retention)
            self._reloads = ReloadLog(self._config, self._store, serves=self._serves)
            self._schedule_checkpoints()
            systemd.notify("READY=1")
            self._watch()
            systemd.notify("STOPPING=1")
        log.info("Stopped.")

    def _open_store(self) -> Store:
        if self._follow:
            prepare_replica(self._config)
        return Store(self._config.data_dir, self._config.audit, create=not self._follow, or_replica=bool(self._follow))

    def _replication(self) -> AbstractContextManager[threading.Thread]:
        """A cycle tells the replicas by itself. The primary makes up here for one that was killed, or found no log."""
        stop = threading.Event()
        if self._follow:
            return repeating(
                "Following the primary", Follower(self._store, self._follow, stop).step, POLL_SECONDS, stop
            )
        return repeating("Telling the replicas", self._store.log_commits, 1, stop)

    def _open_server(self) -> Serving:
        if self._config.server.workers > 1:
            return Workers(self._config, self._content, self._path)
        return InProcess(self._config, self._path, self._store)

    def _watch(self) -> None:
        """The watchdog hears of our own health. A source that is down is no reason for a restart."""
        watchdog = systemd.watchdog_seconds()
        while True:
            received = None
            with suppress(queue.Empty):
                received = self._signals.get(timeout=min(watchdog or 3, 3) / 3)
            if received not in (None, signal.SIGHUP):
                return
            if received or self._edits.have_settled():
                self._stop_retention()
                self._reload()
                self._start_retention()
            self._reloads.catch_up()
            if not all(supervisor.thread.is_alive() for supervisor in self._supervisors.values()):
                raise MirrorError("A source's supervisor has died, so the daemon ends to be started again.")
            if not all(thread.is_alive() for thread in self._threads):
                raise MirrorError("Replication has died, so the service ends to be started again.")
            self._schedules.follow_the_clock()
            if self._embedder:
                self._embedder.start()
            self._store.repo.release_old_packs()
            if self._serving:
                self._serving.tend()
            if watchdog and (self._serving is None or self._serving.is_responsive(watchdog / 3)):
                systemd.notify("WATCHDOG=1")

    def _reload(self) -> None:
        content, named, files = None, None, self._edits.look()
        try:
            content = read_config(self._path)
            named = config = parse_config(content, self._path)
            if _fixed_at_start(config) != _fixed_at_start(self._config):
                raise UsageError(
                    "A new `data_dir`, `audit.database`, `server.listen`, `server.workers` or name of a TLS file"
                    " needs a restart."
                )
            if self._serving:
                self._serving.reload(config, content)
        except Exception as error:
            if self._serving and content is not None:
                self._serving.drop_removed_tokens(content)
            self._edits.note_reload(named or self._config, content, files)
            self._note_reload(redact(str(error)))
            unforeseen = not isinstance(error, MirrorError)
            self._reloads.refused()
            log.error("The config was not reloaded, and the old one stays in force: %s", error, exc_info=unforeseen)
            systemd.notify("STATUS=The last reload failed; the old config is in force.")
            return
        # Any other source goes on with its run, which may be hours into a listing.
        changed = [each for each in self._supervisors if _for_source(config, each) != _for_source(self._config, each)]
        self._content, self._config = content, config
        self._edits.note_reload(config, content, files)
        for source_id in changed:
            self._schedules.remove(source_id)
        ended = [self._supervisors.pop(source_id) for source_id in changed]
        _stop(ended)
        _join(ended)
        self._start_embedder()
        self._start_sources()
        self._schedule_checkpoints()
        self._note_reload(None)
        self._reloads.accepted(config)
        log.info("The config was reloaded.")
        systemd.notify("STATUS=")

    def _start_embedder(self) -> None:
        if self._embedder:
            self._embedder.close()
        self._embedder = Embedder(self._config, self._store) if self._syncs or self._follow else None

    def _start_retention(self) -> None:
        if self._syncs:
            self._retention = Retention(
                self._config, self._content, self._path, lambda failed: self._report("retention", failed=failed)
            )

    def _stop_retention(self) -> None:
        if self._retention:
            self._retention.close()

    def _schedule_checkpoints(self) -> None:
        """The first is written at once, or restarts and reloads could put it off for ever."""
        self._schedules.remove(_CHECKPOINTS)
        if self._syncs and (schedule := self._config.audit.checkpoint_schedule):
            self._schedules.add(_CHECKPOINTS, self._start_checkpoint, schedule, self._config.timezone)
            self._start_checkpoint()

    def _start_checkpoint(self) -> None:
        threading.Thread(target=self._checkpoint, name="checkpoint").start()

    def _checkpoint(self) -> None:
        try:
            with self._checkpointing:
                path = write_checkpoint(self._config, self._store)
        except (MirrorError, OSError) as error:
            self._report("checkpoint", failed=True)
            log.error("No checkpoint was written: %s", error)
            return
        self._report("checkpoint", failed=False)
        if path:
            log.info("Wrote the checkpoint %s.", path)

    def _note_reload(self, refusal: str | None) -> None:
        """For `mirror status` and the metrics."""
        self._report("reload", failed=refusal is not None)
        note_refused_reload(self._store.data, "daemon" if self._syncs else "serve", refusal)

    def _report(self, task: str, *, failed: bool) -> None:
        if self._serving:
            self._serving.report(task, failed=failed)

    def _start_sources(self) -> None:
        """Each runs a first cycle at once. One that has left the config is withheld, which also binds the replicas."""
        if self._syncs and self._store.log.board:
            known = {file.stem for file in self._store.data.state.glob("*.status")}
            for source_id in known - {source.id for source in self._config.sources}:
                withhold(self._store.data, source_id)
        for source in self._config.sources if self._syncs else ():
            if supervisor := self._supervisors.get(source.id):
                supervisor.renew(self._content)
                continue
            supervisor = Supervisor(source, self._store.data, self._path, self._content)
            supervisor.thread.start()
            self._supervisors[source.id] = supervisor
            self._schedules.add(source.id, supervisor.tick, source.schedule, self._config.timezone)


def _stop(supervisors: Iterable[Supervisor]) -> None:
    for supervisor in supervisors:
        supervisor.stop()


def _join(supervisors: Iterable[Supervisor]) -> None:
    for supervisor in supervisors:
        supervisor.thread.join()


def _for_source(config: Config, source_id: str) -> dict[str, object]:
    """The settings that a run under way must not go on without."""
    own = [source for source in config.sources if source.id == source_id]
    return {
        **dict(config),
        "sources": own,
        **dict.fromkeys(("server", "auth", "directory", "pin_window", "audit", "search")),
    }


def _fixed_at_start(config: Config) -> tuple[object, ...]:
    server = config.server
    return config.data_dir, config.audit.database, server.listen, server.workers, server.tls_certificate, server.tls_key
