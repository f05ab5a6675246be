"""Recognising a CSV header, and with it the separator."""

import csv
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Final

from cfstream.errors import CfstreamError
from cfstream.stream.decoding.table import ATTRIBUTE, shown
from cfstream.stream.formats import name_key

SEPARATORS: Final = ("\t", ",", ";", "|")


@dataclass(frozen=True, slots=True)
class Header:
    separator: str
    names: Sequence[str]
    positions: Mapping[str, Sequence[int]]
    """Where each wanted column is; several places if a field has several names."""

    @classmethod
    def find(
        cls, line: str, wanted: Mapping[str, Sequence[str]], separator: str | None
    ) -> "Header | None":
        """The header that this line is, if it names a score, or else an id and a label.

        A list of ids, in which no score is wanted, needs no label.
        """
        splits = [
            (mark, split_line(line, mark)) for mark in ([separator] if separator else SEPARATORS)
        ]
        for mark, names in sorted(splits, key=lambda split: -len(split[1])):
            if names:
                names[0] = names[0].removeprefix("# ")  # As numpy writes a header.
            keys = set(map(name_key, names))
            has = {key for key, spellings in wanted.items() if keys & set(map(name_key, spellings))}
            if "score" in has or {"id", "label"} <= has or ("id" in has and "score" not in wanted):
                return cls.of(mark, names, wanted)
        return None

    @classmethod
    def of(
        cls, separator: str, names: Sequence[str], wanted: Mapping[str, Sequence[str]]
    ) -> "Header":
        positions = {
            key: [at for name in spellings for at in _position(names, name, key)]
            for key, spellings in wanted.items()
        }
        return cls(separator, names, {key: found for key, found in positions.items() if found})


def split_line(line: str, separator: str) -> list[str]:
    try:
        cells = next(csv.reader([line.strip("\r")], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return []
    return [cell.strip() for cell in cells]


def _position(names: Sequence[str], wanted: str, key: str) -> list[int]:
    exact = [at for at, name in enumerate(names) if name == wanted]
    found = exact or [at for at, name in enumerate(names) if name_key(name) == name_key(wanted)]
    if len(found) > 1:
        raise CfstreamError(
            f"columns {found[0] + 1} and {found[1] + 1} are both named {shown(wanted)}; "
            f"rename the one that is not the {key.removeprefix(ATTRIBUTE)}"
        )
    return found
