"""Which cases were decided between two dates."""

import math
from dataclasses import dataclass

import numpy as np

from cfstream.arrays import Bools
from cfstream.monitor.joining.case_table import written_days
from cfstream.monitor.joining.row_columns import AnyRows
from cfstream.monitor.setup.calendar import Calendar, Span


@dataclass(frozen=True, slots=True)
class DecidedWithin:
    span: Span
    days: Calendar

    @classmethod
    def of(cls, zone: str, first: str | None, last: str | None) -> "DecidedWithin":
        days = Calendar("day", zone)
        return cls(Span.of(days, first, last), days)

    def holds(self, rows: AnyRows) -> Bools:
        """A bare date stays on its day in every zone, and a case without a time is outside."""
        times = np.ascontiguousarray(rows["time"])
        days = self.days.numbers(times, written_days(rows))

        def is_before(limit: float) -> Bools:
            if math.isinf(limit):
                return np.full(len(times), limit > 0)
            day = self.days.number(limit)
            is_cut = self.days.start(day) < limit
            before: Bools = (days < day) | ((days == day) & (times < limit) & is_cut)
            return before

        held: Bools = ~np.isnan(times) & is_before(self.span.end) & ~is_before(self.span.start)
        return held
