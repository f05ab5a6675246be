"""The SQL source: it polls a query by a rising column."""

import queue
import threading
import time
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from cfstream.errors import CfstreamError
from cfstream.stream.back_off import BackOff
from cfstream.stream.source import Delivery, Position, StreamStatus
from cfstream.stream.sql.database import DatabaseError, connected
from cfstream.stream.sql.polling import Poller
from cfstream.stream.sql.settings import SqlSourceSettings
from cfstream.times import parse_duration


class _ClosedError(Exception):
    pass


class SqlSource:
    """A Source with one stream. A thread waits for the database, so that `poll` never has to."""

    def __init__(self, settings: SqlSourceSettings, attributes: Collection[str]) -> None:
        self._settings, self._attributes = settings, attributes
        self._status = StreamStatus(settings.name, connected=False, caught_up=False)
        self._news: queue.Queue[Delivery | StreamStatus | Exception] = queue.Queue(2)
        """In order, so that no status runs ahead of the rows."""
        self._closed = threading.Event()

    def open(self, positions: Mapping[str, Position]) -> None:
        poller = Poller(self._settings, self._attributes, positions.get(self._settings.name, {}))
        self._status = replace(self._status, lost=poller.lost, may_have_lost_more=True)
        threading.Thread(target=self._run, args=[poller], name="sql", daemon=True).start()

    def poll(self, timeout: float) -> Sequence[Delivery]:
        try:
            news = self._news.get(timeout=timeout)
        except queue.Empty:
            return []
        if isinstance(news, Exception):
            raise news
        if isinstance(news, StreamStatus):
            self._status = news
            return []
        self._status = replace(self._status, connected=True, caught_up=False, problem=None)
        return [news]

    def status(self) -> Sequence[StreamStatus]:
        return [self._status]

    def commit(self, positions: Mapping[str, Position]) -> None:
        """Nothing is written to the database."""

    def close(self) -> None:
        self._closed.set()

    def _run(self, poller: Poller) -> None:
        with suppress(_ClosedError):
            try:
                self._keep_reading(poller)
            except _ClosedError:
                raise
            except Exception as error:
                self._tell(error)

    def _keep_reading(self, poller: Poller) -> None:
        name, every = self._settings.name, parse_duration(self._settings.poll_every)
        back_off = BackOff(first=0.25, longest=15)

        def tell_status(problem: str | None) -> None:
            is_up, lost = problem is None, poller.lost
            self._tell(
                StreamStatus(
                    name, is_up, is_up, lost=lost, problem=problem, may_have_lost_more=True
                )
            )

        while True:
            try:
                with connected(self._settings.as_query()) as database:
                    while True:
                        for delivery in poller.read(database):
                            self._tell(delivery)
                        tell_status(None)
                        back_off.succeeded()
                        self._wait(every)
            except DatabaseError as error:
                tell_status(str(error))
                self._wait(back_off.failed(time.monotonic()))
            except CfstreamError as error:
                # The poller may have noted rows that it never delivered, so it cannot try again.
                tell_status(f"{error}. Mend the source, and restart cfstream")
                return

    def _tell(self, news: Delivery | StreamStatus | Exception) -> None:
        while not self._closed.is_set():
            with suppress(queue.Full):
                return self._news.put(news, timeout=0.1)
        raise _ClosedError

    def _wait(self, seconds: float) -> None:
        if self._closed.wait(seconds):
            raise _ClosedError
