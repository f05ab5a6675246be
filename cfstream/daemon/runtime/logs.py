"""Logs as JSON Lines, one object for each thing that happens."""

import json
import logging
from collections import Counter
from datetime import UTC, datetime
from typing import Final, TextIO

from aiohttp.http_exceptions import HttpProcessingError

REPEATS_PER_MINUTE: Final = 20

_logger = logging.getLogger("cfstream.daemon")
_logger.addHandler(logging.NullHandler())


def info(event: str, message: str, **fields: object) -> None:
    _logger.info(message, extra={"event": event, "fields": fields})


def warning(event: str, message: str, **fields: object) -> None:
    _logger.warning(message, extra={"event": event, "fields": fields})


def error(event: str, message: str, bug: BaseException | None = None, **fields: object) -> None:
    _logger.error(message, exc_info=bug, extra={"event": event, "fields": fields})


def log_to(stream: TextIO, level: str) -> None:
    """Take over the process's logging, so that libraries write JSON as well."""
    handler = _SparingHandler(stream)
    handler.setFormatter(_JsonFormatter())
    handler.setLevel(level.upper())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("cfstream").setLevel(level.upper())
    logging.captureWarnings(True)


class _SparingHandler(logging.StreamHandler[TextIO]):
    """Leaves out a warning or an error that has come too often within a minute."""

    def __init__(self, stream: TextIO) -> None:
        super().__init__(stream)
        self._seen: Counter[tuple[str, object]] = Counter()
        self._minute_began = 0.0

    def emit(self, record: logging.LogRecord) -> None:
        if not 0 <= record.created - self._minute_began < 60:
            self._summarise()
            self._minute_began = record.created
        if record.levelno >= logging.WARNING:
            # A library may word each repeat differently, so its lines go by where they are logged.
            event = getattr(record, "event", None)
            kind = (event, record.msg) if event else (record.name, record.lineno)
            self._seen[kind] += 1
            if self._seen[kind] > REPEATS_PER_MINUTE:
                return
        super().emit(record)

    def close(self) -> None:
        self._summarise()
        super().close()

    def _summarise(self) -> None:
        seen, self._seen = self._seen, Counter()
        for (event, _), count in seen.items():
            if (more := count - REPEATS_PER_MINUTE) > 0:
                message = f"{more:,} more lines of {event} were left out"
                summary = {"msg": message, "levelname": "WARNING", "event": "repeated"}
                super().emit(logging.makeLogRecord(summary | {"fields": {"count": more}}))


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        moment = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        entry = {
            "time": moment.replace("+00:00", "Z"),
            "level": record.levelname.lower(),
            "event": getattr(record, "event", record.name),
            "message": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info and isinstance(record.exc_info[1], HttpProcessingError):
            # The parser quotes the request, which may hold a token or an event.
            entry |= {"level": "warning", "message": "A client sent a request that is not HTTP"}
        elif record.exc_info:
            entry["traceback"] = self.formatException(record.exc_info)
        return json.dumps(entry, default=str)
