"""A mirror's real server on a free loopback port."""

from contextlib import contextmanager

import httpx

from mirror.serve.app import App
from mirror.serve.server import Server


@contextmanager
def serving(mirror, **server):
    """Yields an HTTP client for it."""
    mirror.settings["server"] = {"listen": "127.0.0.1:0", **server}
    mirror.save()
    running = Server(App(mirror.config, mirror.store), mirror.config.server)
    with running.running(), httpx.Client(base_url=running.url, trust_env=False, timeout=60) as client:
        yield client


def call(client, token, run=None, **params):
    headers = {"Authorization": f"Bearer {token}", **({"X-Run-Id": run} if run else {})}
    return client.post("/v1/call", json={"params": params, "risky": False}, headers=headers)
