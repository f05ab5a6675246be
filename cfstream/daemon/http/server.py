"""The HTTP listener, on a thread and an event loop of its own."""

import asyncio
import os
import socket
import ssl
import threading
from typing import Final

from aiohttp import web

from cfstream.config.tables import ServerSettings
from cfstream.daemon.http.connections import Connections
from cfstream.daemon.http.security import Security
from cfstream.errors import CfstreamError

_GRACE_SECONDS: Final = 2.0


class Server:
    def __init__(self, settings: ServerSettings, security: Security) -> None:
        self.security = security
        """Replace it, and new requests and connections use the new token and certificate."""
        self._settings = settings
        self._connections = Connections()
        self._listening: list[asyncio.Task[None]] = []

    def start(self, application: web.Application) -> str:
        """Returns the URL at which it listens."""
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(
            target=self._loop.run_forever, name="cfstream server", daemon=True
        )
        self._thread.start()
        application.middlewares.append(self._connections.watch)
        # Bodies are unzipped by the post queue, which bounds their size.
        self._runner = web.AppRunner(
            application, access_log=None, auto_decompress=False, shutdown_timeout=_GRACE_SECONDS
        )
        try:
            return asyncio.run_coroutine_threadsafe(self._listen(), self._loop).result()
        except (OSError, UnicodeError) as error:
            self.stop()
            raise CfstreamError(
                f"[server]: cannot listen on {self._settings.listen}: {_reason(error)}"
            ) from error

    def stop(self) -> None:
        asyncio.run_coroutine_threadsafe(self._close(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _listen(self) -> str:
        tls = self.security.tls
        if tls is not None:
            tls.sni_callback = self._use_latest_certificate
        await self._runner.setup()
        protocol = self._runner.server
        assert protocol is not None
        # asyncio binds each address of the host, but would accept without limit.
        bound = await self._loop.create_server(
            protocol, *self._settings.address(), start_serving=False
        )
        listeners = [one.dup() for one in bound.sockets]
        bound.close()
        for listener in listeners:
            listener.listen(socket.SOMAXCONN)
            listener.setblocking(False)
            serving = self._connections.serve(listener, protocol, tls)
            self._listening.append(asyncio.create_task(serving))
        host, port = listeners[0].getsockname()[:2]
        return f"{'https' if tls else 'http'}://{f'[{host}]' if ':' in host else host}:{port}"

    async def _close(self) -> None:
        for task in self._listening:
            task.cancel()
        await asyncio.gather(*self._listening, return_exceptions=True)
        await self._runner.cleanup()
        await self._loop.shutdown_default_executor()

    def _use_latest_certificate(
        self, connection: ssl.SSLSocket | ssl.SSLObject, *_: object
    ) -> None:
        assert self.security.tls is not None
        connection.context = self.security.tls


def _reason(error: Exception) -> str:
    number = getattr(error, "errno", None)
    return os.strerror(number) if number and number > 0 else "the host name is not known"
