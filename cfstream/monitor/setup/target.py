"""A target on one of a cohort's figures: a [[monitor.target]] table."""

import math
from typing import Final

import msgspec

from cfstream.convert import unknown_key
from cfstream.errors import CfstreamError
from cfstream.words import composed

MOST_TARGETS: Final = 50
MOST_OVER: Final = 400

RATES: Final = (
    "bad_rate",
    "acceptance_rate",
    "error_rate",
    "precision",
    "recall",
    "false_positive_rate",
    "bad_rate_accepted",
    "bad_rate_declined",
    "good_turned_away",
    "bad_cases_accepted",
    "booked_bad_rate",
)
OF_SCORES: Final = (
    "auc",
    "gini",
    "ks",
    "calibration_gap",
    "psi",
    *("auc_accepted", "gini_accepted", "ks_accepted"),
)
AMOUNTS: Final = (
    "bad_amount_accepted",
    "good_amount_accepted",
    "bad_amount_declined",
    "good_amount_declined",
    "booked_loss",
)
RATES_BY_AMOUNT: Final = (
    "bad_rate_by_amount",
    "bad_rate_accepted_by_amount",
    "bad_rate_declined_by_amount",
)
PROFITS: Final = ("profit", "booked_profit", "profit_change", "exploration_cost")
CHANGES: Final = ("error_rate_change", "profit_change", "auc_change")
"""The challenger's."""
GAPS: Final = {
    "good_turned_away_gap": "good_turned_away",
    "bad_cases_accepted_gap": "bad_cases_accepted",
    "error_rate_gap": "error_rate",
    "bad_rate_gap": "bad_rate",
    "acceptance_ratio": "acceptance_ratio",
}
"""With the names that they have in a segment's `gaps`."""
FIGURES: Final = tuple(
    dict.fromkeys((*RATES, *OF_SCORES, *AMOUNTS, *RATES_BY_AMOUNT, *PROFITS, *CHANGES, *GAPS))
)
SUMS: Final = (*AMOUNTS, *PROFITS)
_SHARES: Final = (*RATES, *RATES_BY_AMOUNT, "auc", "ks", "auc_accepted", "ks_accepted")


class Target(
    msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True
):
    """See docs/guides/targets.md."""

    figure: str
    at_most: float | None = None
    at_least: float | None = None
    within: float | None = None
    """A half-width."""
    over: int = 1
    """The figure is of this many calendar periods together, up to the cohort's own."""
    segment: str | dict[str, str] | None = None
    """A value or "field=value". A table of one field is kept as the latter."""
    all_cohorts: bool = False
    """One δ covers every cohort and every look."""

    def __post_init__(self) -> None:
        if self.figure not in FIGURES:
            raise CfstreamError(unknown_key(self.figure, FIGURES, noun="figure"))
        self._check_goal()
        if not 1 <= self.over <= MOST_OVER:
            raise self.refusal(f"takes over = 1 to {MOST_OVER} cohorts, not {self.over}")
        if self.figure in GAPS and self.segment is None:
            raise self.refusal('compares a group with others, and needs segment = "field=value"')
        if (segment := self.segment) is not None:
            if isinstance(segment, dict):
                segment = "=".join(*segment.items()) if len(segment) == 1 else ""
            if not segment:
                raise self.refusal('takes one segment, such as segment = "region=north"')
            msgspec.structs.force_setattr(self, "segment", composed(segment))

    @property
    def goal(self) -> tuple[str, float]:
        """Which of `at_most`, `at_least` and `within` it has, and the value."""
        (goal,) = self._goals()
        return goal

    def refusal(self, problem: str) -> CfstreamError:
        return CfstreamError(f"the target on {self.figure} {problem}")

    def _goals(self) -> list[tuple[str, float]]:
        given = (("at_most", self.at_most), ("at_least", self.at_least), ("within", self.within))
        return [(kind, value) for kind, value in given if value is not None]

    def _check_goal(self) -> None:
        if len(self._goals()) != 1:
            raise self.refusal("takes exactly one of at_most, at_least and within")
        kind, value = self.goal
        if not math.isfinite(value) or (kind == "within" and value < 0):
            wanted = "a half-width of 0 or more" if kind == "within" else "a finite number"
            raise self.refusal(f"needs {wanted} for {kind}, not {value}")
        is_difference = self.figure.endswith("_gap") or self.figure == "error_rate_change"
        if (self.figure in _SHARES or is_difference) and not -is_difference <= value <= 1:
            raise self.refusal(f"needs a share for {kind}, such as 0.05 for 5%, not {value:g}")
