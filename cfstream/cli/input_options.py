"""The flags that say how input is spelled. Each is also a key of the config's `[input]` table."""

import functools
from collections.abc import Callable, Collection, Sequence
from typing import Any, Final

import click
import msgspec

from cfstream.cli.flags import parsed, together
from cfstream.errors import CfstreamError
from cfstream.stream.decoding.numbers import readings
from cfstream.stream.formats import FIELDS, TIME_FORMATS, InputFormat


class _Number(click.types.FloatParamType):
    def convert(self, value: Any, param: Any, ctx: Any) -> Any:
        if isinstance(value, str) and value.endswith("%") and "." in (found := readings(value)):
            return found["."]
        return super().convert(value, param, ctx)


NUMBER: Final = _Number()
"""A flag's number, which may be written 12.5% as in a file."""


def _pairs(keys: Collection[str], example: str) -> Callable[..., object]:
    def parse(given: Sequence[str]) -> dict[str, list[str]]:
        grouped: dict[str, list[str]] = {}
        for key, value in (pair.split("=", 1) for pair in given):
            grouped.setdefault(key.strip().lower(), []).append(value)
        if not grouped.keys() <= set(keys):
            raise ValueError
        return grouped

    return parsed(parse, f"{example}, with one of {', '.join(keys)} before the =")


_OPTIONS = together(
    click.option(
        "--field",
        "fields",
        multiple=True,
        metavar="FIELD=NAME",
        callback=_pairs(FIELDS, 'score="Risk score"'),
        help="A field's name in your input, such as score=model.risk. Repeat for more.",
    ),
    click.option(
        "--label-value",
        "labels",
        multiple=True,
        metavar="LABEL=VALUE",
        callback=_pairs(("1", "0", "unknown"), '1="Fully Paid"'),
        help='Your word for label 1, 0 or unknown, such as 1="Fully Paid". Repeat for more.',
    ),
    click.option(
        "--true-value",
        "true_values",
        multiple=True,
        help="Your word for true in accepted, explored or eligible, such as Approved.",
    ),
    click.option("--false-value", "false_values", multiple=True, help="Your word for false."),
    click.option(
        "--no-score",
        type=float,
        multiple=True,
        metavar="CODE",
        help="A number that means no score, such as 9999. Such cases are left out.",
    ),
    click.option("--separator", help='The character between CSV cells, or "tab".'),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
    click.option("--encoding", help="The text encoding, if not Unicode or Windows-1252."),
    click.option(
        "--date-order",
        type=click.Choice(["dmy", "mdy", "ymd"], case_sensitive=False),
        help="How to read a date such as 03/04/2026.",
    ),
    click.option(
        "--time-format", help=f"A pattern such as %Y%m%d, or one of {', '.join(TIME_FORMATS)}."
    ),
    click.option("--time-zone", help="The zone of times that have none, such as Europe/Berlin."),
)


def input_options(command: Callable[..., Any]) -> Any:
    """Add the flags to a command, which gets them as `input_format: InputFormat`."""

    @functools.wraps(command)
    def with_format(*args: Any, **options: Any) -> Any:
        given = {
            key: options.pop(key) for key in InputFormat.__struct_fields__ if key != "file_label"
        }
        try:
            input_format = msgspec.convert(given, InputFormat)
        except (msgspec.ValidationError, CfstreamError) as error:
            raise click.UsageError(str(error).partition(" - at `$")[0]) from error
        return command(*args, input_format=input_format, **options)

    return _OPTIONS(with_format)
