"""A million small documents beside a tenth of them: the first sync, a cold start, memory, and a rare string."""

import argparse
import asyncio
import os
import random
import statistics
import sys
import tempfile
from pathlib import Path

import uvloop

from bench import documents
from bench.memory import own_megabytes, run_measured
from bench.report import report
from bench.serving import (
    MANAGER,
    Server,
    configure,
    glob_everything,
    in_ms,
    in_turns,
    loaded_memory,
    ls_tree_seconds,
    mirror_command,
    post,
    running,
)

SIZE = 400  # bytes of text, about a table's row


def first_sync(folder: Path, count: int) -> tuple[float, float]:
    documents.write(folder / "source", count, SIZE)
    configure(folder)
    os.sync()
    return run_measured(mirror_command(folder, "sync"))


async def searching(scratch: Path, count: int) -> list[bool]:
    rng = random.Random(1)

    def rare(server: Server) -> bytes:
        return post(MANAGER, op="grep", pattern=documents.serial(rng.randrange(server.count)))

    async with (
        running(scratch / "large", count, configure(scratch / "large")) as large,
        running(scratch / "small", count // 10, configure(scratch / "small")) as small,
    ):
        at_large, at_small = await in_turns((large, lambda: rare(large)), (small, lambda: rare(small)))
        async with large.connect() as connection:
            _, found = await connection.timed(rare(large))
        if len(found["paths"]) != 1:
            sys.exit(f"A search went wrong: {found['text'][:200]}")
        case, detail = f"rare string at {count:,} / at {count // 10:,}", in_ms(large=at_large, small=at_small)
        return [report(case, at_large / at_small, at_most=3, detail=detail), await loaded_memory(large, at_most=2000)]


async def cold_start(folder: Path, count: int) -> list[bool]:
    starts = []
    for _ in range(5):
        async with running(folder, count, configure(folder)) as server:
            starts.append((await glob_everything(server), await glob_everything(server), ls_tree_seconds(folder)))
    first, second, git = map(statistics.median, zip(*starts, strict=True))
    case, detail = "first glob after a start / git ls-tree -r, medians of 5", in_ms(first=first, second=second, git=git)
    met = [report(case, first / git, at_most=2, detail=detail)]

    async with running(folder, count, configure(folder, workers=2)) as server:
        for _ in range(6):  # each on a new connection, so that both workers get some
            await asyncio.gather(glob_everything(server), glob_everything(server))
        workers = [own_megabytes(each) for each in server.process.children() if "server_worker" in str(each.cmdline())]
    detail = " and ".join(f"{each:.0f} MB" for each in workers)
    return [*met, report("the larger of two workers, after globs", max(workers), at_most=150, unit="MB", detail=detail)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--documents", type=int, default=1_000_000)
    count = parser.parse_args().documents
    with tempfile.TemporaryDirectory() as name:
        # The short sync varies by a third from run to run, so it is timed on both sides of the long one.
        smalls = [first_sync(Path(name) / each, count // 10)[0] for each in ("small", "before")]
        large, memory = first_sync(Path(name) / "large", count)
        smalls += [first_sync(Path(name) / each, count // 10)[0] for each in ("after", "last")]
        detail = f"{large:.0f} s, and the mean of {', '.join(f'{each:.1f}' for each in smalls)} s"
        case = f"first sync of {count:,} small documents / of {count // 10:,}"
        met = [
            report(case, large / statistics.mean(smalls), at_most=12, detail=detail),
            report("that sync's own memory, git included", memory, at_most=2000, unit="MB"),
        ]
        quiet, _ = run_measured(mirror_command(Path(name) / "large", "sync"))
        report("quiet sync of that folder / its first", quiet / large, detail=f"{quiet:.0f} s")
        met += uvloop.run(cold_start(Path(name) / "large", count))
        met += uvloop.run(searching(Path(name), count))
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
