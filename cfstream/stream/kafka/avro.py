"""Avro values as Confluent frames them: a schema's id, and then the record.

The id is a byte of 0 and a number in four bytes, or a byte of 1 and a GUID in sixteen.
"""

import io
import time
from typing import Any, Final, cast
from uuid import UUID

import fastavro
from fastavro.schema import SchemaParseException

from cfstream.stream.kafka.avro_schemas import parsed
from cfstream.stream.kafka.registry import RegisteredSchema, Registry
from cfstream.stream.kafka.settings import RegistrySettings

HEADER_BYTES: Final = {b"\0": 5, b"\1": 17}
_PRIMITIVES: Final = ("null", "boolean", "int", "long", "float", "double", "bytes", "string")
REMEMBERED_SCHEMAS: Final = 10_000
UNKNOWN_FOR_SECONDS: Final = 5.0
"""A registry's replica may lag, and a schema that was lost may be restored."""


class AvroReader:
    def __init__(self, settings: RegistrySettings) -> None:
        self._registry = Registry(settings)
        self._schemas: dict[bytes, Any] = {}
        """By header: the parsed schema, or why it is of no use."""
        self._unknown_until: dict[bytes, tuple[float, str]] = {}
        self._of_json: set[bytes] = set()

    def framed(self, value: bytes, header: bytes) -> bytes:
        """A value whose schema id came in a record header, as `read` takes it. JSON stays JSON."""
        if len(header) != HEADER_BYTES.get(header[:1]):
            return value
        if header not in self._schemas:
            self._look_up(header)
        return value if header in self._of_json else header + value

    def read(self, value: bytes) -> dict[str, Any] | str:
        """The record, or why the value is not one. Raises UnavailableError if that is not known."""
        header = value[: HEADER_BYTES[value[:1]]]
        schema = self._schemas.get(header) or self._look_up(header)
        if isinstance(schema, str):
            return schema
        body = io.BytesIO(value)
        body.seek(len(header))
        try:
            record = cast(Any, fastavro.schemaless_reader(body, schema, None))["value"]
        except Exception:  # fastavro raises whatever the damaged bytes lead it to
            record = None
        if not isinstance(record, dict) or body.tell() != len(value):
            return f"not an Avro record of schema {_schema_id(header)}"
        return record

    def _look_up(self, header: bytes) -> Any:
        if len(header) < HEADER_BYTES[header[:1]]:
            return "too short for an Avro record"
        if len(self._schemas) + len(self._unknown_until) >= REMEMBERED_SCHEMAS:
            for remembered in (self._schemas, self._unknown_until, self._of_json):
                remembered.clear()
        until, cause = self._unknown_until.get(header, (0.0, ""))
        if time.monotonic() < until:
            return cause
        parts = self._registry.schema(_schema_id(header))
        if isinstance(parts, str):
            self._unknown_until[header] = (time.monotonic() + UNKNOWN_FOR_SECONDS, parts)
            return parts
        if parts[-1].schema_type == "JSON":
            self._of_json.add(header)
        self._schemas[header] = _parsed(_schema_id(header), parts)
        return self._schemas[header]


def _schema_id(header: bytes) -> int | UUID:
    return UUID(bytes=header[1:]) if header[0] else int.from_bytes(header)


def _parsed(schema_id: int | UUID, parts: list[RegisteredSchema]) -> Any:
    if parts[-1].schema_type not in ("AVRO", None):
        return f"schema {schema_id} is not an Avro schema"
    try:
        schema = parsed([part.schema for part in parts])
    except (SchemaParseException, ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return f"schema {schema_id} is not valid Avro"
    kind = schema["fields"][0]["type"]
    return f"schema {schema_id} is not a record" if kind in _PRIMITIVES else schema
