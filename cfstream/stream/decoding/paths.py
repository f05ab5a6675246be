"""Finding the wanted fields among an input's own names, nested or not."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from cfstream.stream.formats import name_key

Path: TypeAlias = tuple[str, ...]


class Wanted:
    """The name "a.b" is the key "a.b", or the key "b" within "a". Outer keys match loosely."""

    def __init__(self, names: Mapping[str, Sequence[str]]) -> None:
        self._order = list(names)
        self._first_keys: list[str] = []
        self._under: dict[str, list[tuple[str, int, str, Path]]] = {}
        for key, spellings in names.items():
            for rank, name in enumerate(spellings):
                for first, *rest in dict.fromkeys([(name,), tuple(name.split("."))]):
                    self._first_keys.append(first)
                    found = (key, rank, first, tuple(rest))
                    self._under.setdefault(name_key(first), []).append(found)

    def first_keys(self) -> Sequence[str]:
        """The outer keys, as the settings spell them."""
        return self._first_keys

    def under(self, outer: str) -> bool:
        """Whether a wanted field lies at or within this key."""
        return name_key(outer) in self._under

    def among(self, outer_keys: Iterable[str]) -> dict[str, list[Path]]:
        """For each column that these keys can give, its paths, the best first."""
        found = sorted(
            (self._order.index(key), rank, outer != spelled, (outer, *rest))
            for outer in outer_keys
            for key, rank, spelled, rest in self._under.get(name_key(outer), ())
        )
        paths: dict[str, list[Path]] = {}
        for index, _, _, path in found:
            paths.setdefault(self._order[index], []).append(path)
        return paths


def dig(value: Any, path: Path) -> Any:
    """What lies at the path, or None. A number picks from a list, counting from 0."""
    for step in path:
        if isinstance(value, Mapping):
            value = value.get(step)
        elif (
            isinstance(value, list | tuple | np.ndarray)
            and step.isdecimal()
            and int(step) < len(value)
        ):
            value = value[int(step)]
        else:
            return None
    return value
