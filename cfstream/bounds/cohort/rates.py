"""The figures that count cases on the two sides of the threshold."""

from dataclasses import replace

import numpy as np

from cfstream.arrays import Ternary
from cfstream.bounds.cohort.cases import Cases, Method
from cfstream.bounds.cohort.figure import Figure, rate, share
from cfstream.bounds.cohort.totals import Total, total_of


def rates(cases: Cases, method: Method, bad: int, *, audited: bool) -> dict[str, Figure | None]:
    """`bad` is the label that the threshold declines. `audited`: both sides may have coins."""
    everyone = np.ones_like(cases.accepted)
    bad_accepted, bad_declined = _bad_by_side(cases, method, bad)
    shares = (
        shares_of_labels(cases, method, bad, audited=True)
        if audited
        else _shares(bad_accepted, bad_declined)
    )
    turned_away, bad_let_in = shares["good_turned_away"], shares["bad_cases_accepted"]
    if bad == 0:
        precision, missed, false_positive = rate(bad_accepted.others()), turned_away, bad_let_in
    else:
        precision, missed, false_positive = rate(bad_declined), bad_let_in, turned_away
    size = bad_accepted.cases + bad_declined.cases
    return {
        "bad_rate": rate(total_of(cases, everyone, bad, method)),
        "acceptance_rate": Figure.exact(bad_accepted.cases / size) if size else None,
        "error_rate": rate(total_of(cases, everyone, wrong_labels(cases, bad), method)),
        "precision": precision,
        "recall": None if missed is None else missed.mapped(1, -1),
        "false_positive_rate": false_positive,
        "bad_rate_accepted": rate(bad_accepted),
        "bad_rate_declined": rate(bad_declined),
        **shares,
    }


def shares_of_labels(
    cases: Cases, method: Method, bad: int, *, audited: bool
) -> dict[str, Figure | None]:
    """The share of each label's cases that the threshold gets wrong."""
    # A ratio of two sampled totals needs both to hold.
    each = replace(method, delta=method.delta / 2) if audited else method
    return _shares(*_bad_by_side(cases, each, bad))


def wrong_labels(cases: Cases, bad: int) -> Ternary:
    """For each group, the label that makes its decision an error."""
    return np.where(cases.accepted, bad, 1 - bad).astype(np.int8)


def _bad_by_side(cases: Cases, method: Method, bad: int) -> tuple[Total, Total]:
    accepted = cases.accepted
    return total_of(cases, accepted, bad, method), total_of(cases, ~accepted, bad, method)


def _shares(let_in: Total, kept_out: Total) -> dict[str, Figure | None]:
    return {
        "good_turned_away": share(kept_out.others(), let_in.others()),
        "bad_cases_accepted": share(let_in, kept_out),
    }
