"""Serves a generated site until it is stopped. Its first line of output is a mirror config for it, as JSON."""

import argparse
import json
import random
import signal
import threading
from contextlib import suppress

from tests.servers.confluence import StandIn, change_at_random, generate


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.servers.confluence", description=__doc__)
    parser.add_argument("--edition", choices=["cloud", "datacenter"], default="cloud")
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--pages", type=int, default=200)
    parser.add_argument("--spaces", type=int, default=1)
    parser.add_argument("--users", type=int, default=20)
    parser.add_argument("--attachments", type=float, default=0.5, help="the share of pages that have one")
    parser.add_argument("--comments", type=float, default=0.5, help="the share of pages that have one")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--latency", type=float, default=0, help="seconds added to each request")
    parser.add_argument("--throttle", type=float, default=0, help="the share of requests that get a 429")
    parser.add_argument("--changes", type=float, default=0, help="random changes a second; SIGUSR1 ends them")
    given = parser.parse_args()

    shape = {name: getattr(given, name) for name in ("seed", "spaces", "users", "attachments", "comments")}
    site = generate(given.pages, folders=0.02 if given.edition == "cloud" else 0, **shape)
    serving = {name: getattr(given, name) for name in ("port", "latency", "throttle", "seed")}
    rng, settled = random.Random(given.seed), threading.Event()
    signal.signal(signal.SIGUSR1, lambda *_: settled.set())
    with StandIn(given.edition, site, **serving) as server, suppress(KeyboardInterrupt):
        print(json.dumps({"data_dir": "data", "sources": [server.source()], "auth": server.callers()}), flush=True)
        while given.changes and not settled.wait(1 / given.changes):
            change_at_random(site, rng)
        threading.Event().wait()


main()
