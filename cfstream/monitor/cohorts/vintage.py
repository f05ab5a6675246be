"""The share of a cohort's accepted cases that had been reported bad by each age."""

from collections.abc import Iterable, Sequence

import numpy as np

from cfstream.arrays import Ints
from cfstream.bounds.cohort.figure import Figure
from cfstream.monitor.cohorts.reading import TablesToRead, meaning_of, split_keys
from cfstream.monitor.cohorts.records import Vintage, VintagePoint
from cfstream.monitor.counting.cohorts import tables
from cfstream.monitor.counting.cohorts.ages import AGES, NO_AGE, days_of
from cfstream.monitor.counting.cohorts.kinds import NO_ID, Answer
from cfstream.monitor.counting.cohorts.tables import Tables
from cfstream.times import DAY


def ages_to_show(cohorts: Iterable[Tables], retention: float | None) -> Ints:
    """As far as any case has gone bad. No outcome reaches a case that retention has closed."""
    slots = (
        int(split_keys(kept.by_name[name][0])[1].max())
        for kept in cohorts
        for name in kept.names(tables.CASES, tables.AGES)
    )
    ages: Ints = AGES[: max(slots, default=NO_AGE)]
    return ages if retention is None else ages[ages * DAY <= retention]


def vintage(parts: Sequence[TablesToRead], ages: Ints, bad: int, as_of: float) -> Vintage | None:
    """None without an accepted case, or an age to show."""
    found = [
        (*split_keys(keys), count, keys & 3 == bad, keys & NO_ID != 0, meaning_of(part, keys))
        for part in parts
        for name in part.tables.names(tables.CASES, tables.AGES)
        for keys, count in [part.tables.by_name[name]]
    ]
    if not (found and len(ages) and np.isfinite(as_of)):
        return None
    day, slot, count, said_bad, no_id, meaning = map(np.concatenate, zip(*found, strict=True))
    count = count * (meaning["booked"] == Answer.YES)
    if not (size := int(count.sum())):
        return None
    # Bad at an age that nothing tells, or with no id by which a report could find it.
    untimed = (slot == NO_AGE) & (said_bad | (meaning["label"] == bad) | (no_id & meaning["lost"]))
    # A case is taken to be as young as the last of its day.
    whole_days = int(days_of(np.array([as_of]))[0]) - day - 1
    never, points = int(count[untimed].sum()), []
    for last_slot, age in enumerate(ages.tolist(), 1):
        reached, gone = whole_days >= age, (slot != NO_AGE) & (slot <= last_slot)
        if not (old_enough := int(count[reached].sum())):
            break
        least, may_yet = count[gone].sum(), count[untimed | (~reached & (slot == NO_AGE))].sum()
        so_far = count[gone & reached].sum() / old_enough
        share = Figure.within(
            least / size, (least + may_yet) / size, so_far, never / size / 2, so_far
        )
        points.append(VintagePoint(days=age, reached=old_enough, bad_rate=share))
    return Vintage(cases=size, untimed=never, points=tuple(points))
