"""A command's time and peak memory, its child processes included."""

import subprocess
import sys
import time
from contextlib import suppress

import psutil


def own_megabytes(process: psutil.Process) -> float:
    """Leaves out mapped files, which the kernel can drop at will."""
    total = 0
    with suppress(psutil.NoSuchProcess):
        for each in (process, *process.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                memory = each.memory_info()
                total += memory.rss - memory.shared
    return total / 1e6


def run_measured(command: list[str]) -> tuple[float, float]:
    """Seconds, and the most megabytes seen in five samples a second."""
    started, peak = time.perf_counter(), 0.0
    with subprocess.Popen(command, stdout=sys.stderr) as running:
        process = psutil.Process(running.pid)
        while running.poll() is None:
            peak = max(peak, own_megabytes(process))
            with suppress(subprocess.TimeoutExpired):
                running.wait(0.2)
    if running.returncode:
        sys.exit(f"{command} ended with status {running.returncode}.")
    return time.perf_counter() - started, peak
