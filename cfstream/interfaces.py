"""How a message names a setting: in the words of the interface that its reader is using.

A message calls `spelt` as it is written, so no finished text is ever searched or rewritten.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Final

CONFIG: Final = {
    "field": '{} = "NAME" in [input.fields]',
    "no_id": 'id = "" in [input.fields]',
    "labels": "[input.labels]",
    "file_label": "declare their label with input.file_label in its [[source]]",
    "per_case": "per_amount = false",
    "exports": "The JSON and the CSV of /api/v1/cohorts",
    "a_zone": 'time_zone, such as "UTC" or "Europe/Berlin"',
    "show": "",
}
"""A setting that an interface does not list goes by its own name. `cli` has the flags."""

PYTHON: Final = CONFIG | {
    "field": 'fields={{"{}": NAME}}',
    "no_id": 'fields={{"id": ""}}',
    "labels": "labels={{1: …, 0: …}}",
    "file_label": "read it as a frame and add a column of labels",
    "a_zone": (
        'time_zone="UTC" or another, or give it one as datetime\'s tzinfo or '
        "pandas's tz_localize does"
    ),
    "per_case": "per_amount=False",
    "exports": "to_pandas() and to_polars()",
}

# A new thread starts with the default, which is right for all of the daemon's.
_IN_USE: ContextVar[Mapping[str, str]] = ContextVar("interface", default=CONFIG)


@contextmanager
def using(interface: Mapping[str, str]) -> Iterator[None]:
    token = _IN_USE.set(interface)
    try:
        yield
    finally:
        _IN_USE.reset(token)


def spelt(setting: str, *values: object) -> str:
    return _IN_USE.get().get(setting, setting).format(*values)
