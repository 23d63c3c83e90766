"""Runs the named benchmarks, or all of them, one after another. Exits with 1 if one misses a target or fails."""

import argparse
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

# Each with the arguments of its quick form.
BENCHMARKS = {
    "cycles": "--documents 10000",
    "revocation": "--scans 10 --files 5000",
    "million": "--documents 20000",
    "tree": "--documents 200000",
    "serving": "--documents 20000",
    "workers": "--rounds 2",
    "retrieval": "--model none",
    "search": "--documents 10000",
    "table": "10000",
    "reading": "",
    "formats": "",
    "ocr": "",
    "secrets": "4000",
    "watching": "--size 2000",
    "sharepoint": "--files 5000 --scopes 40 --downloaded 100",
    "sharepoint_revocations": "--seconds 90",
    "sharepoint_throttling": "--files 5000 --downloaded 100",
    "confluence": "--pages 1000",
    "sql": "20000",
    "audit": "--records 50000",
    "erasure": "--megabytes 30",
    "console": "--documents 10000",
    "upkeep": "--cycles 300",
    "soak": "--minutes 0.5 --kill-every 10",
}
MOSTLY_WAITING = ("watching", "sharepoint_revocations", "soak")  # the quick form runs these side by side, last


def run(name: str, *, quick: bool, holds_back_output: bool = False) -> bool:
    heading, started = f"\n== {name}\n", time.monotonic()
    if not holds_back_output:
        print(heading, end="", flush=True)
    command = [sys.executable, "-m", f"bench.{name}", *(BENCHMARKS[name].split() if quick else [])]
    done = subprocess.run(command, stdout=subprocess.PIPE if holds_back_output else None, text=True)
    held = heading + done.stdout if holds_back_output else ""
    print(f"{held}       it took {time.monotonic() - started:,.0f} s", flush=True)
    return done.returncode == 0


parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
parser.add_argument("--quick", action="store_true", help="on small inputs, where some targets are out of reach")
arguments = parser.parse_args()
if unknown := set(arguments.names) - set(BENCHMARKS):
    parser.error(f"There is no benchmark {min(unknown)!r}. Choose from: {', '.join(BENCHMARKS)}.")
names = arguments.names or list(BENCHMARKS)
together = [name for name in names if arguments.quick and name in MOSTLY_WAITING]
met = {name: run(name, quick=arguments.quick) for name in names if name not in together}
with ThreadPoolExecutor(len(MOSTLY_WAITING)) as threads:
    met |= zip(together, threads.map(partial(run, quick=True, holds_back_output=True), together), strict=True)
unmet = [name for name in met if not met[name]]
sys.exit(f"\nMissed a target or failed: {', '.join(unmet)}" if unmet else 0)
