"""A JSON array of events, as JSON Lines."""

import re
from collections.abc import Callable, Generator
from typing import Final

import msgspec

from cfstream.errors import CfstreamError
from cfstream.stream.decoding.json_rows import quote_constants
from cfstream.stream.decoding.lines import Text
from cfstream.stream.decoding.table import MAX_NESTING

MAX_BYTES: Final = 1 << 30

_START = re.compile(r"\s*\[\s*(\{|\]\s*$)")
_LINE_AFTER_LINE = re.compile(r"[^\n]*\][ \t\r]*\n\s*\{")
_ITEMS = msgspec.json.Decoder(list[msgspec.Raw])
_NO_LINE_ENDS = bytes.maketrans(b"\0\r\n", b"\n  ")
_ITEMS_AT_ONCE = 4096
_PIECE = 1 << 24
_REMEDY = "convert it to JSON Lines, which has no limit, or to Parquet"


def is_json_array(head: bytes, encoding: str | None) -> bool:
    text = Text.of(head, encoding)
    start = head[text.start :].decode(text.encoding, "replace")
    # The first of many JSON Lines may be a list by mistake.
    is_lines = _LINE_AFTER_LINE.match(start) and start.partition("\n")[0].count("[") == 1
    return bool(_START.match(start)) and not is_lines


def array_lines(
    read: Callable[[int], bytes], size: int, encoding: str | None
) -> Generator[bytes, None, None]:
    """An item to a line, in UTF-8. `size` is the least that there is to read."""
    data = bytearray()
    while max(size, len(data)) <= MAX_BYTES and (piece := read(_PIECE)):
        data += piece
    if max(size, len(data)) > MAX_BYTES:
        raise CfstreamError(f"this JSON array is larger than the limit of 1 GiB; {_REMEDY}")
    text = Text.of(bytes(data[:_ITEMS_AT_ONCE]), encoding)
    del data[: text.start]
    if text.encoding != "utf-8":
        data = bytearray(data.decode(text.encoding, "replace").encode())
    items = _items(data)
    for start in range(0, len(items), _ITEMS_AT_ONCE):
        # Valid JSON holds no NUL, and line ends only as white space.
        yield b"\0".join([*items[start : start + _ITEMS_AT_ONCE], b""]).translate(_NO_LINE_ENDS)


def _items(data: bytes | bytearray, is_quoted: bool = False) -> list[msgspec.Raw]:
    try:
        return _ITEMS.decode(data)
    except RecursionError:
        raise CfstreamError(f"the JSON is nested more than {MAX_NESTING} levels deep") from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        if not is_quoted and (b"NaN" in data or b"Infinity" in data):
            return _items(quote_constants(bytes(data)), is_quoted=True)
        found = re.fullmatch(r"JSON is malformed: (.*) \(byte (\d+)\)", str(error))
        if found is None:
            raise CfstreamError("the JSON array is cut short: it has no closing ]") from None
        at = int(found[2])
        line, column = data.count(b"\n", 0, at) + 1, at - data.rfind(b"\n", 0, at)
        raise CfstreamError(
            f"the JSON array is broken at line {line}, character {column}: {found[1]}"
        ) from None
