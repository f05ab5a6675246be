"""Avro values as Confluent frames them: a zero byte, a schema's id in four, then the record."""

import io
import json
import time
from typing import Any, Final

import fastavro
from fastavro.schema import SchemaParseException

from cfstream.stream.kafka.registry import RegisteredSchema, Registry
from cfstream.stream.kafka.settings import RegistrySettings

HEADER_BYTES: Final = 5
REMEMBERED_SCHEMAS: Final = 10_000
UNKNOWN_FOR_SECONDS: Final = 5.0
"""A registry's replica may lag, and a schema that was lost may be restored."""


class AvroReader:
    def __init__(self, settings: RegistrySettings) -> None:
        self._registry = Registry(settings)
        self._schemas: dict[bytes, Any] = {}
        """By header: the parsed schema, or why it is of no use."""
        self._unknown_until: dict[bytes, float] = {}

    def read(self, value: bytes) -> dict[str, Any] | str:
        """The record, or why the value is not one. Raises UnavailableError if that is not known."""
        header = value[:HEADER_BYTES]
        schema = self._schemas.get(header) or self._look_up(header)
        if isinstance(schema, str):
            return schema
        body = io.BytesIO(value)
        body.seek(HEADER_BYTES)
        try:
            record = fastavro.schemaless_reader(body, schema, None)
        except Exception:  # fastavro raises whatever the damaged bytes lead it to
            record = None
        if not isinstance(record, dict) or body.tell() != len(value):
            return f"not an Avro record of schema {int.from_bytes(header)}"
        return record

    def _look_up(self, header: bytes) -> Any:
        if len(header) < HEADER_BYTES:
            return "too short for an Avro record"
        for remembered in (self._schemas, self._unknown_until):
            if len(remembered) >= REMEMBERED_SCHEMAS:
                remembered.clear()
        schema_id = int.from_bytes(header)
        if time.monotonic() >= self._unknown_until.get(header, 0.0):
            if (parts := self._registry.schema(schema_id)) is not None:
                self._schemas[header] = _parsed(schema_id, parts)
                return self._schemas[header]
            self._unknown_until[header] = time.monotonic() + UNKNOWN_FOR_SECONDS
        return f"the schema registry has no schema {schema_id}"


def _parsed(schema_id: int, parts: list[RegisteredSchema]) -> Any:
    if parts[-1].schema_type != "AVRO":
        return f"schema {schema_id} is not an Avro schema"
    named: dict[str, Any] = {}
    try:
        parsed = [fastavro.parse_schema(json.loads(part.schema), named) for part in parts]
    except (SchemaParseException, ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return f"schema {schema_id} is not valid Avro"
    return f"schema {schema_id} is not a record" if isinstance(parsed[-1], str) else parsed[-1]
