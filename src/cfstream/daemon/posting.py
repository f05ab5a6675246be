"""POST /api/v1/events."""

import asyncio
import json
import time
from collections.abc import Sequence
from http import HTTPStatus
from itertools import chain, islice
from typing import Final

from aiohttp import web

from cfstream.daemon.intake import MAX_BODY_BYTES, Intake, RefusedError, too_large
from cfstream.daemon.vitals import Vitals
from cfstream.monitor.engine import Receipt

QUEUE_BYTES: Final = 4 * MAX_BODY_BYTES

_LEAST_CHARGE: Final = 2**16
"""Of the queue, for each request, so that small requests are bounded in number too."""
_BODY_SECONDS: Final = 60.0
_OPENING_SECONDS: Final = 5.0
_LISTED_ERRORS: Final = 20


class Posting:
    """Bounds the bodies in memory, from their first byte until they are answered."""

    def __init__(self, intake: Intake, vitals: Vitals) -> None:
        self._intake = intake
        self._vitals = vitals
        self._queued = 0
        vitals.queued_bytes, vitals.queue_capacity = 0, QUEUE_BYTES

    async def handle(self, request: web.Request) -> web.Response:
        gzipped = _is_gzipped(request)
        if (request.content_length or 0) > MAX_BODY_BYTES:
            raise too_large()
        charged = self._charge(_LEAST_CHARGE)
        try:
            await self._await_opening()
            body = bytearray()
            async with asyncio.timeout(_BODY_SECONDS):
                async for chunk in request.content.iter_any():
                    body += chunk
                    if len(body) > MAX_BODY_BYTES:
                        raise too_large()
                    charged += self._charge(max(len(body) - charged, 0))
            return _answer(await asyncio.wrap_future(self._intake.submit(bytes(body), gzipped)))
        except (TimeoutError, ConnectionError, web.RequestPayloadError):
            raise RefusedError(
                HTTPStatus.REQUEST_TIMEOUT, f"the body did not arrive within {_BODY_SECONDS:.0f} s"
            ) from None
        finally:
            self._charge(-charged)

    def _charge(self, size: int) -> int:
        if self._queued + size > QUEUE_BYTES:
            raise RefusedError(HTTPStatus.TOO_MANY_REQUESTS, "too many events are waiting")
        self._queued = self._vitals.queued_bytes = self._queued + size
        return size

    async def _await_opening(self) -> None:
        deadline = time.monotonic() + _OPENING_SECONDS
        while not self._intake.is_open:
            if time.monotonic() > deadline:
                raise RefusedError(
                    HTTPStatus.SERVICE_UNAVAILABLE,
                    "cfstream is still restoring its state or reading its backfill",
                )
            await asyncio.sleep(0.02)


def json_answer(body: object, status: HTTPStatus = HTTPStatus.OK) -> web.Response:
    """With a line end, for those who read it in a terminal."""
    return web.json_response(text=json.dumps(body) + "\n", status=status)


def _is_gzipped(request: web.Request) -> bool:
    encoding = request.headers.get("Content-Encoding", "identity").strip().lower()
    if encoding not in ("identity", "gzip", "x-gzip"):
        raise RefusedError(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, "Content-Encoding may only be gzip")
    return encoding != "identity"


def _answer(receipts: Sequence[Receipt]) -> web.Response:
    taken = sum(receipt.taken for receipt in receipts)
    rejections = [receipt.rejections for receipt in receipts]
    answer = {
        "taken": taken,
        "duplicates": sum(receipt.duplicates for receipt in receipts),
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
