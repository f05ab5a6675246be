"""POST /api/v1/events."""

import asyncio
import json
import time
from collections.abc import Sequence
from dataclasses import dataclass
from http import HTTPStatus
from itertools import chain, islice
from typing import Final

from aiohttp import web

from cfstream.daemon.ingest.post_queue import MAX_BODY_BYTES, PostQueue, PostRefusedError, too_large
from cfstream.daemon.runtime.health import Health
from cfstream.monitor.engine import IngestResult

QUEUE_BYTES: Final = 4 * MAX_BODY_BYTES

_LEAST_CHARGE: Final = 2**16
"""Of the queue, for each request, so that small requests are bounded in number too."""
_BODY_SECONDS: Final = 60.0
_STALL_SECONDS: Final = 10.0
_YIELD_AFTER_SECONDS: Final = 1.0
_OPENING_SECONDS: Final = 5.0
_LISTED_ERRORS: Final = 20


@dataclass(slots=True, eq=False)
class _Upload:
    charged: int = 0
    heard: float = 0.0
    was_displaced: bool = False


class Posting:
    """Bounds the bodies in memory, from their first byte until they are answered."""

    def __init__(self, post_queue: PostQueue, health: Health) -> None:
        self._post_queue = post_queue
        self._health = health
        self._queued = 0
        self._arriving: dict[_Upload, asyncio.Timeout] = {}
        health.queued_bytes, health.queue_capacity = 0, QUEUE_BYTES

    async def handle(self, request: web.Request) -> web.Response:
        gzipped = _is_gzipped(request)
        if (request.content_length or 0) > MAX_BODY_BYTES:
            raise too_large()
        upload = _Upload()
        try:
            self._charge(upload, _LEAST_CHARGE)
            await self._await_opening()
            body = await self._receive(request, upload)
            return _answer(await asyncio.wrap_future(self._post_queue.submit(body, gzipped)))
        finally:
            self._set_charge(upload, 0)

    async def _receive(self, request: web.Request, upload: _Upload) -> bytes:
        now = asyncio.get_running_loop().time
        body, upload.heard, deadline = bytearray(), now(), now() + _BODY_SECONDS
        try:
            async with asyncio.timeout(_STALL_SECONDS) as self._arriving[upload]:
                async for chunk in request.content.iter_any():
                    if upload.was_displaced:
                        break
                    body += chunk
                    if len(body) > MAX_BODY_BYTES:
                        raise too_large()
                    self._charge(upload, max(len(body), upload.charged))
                    upload.heard = now()
                    self._arriving[upload].reschedule(min(now() + _STALL_SECONDS, deadline))
        except (TimeoutError, OSError, web.RequestPayloadError):
            if not upload.was_displaced:
                raise PostRefusedError(
                    HTTPStatus.REQUEST_TIMEOUT,
                    f"the body stalled for {_STALL_SECONDS:.0f} s, or took over "
                    f"{_BODY_SECONDS:.0f} s to arrive",
                ) from None
        finally:
            self._arriving.pop(upload, None)
        if upload.was_displaced:
            raise _queue_is_full()
        return bytes(body)

    def _charge(self, upload: _Upload, size: int) -> None:
        """In a full queue, unfinished bodies make way if they have stalled or are larger."""
        while self._queued - upload.charged + size > QUEUE_BYTES:
            now = asyncio.get_running_loop().time()
            yielding = [
                other
                for other in self._arriving
                if other is not upload
                and (other.charged > size or now - other.heard >= _YIELD_AFTER_SECONDS)
            ]
            if not yielding:
                raise _queue_is_full()
            other = min(yielding, key=lambda one: one.heard)
            other.was_displaced = True
            self._set_charge(other, 0)
            if not (timeout := self._arriving.pop(other)).expired():
                timeout.reschedule(now)
        self._set_charge(upload, size)

    def _set_charge(self, upload: _Upload, size: int) -> None:
        self._queued = self._health.queued_bytes = self._queued - upload.charged + size
        upload.charged = size

    async def _await_opening(self) -> None:
        deadline = time.monotonic() + _OPENING_SECONDS
        while not self._post_queue.is_open:
            if time.monotonic() > deadline:
                raise PostRefusedError(
                    HTTPStatus.SERVICE_UNAVAILABLE,
                    "cfstream is still restoring its state or reading its backfill",
                )
            await asyncio.sleep(0.02)


def json_answer(body: object, status: HTTPStatus = HTTPStatus.OK) -> web.Response:
    """With a line end, for those who read it in a terminal."""
    return web.json_response(text=json.dumps(body) + "\n", status=status)


def _queue_is_full() -> PostRefusedError:
    return PostRefusedError(HTTPStatus.TOO_MANY_REQUESTS, "too many events are waiting")


def _is_gzipped(request: web.Request) -> bool:
    encoding = request.headers.get("Content-Encoding", "identity").strip().lower()
    if encoding not in ("identity", "gzip", "x-gzip"):
        raise PostRefusedError(
            HTTPStatus.UNSUPPORTED_MEDIA_TYPE, "Content-Encoding may only be gzip"
        )
    return encoding != "identity"


def _answer(each_ingested: Sequence[IngestResult]) -> web.Response:
    taken = sum(ingested.taken for ingested in each_ingested)
    rejections = [ingested.rejections for ingested in each_ingested]
    answer = {
        "taken": taken,
        "duplicates": sum(ingested.duplicates for ingested in each_ingested),
        "rejected": sum(map(len, rejections)),
        "errors": [
            {"place": rejection.place, "cause": rejection.cause}
            for rejection in islice(chain.from_iterable(rejections), _LISTED_ERRORS)
        ],
    }
    if taken:
        return json_answer(answer)
    why = "see errors" if answer["rejected"] else "send one JSON object on each line"
    return json_answer(
        answer | {"error": f"no event could be taken: {why}"}, HTTPStatus.BAD_REQUEST
    )
