"""Building the index beside git, and search through HTTP, with ACLs and the durable log, beside ripgrep."""

import argparse
import os
import random
import shutil
import statistics
import string
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import psutil
import uvloop
import yaml

from bench import documents
from bench.cycles import PlainGit, timed
from bench.memory import own_megabytes
from bench.report import report
from bench.serving import MANAGER, Server, configure, in_ms, mirror_command, post, running

ROUNDS = 3
HIDDEN_EVERY = 25  # one document in so many is hidden from the caller, and lies between visible ones
HIDDEN_RULE = {"match": "**/* secret.md", "readers": ["group:board"]}
_rng = random.Random(0)
HIDDEN_WORDS, ABSENT_WORDS = (["".join(_rng.choices(string.ascii_lowercase, k=9)) for _ in range(30)] for _ in range(2))


def write_documents(source: Path, count: int) -> None:
    documents.write(source, count)
    for number in range(1, count, HIDDEN_EVERY):
        file = source / documents.path(number)
        file.write_text(f"{documents.text(number)}{' '.join(HIDDEN_WORDS)}\n", encoding="utf-8")
        file.rename(file.with_stem(f"{file.stem} secret"))


def first_sync(folder: Path, checkout: Path | None = None) -> tuple[float, float]:
    """The seconds until the first commit of documents, and until the end. A checkout is ended at the commit."""
    started, first_commit, main = time.perf_counter(), 0.0, folder / "data/repo.git/refs/heads/main"
    environment = os.environ | ({"PYTHONPATH": str(checkout)} if checkout else {})
    with psutil.Popen(mirror_command(folder, "sync"), stdout=sys.stderr, env=environment, cwd=checkout) as sync:
        heads = set()  # the first is that of the empty mirror
        while sync.poll() is None:
            heads |= {main.read_text()} if main.exists() else set()
            if len(heads) > 1 and not first_commit:
                first_commit = time.perf_counter() - started
                if checkout:
                    for process in (*sync.children(recursive=True), sync):
                        process.kill()
            time.sleep(0.02)
    if not first_commit or (sync.returncode and not checkout):
        sys.exit("The sync failed.")
    return first_commit, time.perf_counter() - started


def first_commits(folder: Path, older_checkout: Path) -> bool:
    """The two take turns, since one run can differ from the next by more than they do."""
    (scratch := folder / "turns").mkdir()
    [source] = yaml.safe_load((folder / "mirror.yaml").read_text())["sources"]
    (scratch / "mirror.yaml").write_text(yaml.safe_dump({"sources": [source | {"max_staleness": "30d"}]}))
    times: tuple[list[float], list[float]] = [], []
    for _ in range(ROUNDS):
        for checkout, taken in zip((Path(__file__).parents[1], older_checkout), times, strict=True):
            os.sync()
            taken.append(first_sync(scratch, checkout)[0])
            shutil.rmtree(scratch / "data")
    ours, before = map(statistics.median, times)
    detail = " against ".join(f"{', '.join(f'{seconds:.1f}' for seconds in each)} s" for each in times)
    return report("first commit / the older checkout's, medians", ours / before, at_most=1, detail=detail)


def loading(folder: Path, older_checkout: Path | None) -> list[bool]:
    os.sync()
    git = timed(PlainGit(folder / "plain.git", folder / "source").commit)
    os.sync()
    first_commit, whole = first_sync(folder)
    detail = f"ours {whole:.1f} s, git {git:.1f} s"
    met = [report("first sync, both indexes included / git", whole / git, at_most=5, detail=detail)]
    report("first commit / git", first_commit / git, detail=f"{first_commit:.1f} s")
    if older_checkout:
        met.append(first_commits(folder, older_checkout))
    text, index = (size_of(folder / each) for each in ("source", "data/cache/index"))
    report("index / text", index / text, detail=f"{index / 1e6:,.0f} MB, {text / 1e6:,.0f} MB")
    return met


def size_of(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


def queries(count: int, rng: random.Random) -> Iterator[tuple[str, str, int]]:
    """The kind, the query, and a document that matches. Words are drawn from running text, so most are common."""
    for number in rng.sample(range(0, count, HIDDEN_EVERY), 60):
        words = documents.text(number).splitlines()[5].rstrip(".").lower().split()
        yield "one word", rng.choice([word for word in words if len(word) > 4]), number
        yield "three words", " ".join(rng.sample(words, 3)), number
        yield "a question of ten words", f"What is {' '.join(rng.sample(words, 8))}?", number
        yield "a phrase", f'"{" ".join(words[3:7])}"', number
        yield "an identifier", documents.serial(number), number


def ripgrep_seconds(server: Server) -> float:
    command = ["rg", "-n", documents.serial(0), str(server.folder / "source")]
    return timed(lambda: subprocess.run(command, check=True, capture_output=True))


async def searching(server: Server) -> list[bool]:
    times: dict[str, list[float]] = {}
    peer_times = []
    async with server.connect() as connection:
        first, _ = await connection.timed(post(MANAGER, op="search", query=documents.COMMON_WORD))
        report("first search after the start", 1000 * first, unit="ms")
    for turn, (kind, query, number) in enumerate(queries(server.count, random.Random(1))):
        if turn % 30 == 0:
            peer_times.append(ripgrep_seconds(server))
        async with server.connect() as connection:
            seconds, answer = await connection.timed(post(MANAGER, op="search", query=query))
        if not answer["paths"] or (kind == "an identifier" and documents.path(number) not in answer["paths"][0]):
            raise RuntimeError(f"For {query} we answer {answer['text'][:300]}")
        times.setdefault(kind, []).append(seconds)
    peer, every = statistics.median(peer_times), [seconds for each in times.values() for seconds in each]
    for kind, taken in times.items():
        report(f"{kind} / ripgrep", (ours := statistics.median(taken)) / peer, detail=in_ms(median=ours))
    return [
        report(f"search / ripgrep for one word, {case}", ours / peer, at_most=target, detail=in_ms(ours=ours, rg=peer))
        for case, ours, target in (
            ("median", statistics.median(every), 0.1),
            ("95th percentile", statistics.quantiles(every, n=20)[-1], 0.2),
        )
    ]


async def hidden_beside_absent(server: Server, op: str, argument: str) -> bool:
    """Each word is asked once, as by someone who is guessing."""
    times: list[list[float]] = [[], []]
    async with server.connect() as connection:
        for words in zip(HIDDEN_WORDS, ABSENT_WORDS, strict=True):
            for word, taken in zip(words, times, strict=True):
                seconds, answer = await connection.timed(post(MANAGER, op=op, **{argument: word}))
                if answer["paths"]:
                    raise RuntimeError(f"{word} was found in {answer['paths'][0]}.")
                taken.append(seconds)
    hidden, absent = map(statistics.median, times)
    case = f"{op} for a word of {server.count // HIDDEN_EVERY:,} hidden documents / an absent word"
    return report(case, hidden / absent, at_most=2, detail=in_ms(hidden=hidden, absent=absent))


async def measure(folder: Path, count: int, older_checkout: Path | None) -> bool:
    port, met = configure(folder, HIDDEN_RULE), []
    if not (folder / "data").exists():
        write_documents(folder / "source", count)
        met += loading(folder, older_checkout)
    async with running(folder, count, port) as server:
        met += await searching(server)
        met += [await hidden_beside_absent(server, *each) for each in (("search", "query"), ("grep", "pattern"))]
        report("server's own memory", own_megabytes(server.process), unit="MB")
    return all(met)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--documents", type=int, default=100_000, help="at least 1,500; the targets are for 100,000")
    parser.add_argument("--keep", type=Path, help="a folder in which the mirror stays; a later run only searches it")
    parser.add_argument("--older", type=Path, help="a checkout of another release, to compare the first commit with")
    arguments = parser.parse_args()
    if not shutil.which("rg"):
        parser.error("ripgrep is the peer. Install it.")
    if arguments.documents < 1500:
        parser.error("It takes 1,500 documents to draw the queries.")
    with tempfile.TemporaryDirectory() as scratch:
        folder = (arguments.keep or Path(scratch)).absolute() / f"search-{arguments.documents}"
        met = uvloop.run(measure(folder, arguments.documents, arguments.older and arguments.older.absolute()))
    sys.exit(0 if met else 1)


if __name__ == "__main__":
    main()
