"""Speed after 10,000 cycles, against speed after 10.

Two mirrors of one folder are aged by real cycles, then timed in turns over their next 100 cycles, so that the machine's
load falls on both alike. Ageing takes minutes; `--keep DIR` leaves the old one there for a later run.
"""

import argparse
import random
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from bench.report import report
from mirror.config import load_config
from mirror.read import ReadTool
from mirror.read.caller import local_caller
from mirror.render import Renderer
from mirror.store.record import Store
from mirror.sync import SourceSync

DOCUMENTS = 200
ROUNDS = 100  # enough to cover several repacks
CONFIG = "sources: [{id: files, type: folder, path: share, readers: [everyone]}]"


class Aged:
    def __init__(self, folder: Path) -> None:
        self._share = folder / "share"
        self._random = random.Random(1)
        if not self._share.exists():
            for number in range(DOCUMENTS):
                self._write(number)
            (folder / "mirror.yaml").write_text(CONFIG)
        self.config = load_config(folder / "mirror.yaml")
        self.store = Store(self.config.data_dir, create=True)
        self._renderer = Renderer(self.config.render, self.config.data_dir)
        self._sync = SourceSync(self.config, self.config.sources[0], self.store, self._renderer)
        self._tool = ReadTool(self.config, self.store)
        self.commits = [commit.id for commit in self.store.repo.history(self.store.repo.head())][::-1]

    def _write(self, number: int) -> None:
        path = self._share / f"folder{number % 10}" / f"{number}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        lines = (f"Order {self._random.randrange(10**8)} of lot {number}-{line} was checked.\n" for line in range(50))
        path.write_text(f"Written at {time.time_ns()}.\n{''.join(lines)}")

    def cycle(self) -> None:
        self._write(self._random.randrange(DOCUMENTS))
        outcome = self._sync.run()
        if outcome.status.needs_attention or not outcome.commits:
            sys.exit(f"A cycle failed: {outcome.status}")
        self.commits += outcome.commits

    def call(self, tool: ReadTool | None = None, **params: object) -> None:
        answer = (tool or self._tool).call(local_caller(self.config, "ann", ()), params)
        if answer.status != "ok":
            sys.exit(f"A call failed: {answer.text}")

    def first_call(self, **params: object) -> None:
        with Store(self.config.data_dir) as store, closing(ReadTool(self.config, store)) as tool:
            self.call(tool, **params)

    def close(self) -> None:
        for part in (self._sync, self._tool, self._renderer, self.store):
            part.close()


READ = {"op": "read", "path": "files/folder7/17.txt.md"}
CASES: dict[str, Callable[[Aged], None]] = {
    "a cycle with one change, repacking included": Aged.cycle,
    "ls": lambda mirror: mirror.call(op="ls", path="files/folder3"),
    "read": lambda mirror: mirror.call(None, **READ),
    "grep": lambda mirror: mirror.call(op="grep", pattern="lot 17-33"),
    "read five commits back": lambda mirror: mirror.call(None, **READ, at=mirror.commits[-6]),
    "changes of five commits": lambda mirror: mirror.call(op="changes", since=mirror.commits[-6]),
    "open the mirror and read": lambda mirror: mirror.first_call(**READ),
}


def compare(young: Aged, old: Aged) -> bool:
    title = f"after {len(old.commits) - 1:,} cycles over after {len(young.commits) - 1:,}"
    seconds: dict[tuple[str, Aged], list[float]] = defaultdict(list)
    for turn in range(ROUNDS):
        for mirror in (young, old) if turn % 2 else (old, young):
            for case, work in CASES.items():
                started = time.perf_counter()
                work(mirror)
                seconds[case, mirror].append(time.perf_counter() - started)
    met = []
    for case, work in CASES.items():
        # A median would hide the repacks.
        average = statistics.mean if work is Aged.cycle else statistics.median
        before, after = (average(seconds[case, mirror]) * 1000 for mirror in (young, old))
        met.append(report(f"{case}, {title}", after / before, at_most=1.5, detail=f"{after:.1f} ms, {before:.1f} ms"))
    packs = list(old.store.repo.path.glob("objects/pack/*.pack"))
    report("packs", len(packs), unit="files", detail=f"{sum(pack.stat().st_size for pack in packs) / 1e6:.1f} MB")
    return all(met)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cycles", type=int, default=10_000)
    parser.add_argument("--keep", type=Path, metavar="DIR")
    parser.add_argument("--age-only", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, closing(Aged((options.keep or Path(scratch)) / "old")) as old:
        while len(old.commits) <= options.cycles:
            old.cycle()
        if options.age_only:
            return
        with closing(Aged(Path(scratch) / "young")) as young:
            while len(young.commits) <= 10:
                young.cycle()
            sys.exit(0 if compare(young, old) else 1)


if __name__ == "__main__":
    main()
