"""The text of a config or a secret, however an editor saved it."""

import codecs
from pathlib import Path
from typing import Final

from cfstream.errors import CfstreamError

MAX_BYTES: Final = 2**20


def decode_text(path: Path) -> str:
    """A small text file in UTF-8 or UTF-16."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise CfstreamError(f"{path}: {error.strerror}") from None
    if len(data) > MAX_BYTES:
        raise CfstreamError(f"{path} is larger than the limit of {MAX_BYTES // 2**20} MiB")
    try:
        return data.decode(_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise CfstreamError(f"{path} line {line} is not UTF-8: save the file as UTF-8") from None


def _encoding(data: bytes) -> str:
    if data.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if b"\0" in data[:2]:
        return "utf-16-be" if data[0] == 0 else "utf-16-le"
    return "utf-8-sig"
