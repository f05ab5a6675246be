"""The flags by which messages from the other packages name settings. See `interfaces`."""

from typing import Final

from cfstream.interfaces import CONFIG

_INPUT = ("decimal", "encoding", "date_order", "time_format", "time_zone")
_PLAIN = ("as_of", "cohort", "gain", "loss", "per_case")
_SIMULATION = ("baseline_size", "arrivals", "looks", "runs", "seed")


def flag(setting: str) -> str:
    return "--tier" if setting == "tiers" else "--" + setting.replace("_", "-")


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
