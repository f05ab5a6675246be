"""A cohort for a place that takes only so many bytes."""

from itertools import accumulate

import msgspec
from msgspec.structs import replace

from cfstream.monitor.cohorts.records import Cohort

_NOTE = (
    "To fit this record, its segments have no bands or labels, and the {:,} smallest are left "
    "out. GET /api/v1/cohorts has them all."
)


def shortened(cohort: Cohort, room: int) -> Cohort:
    """Segments give way until its JSON fits. The cohort's own figures always stay."""
    if not cohort.segments or _size(cohort) <= room:
        return cohort
    segments = [replace(segment, bands=(), labels={}) for segment in cohort.segments]
    room -= _size(replace(cohort, segments=(), notes=(*cohort.notes, _NOTE.format(len(segments)))))
    largest = sorted(range(len(segments)), key=lambda place: -segments[place].cases.all)
    totals = accumulate(_size(segments[place]) + len(",") for place in largest)
    kept = sorted(largest[: sum(total <= room for total in totals)])
    note = _NOTE.format(len(segments) - len(kept))
    return replace(
        cohort, segments=tuple(segments[place] for place in kept), notes=(*cohort.notes, note)
    )


def _size(record: msgspec.Struct) -> int:
    return len(msgspec.json.encode(record))
