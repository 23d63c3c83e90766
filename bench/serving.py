"""Search and reading through HTTP, with ACLs and the durable log, beside ripgrep on a warm checkout."""

import argparse
import asyncio
import json
import os
import random
import shutil
import socket
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import AsyncExitStack, asynccontextmanager, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil
import uvloop
import yaml

from bench import documents
from bench.memory import own_megabytes
from bench.report import report
from tests.servers.ports import free_port

SMALL = 10_000
CALLERS = 16
MANAGER = "manager"  # reads everything, so that a search covers what ripgrep's does
NO_LITERAL = r"[A-Z]{4}\d{6}[a-z]"


def token(user: str) -> str:
    return f"dummy-token-for-the-bench-{user}"


def post(user: str, **params: object) -> bytes:
    body = json.dumps({"params": params, "risky": False})
    head = f"POST /v1/call HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {token(user)}\r\nX-Run-Id: bench-{user}"
    return f"{head}\r\nContent-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()


HEALTHZ = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"


@dataclass
class Connection:
    """A bare client, since a full one would cost more than the answers that it measures."""

    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    async def send(self, request: bytes) -> bytes:
        self.writer.write(request)
        head = await self.reader.readuntil(b"\r\n\r\n")
        body = await self.reader.readexactly(int(head.lower().partition(b"content-length:")[2].split()[0]))
        if not head.startswith(b"HTTP/1.1 200"):
            raise RuntimeError(f"The server refused: {body[:300]!r}")
        return body

    async def timed(self, request: bytes) -> tuple[float, dict[str, Any]]:
        started = time.perf_counter()
        body = await self.send(request)
        return time.perf_counter() - started, json.loads(body)


@dataclass
class Server:
    folder: Path
    count: int
    port: int
    process: psutil.Process

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[Connection]:
        reader, writer = await asyncio.open_connection("127.0.0.1", self.port)
        with closing(writer):
            yield Connection(reader, writer)

    def records(self) -> int:
        with closing(sqlite3.connect(self.folder / "data" / "audit.db")) as db:
            return int(db.execute("SELECT count(*) FROM records").fetchone()[0])

    def readable(self, caller: int, rng: random.Random) -> str:
        """The path of a document that one of the callers may read."""
        while documents.team(number := rng.randrange(self.count)) not in teams_of(caller):
            pass
        return f"files/{documents.path(number)}"


def teams_of(caller: int) -> list[str]:
    return [documents.team(n * documents.PER_FOLDER) for n in range(caller, documents.ACLS, CALLERS)]


def mirror_command(folder: Path, *arguments: str) -> list[str]:
    return [sys.executable, "-m", "mirror.cli", "-c", str(folder / "mirror.yaml"), *arguments]


def configure(folder: Path, *further_rules: dict[str, Any], workers: int = 1, database: str | None = None) -> int:
    """Returns the server's port."""
    port: int = free_port()
    source = documents.folder_source(folder / "source")
    groups = {MANAGER: [documents.EVERY_TEAM], **{f"caller{n}": teams_of(n) for n in range(CALLERS)}}
    config = {
        "sources": [
            source | {"stale_after": "30d", "max_staleness": "never", "rules": [*source["rules"], *further_rules]}
        ],
        "server": {"listen": f"127.0.0.1:{port}", "calls_per_minute": 10**7, "deadline": "10m", "workers": workers},
        "audit": {"database": database} if database else {},
        "auth": {"tokens": [{"user": user, "groups": held, "token": token(user)} for user, held in groups.items()]},
    }
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "mirror.yaml").write_text(yaml.safe_dump(config))
    return port


def prepare(folder: Path, count: int) -> None:
    """Syncs the documents and checks them out, unless an earlier run has."""
    if not (folder / "checkout").exists():
        documents.write(folder / "source", count)
        subprocess.run(mirror_command(folder, "sync"), check=True, stdout=sys.stderr)
        (folder / "checkout").mkdir()
        git = ["git", f"--git-dir={folder}/data/repo.git", f"--work-tree={folder}/checkout"]
        subprocess.run([*git, "checkout", "--quiet", "main", "--", "*.md"], check=True)


@asynccontextmanager
async def serving(folder: Path, count: int) -> AsyncIterator[Server]:
    port = configure(folder)
    prepare(folder, count)
    async with running(folder, count, port) as server:
        yield server


@asynccontextmanager
async def running(folder: Path, count: int, port: int, command: list[str] | None = None) -> AsyncIterator[Server]:
    with subprocess.Popen(command or mirror_command(folder, "serve"), stdout=sys.stderr) as process:
        try:
            for _ in range(600):
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0 or process.poll() is not None:
                        break
                await asyncio.sleep(0.1)
            yield Server(folder, count, port, psutil.Process(process.pid))
        finally:
            process.terminate()


def ripgrep(server: Server, pattern: str) -> tuple[float, list[str]]:
    started = time.perf_counter()
    run = subprocess.run(["rg", "-n", pattern, "files"], cwd=server.folder / "checkout", capture_output=True, text=True)
    seconds = time.perf_counter() - started
    if run.returncode > 1:
        raise RuntimeError(run.stderr)
    return seconds, sorted(run.stdout.splitlines())


async def beside_ripgrep(server: Server, patterns: Iterable[str]) -> tuple[float, float]:
    """Our median time and ripgrep's. The two must find the same."""
    ours, theirs = [], []
    for pattern in patterns:
        seconds, expected = ripgrep(server, pattern)
        theirs.append(seconds)
        async with server.connect() as connection:
            await connection.send(HEALTHZ)
            seconds, answer = await connection.timed(post(MANAGER, op="grep", pattern=pattern))
        ours.append(seconds)
        if answer["truncated"] or sorted(answer["text"].split("\n")[:-1]) != (expected or ["No matches."]):
            raise RuntimeError(f"For {pattern} ripgrep finds {expected[:3]}, and we answer {answer['text'][:300]}")
    return statistics.median(ours), statistics.median(theirs)


async def in_turns(*cases: tuple[Server, Callable[[], bytes]], rounds: int = 200) -> list[float]:
    """Each case's median time. They take turns, so that a busy moment hits all alike."""
    times: list[list[float]] = [[] for _ in cases]
    async with AsyncExitStack() as stack:
        connections = [await stack.enter_async_context(server.connect()) for server, _ in cases]
        for _ in range(rounds):
            for connection, (_, request), taken in zip(connections, cases, times, strict=True):
                taken.append((await connection.timed(request()))[0])
    return [statistics.median(taken) for taken in times]


async def under_load(server: Server, requests: list[list[bytes]], seconds: float) -> int:
    """How many answers the callers get, each going round their own requests."""
    end = time.perf_counter() + seconds

    async def caller(own: list[bytes]) -> int:
        answers = 0
        async with server.connect() as connection:
            while time.perf_counter() < end:
                await connection.send(own[answers % len(own)])
                answers += 1
        return answers

    return sum(await asyncio.gather(*map(caller, requests)))


def in_ms(**times: float) -> str:
    return ", ".join(f"{name.replace('_', ' ')} {1000 * seconds:,.1f} ms" for name, seconds in times.items())


async def searching(server: Server, rng: random.Random) -> list[bool]:
    def serial() -> str:
        return documents.serial(rng.randrange(server.count))

    first, _ = await beside_ripgrep(server, [serial()])
    report("first search after the start", 1000 * first, unit="ms")
    met = []
    for case, patterns in (
        ("rare string", [serial() for _ in range(9)]),
        ("regex that holds a literal", [rf"[A-Z]\w+ {serial()[:-2]}\d+, rev(ision)? \d" for _ in range(9)]),
    ):
        ours, theirs = await beside_ripgrep(server, patterns)
        met.append(report(f"{case}, ripgrep / ours", theirs / ours, at_least=25, detail=in_ms(ours=ours, rg=theirs)))
    ours, theirs = await beside_ripgrep(server, [NO_LITERAL] * 3)
    met.append(report("no literal, ours / ripgrep", ours / theirs, at_most=5, detail=in_ms(ours=ours, rg=theirs)))
    common, rare = await in_turns(
        (server, lambda: post(MANAGER, op="grep", pattern=documents.COMMON_WORD)),
        (server, lambda: post(MANAGER, op="grep", pattern=serial())),
    )
    detail = in_ms(common=common, rare=rare)
    return [*met, report("first page of a common word / rare string", common / rare, at_most=2, detail=detail)]


def reads_by_caller(server: Server, rng: random.Random) -> list[list[bytes]]:
    return [[post(f"caller{n}", op="read", path=server.readable(n, rng)) for _ in range(500)] for n in range(CALLERS)]


async def reading(server: Server, rng: random.Random) -> bool:
    reads, folder = reads_by_caller(server, rng), server.folder
    checks, answers, records, bare_answers, rounds = 0, 0, 0, 0, 5
    (bare_config := folder / "bare.yaml").write_text(
        (folder / "mirror.yaml").read_text().replace(f"127.0.0.1:{server.port}", f"127.0.0.1:{(port := free_port())}")
    )
    command = [sys.executable, "-m", "bench.bare_server", str(bare_config)]
    async with running(folder, server.count, port, command) as bare, bare.connect() as connection:
        await connection.send(HEALTHZ)
        for _ in range(rounds):
            checks += await under_load(server, [[HEALTHZ]] * CALLERS, 1)
            before = server.records()
            answers += await under_load(server, reads, 1)
            records += server.records() - before
            bare_answers += await under_load(bare, reads, 1)
    if records != answers:
        raise RuntimeError(f"The log has {records} records for {answers} answers.")
    detail = f"{answers / rounds:,.0f} and {checks / rounds:,.0f} a second; one record per answer"
    met = report(f"rate of read / healthz, {CALLERS} callers", answers / checks, at_least=0.2, detail=detail)
    detail = f"{bare_answers / rounds:,.0f} a second"
    report("rate of git's read and the record alone / healthz", bare_answers / checks, detail=detail)
    return met


async def beside_a_scan(server: Server, rng: random.Random) -> None:
    case = (server, lambda: post("caller0", op="read", path=server.readable(0, rng)))
    [alone] = await in_turns(case)
    async with server.connect() as connection:
        scan, times = asyncio.create_task(connection.send(post(MANAGER, op="grep", pattern=NO_LITERAL))), []
        while not scan.done():
            times += await in_turns(case, rounds=1)
        await scan
    during = statistics.median(times)
    report("read during a scan / alone", during / alone, detail=in_ms(during=during, worst=max(times), alone=alone))


async def growth(large: Server, small: Server, rng: random.Random, op: str) -> bool:
    def request(server: Server) -> bytes:
        path = server.readable(0, rng)
        return post("caller0", op=op, path=path if op == "read" else path.rpartition("/")[0])

    at_large, at_small = await in_turns((large, lambda: request(large)), (small, lambda: request(small)), rounds=500)
    case = f"{op} at {large.count:,} / at {small.count:,} documents"
    return report(case, at_large / at_small, at_most=1.5, detail=in_ms(large=at_large, small=at_small))


async def glob_everything(server: Server) -> float:
    """Seconds. A glob that matches nothing has to look into every folder."""
    async with server.connect() as connection:
        seconds, answer = await connection.timed(post(MANAGER, op="glob", pattern="**/nothing"))
    if answer["truncated"]:
        raise RuntimeError(f"The glob did not reach every folder: {answer['text']}")
    return seconds


def ls_tree_seconds(folder: Path) -> float:
    started = time.perf_counter()
    command = ["git", f"--git-dir={folder}/data/repo.git", "ls-tree", "-r", "main"]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - started


async def loaded_memory(server: Server, *, at_most: int) -> bool:
    await glob_everything(server)
    return report("server's own memory after a glob", own_megabytes(server.process), at_most=at_most, unit="MB")


async def measure(folder: Path, count: int) -> bool:
    rng = random.Random(1)
    async with serving(folder / str(count), count) as large, serving(folder / "small", SMALL) as small:
        os.sync()  # a disk that is still busy would slow every call's record alike, and so flatter the ratios
        met = [*await searching(large, rng), await reading(large, rng)]
        await beside_a_scan(large, rng)
        met += [await growth(large, small, rng, op) for op in ("ls", "read")]
        met.append(await loaded_memory(large, at_most=500))
    return all(met)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--documents", type=int, default=100_000, help=f"at least {SMALL}")
    parser.add_argument("--keep", type=Path, help="a folder in which the mirrors are kept for the next run")
    arguments = parser.parse_args()
    if not shutil.which("rg"):
        parser.error("ripgrep is the peer. Install it.")
    if arguments.documents < SMALL:
        parser.error(f"It takes {SMALL} documents to use every ACL.")
    with tempfile.TemporaryDirectory() as scratch:
        met = uvloop.run(measure((arguments.keep or Path(scratch)).absolute(), arguments.documents))
    sys.exit(0 if met else 1)


if __name__ == "__main__":
    main()
