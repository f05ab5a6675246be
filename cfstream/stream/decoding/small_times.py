"""Times so small that, as seconds, they would fall in the first years after 1970."""

import logging
import time
from dataclasses import dataclass
from typing import Final

import numpy as np

from cfstream.arrays import Bools, Floats
from cfstream.errors import CfstreamError
from cfstream.interfaces import spelt
from cfstream.stream.decoding.column import Column
from cfstream.stream.decoding.numbers import read_numbers
from cfstream.stream.decoding.table import Cells, Faults, is_blank, rows_of, shown

log = logging.getLogger(__name__)

SERIAL_DAY: Final = "a spreadsheet's day number"

_SMALL = 1e8
YEAR_1990 = 631_152_000
_YEAR = 366 * 86400
_TICKS = 6.3e17, 6.45e17


@dataclass(slots=True)
class SmallTimes:
    """Judges the times of one input that has no `time_format`, a batch after another."""

    has_dates: bool = False
    counts_from_zero: bool = False
    has_passed: bool = False

    def judge(self, cells: Cells | Column, seconds: Floats, origin: str, whole: bool) -> Faults:
        """A stream gets one warning. A whole input loses its odd rows, or is refused."""
        if self.counts_from_zero or (self.has_passed and not whole):
            return {}
        least = np.fmin.reduce(seconds, initial=np.inf)
        if least >= _SMALL:
            if not self.has_dates and least < np.inf:
                _doubt_the_epoch(cells[int(np.nanargmin(seconds))], float(least), origin)
            self.has_dates |= bool(YEAR_1990 <= least < np.inf)
            return {}
        numbers = read_numbers(cells, None)[0]
        small = ~np.isnan(numbers) & (np.abs(seconds) < _SMALL)
        dates = np.count_nonzero(np.isnan(numbers) & ~np.isnan(seconds))
        if not small.any():
            self.has_dates |= bool(dates)
            return {}
        epochs = np.count_nonzero(seconds >= YEAR_1990)
        unread = (cells[row] for row in rows_of(np.isnan(numbers) & np.isnan(seconds)))
        if dates or sum(not is_blank(cell) for cell in unread) * 2 > np.count_nonzero(small):
            self.has_dates = True
        # A count from 0 may run on for decades, but it takes small steps on its way.
        starts = bool(0 <= least < 1) and (not epochs or len(np.unique(seconds[small])) > 2)
        # A spreadsheet writes an empty date as 0.
        others = seconds[small & (seconds != 0)]
        if starts and len(others) > 1 and likelier_meaning(others) == SERIAL_DAY:
            starts, small = False, small & (seconds != 0)
        if starts and not self.has_dates:
            self.counts_from_zero = True
            return {}
        self.has_dates |= bool(epochs)
        if whole and self.has_dates:
            cause = f"is a small number among dates, perhaps {SERIAL_DAY}; write all times alike"
            return dict.fromkeys(rows_of(small), cause)
        if not self.has_passed:
            example, likelier = shown(cells[rows_of(small)[0]]), likelier_meaning(seconds[small])
            if whole and likelier:
                raise CfstreamError(
                    f"time {example} may be {likelier} or seconds since 1970; {_remedy()}"
                )
            self.has_passed = True
            log.warning(
                "%s: time %s is read as seconds since 1970, but may be %s; %s",
                *(origin, example, likelier or "a count of days or periods", _remedy()),
            )
        return {}


def _doubt_the_epoch(cell: object, earliest: float, origin: str) -> None:
    """Other systems count from other days, which gives times that no case can have."""
    is_ahead = earliest > time.time() + _YEAR
    if not is_ahead and not _TICKS[0] < earliest * 1e9 < _TICKS[1]:
        return
    number = read_numbers([cell], None)[0][0]
    if _TICKS[0] < number < _TICKS[1]:
        likelier = "It may be .NET's ticks"
    elif is_ahead and not np.isnan(number):
        likelier = 'It may count from 1960, as in SAS and Stata, or need time_format "%Y%m%d%H"'
    else:
        return
    log.warning(
        "%s: time %s is read as a count since 1970, and falls in %d. %s; export times as dates",
        *(origin, shown(cell), time.gmtime(earliest).tm_year, likelier),
    )


def likelier_meaning(numbers: Floats) -> str | None:
    """What nearly all these numbers would be as days or periods of our own time."""

    def within(low: float, high: float, values: Floats = numbers) -> Bools:
        return (values >= low) & (values <= high)

    whole, last_two = numbers % 1 == 0, numbers % 100
    meanings = {
        SERIAL_DAY: within(30_000, 60_000),
        "a count of days, or a year and quarter": within(7_000, 30_000),
        "a year, or a count of weeks": within(1_900, 2_100) | (whole & within(2_100, 3_500)),
        "a count of months or quarters": whole & within(120, 999),
        "a year with its month or week": whole & within(199_001, 209_953) & within(1, 53, last_two),
        "a year with its day": whole & within(1_990_001, 2_099_366) & within(1, 366, numbers % 1e3),
        "a Julian day": within(2_447_000, 2_490_000),
        "a count of days since the year 1": within(726_000, 767_000),
        "a month with its year": within(1, 13) & within(0.1989, 0.21, numbers % 1),
        "a date with a digit for its century": whole
        & within(1_000_101, 1_501_231)
        & within(1, 12, numbers // 100 % 100)
        & within(1, 31, last_two),
        "a date without its marks": whole
        & within(10_101, 31_122_099)
        & (
            (within(1, 12, numbers // 100 % 100) & (numbers < 320_000))
            | within(1990, 2099, numbers % 10_000)
        ),
    }
    return next((name for name, fits in meanings.items() if fits.mean() >= 0.9), None)


def _remedy() -> str:
    return f'set {spelt("time_format")} to "seconds", "excel" or a pattern such as "%Y%m"'
