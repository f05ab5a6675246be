"""The figures that count cases on the two sides of the threshold."""

from dataclasses import replace

import numpy as np

from cfstream.bounds.cohort.cases import Cases, Method
from cfstream.bounds.cohort.figure import Figure, rate, share
from cfstream.bounds.cohort.totals import Total, total_of


def rates(cases: Cases, method: Method, bad: int, *, audited: bool) -> dict[str, Figure | None]:
    """`bad` is the label that the threshold declines. `audited`: both sides may have coins."""
    everyone, accepted = np.ones_like(cases.accepted), cases.accepted

    def bad_by_side(method: Method) -> tuple[Total, Total]:
        return total_of(cases, accepted, bad, method), total_of(cases, ~accepted, bad, method)

    bad_accepted, bad_declined = bad_by_side(method)
    # A ratio of two totals needs both to hold.
    let_in, kept_out = (
        bad_by_side(replace(method, delta=method.delta / 2))
        if audited
        else (bad_accepted, bad_declined)
    )
    turned_away, bad_let_in = share(kept_out.others(), let_in.others()), share(let_in, kept_out)
    if bad == 0:
        precision, missed, false_positive = rate(bad_accepted.others()), turned_away, bad_let_in
    else:
        precision, missed, false_positive = rate(bad_declined), bad_let_in, turned_away
    wrong = np.where(accepted, bad, 1 - bad).astype(np.int8)
    size = bad_accepted.cases + bad_declined.cases
    return {
        "bad_rate": rate(total_of(cases, everyone, bad, method)),
        "acceptance_rate": Figure.exact(bad_accepted.cases / size) if size else None,
        "error_rate": rate(total_of(cases, everyone, wrong, method)),
        "precision": precision,
        "recall": None if missed is None else missed.mapped(1, -1),
        "false_positive_rate": false_positive,
        "bad_rate_accepted": rate(bad_accepted),
        "bad_rate_declined": rate(bad_declined),
        "good_turned_away": turned_away,
    }
