"""Serves a generated tenant until it is interrupted, and writes a config that mirrors it."""

import argparse
import random
import signal
import threading
from pathlib import Path

import yaml

from tests.servers.graph import GraphServer, Quirks
from tests.servers.graph.generate import Changes, generate


def main():
    parser = argparse.ArgumentParser("python -m tests.servers.graph", description=__doc__)
    parser.add_argument("config", type=Path, help="the mirror.yaml to write; it must not exist")
    for name, default in {"files": 1000, "scopes": 20, "sites": 1, "users": 12, "seed": 0}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--changes", type=float, default=0, help="random changes a second")
    parser.add_argument("--throttle", type=float, default=0, help="the share of requests that get 429 or 503")
    parser.add_argument("--garble", type=float, default=0, help="the share of answers that break")
    parser.add_argument("--quirks", action="store_true", help="set each switch at random")
    options = parser.parse_args()
    if options.config.exists():
        parser.error(f"{options.config} exists; name a new file")

    sizes = {name: getattr(options, name) for name in ("files", "scopes", "sites", "users", "seed")}
    tenant = generate(**sizes, quirks=Quirks.random(random.Random(options.seed)) if options.quirks else None)
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    with GraphServer(tenant, throttle=options.throttle, garble=options.garble, seed=options.seed) as server:
        config = {"sources": [server.source_config()], "directory": server.directory_config()}
        options.config.write_text(yaml.safe_dump(config))
        print(f"Serving. Try: mirror -c {options.config} sync, then ls --as {tenant.users[0].upn}", flush=True)
        changes = Changes(tenant, options.seed)
        while not stop.wait(1 / options.changes if options.changes else None):
            changes.step()


main()
