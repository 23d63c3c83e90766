"""A peer for the rate of reads: it takes the text from git and logs the answer, and does nothing else.

It checks no token, ACL, argument or freshness, cites nothing, and flushes on the event loop. So it shows how much of a
read's cost is git, the log and HTTP. `python -m bench.bare_server CONFIG`
"""

import asyncio
import gc
import json
import secrets
import sys
from pathlib import Path

from pydantic_core import to_json
from starlette.types import Receive, Scope, Send

from mirror import clock
from mirror.config import Config, load_config
from mirror.serve.app import App
from mirror.serve.server import Server
from mirror.store.log import Entry
from mirror.store.log.chain import Reference
from mirror.store.record import Store


class BareApp(App):
    def __init__(self, config: Config, store: Store) -> None:
        super().__init__(config, store)
        self._head = store.repo.head()
        self._blobs = dict(store.repo.files(store.repo.commit(self._head).tree))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("path") != "/v1/call":
            await super().__call__(scope, receive, send)
            return
        params, run = json.loads((await receive())["body"])["params"], dict(scope["headers"])[b"x-run-id"].decode()
        blob = self._blobs[params["path"]]
        text = self._store.repo.read(blob).decode()
        envelope = {"read_id": secrets.token_hex(10), "run": run, "caller": {"user": run}, "op": "read"}
        envelope |= {"outcome": "ok", "commit": self._head, "head": self._head, "asked": clock.iso(0)}
        self._store.log.submit(entry := Entry.of(envelope, params, text, [Reference(params["path"], blob)]))
        await asyncio.sleep(0)  # so that the calls which have come share a flush
        self._store.log.confirm(entry)
        body = to_json({"text": text})
        await send({"type": "http.response.start", "status": 200, "headers": [(b"content-length", b"%d" % len(body))]})
        await send({"type": "http.response.body", "body": body})


if __name__ == "__main__":
    config = load_config(Path(sys.argv[1]))
    server = Server(BareApp(config, Store(config.data_dir, config.audit)), config.server)
    gc.freeze()
    server.run()
