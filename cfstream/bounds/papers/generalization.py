"""Theorem 4 of the censored-feedback paper: from CDF errors to the error rate."""

from cfstream.bounds.papers.theorems import RegionCounts, nominal_eta
from cfstream.bounds.primitives import rate_interval
from cfstream.bounds.ranges import require_count, require_nonnegative, require_share
from cfstream.bounds.results import Interval
from cfstream.errors import CfstreamError


def theorem4(
    *, n0: float, n1: float, eta0: float, eta1: float, p0: float | tuple[float, float]
) -> float:
    """Theorem 4: |R − R_emp| ≤ 3·|p0 − n0/n| + Σ min(p_y, n_y/n)·η_y, for every threshold.

    n_y is the number of baseline cases with label y, and η_y bounds that label's CDF error. `p0` is
    the true P(Y=0), or an interval that holds it. The bound fails only if one of these inputs does.

    >>> round(theorem4(n0=750, n1=250, eta0=0.05, eta1=0.1, p0=0.76), 4)
    0.0915
    >>> round(theorem4(n0=750, n1=250, eta0=0.05, eta1=0.1, p0=(0.72, 0.78)), 4)
    0.151
    """
    require_count("n0", n0)
    require_count("n1", n1)
    require_count("n0 + n1", n0 + n1, least=1)
    require_nonnegative("eta0", eta0)
    require_nonnegative("eta1", eta1)
    ends = p0 if isinstance(p0, tuple | list) else (p0, p0)
    for end in ends:
        require_share("p0", end)
    if ends[0] > ends[1]:
        raise CfstreamError(f"p0 must be a number or a pair (lower, upper), not {p0}")
    share0 = n0 / (n0 + n1)
    # No CDF errs by more than 1, so the bound rises on both sides of n0/n: the worst p is an end.
    eta0, eta1 = min(eta0, 1.0), min(eta1, 1.0)
    return max(
        3 * abs(p - share0) + min(p, share0) * eta0 + min(1 - p, 1 - share0) * eta1 for p in ends
    )


def nominal_error_rate(
    label0: RegionCounts, label1: RegionCounts, delta: float, prevalence: float | None = None
) -> Interval:
    """R_emp ± Theorem 4, from the nominal η of each label, so with no guarantee.

    The two labels and a Clopper–Pearson interval for p0 take a third of δ each. `prevalence` is
    the P(Y=1) that the user supplies with a baseline sampled separately for each label: the labels
    are then weighed by it, and p0 has no error.
    """
    if prevalence is None:
        eta0, eta1 = (nominal_eta(counts, delta / 3) for counts in (label0, label1))
        share0 = label0.n / (label0.n + label1.n)
        seen = rate_interval(label0.n, label0.n + label1.n, delta / 3, single_look=True)
        p0 = seen.lower, seen.upper
        radius = theorem4(n0=label0.n, n1=label1.n, eta0=eta0, eta1=eta1, p0=p0)
    else:
        eta0, eta1 = (nominal_eta(counts, delta / 2) for counts in (label0, label1))
        share0 = 1 - prevalence
        radius = share0 * eta0 + prevalence * eta1
    estimate = (1 - share0) * label1.alpha_hat + share0 * (1 - label0.alpha_hat)
    return Interval(max(0.0, estimate - radius), min(1.0, estimate + radius), estimate)
