"""A registry's schemas, made fit for fastavro, which is stricter than reading needs."""

import json
from collections.abc import Callable, Sequence
from typing import Any, Final

import fastavro
from fastavro.read import LOGICAL_READERS

_OURS: Final = "cfstream-"
_HOLDS_SCHEMAS: Final = ("type", "fields", "items", "values")


def parsed(texts: Sequence[str]) -> Any:
    """The last schema, as the one field "value" of a record, which has the same bytes.

    fastavro finds the types that a schema refers to only if it is a record, and not a union.
    """
    *referred, last = (_lenient(json.loads(text)) for text in texts)
    named: dict[str, Any] = {}
    for schema in referred:
        fastavro.parse_schema(schema, named)
    fields = [{"name": "value", "type": last}]
    return fastavro.parse_schema({"type": "record", "name": "_cfstream", "fields": fields}, named)


def _lenient(schema: Any) -> Any:
    """Without defaults, which a writer's schema does not use and a registry does not check."""
    if isinstance(schema, list):
        return [_lenient(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    kept = {
        key: _lenient(value) if key in _HOLDS_SCHEMAS else value
        for key, value in schema.items()
        if key != "default"
    }
    if "logicalType" in kept:
        kept["logicalType"] = f"{_OURS}{kept['logicalType']}"
    return kept


def _forgiving(name: str, read: Callable[..., Any]) -> Callable[..., Any]:
    """A value that its type cannot hold becomes text, which matters only if its field is read."""

    def convert(value: Any, *schemas: Any) -> Any:
        try:
            return read(value, *schemas)
        except (ArithmeticError, ValueError, TypeError, KeyError):
            return value if isinstance(value, str) else f"{value!r} as a {name}"

    return convert


for _key, _read in list(LOGICAL_READERS.items()):
    _type, _, _name = _key.partition("-")
    LOGICAL_READERS[f"{_type}-{_OURS}{_name}"] = _forgiving(_name, _read)
