"""How δ is spent. Each table sums to 1, and none depends on the data."""

from dataclasses import dataclass

from cfstream.bounds.certified.pooling import Budget


@dataclass(frozen=True, slots=True)
class BandBudget:
    """Shares of each label's δ/2."""

    baseline: float
    policies: Budget
    """A band on the stream under each policy."""
    edges: Budget
    """A band on the fair sample of each edge that several policies have had."""
    complements: Budget
    """Limits on all arrivals' scores and on the labels' masses. The labels pool this share."""


BANDS = BandBudget(
    baseline=0.70,
    policies=Budget(0.015, 0.235, 0.02),
    edges=Budget(0.003, 0.01, 0.002),
    complements=Budget(0.004, 0.008, 0.003),
)
BANDS_WITHOUT_BASELINE = BandBudget(
    baseline=0.0,
    policies=Budget(0.02, 0.85, 0.02),
    edges=Budget(0.005, 0.02, 0.005),
    complements=Budget(0.05, 0.025, 0.005),
)


@dataclass(frozen=True, slots=True)
class ChanceBudget:
    """Shares of the δ of one chance, such as the error rate."""

    baseline: float
    cuts: Budget
    """Limits from the stream under each pair of edge and threshold."""
    thresholds: Budget
    """Limits from the disclosed cases alone, under each threshold."""


CHANCE = ChanceBudget(0.64, Budget(0.16, 0.14, 0.04), Budget(0.016, 0.0, 0.004))
CHANCE_AT_FIXED_CUTOFFS = ChanceBudget(0.04, Budget(0.80, 0.11, 0.05), Budget(0.0, 0.0, 0.0))
STREAM_ONLY = Budget(0.75, 0.20, 0.05)
