"""Ids as 64-bit digests, so that state never holds the ids themselves."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from decimal import Decimal
from numbers import Integral
from typing import Any
from uuid import UUID

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from cfstream.arrays import Digests, Ints
from cfstream.errors import CfstreamError
from cfstream.events.batch import NO_ID
from cfstream.events.xxh3 import xxh3_64

_EMPTY = xxh3_64_intdigest(b"")
_MOST_DIGITS = 100


def id_text(id: object) -> str:
    """The one spelling of an id: 42, 42.0 and "42" give "42", and None gives "".

    >>> id_text(42), id_text("042")
    ('42', '042')
    """
    if id is None:
        return ""
    if isinstance(id, str | UUID):
        return str(id)
    if isinstance(id, Integral) and not isinstance(id, bool):
        return str(int(id))
    if isinstance(id, float | np.floating) and id.is_integer():
        if abs(int(id)) >= 2 ** (np.finfo(type(id)).nmant + 1):
            raise CfstreamError("id is a float so large that it has lost digits; send it as text")
        return str(int(id))
    if isinstance(id, Decimal) and id.is_finite() and id.adjusted() < _MOST_DIGITS:
        if id == id.to_integral_value():
            return str(int(id))
    elif isinstance(id, bytes | bytearray | memoryview):
        return _binary_text(bytes(id))
    raise CfstreamError("id is neither text nor a whole number")


def _binary_text(id: bytes) -> str:
    """As the same id would be exported to a text file."""
    with suppress(UnicodeDecodeError):
        if (text := id.decode()).isprintable():
            return text
    return str(UUID(bytes=id)) if len(id) == 16 else id.hex()


def digest_ids(ids: Iterable[object]) -> Digests:
    """XXH3-64 of each id's text in UTF-8; NO_ID for None and "". Saved state depends on this."""
    listed: Sequence[Any] = ids if isinstance(ids, list) else list(ids)
    try:
        return _digest(map(str.encode, listed), len(listed))
    except (TypeError, UnicodeEncodeError):
        texts = [
            id if type(id) is str else str(id) if type(id) is int else id_text(id) for id in listed
        ]
    try:
        return _digest(map(str.encode, texts), len(texts))
    except UnicodeEncodeError:
        return _digest((text.encode(errors="surrogatepass") for text in texts), len(texts))


def digest_texts(data: NDArray[np.uint8], offsets: Ints) -> Digests:
    """`digest_ids` for the texts in UTF-8 that lie between each offset and the next."""
    return _with_no_id(xxh3_64(data, offsets))


def _digest(encoded: Iterable[bytes], count: int) -> Digests:
    return _with_no_id(np.fromiter(map(xxh3_64_intdigest, encoded), np.uint64, count))


def _with_no_id(digests: Digests) -> Digests:
    digests[digests == NO_ID] = 1
    digests[digests == _EMPTY] = NO_ID
    return digests
