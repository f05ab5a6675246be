"""From a config file to plain tables."""

import datetime
import re
import tomllib
from pathlib import Path
from typing import Any, Final

from cfstream.errors import CfstreamError
from cfstream.stream.small_files import decode_text

_MAX_DEPTH: Final = 16

_HINTS: Final = {
    r"[“”‘’]": "Use straight quotes.",
    r"[\u00a0\u200b]": "The line holds an invisible space: type it again.",
    r'"[^"]*\\': "Put a path with backslashes in 'single quotes'.",
    r"=\s*-?\d+,\d+\s*(#|$)": "Write decimals with a point.",
    r"=\s*-?\.\d": "Write a 0 before the decimal point.",
    r"=\s*(True|False|TRUE|FALSE)\b": "Write true and false in lower case.",
    r"=\s*(?!true\b|false\b)\d*[A-Za-z/]": "Put text in quotes.",
    r"^\s*[\w-]+:\s": "This is TOML, not YAML: write key = value.",
}


def read_document(path: Path) -> dict[str, Any]:
    """TOML's dates become ISO text."""
    text = decode_text(path).replace("\r\n", "\n").replace("\r", "\n")
    try:
        document: dict[str, Any] = _plain(tomllib.loads(text), depth=0)
    except tomllib.TOMLDecodeError as error:
        raise CfstreamError(f"{path} is not valid TOML: {error}.{_hint(text, error)}") from None
    except RecursionError:
        raise CfstreamError(f"{path} nests more than {_MAX_DEPTH} levels deep") from None
    except ValueError:
        raise CfstreamError(f"{path} holds a number with too many digits") from None
    return document


def _plain(value: Any, depth: int) -> Any:
    if depth > _MAX_DEPTH:
        raise RecursionError
    if isinstance(value, dict):
        return {key: _plain(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item, depth + 1) for item in value]
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    return value


def _hint(text: str, error: tomllib.TOMLDecodeError) -> str:
    """The line itself stays out of the message, since it may hold a secret."""
    number = re.search(r"at line (\d+)", str(error))
    line = text.split("\n")[int(number[1]) - 1 if number else -1][:1000]
    return next((f" {hint}" for pattern, hint in _HINTS.items() if re.search(pattern, line)), "")
