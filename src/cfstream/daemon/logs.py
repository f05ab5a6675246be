"""Logs as JSON Lines, one object for each thing that happens."""

import json
import logging
from datetime import UTC, datetime
from typing import TextIO

from aiohttp.http_exceptions import HttpProcessingError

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
    handler = logging.StreamHandler(stream)
    handler.setFormatter(_JsonFormatter())
    handler.setLevel(level.upper())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("cfstream").setLevel(level.upper())
    logging.captureWarnings(True)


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
