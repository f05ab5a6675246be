"""Accepting connections so that idle or slow ones cannot use up the daemon's open files."""

import asyncio
import contextlib
import resource
import select
import socket
import ssl
import time
from collections import OrderedDict
from collections.abc import Callable
from http import HTTPStatus
from typing import Any, Final

from aiohttp import web
from aiohttp.typedefs import Handler

from cfstream.daemon.ingest.post_queue import PostRefusedError
from cfstream.daemon.runtime import logs

HEADER_SECONDS: Final = 10.0
MOST_CONNECTIONS: Final = 2048
MOST_READERS: Final = 64
"""Answers of one route that are being made, and answers that their clients are slow to take."""

_QUIET_SECONDS: Final = 0.25
"""A connection that was heard from more recently is not closed to make room."""


class _Connection(socket.socket):
    """It is watched below TLS and HTTP, where a stalled handshake shows too."""

    def __init__(self, accepted: socket.socket, among: "OrderedDict[int, _Connection]") -> None:
        """It keeps its own place `among` the open connections, where the quietest comes first."""
        super().__init__(fileno=accepted.detach())
        self.setblocking(False)
        self._among = among
        among[self.fileno()] = self
        self.request: web.Request | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._hear()

    @property
    def awaits_answer(self) -> bool:
        return self.request is not None and self.request.content.is_eof()

    @property
    def is_backed_up(self) -> bool:
        if self.fileno() < 0:
            return False
        poll = select.poll()
        poll.register(self, select.POLLOUT)
        return not poll.poll(0)

    def recv(self, *given: Any) -> bytes:
        self._hear()
        return super().recv(*given)

    def recv_into(self, *given: Any, **named: Any) -> int:
        self._hear()
        return super().recv_into(*given, **named)

    def note_activity(self) -> None:
        self.heard = time.monotonic()
        if self.fileno() in self._among:
            self._among.move_to_end(self.fileno())

    def stop_timer(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
        self._timer = None

    def hang_up(self) -> None:
        """Its transport then meets the end of the stream, and closes it."""
        with contextlib.suppress(OSError):
            self.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self.stop_timer()
        self._among.pop(self.fileno(), None)
        super().close()

    def _hear(self) -> None:
        self.note_activity()
        if self.request is None and self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(HEADER_SECONDS, self.hang_up)


class Connections:
    """When it is full, the connection that has been silent for longest makes way for a new one."""

    def __init__(self) -> None:
        files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        # The other half is for the state, the sources and the webhook.
        unlimited = files == resource.RLIM_INFINITY
        self._limit = MOST_CONNECTIONS if unlimited else min(MOST_CONNECTIONS, files // 2)
        self._open: OrderedDict[int, _Connection] = OrderedDict()
        self._busy: set[_Connection] = set()
        self._answered: list[_Connection] = []
        self._handshakes: set[asyncio.Task[None]] = set()

    @web.middleware
    async def watch(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        """The headers have arrived. Whoever reads a body times that."""
        raw = request.get_extra_info("socket")
        if raw is None or (connection := self._open.get(raw.fileno())) is None:
            return await handler(request)
        connection.stop_timer()
        if not request.path.startswith("/-/"):
            self._refuse_if_busy(request)
        connection.request = request
        self._busy.add(connection)
        try:
            return await handler(request)
        finally:
            self._busy.discard(connection)
            connection.request = None
            connection.note_activity()
            self._drop_unread_answers(connection)

    async def serve(
        self,
        listener: socket.socket,
        protocol: Callable[[], asyncio.Protocol],
        tls: ssl.SSLContext | None,
    ) -> None:
        """Until it is cancelled."""
        try:
            while True:
                connection = await self._accept(listener)
                handshake = asyncio.create_task(_hand_over(connection, protocol, tls))
                self._handshakes.add(handshake)
                handshake.add_done_callback(self._handshakes.discard)
                await asyncio.sleep(0)
                await self._make_room()
        finally:
            listener.close()
            for handshake in self._handshakes:
                handshake.cancel()
            await asyncio.gather(*self._handshakes, return_exceptions=True)

    def _refuse_if_busy(self, request: web.Request) -> None:
        """Requests that await an answer cannot be closed, so they must leave room for probes."""
        most, is_post = self._limit * 3 // 4, request.method == "POST"
        if len(self._busy) < (most if is_post else min(most, MOST_READERS)):
            return
        waiting = [one.request.path for one in self._busy if one.request and one.awaits_answer]
        is_crowded = not is_post and waiting.count(request.path) >= MOST_READERS
        if is_crowded or len(waiting) >= most:
            raise PostRefusedError(HTTPStatus.TOO_MANY_REQUESTS, "too many requests are waiting")

    def _drop_unread_answers(self, latest: _Connection) -> None:
        """Each holds its whole body in memory."""
        unread = [one for one in self._answered if one is not latest and one.is_backed_up]
        if len(unread) >= MOST_READERS:
            unread.pop(0).hang_up()
        self._answered = [*unread, latest]

    async def _accept(self, listener: socket.socket) -> _Connection:
        while True:
            try:
                accepted, _ = await asyncio.get_running_loop().sock_accept(listener)
            except ConnectionError:
                await asyncio.sleep(0)
            except OSError as error:
                logs.warning("connections_full", f"No connection can be taken: {error.strerror}")
                await asyncio.sleep(1)
            else:
                return _Connection(accepted, self._open)

    async def _make_room(self) -> None:
        while len(self._open) > self._limit:
            quietest = next((one for one in self._open.values() if not one.awaits_answer), None)
            if quietest is None or time.monotonic() - quietest.heard < _QUIET_SECONDS:
                await asyncio.sleep(0.01)
                continue
            message = f"{self._limit:,} connections are open, so the quietest one is closed"
            logs.warning("connections_full", message)
            del self._open[quietest.fileno()]
            quietest.hang_up()


async def _hand_over(
    connection: _Connection, protocol: Callable[[], asyncio.Protocol], tls: ssl.SSLContext | None
) -> None:
    try:
        await asyncio.get_running_loop().connect_accepted_socket(protocol, connection, ssl=tls)
    except OSError:
        connection.close()
