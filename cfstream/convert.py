"""From settings in TOML or Python to a typed value, or to a message that says what is wrong."""

import difflib
import json
import re
from collections.abc import Collection, Iterator, Mapping
from datetime import date, timedelta
from decimal import Decimal
from enum import Enum
from pathlib import Path
from typing import Any, Final, TypeVar

import msgspec
import numpy as np
from msgspec import inspect

from cfstream.arrays import one_as_written
from cfstream.errors import CfstreamError

_Table = TypeVar("_Table")

_KINDS: Final = {
    "str": "text in quotes",
    "float": "a number",
    "int": "a whole number",
    "bool": "true or false",
    "array": "a list in [brackets]",
    "object": "a table",
}
_FOUND: Final = _KINDS | {"str": "text", "int": "a number", "float": "a decimal", "array": "a list"}


def convert(
    table: object,
    kind: type[_Table],
    place: str,
    folder: Path,
    also: Collection[str] = (),
    strict: bool = True,
) -> _Table:
    """`also` lists keys that the caller has taken out of the table. Paths start at `folder`."""

    def resolve(_: type, value: object) -> Path:
        if not isinstance(value, str) or not value or "\0" in value:
            raise ValueError("a path in quotes is needed")
        try:
            return folder / Path(value).expanduser()
        except RuntimeError:
            return folder / value

    place += ": " * bool(place)
    for problem in _problems(table, inspect.type_info(kind), "", also):
        raise CfstreamError(place + problem)
    try:
        return msgspec.convert(_as_written(table), kind, dec_hook=resolve, strict=strict)
    except msgspec.ValidationError as error:
        raise CfstreamError(place + _in_plain_words(str(error))) from None


def as_toml(value: Any) -> Any:
    """Python's values as a config would hold them, so that both get the same checks and words."""
    if isinstance(value, msgspec.Struct):
        value = {one.encode_name: getattr(value, one.name) for one in msgspec.structs.fields(value)}
    if isinstance(value, Mapping):
        return {key: as_toml(item) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple):
        return [as_toml(item) for item in value]
    if isinstance(value, timedelta):
        days, rest = divmod(value, timedelta(days=1))
        return f"{value.total_seconds():f}s" if rest else f"{days}d"
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, Enum | Decimal):
        return value.value if isinstance(value, Enum) else float(value)
    return as_toml(value.item()) if hasattr(value, "item") and np.size(value) == 1 else value


def quoted(value: object) -> str:
    """Safe for a terminal, and short."""
    text = str(value)
    return json.dumps(text if len(text) <= 60 else text[:60] + "…", ensure_ascii=False)


def unknown_key(key: str, known: Collection[str], prefix: str = "", noun: str = "key") -> str:
    nearest = difflib.get_close_matches(key.lower()[:100], list(known), n=1)
    if nearest:
        return f"unknown {noun} {quoted(prefix + key)}; did you mean {quoted(prefix + nearest[0])}?"
    return f"unknown {noun} {quoted(prefix + key)}; the {noun}s are {', '.join(sorted(known))}"


def not_a_choice(key: str, value: object, choices: Collection[object]) -> str:
    return f"{key} must be {' or '.join(map(quoted, choices))}, not {quoted(value)}"


def _as_written(value: Any) -> Any:
    """A cut-off follows the same rule for float32 as the scores that are compared with it."""
    if isinstance(value, dict):
        return {key: _as_written(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_as_written(item) for item in value]
    return one_as_written(value) if type(value) is float else value


def _problems(
    value: object, kind: inspect.Type, key: str, also: Collection[str] = ()
) -> Iterator[str]:
    """Unknown keys and choices, for which msgspec's own messages offer no remedy."""
    if isinstance(kind, inspect.UnionType):
        for member in kind.types:
            yield from _problems(value, member, key)
    elif isinstance(kind, inspect.CollectionType) and isinstance(value, list):
        for item in value:
            yield from _problems(item, kind.item_type, key)
    elif isinstance(kind, inspect.LiteralType) and isinstance(value, str):
        if value not in map(str, kind.values):
            yield not_a_choice(key, value, [one for one in kind.values if one is not None])
    elif isinstance(kind, inspect.StructType) and isinstance(value, Mapping):
        fields: dict[str, Any] = {field.encode_name: field.type for field in kind.fields}
        prefix = f"{key}." if key else ""
        for name, item in value.items():
            if name == "target" and "target_eta" in fields and isinstance(item, int | float):
                yield 'target takes a figure and its limit; did you mean "target_eta"?'
            elif name in fields:
                yield from _problems(item, fields[name], prefix + name)
            elif name != kind.tag_field:
                yield unknown_key(name, [*fields, *also], prefix)


def _in_plain_words(message: str) -> str:
    cause, _, path = message.partition(" - at `$")
    path = path.rstrip("`").lstrip(".").replace("[...]", "")
    key = re.sub(r"\[(\d+)\]", lambda index: f" (number {int(index[1]) + 1})", path)
    if match := re.fullmatch(r"Expected `(.+)`, got `(\w+)`", cause):
        wanted = " or ".join(_KINDS.get(one, one) for one in match[1].split(" | ") if one != "null")
        return f"{key or 'it'} must be {wanted}, not {_FOUND.get(match[2], match[2])}"
    if match := re.fullmatch(r"Object missing required field `(.+)`", cause):
        cause = f"{match[1]} is required"
    return f"{key}: {cause}" if key else cause
