"""A label's band from the baseline and the fair sample of each edge: F = β + (1 − β)·S."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from operator import add

from cfstream.bounds.certified.band import Band, one_look_band, sample_band
from cfstream.bounds.certified.pooling import Pool, pools
from cfstream.bounds.certified.tally import BOTH, Outcomes, Tally
from cfstream.bounds.evidence import Cumulative, Evidence, Guarantee

BASELINE_SHARE = 0.70
STREAM_SHARE = 0.27
LATER_SHARE = 0.03


@dataclass(frozen=True, slots=True)
class FairSample:
    """One label's cases at or above one edge, each kept with the same chance."""

    pool: Pool
    edge: int
    """The last knot under the edge."""
    known: Cumulative
    unknown: Cumulative
    band: Band
    """On S."""
    greatest_beta: tuple[float, float] = (1.0, 1.0)
    """Without a baseline: the most that β can be, and the least that this limit can come to."""


def fair_samples(evidence: Evidence, label: int, guarantee: Guarantee) -> Iterator[FairSample]:
    """From the lowest edge up."""
    edges = pools(evidence.periods, lambda period: period.edge)
    for pool in sorted(edges, key=lambda pool: pool.periods[0].edge):
        parts = [part for p in pool.periods for part in (p.explored, p.disclosed_fair)]
        known = reduce(add, (part.by_label[label] for part in parts))
        unknown = reduce(add, (part.unknown for part in parts))
        edge = evidence.under(pool.periods[0].edge)
        first = STREAM_SHARE if evidence.baseline else 1 - LATER_SHARE
        delta = guarantee.delta / 2 * pool.share(first, LATER_SHARE)
        greatest_beta = (1.0, 1.0)
        if evidence.baseline is None and edge >= 0:
            tally = Tally.of(evidence, pool.periods)
            delta /= 2
            greatest_beta = _greatest_beta(tally, label, delta, guarantee.drift_tolerance)
        band = sample_band(known, unknown, delta, guarantee.single_look)
        yield FairSample(pool, edge, known, unknown, band, greatest_beta)


def baseline_band(evidence: Evidence, label: int, guarantee: Guarantee) -> Band:
    if evidence.baseline is None:
        return Band.vacuous(len(evidence.knots))
    counts = evidence.baseline.by_label[label]
    band = one_look_band(counts, counts[-1], BASELINE_SHARE * guarantee.delta / 2)
    return band.widened(guarantee.drift_tolerance)


def lifted(prior: Band, edge: int, on_s: Band, greatest_beta: float) -> Band:
    """The limits on F that follow from those on S, with β taken from `prior`."""
    beta_lo, beta_hi = prior.at(edge)
    beta_hi = min(beta_hi, greatest_beta)
    lower = beta_lo + (1 - beta_lo) * on_s.lower
    upper = beta_hi + (1 - beta_hi) * on_s.upper
    lower[: edge + 1] = 0
    upper[: edge + 1] = beta_hi
    return Band(lower, upper)


def _greatest_beta(tally: Tally, label: int, delta: float, drift: float) -> tuple[float, float]:
    """β ≤ c/(c + p), where c = P(X < edge) and p = P(X ≥ edge, Y = label)."""
    c_lo, c_hi = tally.limits(Outcomes(censored=BOTH), delta)
    visible = Outcomes(exploration=(label,), disclosed=(label,))
    p_lo, p_hi = tally.limits(visible, delta, float(tally.epsilon[0]))

    def ratio(c: float, p: float) -> float:
        return (c + drift) / (c + drift + max(p - drift, 0)) if c + drift > 0 else 0.0

    return ratio(c_hi, p_lo), ratio(c_lo, p_hi)
