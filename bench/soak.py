"""The daemon under changing sources, readers and kills, for ten minutes.

Half of the calls go to a `mirror serve` on the same data that is never killed, so that a leak has time to show.
"""

import argparse
import json
import random
import re
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import httpx
import psutil

from bench.report import report
from bench.soak_sources import EVE, FOLDERS, Sources, changing_sources
from mirror.store.layout import DataDir
from mirror.store.status import read_status
from tests.crash.checks import logged_answers
from tests.daemon.running import SERVING, TOKENS, Daemon
from tests.support.mirror import Mirror
from tests.support.serving import call

READERS = 4
SETTLE_SECONDS = 180


class Soak:
    def __init__(self, scratch: Path, sources: Sources) -> None:
        self.scratch, self.sources = scratch, sources
        self.mirror = self._mirror("soaked")
        self.urls: dict[str, str] = {}
        self.processes: dict[str, psutil.Process] = {}
        self.answers: dict[str, str] = {}
        self.forbidden: list[str] = []
        self.codes: Counter[int] = Counter()
        self.counts: Counter[str] = Counter()
        self.errors: Counter[str] = Counter()
        self.megabytes: dict[str, list[float]] = defaultdict(list)
        self._commits: deque[str] = deque(maxlen=200)
        self._random = random.Random(2)
        self._done = threading.Event()

    def _mirror(self, name: str) -> Mirror:
        callers = {"tokens": self.sources.callers}
        return Mirror(self.scratch / name, *self.sources.configs(), server=SERVING["server"], auth=callers)

    def run(self, seconds: float, kill_every: float) -> None:
        with Daemon(self.mirror.command("serve")) as server, ThreadPoolExecutor(READERS + 2) as threads:
            self._enlist("server", server)
            chores = [(self.sources.change, 0.1), (self._weigh, 1), *((self._reader(), 0.05) for _ in range(READERS))]
            running = [threads.submit(self._repeat, *chore) for chore in chores]
            end = time.monotonic() + seconds
            try:
                while (left := end - time.monotonic()) > 1 and not any(each.done() for each in running):
                    self._live_and_die(min(left, kill_every * self._random.uniform(0.9, 1.1)))
            finally:
                self._done.set()
            for each in running:
                each.result()

    def _repeat(self, chore: Callable[[], None], pause: float) -> None:
        while not self._done.wait(pause):
            chore()

    def _enlist(self, name: str, daemon: Daemon) -> None:
        self.urls[name], self.processes[name] = str(daemon.client.base_url), daemon.process

    def _live_and_die(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        with Daemon(self.mirror.command("daemon")) as daemon:
            self._enlist("daemon", daemon)
            pause = min(seconds * 0.6, 18)
            while end - time.monotonic() > pause:
                time.sleep(pause)
                self.sources.shift(lambda: self._reconfigure(daemon))
            time.sleep(max(0, end - time.monotonic()))
            # Every other time its children live on, as after a kill by the kernel for want of memory.
            daemon.kill(children=self.counts["kills"] % 2 == 0)
            self.counts["kills"] += 1
        for line in daemon.logged():
            if line["level"] in ("error", "critical"):
                self.errors[f"{line.get('source', 'daemon')}: {line['message']}"] += 1

    def _reconfigure(self, daemon: Daemon) -> None:
        self.mirror.settings["sources"] = self.sources.configs()
        self.mirror.save()
        if (outcome := daemon.reload()) != "The config was reloaded.":
            sys.exit(outcome)

    def _weigh(self) -> None:
        for name, process in list(self.processes.items()):
            with suppress(psutil.NoSuchProcess):
                self.megabytes[name].append(sum(map(_megabytes, [process, *process.children(recursive=True)])))

    def _reader(self) -> Callable[[], None]:
        clients = {name: httpx.Client(trust_env=False, timeout=60) for name in ("daemon", "server")}

        def read() -> None:
            door, user = self._random.choice(list(self.urls)), self._random.choice(["ann", "bob", "bob", "eve"])
            clients[door].base_url = self.urls[door]
            shut_since, params = self.sources.shut_since, self._question()
            known_shut = self._read_permissions_after(shut_since)
            try:
                response = call(clients[door], TOKENS.get(user, EVE), "soak", **params)
            except httpx.TransportError:
                if door == "server":
                    raise
                return
            self.codes[response.status_code] += 1
            if "read_id" in (answer := response.json()):
                self._judge(user, params, answer, known_shut if shut_since == self.sources.shut_since else [])

        return read

    def _question(self) -> dict[str, Any]:
        choose, source = self._random.choice, self._random.choice(list(self.sources.sources))
        questions: list[dict[str, Any]] = [
            {"op": "grep", "pattern": "soak", "path": source},
            {"op": "grep", "pattern": "secret"},
            {"op": "ls", "depth": 6},
            {"op": "glob", "pattern": "**/doc*1.*"},
            {"op": "read", "path": f"files/{(folder := choose(FOLDERS))}/anchor-{folder}.txt.md"},
        ]
        if self._commits:
            questions += [
                {"op": "grep", "pattern": "soak", "path": source, "at": choose(self._commits)},
                {"op": "changes", "since": choose(self._commits), "diff": True},
            ]
        return choose(questions)

    def _read_permissions_after(self, instant: float | None) -> list[str]:
        data = DataDir(self.mirror.data)
        return [
            name
            for name in self.sources.sources
            if instant and (read_status(data, name).permissions_as_of or 0) > instant
        ]

    def _judge(self, user: str, params: dict[str, Any], answer: dict[str, Any], known_shut: list[str]) -> None:
        """`known_shut` are the sources whose status claims permissions from after bob was shut out."""
        self.answers[answer["read_id"]] = text = answer["text"]
        if "at" not in params and answer["commit"] not in self._commits.copy():
            self._commits.append(answer["commit"])
        paths = answer["paths"]
        secret = "soak secret" in text or any("/private" in path for path in paths)
        revoked = any(path.partition("/")[0] in known_shut and "/shifting" in path for path in paths)
        self.counts["secrets to ann"] += user == "ann" and secret
        self.counts["answers to bob after a revocation"] += user == "bob" and bool(known_shut)
        if (user == "eve" and (paths or "soak " in text)) or (user == "bob" and (secret or revoked)):
            self.forbidden.append(f"{user} {params} {answer['read_id']}")

    def differences(self) -> list[object]:
        """Lets the daemon catch up, then compares what each caller finds with what the sources hold."""
        with Daemon(self.mirror.command("daemon")):
            deadline = time.monotonic() + SETTLE_SECONDS
            started = time.time()
            while time.monotonic() < deadline and not self._has_settled(started):
                time.sleep(1)
        found = [each for user in ("ann", "bob", "eve") for each in self._found(user) ^ self.sources.expected(user)]
        clean = self._mirror("clean")
        clean.cli("sync")
        return [*found, *(self.mirror.tree().items() ^ clean.tree().items())]

    def _has_settled(self, since: float) -> bool:
        statuses = [read_status(DataDir(self.mirror.data), name) for name in self.sources.sources]
        return all((each.permissions_as_of or 0) > since and not each.pending for each in statuses)

    def _found(self, user: str) -> set[tuple[str, str, str]]:
        found = set()
        for path in self.mirror.find(user, "soak "):
            [text] = re.findall(r"soak \w+ \d+", self.mirror.call(user, "read", path=path).text)
            found.add((path.partition("/")[0], path.rpartition("/")[2].removesuffix(".md"), text))
        return found


def _megabytes(process: psutil.Process) -> float:
    try:
        return process.memory_info().rss / 1e6
    except psutil.NoSuchProcess:
        return 0


def none_of(case: str, faults: list[Any], detail: str = "") -> bool:
    return report(case, len(faults), at_most=0, unit="found", detail=f"{detail} {faults[:5] if faults else ''}")


def verdicts(soak: Soak) -> list[bool]:
    mirror, counts = soak.mirror, soak.counts
    counts.update(subject.split()[1] for subject in mirror.git("log", "--format=%s", "main").splitlines())
    differences, logged = soak.differences(), logged_answers(mirror)
    unlogged = [read_id for read_id, text in soak.answers.items() if logged.get(read_id) != text]
    fsck = subprocess.run(["git", "--git-dir", mirror.data / "repo.git", "fsck", "--strict"], capture_output=True)
    failed = [check.args for check in (fsck, mirror.cli("audit", "verify")) if check.returncode]
    throttled = {name: read_status(DataDir(mirror.data), name).throttled for name in ("drives", "wiki")}
    met = [
        report("kills", counts["kills"], unit="times", detail=f"{soak.sources.changes:,} changes at the sources"),
        *(report(f"commits of {name}", counts[name], at_least=1, unit="made") for name in soak.sources.sources),
        *(report(f"throttled by {name}", count, at_least=1, unit="times") for name, count in throttled.items()),
        *(
            report(case, counts[case], at_least=1, unit="given")
            for case in ("secrets to ann", "answers to bob after a revocation")
        ),
        none_of("differences from the sources and from a clean sync", differences),
        none_of("forbidden answers", soak.forbidden, f"of {len(soak.answers):,}"),
        none_of("answers missing from the log", unlogged, f"of {len(soak.answers):,}"),
        none_of("failed calls", [code for code in soak.codes.elements() if code >= 500], json.dumps(soak.codes)),
        none_of("faults by git fsck --strict and audit verify", failed),
    ]
    for name, samples in soak.megabytes.items():
        # The first quarter is for warming up. A high quantile passes over the dips of each restart.
        quarter = len(samples) // 4
        early, late = (statistics.quantiles(part)[-1] for part in (samples[quarter : 2 * quarter], samples[-quarter:]))
        case = f"memory of the {name} and its children, last quarter over second"
        met.append(report(case, late / early, at_most=1.15, detail=f"{late:.0f} MB, {early:.0f} MB"))
    for message, count in soak.errors.most_common(10):
        report("logged as an error", count, unit="times", detail=message)
    return met


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--kill-every", type=float, default=30, metavar="SECONDS")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="a new folder in which to leave the mirrors")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        scratch = options.keep or Path(temporary)
        with changing_sources(scratch) as sources:
            soak = Soak(scratch, sources)
            soak.run(options.minutes * 60, options.kill_every)
            met = verdicts(soak)
            soak.mirror.close()
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
