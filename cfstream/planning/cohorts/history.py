"""The recent cohorts that a plan starts from, as flat groups of cases."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cfstream.arrays import Floats, Ints
from cfstream.bounds.cohort.cases import UNKNOWN
from cfstream.errors import CfstreamError
from cfstream.monitor.cohorts.money import Valued
from cfstream.monitor.cohorts.reading import CohortCases, TablesToRead, read, sum_of
from cfstream.monitor.cohorts.source import CohortSource
from cfstream.monitor.cohorts.spend import middles
from cfstream.monitor.counting.cohorts import tables
from cfstream.monitor.counting.cohorts.kinds import Declared
from cfstream.monitor.counting.cohorts.tables import Tables
from cfstream.monitor.setup.calendar import UNDATED, Calendar
from cfstream.monitor.setup.oriented_policy import facing_label
from cfstream.times import UNITS

_FEWEST_COHORTS, _MOST_COHORTS, _ENOUGH_CASES = 6, 36, 10_000
_RECENT_SIZES = 3
_MOST_WEIGHT = 2
"""Of one cohort's cases, beside those of a usual recent one."""
_FALSE_ALARM = 1e-6
_FAR = 1e-9


class PastCases(NamedTuple):
    """In the user's own scores."""

    score: Floats
    rival: Floats
    """The challenger's score, or 0."""
    doubling: Floats
    """Where its amounts' doubling starts. NaN without an amount."""
    amount: Floats
    cases: Floats
    bad: Floats
    good: Floats
    """These two count only the labels that the threshold or the coin brought."""
    age: Ints

    @classmethod
    def joined(cls, parts: Sequence["PastCases"]) -> "PastCases":
        return cls._make(map(np.concatenate, zip(*parts, strict=True)))


@dataclass(frozen=True)
class History:
    source: CohortSource
    calendar: Calendar
    recent: list[int]
    labelled: list[int]
    """The latest cohorts whose outcomes are in, or else the recent ones."""
    mature: bool

    @classmethod
    def of(cls, source: CohortSource) -> "History":
        if (counts := source.counts) is None:
            raise CfstreamError('this plan needs cohorts, but cohort is "none"')
        calendar, wait = counts.calendar, source.settings.maturity_seconds or 0
        begun = sorted(
            n for n in counts.tables if n != UNDATED and calendar.start(n) <= source.as_of
        )
        begun = begun or sorted(counts.tables)
        final = [n for n in begun if n == UNDATED or calendar.start(n + 1) + wait <= source.as_of]
        if not begun and source.spec.baseline is None:
            raise CfstreamError(
                "there is nothing to plan from yet: give event files or a baseline, or wait until "
                "the monitor has cases"
            )

        def latest(numbers: list[int]) -> list[int]:
            sizes = np.cumsum([_size(source, n) for n in numbers[::-1][:_MOST_COHORTS]])
            enough = int(np.searchsorted(sizes, _ENOUGH_CASES)) + 1
            return numbers[-min(max(enough, _FEWEST_COHORTS), _MOST_COHORTS) :]

        # Without a wait, the open cohort's labels are as good as any.
        labelled = latest(final if wait and final else begun)
        return cls(source, calendar, latest(begun), labelled, bool(final or not wait))

    @property
    def names(self) -> list[str]:
        return [self.calendar.name(number) for number in self.recent if number != UNDATED]

    @cached_property
    def by_amount(self) -> bool:
        """Whether declined cases have amounts, and so can be explored by them."""
        parts = [self._part(number) for number in self.recent]
        if not parts:
            baseline = self.source.spec.baseline
            return baseline is not None and baseline.amount is not None
        if not sum_of(parts, tables.CASES, tables.AMOUNTS):
            return False
        return Valued.by_amount(read(parts, tables.AMOUNTS), read(parts), _FALSE_ALARM).declined

    @cached_property
    def mean_amount(self) -> float | None:
        """Of the cases that have one, or else of the baseline's."""
        cases = read([self._part(number) for number in self.recent], tables.AMOUNTS).cases
        if cases.size.any() and cases.value is not None:
            return float(cases.size.sum() / cases.count[cases.value > 0].sum())
        baseline = self.source.spec.baseline
        if baseline is None or baseline.amount is None or np.isnan(baseline.amount).all():
            return None
        return float(np.nanmean(baseline.amount))

    @cached_property
    def lost(self) -> float:
        """The usual share of the labels owed that have not come by maturity."""
        shares = []
        for number in self.labelled if self.mature else ():
            cohort = read([self._part(number)])
            count = cohort.cases.count
            # Where no coin is logged, a declined case without a label most likely owed none.
            owing = (cohort.meaning["pending"] | cohort.meaning["lost"]) & ~cohort.meaning["unsure"]
            missing = count[owing].sum()
            if owed := missing + count[cohort.cases.represents].sum():
                shares.append(missing / owed)
        return float(np.quantile(shares, 0.5, method="lower")) if shares else 0.0

    def unordered(self, *, challenger: bool) -> list[tuple[Floats, Floats]]:
        """For each score, its cells that hide their cases' order: their scores, and shares."""
        cohort = read(
            list(map(self._part, self.recent)), tables.CHALLENGER if challenger else tables.ALL
        )
        found = []
        for cases in filter(None, (cohort.by_champion, cohort.cases)):
            shares = cases.by_cell(cases.count) / max(cases.count.sum(), 1)
            found.append((cases.first[cases.is_gap], shares[cases.is_gap]))
        return found

    def size(self, per_day: float | None) -> tuple[float, float]:
        """The next cohort's cases, and the spread of that number's logarithm."""
        if per_day is not None:
            return per_day * 365.25 / self.calendar.per_year * self.source.settings.sample, 0.0
        if not self.names:
            raise CfstreamError("give arrivals_per_day, since no event times tell a cohort's size")
        sizes: list[float] = []
        for number in self.recent:
            start, end = self.calendar.start(number), self.calendar.start(number + 1)
            # A date without a time stands for its whole day.
            passed = self.source.as_of - start + UNITS["d"] * (end - start > 2 * UNITS["d"]) / 2
            share = min(max(passed / (end - start), 0.01), 1)
            if share >= 0.25 or not sizes:
                sizes.append(_size(self.source, number) / (1 if share > 0.95 else share))
        if len(sizes) > 1 and sizes[0] < 0.8 * sizes[1]:
            # The events may have begun midway through it.
            del sizes[0]
        steps = np.diff(np.log(sizes))
        noise = np.mean(steps**2) / 2 if len(steps) else 0.0
        spread = math.sqrt(max(noise * 4 / 3 - 1 / np.mean(sizes), 0))
        return float(np.median(sizes[-_RECENT_SIZES:])), spread

    def everyone(self) -> PastCases:
        def groups(part: TablesToRead) -> PastCases:
            whole = self._groups(read([part]))
            if not self.by_amount or not sum_of([part], tables.CASES, tables.AMOUNTS):
                return whole
            priced = self._groups(read([part], tables.AMOUNTS))
            # The cases without an amount are taken to have everyone's scores.
            rest = whole.cases * max(1 - priced.cases.sum() / whole.cases.sum(), 0)
            others = whole._replace(cases=rest, bad=0 * rest, good=0 * rest)
            return PastCases.joined([priced, others]) if rest.sum() > 0.5 else priced

        baseline = self._baseline()
        return PastCases.joined([*self._each(groups), *([baseline] if baseline else [])])

    def challenged(self) -> PastCases:
        """The cases that have a challenger's score, without their amounts."""
        return self._found("has a challenger's score", lambda p: read([p], tables.CHALLENGER))

    def challenged_amounts(self) -> PastCases:
        """By the challenger's score in `score`. `rival` is 1 where the threshold accepted."""

        having = "has both a challenger's score and an amount"
        return self._found(having, lambda part: read([part], tables.CHALLENGER_AMOUNTS))

    def segment(
        self, field: str, name: str, family: str = tables.ALL, *, others: bool = False
    ) -> PastCases:
        """Or all the others that have the field. With amounts, `rival` is 1 if accepted."""
        names = self.source.segment_names.get(field, {})
        code = next((code for code, known in names.items() if known == name), -1)

        def own(part: TablesToRead) -> CohortCases:
            kept = part.tables.segment(field, code)
            if others:
                less = Tables({name: (keys, -sums) for name, (keys, sums) in kept.by_name.items()})
                kept = Tables.total([part.tables.segment(field, None), less])
            return read([part._replace(tables=kept)], family)

        return self._found(
            f'has {field} {"other than" if others else "="} "{name}"', own, whole=False
        )

    def _found(
        self, having: str, own: Callable[[TablesToRead], CohortCases], *, whole: bool = True
    ) -> PastCases:
        def groups(part: TablesToRead) -> PastCases:
            cohort = own(part)
            found = self._groups(cohort)
            if cohort.cases.value is None:
                return found
            return found._replace(rival=cohort.cases.accepted.astype(np.float64))

        found = self._each(groups, whole=whole)
        if not any(each.cases.any() for each in found):
            raise CfstreamError(f"no recent case {having}, so there is nothing to plan from")
        return PastCases.joined(found)

    def _each(
        self, of: Callable[[TablesToRead], PastCases], *, whole: bool = True
    ) -> list[PastCases]:
        """Recent cohorts give the cases, and those with outcomes give the labels."""
        found, sizes = [], {number: _size(self.source, number) for number in self.recent}
        # One huge old cohort must not stand for the mix of the next.
        most = _MOST_WEIGHT * np.median([*sizes.values()][-_FEWEST_COHORTS:] or [0])
        for number in sorted({*self.recent, *self.labelled}):
            groups, counts = of(self._part(number, whole=whole)), number in self.labelled
            age = self.labelled[::-1].index(number) if counts else 0
            found.append(
                groups._replace(
                    cases=groups.cases
                    * (min(1, most / sizes[number]) if number in sizes else _FAR),
                    bad=groups.bad * counts,
                    good=groups.good * counts,
                    age=groups.age + age,
                )
            )
        return found

    def _groups(self, cohort: CohortCases) -> PastCases:
        cases, bad = cohort.cases, facing_label(0, self.source.settings.accept)
        label = np.where(cases.represents & (cases.accepted | cases.explored), cases.label, UNKNOWN)
        if self.source.settings.kind.is_self_selected:
            label = np.where(cases.explored, cases.label, UNKNOWN)
        if not self.mature and (silent := self.source.settings.missing_label) is not None:
            # Or the few outcomes that come early would stand for all.
            label = np.where(cohort.meaning["pending"], silent, label)
        none = np.full(len(label), np.nan)
        return PastCases(
            middles(cohort.by_champion or cases),
            np.zeros(len(label)) if cohort.by_champion is None else middles(cases),
            none if cases.value is None else cohort.doublings,
            none if cases.value is None else cases.value,
            cases.count,
            cases.count * (label == bad),
            cases.count * (label == 1 - bad),
            np.zeros(len(label), np.int64),
        )

    def _baseline(self) -> PastCases | None:
        """It is older than any cohort, and gives the cases only where there is none."""
        baseline, settings = self.source.spec.baseline, self.source.settings
        if baseline is None or (settings.stratified_baseline and self.recent):
            return None
        count, size = np.ones(len(baseline.score)), len(baseline.score)
        if settings.stratified_baseline:
            if (ones := settings.prevalence) is None:
                raise CfstreamError("to plan from a stratified baseline alone, set prevalence")
            count = np.where(baseline.label, ones, 1 - ones) * size
            count /= np.bincount(baseline.label)[baseline.label]
        amount = np.full(size, np.nan)
        if baseline.amount is not None and self.by_amount:
            amount = np.where(baseline.amount >= 0, baseline.amount, np.nan)
        with np.errstate(divide="ignore"):
            doubling = 2 ** np.floor(np.log2(amount * tables.MILLIONTHS)) / tables.MILLIONTHS
        bad = baseline.label == facing_label(0, settings.accept)
        cases, age = count * (_FAR if self.recent else 1), np.full(size, len(self.labelled))
        return PastCases(
            baseline.score, 0 * count, doubling, amount, cases, count * bad, count * ~bad, age
        )

    def _part(self, number: int, *, whole: bool = True) -> TablesToRead:
        settings, counts = self.source.settings, self.source.counts
        assert counts is not None
        audits, kept = settings.kind.is_self_selected, counts.tables[number]
        declared = Declared(settings.missing_label, settings.labels_complete, audits, closed=False)
        return TablesToRead(kept.whole() if whole else kept, declared)


def _size(source: CohortSource, number: int) -> float:
    assert source.counts is not None
    whole = source.counts.tables[number].whole()
    return float(sum(whole.by_name[name][1].sum() for name in whole.names(tables.CASES)))
