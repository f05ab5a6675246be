"""Records' values as batches: JSON, or Avro where there is a schema registry."""

import importlib.util
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import Final

import numpy as np

from cfstream.arrays import Ints
from cfstream.errors import CfstreamError
from cfstream.events.batch import Batch, Rejection
from cfstream.stream.decoding import JsonDecoder
from cfstream.stream.formats import InputFormat
from cfstream.stream.kafka.records import Records
from cfstream.stream.kafka.settings import RegistrySettings

_NEEDS_A_REGISTRY: Final = "it looks like Avro, but the source has no schema_registry"


class ValueDecoder:
    def __init__(
        self,
        registry: RegistrySettings | None,
        input_format: InputFormat,
        attributes: frozenset[str],
    ) -> None:
        self._events = JsonDecoder(input_format, attributes)
        self._avro = None
        if registry is not None:
            if not importlib.util.find_spec("fastavro"):
                raise CfstreamError('schema_registry needs: pip install "cfstream[avro]"')
            from cfstream.stream.kafka.avro import AvroReader

            self._avro = AvroReader(registry)

    def decode(self, records: Records) -> list[tuple[Batch, int]]:
        """Batches in order, each with the offset at which to resume after it."""
        origin = f"{records.partition} offset"
        *pieces, (last, next_offset) = self._pieces(self._framed(records), origin)
        unread = [Rejection(f"{origin} {at}", why) for at, why in records.unreadable.items()]
        return [*pieces, (replace(last, rejections=[*last.rejections, *unread]), next_offset)]

    def _framed(self, records: Records) -> Records:
        """With each schema id that came in a header put before its value."""
        if self._avro is None or not (headers := records.schema_headers):
            return records
        values = [
            self._avro.framed(value, headers[offset]) if offset in headers else value
            for offset, value in zip(records.offsets.tolist(), records.values, strict=True)
        ]
        return replace(records, values=values)

    def _pieces(self, records: Records, origin: str) -> list[tuple[Batch, int]]:
        if not records.values:
            return [(Batch.of(np.empty(0)), records.next_offset)]
        if self._avro is None:
            batch = self._events.values(records.values, origin, records.offsets)
            if len(batch) or not any(map(_is_avro, records.values)):
                return [(batch, records.next_offset)]
        pieces = []
        start = 0
        for is_avro, run in groupby(records.values, _is_avro):
            values = list(run)
            offsets = records.offsets[start : start + len(values)]
            start += len(values)
            decode = self._avro_values if is_avro else self._events.values
            next_offset = offsets[-1] + 1 if start < len(records.values) else records.next_offset
            pieces.append((decode(values, origin, offsets), int(next_offset)))
        return pieces

    def _avro_values(self, values: Sequence[bytes], origin: str, offsets: Ints) -> Batch:
        read = [self._avro.read(value) if self._avro else _NEEDS_A_REGISTRY for value in values]
        rejections = [
            Rejection(f"{origin} {offset}", cause)
            for offset, cause in zip(offsets, read, strict=True)
            if isinstance(cause, str)
        ]
        readable = [not isinstance(record, str) for record in read]
        records = [record for record in read if not isinstance(record, str)]
        batch = self._events.records(records, origin, offsets[readable])
        return replace(batch, rejections=[*batch.rejections, *rejections])


def _is_avro(value: bytes) -> bool:
    """The registry's framing starts with a byte of 0 or 1, which JSON never does."""
    return value.startswith((b"\0", b"\1"))
