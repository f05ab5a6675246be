"""Avro values as Confluent frames them: a zero byte, a schema's id in four, then the record."""

import io
import json
from typing import Any, Final

import fastavro
from fastavro.schema import SchemaParseException

from cfstream.stream.kafka.registry import RegisteredSchema, Registry
from cfstream.stream.kafka.settings import RegistrySettings

HEADER_BYTES: Final = 5
REMEMBERED_SCHEMAS: Final = 10_000


class AvroReader:
    def __init__(self, settings: RegistrySettings) -> None:
        self._registry = Registry(settings)
        self._schemas: dict[bytes, Any] = {}
        """By header: the parsed schema, or why there is none."""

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
        if len(self._schemas) >= REMEMBERED_SCHEMAS:
            self._schemas.clear()
        schema_id = int.from_bytes(header)
        self._schemas[header] = _parsed(schema_id, self._registry.schema(schema_id))
        return self._schemas[header]


def _parsed(schema_id: int, parts: list[RegisteredSchema] | None) -> Any:
    if parts is None:
        return f"the schema registry has no schema {schema_id}"
    if parts[-1].schema_type != "AVRO":
        return f"schema {schema_id} is not an Avro schema"
    named: dict[str, Any] = {}
    try:
        parsed = [fastavro.parse_schema(json.loads(part.schema), named) for part in parts]
    except (SchemaParseException, ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return f"schema {schema_id} is not valid Avro"
    return f"schema {schema_id} is not a record" if isinstance(parsed[-1], str) else parsed[-1]
