"""The text of a config, a policy or a secret, however an editor saved it."""

from pathlib import Path
from typing import Final

from cfstream.errors import CfstreamError, placed
from cfstream.stream.decoding.lines import Text

MAX_BYTES: Final = 2**20


def decode_text(path: Path) -> str:
    """A small text file in UTF-8 or UTF-16."""
    with placed(path), path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise CfstreamError(f"{path} is larger than the limit of {MAX_BYTES // 2**20} MiB")
    text = Text.of(data, None)
    try:
        return data[text.start :].decode(text.encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, text.start + error.start) + 1
        raise CfstreamError(f"{path} line {line} is not UTF-8: save the file as UTF-8") from None
