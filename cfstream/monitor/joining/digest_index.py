"""From a digest to its row's place, by open addressing."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from cfstream.arrays import Digests, Ints

_EMPTY = -1
_LEAST_BITS = 10
_PLACE_BITS = 31
_FEW = 512
_AT_ONCE = np.arange(1, 13)[:, np.newaxis]


class DigestIndex:
    """A slot holds a place and, in the bits that places leave free, a tag cut from its digest.

    The tag spares nearly every look at another case's row, which would be a cache miss.
    """

    def __init__(self, places: int) -> None:
        bits = max(_LEAST_BITS, (4 * places // 3).bit_length())
        self._slots = np.full(1 << bits, _EMPTY, np.int32)
        self._last_slot, self._last_place = (1 << bits) - 1, (1 << min(bits, _PLACE_BITS)) - 1

    @property
    def nbytes(self) -> int:
        return self._slots.nbytes

    def has_room_for(self, places: int) -> bool:
        return 4 * places <= 3 * len(self._slots)

    def find(self, digests: Digests, digests_at: Callable[[Ints], Digests]) -> tuple[Ints, Ints]:
        """Each digest's place or −1, and the slot at which its search ended."""
        bits = digests.view(np.int64)
        slots = bits & self._last_slot
        held = self._search(slots, bits)
        places = np.full(len(digests), _EMPTY)
        if len(tagged := np.flatnonzero(held != _EMPTY)):
            places[tagged] = found = (held.take(tagged) & self._last_place).astype(np.int64)
            tagged = tagged[digests_at(found) != digests.take(tagged)]
        while len(tagged):  # These met another digest with the same tag.
            further = (slots[tagged] + _strides(bits[tagged])) & self._last_slot
            held = self._search(further, bits[tagged])
            slots[tagged] = further
            places[tagged] = np.where(held == _EMPTY, _EMPTY, held & self._last_place)
            tagged = tagged[held != _EMPTY]
            tagged = tagged[digests_at(places[tagged]) != digests[tagged]]
        return places, slots

    def add(self, digests: Digests, first: int, slots: Ints | None = None) -> None:
        """Distinct new digests, whose places rise from `first`. `slots` may come from `find`."""
        bits = digests.view(np.int64)
        slots = bits & self._last_slot if slots is None else slots
        entries = self._tags(bits) | np.arange(first, first + len(bits), dtype=np.int32)
        strides = _strides(bits)
        while len(entries):
            held = self._slots.take(slots)
            # An empty slot is all ones, so this fills only those, and is quicker than `where`.
            # Of several claims to one slot the last stays, and reading back tells who lost.
            self._slots[slots] = held ^ (held >> 31 & ~entries)
            lost = (self._slots.take(slots) != entries).nonzero()[0]
            entries, strides = entries.take(lost), strides.take(lost)
            slots = (slots.take(lost) + strides) & self._last_slot

    def _search(self, slots: Ints, bits: Ints) -> NDArray[np.int32]:
        """Move each slot on until it is empty or has the digest's tag, and give what it holds."""
        held, tags = self._slots.take(slots), self._tags(bits)
        # An empty slot is negative, and stays so.
        asking = (held ^ tags > self._last_place).nonzero()[0]
        slot, tags, strides = slots.take(asking), tags.take(asking), _strides(bits.take(asking))
        while len(asking):
            if len(asking) > _FEW:
                slot = (slot + strides) & self._last_slot
            else:  # A round now costs more than its probes do, so it makes many.
                ahead = (slot + _AT_ONCE * strides) & self._last_slot
                ends = self._slots.take(ahead) ^ tags <= self._last_place
                ends[-1] = True
                slot = (slot + (ends.argmax(axis=0) + 1) * strides) & self._last_slot
            slots[asking], held[asking] = slot, (found := self._slots.take(slot))
            on = (found ^ tags > self._last_place).nonzero()[0]
            asking, slot = asking.take(on), slot.take(on)
            tags, strides = tags.take(on), strides.take(on)
        return held

    def _tags(self, bits: Ints) -> NDArray[np.int32]:
        return (bits >> 33).astype(np.int32) & ((1 << _PLACE_BITS) - 1 - self._last_place)


def _strides(bits: Ints) -> Ints:
    """Odd, so that they reach every slot, and from other bits than the first slot."""
    return bits >> 32 | 1
