"""Rows as one array for each field, since numpy is many times slower on a field of whole rows."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from cfstream.arrays import Bools, Ints


class RowColumns:
    """A column is fetched on first use, so its source must not change while this is in use."""

    __slots__ = ("_columns", "_count", "_fetch", "dtype")

    def __init__(
        self, dtype: np.dtype[np.void], count: int, fetch: Callable[[str], NDArray[Any]]
    ) -> None:
        self.dtype, self._count, self._fetch = dtype, count, fetch
        self._columns: dict[str, NDArray[Any]] = {}

    @classmethod
    def of(cls, rows: "AnyRows") -> "RowColumns":
        if isinstance(rows, RowColumns):
            return rows
        return cls(rows.dtype, len(rows), lambda name: np.ascontiguousarray(rows[name]))

    @property
    def names(self) -> list[str]:
        return [name for name in self.dtype.names or () if name != "padding"]

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, name: str) -> NDArray[Any]:
        if (column := self._columns.get(name)) is None:
            column = self._columns[name] = self._fetch(name)
        return column

    def __setitem__(self, name: str, column: NDArray[Any]) -> None:
        self._columns[name] = np.asarray(column, self.dtype[name])

    def only(self, which: Ints | Bools) -> "RowColumns":
        """A mask that leaves none out gives these very columns."""
        if which.dtype == np.bool_:
            if which.all():
                return self
            which = np.flatnonzero(which)
        return RowColumns(self.dtype, len(which), lambda name: self[name].take(which))

    def having(self, **columns: NDArray[Any]) -> "RowColumns":
        """It shares the other columns with this."""
        changed = RowColumns(self.dtype, self._count, self.__getitem__)
        for name, column in columns.items():
            changed[name] = column
        return changed

    def packed(self) -> NDArray[np.void]:
        rows = np.zeros(self._count, self.dtype)
        for name in self.names:
            rows[name] = self[name]
        return rows


AnyRows: TypeAlias = NDArray[np.void] | RowColumns
