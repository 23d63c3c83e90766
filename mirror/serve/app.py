"""The HTTP routes."""

import ipaddress
import json
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from mcp.server.context import ServerRequestContext
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic import TypeAdapter
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

import mirror.read.search.answer  # noqa: F401 - with numpy, for which the first grep or search would otherwise wait
from mirror.config import Config
from mirror.config.server import ServerSettings
from mirror.errors import MirrorError, SourceError, StoreError
from mirror.read import Caller, ReadTool
from mirror.read.tool import Status
from mirror.serve.allowances import Allowances
from mirror.serve.describe import describe
from mirror.serve.gate import NO_RECORD, Gate
from mirror.serve.identity import Identities
from mirror.serve.mcp_door import mcp_server
from mirror.serve.metrics import Metrics
from mirror.serve.oidc import BadToken
from mirror.serve.openapi import openapi
from mirror.serve.refused_tokens import RefusedTokens
from mirror.store.record import Store

log = logging.getLogger(__name__)

MAX_REQUEST_BYTES = 64 * 1024

_METADATA = "/.well-known/oauth-protected-resource"
_ISSUER_METADATA = "/.well-known/oauth-authorization-server"
_PUBLIC = {"/healthz", "/readyz", "/metrics", "/openapi.json", _METADATA, f"{_METADATA}/mcp", _ISSUER_METADATA}
_CODES = {"ok": 200, "empty": 200, "invalid": 400, "denied": 403, "missing": 404, "limited": 429, "error": 503}
_ENVELOPE = 'Send {"params": {"op": "ls"}, "risky": false}.'
_to_json = TypeAdapter(dict[str, Any]).dump_json  # several times as fast as `json` on a long text


def _error(code: int, message: str, **headers: str) -> Response:
    return JSONResponse({"error": message}, code, {name.replace("_", "-"): value for name, value in headers.items()})


class App:
    """An ASGI application. Every path that is not listed as public needs a token."""

    def __init__(self, config: Config, store: Store, allowances: Allowances | None = None) -> None:
        self._config = config
        self._store = store
        self._identities = Identities(config)
        self.metrics = Metrics(config)
        self._gate = Gate(ReadTool(config, store), config.server, self.metrics, allowances)
        self._mcp = StreamableHTTPSessionManager(
            mcp_server(self._gate, _mcp_identity),
            json_response=True,
            stateless=True,
            max_request_body_size=MAX_REQUEST_BYTES,
        )
        self._refused_tokens = RefusedTokens(store)
        self._routes = Starlette(
            routes=[
                Route("/v1/call", self._call, methods=["POST"]),
                Route("/healthz", _constant({"status": "ok"})),
                Route("/readyz", self._ready),
                Route("/metrics", self._exposition),
                Route("/v1/describe", _constant(describe())),
                Route("/openapi.json", _constant(openapi())),
                Route(_METADATA, self._resource_metadata),
                Route(f"{_METADATA}/mcp", self._resource_metadata),
                Route(_ISSUER_METADATA, self._issuer_metadata),
            ],
            lifespan=self._lifespan,
        )

    def reload(self, config: Config) -> None:
        """Raises, and changes nothing, if the new config cannot be served."""
        identities, tool = Identities(config, self._identities), ReadTool(config, self._store)
        self._gate.tool.replace(tool)  # first, so that no new caller is judged by the old rules
        self._gate.settings = config.server
        self._config, self._identities, self.metrics.config = config, identities, config

    def drop_removed_tokens(self, content: bytes, path: Path) -> None:
        """After a refused reload: a mistake elsewhere in the file must not keep a revoked token alive."""
        self._identities.drop_removed(content, path)

    @property
    def settings(self) -> ServerSettings:
        return self._config.server

    def report(self, task: str, *, failed: bool) -> None:
        self.metrics.failed.labels(task).set(failed)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and (refusal := await self._admit(scope)):
            await refusal(scope, receive, send)
        elif scope.get("path") in ("/mcp", "/mcp/"):
            await self._mcp.handle_request(scope, receive, send)
        else:
            await self._routes(scope, receive, send)

    async def _admit(self, scope: Scope) -> Response | None:
        headers, server = Headers(scope=scope), self._config.server
        if not _is_our_host(headers.get("host", ""), server):
            return _error(421, "This server does not answer to that name. Add it to server.allowed_hosts.")
        origin = headers.get("origin", "").lower()
        if origin and origin not in map(_origin, (*server.allowed_origins, self._url(scope))):
            return _error(403, "Requests from that origin are refused. Add it to server.allowed_origins.")
        if scope["path"] in _PUBLIC:
            return None
        try:
            caller = await self._identities.caller(headers.get("authorization", ""))
            scope["caller"] = replace(caller, address=_address(scope))
        except BadToken as error:
            self._count_bad_token(scope)
            where = f', resource_metadata="{self._url(scope)}{_METADATA}/mcp"' if self._identities.oidc else ""
            return _error(401, str(error), WWW_Authenticate=f'Bearer error="invalid_token"{where}')
        except SourceError as error:
            return _error(503, str(error), Retry_After="30")
        if scope["method"] != "POST" and scope["path"].startswith("/mcp"):
            return _error(405, "This server is stateless and has no event stream. Use POST.", Allow="POST")
        return None

    def _count_bad_token(self, scope: Scope) -> None:
        self.metrics.bad_tokens.inc()
        if "authorization" in Headers(scope=scope):  # an MCP client first asks with none, to learn where to get one
            self._refused_tokens.add(_address(scope))

    def _url(self, scope: Scope) -> str:
        return (self._config.server.public_url or str(Request(scope).base_url)).rstrip("/")

    async def _call(self, request: Request) -> Response:
        body = bytearray()
        try:
            async for chunk in request.stream():
                body += chunk
                if len(body) > MAX_REQUEST_BYTES:
                    return _error(413, f"A request may have {MAX_REQUEST_BYTES} bytes at most.")
        except ClientDisconnect:
            return _error(400, "The request was cut short.")
        params, risky, refusal = _open_envelope(body)
        caller, run, parent = (
            request.scope["caller"],
            request.headers.get("x-run-id"),
            request.headers.get("traceparent"),
        )
        try:
            answer = await self._gate.call(caller, params, run, risky=risky, refusal=refusal, traceparent=parent)
        except StoreError:
            return _error(503, NO_RECORD)
        code, headers = _CODES[answer.status], {"Cache-Control": "no-store"}
        if code == 429:
            headers["Retry-After"] = str(60 // self._config.server.calls_per_minute + 1)
        error = {} if code == 200 else {"error": answer.text.partition("\n")[0].removeprefix("Error: ")}
        return Response(_to_json(answer.to_json() | error), code, headers, "application/json")

    def _ready(self, _: Request) -> Response:
        try:
            self._store.check()
        except MirrorError as error:
            log.error("Not ready: %s", error)
            return _error(503, "The repository cannot be read, or the audit log cannot be written.")
        return JSONResponse({"status": "ready"})

    async def _exposition(self, request: Request) -> Response:
        try:
            by_source = self._identities.sees_all_metrics(request.headers.get("authorization"))
        except BadToken as error:
            self._count_bad_token(request.scope)
            return _error(401, str(error), WWW_Authenticate='Bearer error="invalid_token"')
        text = await run_in_threadpool(self.metrics.exposition, by_source=by_source)
        return Response(text, media_type=CONTENT_TYPE_LATEST)

    async def _resource_metadata(self, request: Request) -> Response:
        if (oidc := self._identities.oidc) is None:
            return _error(404, "This server takes static tokens only.")
        url = self._url(request.scope)
        return JSONResponse(
            {
                "resource": f"{url}/mcp",
                "authorization_servers": [url if oidc.settings.advertise_pkce else oidc.issuer_url],
                "bearer_methods_supported": ["header"],
                "scopes_supported": [oidc.settings.scope],
            }
        )

    def _issuer_metadata(self, request: Request) -> Response:
        """The issuer's endpoints under our name, for clients that refuse an issuer which is silent on PKCE."""
        if (oidc := self._identities.oidc) is None or not oidc.settings.advertise_pkce:
            return _error(404, f"This server issues no tokens. {_METADATA}/mcp names who does.")
        try:
            endpoints = oidc.endpoints()
        except SourceError as error:
            return _error(503, str(error), Retry_After="30")
        return JSONResponse(
            {
                **endpoints,
                "issuer": self._url(request.scope),
                "code_challenge_methods_supported": ["S256"],
                "response_types_supported": ["code"],
                "grant_types_supported": ["authorization_code", "refresh_token"],
                "token_endpoint_auth_methods_supported": ["none", "client_secret_post", "client_secret_basic"],
                "scopes_supported": [oidc.settings.scope, "offline_access"],
            }
        )

    @asynccontextmanager
    async def _lifespan(self, _: Starlette) -> AsyncIterator[None]:
        async with self._mcp.run(), self._refused_tokens.logging():
            yield
        self._gate.close()


def _constant(value: object) -> Callable[[Request], Awaitable[Response]]:
    async def respond(_: Request) -> Response:
        return JSONResponse(value)

    return respond


def _address(scope: Scope) -> str | None:
    """Of the connection. What a header says of it, any client can write."""
    return str(client[0]) if (client := scope.get("client")) else None


def _mcp_identity(ctx: ServerRequestContext[Any]) -> tuple[Caller, str | None]:
    assert isinstance(ctx.request, Request)
    return ctx.request.scope["caller"], ctx.request.headers.get("x-run-id")


def _open_envelope(body: bytearray) -> tuple[dict[str, object], bool | None, tuple[Status, str] | None]:
    try:
        envelope = json.loads(body)
    except (ValueError, RecursionError):
        envelope = None
    if not isinstance(envelope, dict) or not isinstance(params := envelope.get("params"), dict):
        return {}, None, ("invalid", f"The body must be a JSON object that holds `params`. {_ENVELOPE}")
    if not isinstance(risky := envelope.get("risky"), bool):
        return params, None, ("invalid", f"`risky` must be true or false. {_ENVELOPE}")
    if envelope.keys() != {"params", "risky"}:
        return params, risky, ("invalid", f"The body takes `params` and `risky` and nothing else. {_ENVELOPE}")
    return params, risky, None


def _origin(url: str) -> str:
    """As a browser sends it: in lower case, and with no path."""
    return "/".join(url.lower().split("/")[:3])


def _is_our_host(header: str, server: ServerSettings) -> bool:
    """A web page can point a name of its own at this server, but cannot make a browser send a bare address."""
    try:
        host = urlsplit(f"//{header}").hostname or ""
        listed = (name.partition(":")[0] for name in server.allowed_hosts)  # a port makes no difference
        names = ("localhost", server.address[0], urlsplit(server.public_url or "").hostname, *listed)
        return host in (name.lower() for name in names if name) or bool(ipaddress.ip_address(host))
    except ValueError:
        return False
