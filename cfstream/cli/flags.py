"""What all flags share, and the flags by which other packages' messages name settings."""

from collections.abc import Callable
from functools import reduce
from pathlib import Path
from typing import Any, Final

import click

from cfstream.errors import CfstreamError
from cfstream.interfaces import CONFIG

_INPUT = ("decimal", "encoding", "date_order", "time_format", "time_zone")
_PLAIN = ("as_of", "cohort", "gain", "loss", "per_case")
_SIMULATION = ("baseline_size", "arrivals", "looks", "runs", "seed")


PATH: Final = click.Path(path_type=Path)
config_option = click.option("--config", required=True, type=PATH, help="The TOML config file.")


def flag(setting: str) -> str:
    return "--tier" if setting == "tiers" else "--" + setting.replace("_", "-")


def together(*options: Callable[..., Any]) -> Callable[..., Any]:
    return lambda command: reduce(lambda inner, option: option(inner), options[::-1], command)


def parsed(parse: Callable[[Any], object], example: str = "") -> Callable[..., object]:
    """A flag's callback. Where `parse` fails without saying why, the message gives the example."""

    def callback(_context: object, _option: object, given: Any) -> object:
        try:
            return None if given is None else parse(given)
        except CfstreamError as error:
            raise click.BadParameter(str(error)) from None
        except ValueError:
            raise click.BadParameter(f"write it like {example}") from None

    return callback


FLAGS: Final = CONFIG | {
    **{key: f"{key} ({flag(key)})" for key in _INPUT},
    **{key: flag(key) for key in (*_PLAIN, *_SIMULATION)},
    "field": "--field {}=NAME",
    "no_id": '--field id=""',
    "labels": "[input.labels] (--label-value)",
    "true_values": "true_values (--true-value)",
    "false_values": "false_values (--false-value)",
    "a_zone": 'time_zone (--time-zone), such as "UTC" or "Europe/Berlin"',
    "no_score": "no_score (--no-score {})",
    "file_label": (
        "declare their label: --file-label FILE=LABEL, or input.file_label in its [[source]]"
    ),
    "exports": "--csv and --json",
    "show": "--show {} prints one cohort in full. ",
}

BESIDE_CONFIG: Final = FLAGS | {
    "field": '--field {0}=NAME, or {0} = "NAME" in [input.fields]',
    "gain": "gain",
    "loss": "loss in the config",
}
"""With --config, whose monitors take no flags."""
