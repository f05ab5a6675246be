"""Arrays as bytes with their own layout: in the state directory, the topics and pickles."""

from typing import Any, Final

import msgspec
import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr
from numpy.typing import NDArray

_FORMAT_1_ROW: Final = np.dtype(
    [
        ("digest", "<u8"),
        *((name, "<f8") for name in ("score", "time", "label_time", "propensity")),
        *((name, "<u4") for name in ("segment", "run")),
        *((name, "<u2") for name in ("period", "flags")),
        *((name, "i1") for name in ("explored", "accepted", "label")),
        ("spare", "u1"),
    ]
)


class PackedArray(msgspec.Struct, frozen=True, array_like=True):
    """An array with its own layout, so that a later release can still read it."""

    layout: Any
    data: memoryview

    @classmethod
    def of(cls, array: NDArray[Any]) -> "PackedArray":
        return cls(dtype_to_descr(array.dtype), np.ascontiguousarray(array).view(np.uint8).data)

    def unpack(self) -> NDArray[Any]:
        return np.frombuffer(self.data, descr_to_dtype(self.layout))


def rows_to_bytes(rows: NDArray[np.void]) -> bytes:
    return msgspec.msgpack.encode(PackedArray.of(rows))


def rows_from_bytes(data: bytes, version: int) -> NDArray[np.void]:
    """In the layout in which they were saved. Topics and pickles of format 1 hold bare rows."""
    if version == 1:
        return np.frombuffer(data, _FORMAT_1_ROW)
    return msgspec.msgpack.decode(data, type=PackedArray).unpack()
