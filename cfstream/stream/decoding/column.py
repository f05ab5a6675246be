"""Cells that stay in their reader's own arrays for as long as they can."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain
from typing import Any, Literal, NamedTuple

from cfstream.arrays import Digests, Floats, Ints

_FIRST_CELLS = 16


class Moments(NamedTuple):
    seconds: Floats
    """Since 1970, or NaN."""
    kind: Literal["utc", "local", "date"]


class Column(ABC, Sequence[Any]):
    """Each conversion gives just what the list of cells would, or None to leave it to the list."""

    @abstractmethod
    def cells(self, rows: slice) -> list[Any]: ...

    @abstractmethod
    def numbers(self) -> Floats | None:
        """If each cell is a finite number or empty, which gives NaN."""

    @abstractmethod
    def digests(self) -> Digests | None: ...

    @abstractmethod
    def moments(self) -> Moments | None:
        """If the column's type is a date or a time."""

    @abstractmethod
    def lines(self) -> bytes | None:
        """If the cells are text in ASCII: each, with a line end after it."""

    @abstractmethod
    def distinct(self) -> tuple[list[Any], Ints] | None:
        """The different cells, and which of them each row has."""

    @cached_property
    def listed(self) -> list[Any]:
        return self.cells(slice(None))

    def __getitem__(self, at: Any) -> Any:
        return self.cells(at) if isinstance(at, slice) else self.listed[at]

    def __iter__(self) -> Iterator[Any]:
        """A look at the first cells costs nothing for the rest."""
        parts = (slice(_FIRST_CELLS), slice(_FIRST_CELLS, None))
        return chain.from_iterable(map(self.cells, parts))


def as_list(cells: list[Any] | Column) -> list[Any]:
    return cells.listed if isinstance(cells, Column) else cells
