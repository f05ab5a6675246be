"""Limits on a rate from k successes in n trials. Everything broadcasts; counts may be fractions."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincinv, betaln, expit, xlog1py, xlogy

from cfstream.arrays import Floats

_NEWTON_STEPS = 8


def rate_log_evalue(k: ArrayLike, n: ArrayLike, p: ArrayLike) -> Floats:
    """The log of the Jeffreys mixture's evidence against the rate p.

    If p is true, it ever reaches ln(1/δ) with chance at most δ.
    """
    k, n, p = (np.asarray(each, np.float64) for each in (k, n, p))
    evidence: Floats = _log_mixture(k, n) - xlogy(k, p) - xlog1py(n - k, -p)
    return evidence


def rate_limits(k: ArrayLike, n: ArrayLike, delta: ArrayLike) -> tuple[Floats, Floats]:
    """The Jeffreys mixture confidence sequence: it ever misses with chance at most δ."""
    k, n, delta = np.broadcast_arrays(*(np.asarray(each, np.float64) for each in (k, n, delta)))
    least_likelihood = _log_mixture(k, n) + np.log(delta)
    lower, mirrored = _lower_root(np.stack([k, n - k]), np.stack([n - k, k]), least_likelihood)
    return lower, 1 - mirrored


def clopper_pearson(k: ArrayLike, n: ArrayLike, delta: ArrayLike) -> tuple[Floats, Floats]:
    """The exact interval for one look, with δ/2 on each side."""
    k, n, delta = (np.asarray(each, np.float64) for each in (k, n, delta))

    def lower(k: Floats) -> Floats:
        return np.where(k > 0, betaincinv(np.where(k > 0, k, 1), n - k + 1, delta / 2), 0.0)

    return lower(k)[()], 1 - lower(n - k)


def _log_mixture(k: Floats, n: Floats) -> Floats:
    mixture: Floats = betaln(k + 0.5, n - k + 0.5) - np.log(np.pi)
    return mixture


def _lower_root(successes: Floats, failures: Floats, level: Floats) -> Floats:
    """The least p whose log-likelihood reaches `level`.

    The log-likelihood is concave in logit p, so after its first step Newton's method stays on
    the safe side of the root.
    """
    mixed = (successes > 1e-9) & (failures > 1e-9)
    k, m = np.where(mixed, successes, 1.0), np.where(mixed, failures, 1.0)
    n = k + m
    goal = np.where(mixed, level, -2.0)
    peak = k * np.log(k / n) + m * np.log(m / n)
    logit = np.log(k / m) - np.sqrt(2 * np.maximum(peak - goal, 1e-9) * n / (k * m))
    for _ in range(_NEWTON_STEPS):
        likelihood = -k * np.logaddexp(0, -logit) - m * np.logaddexp(0, logit)
        logit = logit - (likelihood - goal) / (k - n * expit(logit))
    unmixed = np.where(successes > 1e-9, np.exp(level / np.maximum(successes, 1e-9)), 0.0)
    return np.where(mixed, expit(logit), unmixed)
