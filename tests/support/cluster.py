"""A real Dask scheduler and workers, as processes on loopback."""

import json
import os
import subprocess
import sys
from pathlib import Path

import psutil

from tests.daemon.running import eventually

KEPT_MESSAGES = "DASK_DISTRIBUTED__ADMIN__LOW_LEVEL_LOG_LENGTH"
_LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class DaskCluster:
    """Its processes have a folder of their own, and none of the caller's environment."""

    def __init__(self, folder, *options, **environment):
        folder.mkdir()
        self._folder, self._options, self._processes = folder, options, []
        self._log = folder / "log"
        environment = {KEPT_MESSAGES: "0", **environment}
        self.scheduler = self._start("scheduler", "--port", "0", "--scheduler-file", "scheduler.json", **environment)
        eventually(lambda: "Scheduler at:" in self.log() and (folder / "scheduler.json").exists())
        self.address = json.loads(eventually((folder / "scheduler.json").read_text))["address"]

    def log(self):
        return self._log.read_text()

    def add_worker(self, threads=1, **environment):
        before = self.log().count("Registered to:")
        options = ["--nthreads", str(threads), "--memory-limit", "0", "--no-nanny"]
        worker = self._start("worker", self.address, *options, **environment)
        eventually(lambda: self.log().count("Registered to:") > before)
        return worker

    def _start(self, *arguments, **environment):
        with self._log.open("a") as log:
            process = psutil.Popen(
                [Path(sys.executable).with_name("dask"), *arguments, *_LOOPBACK, *self._options],
                cwd=self._folder,
                env={"PATH": os.defpath, "HOME": str(self._folder), "TMPDIR": str(self._folder), **environment},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        self._processes.append(process)
        return process

    def close(self):
        for process in self._processes:
            if process.poll() is None:
                process.kill()
            process.wait()
