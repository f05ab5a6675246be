"""The HTTP routes."""

import asyncio
import gzip
import time
from collections.abc import Callable
from http import HTTPStatus
from typing import Final

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler
from prometheus_client import generate_latest

from cfstream.daemon.http.posting import Posting, json_answer
from cfstream.daemon.http.security import is_cross_site
from cfstream.daemon.http.server import Server
from cfstream.daemon.http.views import Views
from cfstream.daemon.ingest.post_queue import PostQueue, PostRefusedError
from cfstream.daemon.runtime.engine_lock import EngineLock
from cfstream.daemon.runtime.health import Health
from cfstream.monitor.cohorts.reporter import Selection
from cfstream.monitor.engine import ReportDetail
from cfstream.publish.metrics import CONTENT_TYPE

STUCK_AFTER: Final = 600.0
"""Seconds without a heartbeat before the daemon asks to be restarted."""

_OPEN_TO_ALL: Final = ("/-/healthy", "/-/ready")
_GZIP_FROM_BYTES: Final = 2**16
_RETRY_LATER: Final = (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE)
_SWITCH: Final = {"true": True, "1": True, "": True, "false": False, "0": False}


class Routes:
    def __init__(
        self,
        server: Server,
        views: Views,
        post_queue: PostQueue | None,
        engine_lock: EngineLock,
        health: Health,
    ) -> None:
        self._server = server
        self._views = views
        self._posting = None if post_queue is None else Posting(post_queue, health)
        self._engine_lock = engine_lock
        self._health = health
        self._one_page_at_a_time = asyncio.Lock()
        self._one_report_at_a_time = {segments: asyncio.Lock() for segments in (False, True)}

    def application(self) -> web.Application:
        application = web.Application(middlewares=[self._guard])
        application.add_routes(
            [
                web.get("/", self._page),
                web.get("/metrics", self._metrics),
                web.get("/api/v1/snapshot", self._snapshot),
                web.get("/api/v1/cohorts", self._cohorts),
                web.get("/api/v1/policy", self._policy),
                web.get("/api/v1/proposal", self._proposal),
                web.post("/api/v1/events", self._events),
                web.get("/-/healthy", self._healthy),
                web.get("/-/ready", self._ready),
            ]
        )
        return application

    @web.middleware
    async def _guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            if request.path not in _OPEN_TO_ALL:
                self._authorise(request)
            response = await handler(request)
        except PostRefusedError as refusal:
            response = _refused(request, refusal)
        if response.status == HTTPStatus.UNAUTHORIZED:
            scheme = "Basic" if request.path == "/" else "Bearer"
            response.headers["WWW-Authenticate"] = f'{scheme} realm="cfstream"'
        elif response.status in _RETRY_LATER:
            response.headers["Retry-After"] = "1"
            self._health.throttled += request.method == "POST"
        response.headers.update({"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"})
        return response

    def _authorise(self, request: web.Request) -> None:
        if not self._server.security.serves(request.headers.get("Host", "")):
            raise PostRefusedError(
                HTTPStatus.FORBIDDEN, "this host name is not in [server] allowed_hosts"
            )
        if is_cross_site(request.method, request.headers):
            raise PostRefusedError(HTTPStatus.FORBIDDEN, "another site's page may not use cfstream")
        # A browser resends a Basic password by itself, so it must not be good for a POST.
        offered, reading = request.headers.get("Authorization", ""), request.method != "POST"
        if not self._server.security.admits(offered, from_browser=reading):
            raise PostRefusedError(
                HTTPStatus.UNAUTHORIZED, "send `Authorization: Bearer` and the token"
            )

    async def _healthy(self, _: web.Request) -> web.Response:
        heartbeat = self._health.heartbeat
        if heartbeat is not None and time.time() - heartbeat > STUCK_AFTER:
            raise PostRefusedError(HTTPStatus.SERVICE_UNAVAILABLE, "ingest is stuck")
        return web.Response(text="healthy\n")

    async def _ready(self, _: web.Request) -> web.Response:
        self._require_ready()
        return web.Response(text="ready\n")

    async def _events(self, request: web.Request) -> web.Response:
        if self._posting is None:
            raise PostRefusedError(
                HTTPStatus.NOT_FOUND, 'the config has no [[source]] of kind "http"'
            )
        return await self._posting.handle(request)

    async def _metrics(self, request: web.Request) -> web.Response:
        def render() -> bytes:
            if not self._health.ready:
                return generate_latest(self._health)
            return self._views.metrics()

        with self._engine_lock.urgently():
            return await _send(request, render, CONTENT_TYPE)

    async def _snapshot(self, request: web.Request) -> web.Response:
        self._require_ready()
        with_bands = _SWITCH.get(request.query.get("segment_bands", "false").lower())
        if with_bands is None or set(request.query) - {"segment_bands"}:
            raise PostRefusedError(
                HTTPStatus.BAD_REQUEST, "the one parameter is segment_bands=true"
            )
        detail = ReportDetail.SEGMENT_BANDS if with_bands else ReportDetail.FULL
        return await _send(
            request, lambda: msgspec.json.encode(self._views.snapshot(detail)), "application/json"
        )

    async def _cohorts(self, request: web.Request) -> web.Response:
        self._require_ready()
        query = request.query
        segments = _SWITCH.get(query.get("segments", "true").lower())
        if segments is None or set(query) - {"from", "to", "monitor", "segments"}:
            raise PostRefusedError(
                HTTPStatus.BAD_REQUEST, "the parameters are from, to, monitor and segments=false"
            )
        asked = Selection(query.get("from"), query.get("to"), segments=segments)

        def render() -> bytes:
            return msgspec.json.encode(self._views.cohorts.report(asked, query.get("monitor")))

        async with self._one_report_at_a_time[segments]:
            return await _send(request, render, "application/json")

    async def _policy(self, request: web.Request) -> web.Response:
        return await self._of_one_monitor(
            request, lambda n: self._views.policy(n).to_json().encode()
        )

    async def _proposal(self, request: web.Request) -> web.Response:
        return await self._of_one_monitor(
            request, lambda n: msgspec.json.encode(self._views.proposal(n))
        )

    async def _of_one_monitor(
        self, request: web.Request, render: Callable[[str | None], bytes]
    ) -> web.Response:
        self._require_ready()
        if set(request.query) - {"monitor"}:
            raise PostRefusedError(HTTPStatus.BAD_REQUEST, "the one parameter is monitor")
        return await _send(
            request, lambda: render(request.query.get("monitor")), "application/json"
        )

    async def _page(self, request: web.Request) -> web.Response:
        self._require_ready()
        async with self._one_page_at_a_time:
            span = Selection(request.query.get("from"), request.query.get("to"))
            page, policy = await asyncio.to_thread(self._views.page, span)
            response = await _send(request, page.encode, "text/html; charset=utf-8")
        response.headers["Content-Security-Policy"] = policy
        return response

    def _require_ready(self) -> None:
        if not self._health.ready:
            raise PostRefusedError(
                HTTPStatus.SERVICE_UNAVAILABLE, "cfstream is starting or stopping"
            )


def _refused(request: web.Request, refusal: PostRefusedError) -> web.Response:
    """A person who asks for the page gets words, and a program gets JSON."""
    if request.path != "/" or "text/html" not in request.headers.get("Accept", ""):
        return json_answer({"error": str(refusal)}, refusal.status)
    text = f"The review cannot be shown: {refusal}."
    if refusal.status == HTTPStatus.UNAUTHORIZED:
        text = (
            "You are not signed in. Reload this page, and give any user name, with cfstream's "
            "token as the password. Whoever runs cfstream has the token."
        )
    return web.Response(text=f"{text}\n", status=refusal.status)


async def _send(request: web.Request, render: Callable[[], bytes], kind: str) -> web.Response:
    """The work is done on another thread, so that the event loop goes on answering."""
    takes_gzip = "gzip" in request.headers.get("Accept-Encoding", "").lower()

    def respond() -> web.Response:
        body, headers = render(), {"Content-Type": kind, "Vary": "Accept-Encoding"}
        if takes_gzip and len(body) >= _GZIP_FROM_BYTES:
            body, headers["Content-Encoding"] = gzip.compress(body, compresslevel=1), "gzip"
        return web.Response(body=body, headers=headers)

    return await asyncio.to_thread(respond)
