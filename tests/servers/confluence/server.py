"""Serves a site over loopback, with latency, throttling and faults on request."""

import base64
import json
import random
import re
import sys
import threading
import time
from collections import Counter, deque
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

from tests.servers.confluence.api import Quirks, Reply, Request
from tests.servers.confluence.cloud import Cloud
from tests.servers.confluence.datacenter import DataCenter
from tests.servers.confluence.site import SYNC, Site

TOKEN, SCOPED_TOKEN, EMAIL, CLOUD_ID = "dummy-token", "dummy-scoped-token", "sync@example.test", "c10d-1d"
LOGIN_PAGE = Reply(200, b"<html><form action='/login'>Log in</form></html>", {"Content-Type": "text/html"})


class StandIn:
    """Use it as a context manager. `latency` is in seconds, and `throttle` the share of requests that get a 429."""

    def __init__(self, edition, site=None, *, port=0, latency=0.0, throttle=0.0, seed=0, **quirks):
        self.edition, self.site, self.quirks = edition, site or Site(), Quirks(**quirks)
        self.latency, self.throttle = latency, throttle
        self.tokens = {TOKEN: SYNC}
        self.counts = Counter()  # of `requests`, `bodies` and `throttled`; also served at /_counts
        self.log = deque(maxlen=10_000)  # each request's target, and whether it had a credential
        self.api = {"cloud": Cloud, "datacenter": DataCenter}[edition](self)
        self._random, self._lock, self._hooks = random.Random(seed), threading.Lock(), []
        self._servers = [_Server(port, self._answer), _Server(0, self._answer_media)]
        self.origin, self.media_url = (f"http://127.0.0.1:{server.server_port}" for server in self._servers)
        self.url = self.origin + self.api.context

    def __enter__(self):
        for server in self._servers:
            threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        for server in self._servers:
            server.shutdown()
            server.server_close()

    def source(self, id="wiki", *, scoped=False, **settings):
        """The entry for a config's `sources`."""
        source = {"id": id, "type": "confluence", "edition": self.edition, "url": self.url, "token": TOKEN}
        if self.edition == "cloud":
            source["email"] = EMAIL
        if scoped:
            source |= {"token": SCOPED_TOKEN, "cloud_id": CLOUD_ID, "gateway": self.origin}
        return source | settings

    def callers(self):
        """A config's `auth`, with a caller for each user, known by their address."""
        users = self.site.users.values()
        return {
            "tokens": [
                {"user": each.name, "emails": [each.email], "token": f"dummy-token-of-{each.name}-0123456789"}
                for each in users
            ]
        }

    @contextmanager
    def intercept(self, pattern, action, times=None):
        """For requests that match: `action` is the reply, or a function to run first, which may return one."""
        hook = [re.compile(pattern), action, times]
        self._hooks.append(hook)
        try:
            yield
        finally:
            self._hooks.remove(hook)

    def count(self, what):
        with self._lock:
            self.counts[what] += 1

    def _arrive(self, target, credential):
        self.count("requests")
        self.log.append((target, credential is not None))
        time.sleep(self.latency)
        if self._random.random() < self.throttle:
            self.count("throttled")
            raise Reply(429, {"message": "Rate limit exceeded"}, {"Retry-After": "1"})
        for hook in list(self._hooks):
            pattern, action, _ = hook
            with self._lock:
                if hook[2] == 0 or not pattern.search(unquote(target)):
                    continue
                hook[2] = hook[2] and hook[2] - 1
            if isinstance(reply := action() if callable(action) else action, Reply):
                raise Reply(reply.status, reply.body, reply.headers)

    def _user(self, credential, through_gateway):
        tokens = {SCOPED_TOKEN: SYNC} if through_gateway else self.tokens
        for token, user in tokens.items():
            basic = f"Basic {base64.b64encode(f'{EMAIL}:{token}'.encode()).decode()}"
            if credential == (basic if self.edition == "cloud" else f"Bearer {token}"):
                return user
        if not self.quirks.bad_token_is_anonymous:
            raise Reply(401, {"message": "Unauthorized"})
        return None

    def _answer(self, target, credential, body):
        if target == "/_counts":
            return dict(self.counts)
        self._arrive(target, credential)
        parts = urlsplit(target)
        path = parts.path.removeprefix(f"/ex/confluence/{CLOUD_ID}")
        if not path.startswith(f"{self.api.context}/"):
            raise Reply(404, b"Not found")
        user = self._user(credential, through_gateway=path != parts.path)
        path = path.removeprefix(self.api.context).strip("/")
        return self.api.answer(Request(path, dict(parse_qsl(parts.query)), user, json.loads(body) if body else None))

    def _answer_media(self, target, credential, body):
        self._arrive(target, credential)
        self.count("bodies")
        _, _, id, version = urlsplit(target).path.split("/")
        return Reply(200, self.site.nodes[id].bodies[int(version) - 1])


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, port, answer):
        super().__init__(("127.0.0.1", port), _Handler)
        self.answer = answer

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):  # a client may be killed at any time
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        try:
            answer = self.server.answer(self.path, self.headers.get("Authorization"), body)
        except Reply as raised:
            answer = raised
        reply = answer if isinstance(answer, Reply) else Reply(200, answer)
        is_json = not isinstance(reply.body, bytes)
        data = json.dumps(reply.body).encode() if is_json else reply.body
        headers = {"Content-Type": "application/json" if is_json else "text/plain", "Content-Length": len(data)}
        self.send_response(reply.status)
        for name, value in (headers | reply.headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    do_POST = do_GET

    def log_message(self, *_):
        pass
