"""A published figure, and the two ways in which totals make one."""

import msgspec

from cfstream.bounds.cohort.totals import Total


class Figure(msgspec.Struct, frozen=True):
    """Only `lower` and `upper` carry a guarantee."""

    estimate: float
    lower: float
    upper: float
    floor: float
    """The half-width that the cases which will never have a label leave."""
    labelled_only: float | None
    """What the labelled cases alone would say."""

    @classmethod
    def exact(cls, value: float) -> "Figure":
        return cls(value, value, value, 0.0, value)

    @classmethod
    def within(
        cls, lower: float, upper: float, estimate: float | None, floor: float, naive: float | None
    ) -> "Figure":
        """With the estimate and the floor kept inside what the limits allow."""
        lower, upper = float(lower), float(upper)
        middle = (lower + upper) / 2 if estimate is None else min(max(estimate, lower), upper)
        floor = max(0.0, min(floor, (upper - lower) / 2))
        return cls(
            float(middle), lower, upper, float(floor), None if naive is None else float(naive)
        )

    def mapped(self, offset: float, scale: float) -> "Figure":
        """The figure for offset + scale × this one."""
        lower, upper = sorted((offset + scale * self.lower, offset + scale * self.upper))
        naive = None if self.labelled_only is None else offset + scale * self.labelled_only
        return Figure(offset + scale * self.estimate, lower, upper, abs(scale) * self.floor, naive)


def rate(total: Total) -> Figure | None:
    """The share of its cases that count."""
    if not (n := total.cases):
        return None
    naive = total.seen / total.labelled if total.labelled else None
    floor = total.unknowable / n / 2
    return Figure.within(total.lower / n, total.upper / n, total.estimate / n, floor, naive)


def summed(total: Total, each: float = 1.0, others: float = 0.0) -> Figure:
    """`each` for every unit that counts, and `others` for every unit that does not."""

    def worth(counted: float, among: float) -> float:
        # Amounts are whole millionths, so this removes the error of floating point alone.
        return each * round(counted, 6) + others * round(among - counted, 6) + 0.0

    lower, upper = sorted(worth(limit, total.cases) for limit in (total.lower, total.upper))
    floor = abs(each - others) * total.unknowable / 2
    naive = worth(total.seen, total.labelled)
    return Figure.within(lower, upper, worth(total.estimate, total.cases), floor, naive)


def share(part: Total, rest: Total) -> Figure | None:
    """part / (part + rest). Where both may be zero, the limits hold if they are not."""
    if not part.upper + rest.upper:
        return None
    lower = _ratio(part.lower, rest.upper) if rest.upper else 1.0
    upper = _ratio(part.upper, rest.lower) if part.upper else 0.0
    # The width that the unknowable cases leave is least at a corner of what the others allow.
    widths = [
        (_ratio(x + part.unknowable, y) if x + part.unknowable else 0.0)
        - (_ratio(x, y + rest.unknowable) if y + rest.unknowable else 1.0)
        for x in (part.lower, part.upper - part.unknowable)
        for y in (rest.lower, rest.upper - rest.unknowable)
    ]
    estimate = _ratio(part.estimate, rest.estimate) if part.estimate + rest.estimate else None
    naive = _ratio(part.seen, rest.seen) if part.seen + rest.seen else None
    return Figure.within(lower, upper, estimate, min(widths) / 2, naive)


def _ratio(part: float, rest: float) -> float:
    return part / (part + rest)
