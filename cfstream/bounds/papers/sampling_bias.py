"""The results of "Risk Minimization Under Sampling Bias Arising from Customer Interactions".

s = 1 marks a case that has a label because the customer called. f* minimises the risk on all cases,
and f^s the risk on the labelled ones. But for Lemma 2.2, the results need the whole distribution.
"""

from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from cfstream.arrays import Floats
from cfstream.bounds.ranges import require_nonnegative, require_share
from cfstream.errors import CfstreamError

Loss: TypeAlias = Literal["zero-one", "hinge", "log"]

_ROUNDING = 1e-12


class CallerPopulation:
    """A distribution of (x, y, s) that keeps Assumptions 2.1 and 2.2, given at finitely many x.

    `positive` is p(y=1 | x), `call_if_positive` is p(s=1 | x, y=1), and `call_if_negative` is the
    one number p(s=1 | y=0). `weight` is p(x), up to a factor; a sample of x needs none.

    >>> population = CallerPopulation([0.1], call_if_positive=1.0, call_if_negative=0.05)
    >>> round(population.penalty, 4)
    2.9
    """

    def __init__(
        self,
        positive: ArrayLike,
        *,
        call_if_positive: ArrayLike,
        call_if_negative: float,
        weight: ArrayLike = 1.0,
    ) -> None:
        columns = (
            np.atleast_1d(np.asarray(c, float)) for c in (positive, call_if_positive, weight)
        )
        try:
            chances, calls, weights = np.broadcast_arrays(*columns)
        except ValueError:
            raise CfstreamError(
                "positive, call_if_positive and weight must be numbers, one for each x"
            ) from None
        if not (np.all(np.isfinite(weights) & (weights >= 0)) and weights.sum() > 0):
            raise CfstreamError("there must be some x, and no weight may be negative")
        if not np.all((chances >= 0) & (chances <= 1)):
            raise CfstreamError("positive must lie in [0, 1]")
        if not 0 < call_if_negative <= 1:
            raise CfstreamError(f"call_if_negative must lie in (0, 1], not {call_if_negative}")
        if not np.all((calls >= call_if_negative) & (calls <= 1)):
            raise CfstreamError(
                "call_if_positive must lie between call_if_negative and 1 (Assumption 2.2)"
            )
        occurs = weights > 0
        self.positive: Floats = chances[occurs]
        self.call_if_positive: Floats = calls[occurs]
        self.call_if_negative = call_if_negative
        self.weight: Floats = weights[occurs] / weights.sum()

    @property
    def call(self) -> Floats:
        """p(s=1 | x)"""
        return self.call_if_negative + self.positive * (
            self.call_if_positive - self.call_if_negative
        )

    @property
    def penalty(self) -> float:
        """The paper's α = p(y=0) / p(y=0 | s=1) = p(s=1) / p(s=1 | y=0). Here it is called A."""
        return float(self.weight @ self.call / self.call_if_negative)


class MinimiserRisks(NamedTuple):
    best: float
    """The true risk of f*."""
    biased: float
    """The true risk of f^s."""
    biased_on_labelled: float
    """The risk that f^s appears to have."""


def labelled_posterior(population: CallerPopulation) -> Floats:
    """Lemma 2.1: p(y=1 | x, s=1) at each x. It is never below p(y=1 | x).

    >>> population = CallerPopulation([0.1, 0.5], call_if_positive=0.6, call_if_negative=0.2)
    >>> labelled_posterior(population).round(2).tolist()
    [0.25, 0.75]
    """
    return np.minimum(1.0, population.positive * population.call_if_positive / population.call)


def labelled_risk_bound(labelled_risk: float, *, p0_labelled: float, p0: float = 1.0) -> float:
    """Lemma 2.2: the true risk is at most A·R_s, with A = p(y=0) / p(y=0 | s=1), for any loss ≥ 0.

    `labelled_risk` is R_s, the risk on labelled cases, and `p0_labelled` is p(y=0 | s=1). `p0` is
    p(y=0) or an upper limit on it. With R_s = 0 this is Corollary 2.2.1. It takes the inputs as
    exact: `self_selected_risk` allows for their sampling error.

    >>> round(labelled_risk_bound(0.2, p0_labelled=0.3, p0=0.6), 4)
    0.4
    """
    require_nonnegative("labelled_risk", labelled_risk)
    require_share("p0", p0)
    if not 0 < p0_labelled <= p0:
        raise CfstreamError(
            f"p0_labelled must be above 0, and by Assumption 2.2 at most p0, not {p0_labelled}"
        )
    return p0 / p0_labelled * labelled_risk


def minimiser_risks(population: CallerPopulation, loss: Loss = "zero-one") -> MinimiserRisks:
    """The exact risks of f* and f^s: `(best, biased, biased_on_labelled)`.

    >>> population = CallerPopulation([0.1], call_if_positive=1.0, call_if_negative=0.05)
    >>> [round(risk, 2) for risk in minimiser_risks(population)]
    [0.1, 0.9, 0.31]
    """
    true, labelled = population.positive, labelled_posterior(population)
    callers = population.weight * population.call
    return MinimiserRisks(
        float(population.weight @ _expected_loss(true, true, loss)),
        float(population.weight @ _expected_loss(labelled, true, loss)),
        float(callers @ _expected_loss(labelled, labelled, loss) / callers.sum()),
    )


def oracle_bound(population: CallerPopulation, loss: Loss = "zero-one") -> float:
    """Theorem 2.3, corrected: an upper limit on the true risk of f^s.

        R(f*) + A · p(y=1)/p(s=1) · E[ℓ(f*(x), 1) · (p(s=1 | x, y=1) − p(s=1 | y=0)) | y=1]

    The paper leaves out the factor A. Without it the bound below is 0.755, for a true risk of 0.9.

    >>> population = CallerPopulation([0.1], call_if_positive=1.0, call_if_negative=0.05)
    >>> round(oracle_bound(population), 4)
    2.0
    """
    loss_on_positives = _loss_on_label_1(population.positive, population.positive, loss)
    extra_calls = population.call_if_positive - population.call_if_negative
    # A / p(s=1) = 1 / p(s=1 | y=0)
    bias = population.weight @ (loss_on_positives * extra_calls) / population.call_if_negative
    return minimiser_risks(population, loss).best + float(bias)


def oracle_bound_parts(population: CallerPopulation) -> tuple[float, float, float]:
    """Corollary 2.3.1, corrected: `oracle_bound` for the 0-1 loss, as a sum of three parts.

    They are R(f*), the part from the gap between the two labels' call rates, and the part from the
    covariance, among positives, between being missed by f* and calling.

    >>> population = CallerPopulation([0.3, 0.8], call_if_positive=[0.3, 0.9], call_if_negative=0.2)
    >>> [round(part, 4) for part in oracle_bound_parts(population)]
    [0.25, 0.4023, -0.3273]
    """
    best = minimiser_risks(population).best
    positives = population.weight * population.positive
    if positives.sum() == 0:
        return best, 0.0, 0.0
    given_positive, missed = positives / positives.sum(), population.positive < 0.5
    miss_rate, call_rate = given_positive @ missed, given_positive @ population.call_if_positive
    covariance = given_positive @ (missed * population.call_if_positive) - miss_rate * call_rate
    factor = positives.sum() / population.call_if_negative
    gap = miss_rate * (call_rate - population.call_if_negative)
    return best, float(factor * gap), float(factor * covariance)


def unbiased_level(population: CallerPopulation) -> float | None:
    """Lemma 2.4: the t up to which p(y=1 | x) is the same among callers as among all cases.

    It is None if Assumption 2.3 or 2.4 fails.

    >>> calls = [0.2, 0.2, 0.7]
    >>> population = CallerPopulation([0.3, 0.6, 0.9], call_if_positive=calls, call_if_negative=0.2)
    >>> unbiased_level(population)
    0.6
    """
    # Where p(y=1 | x) ties, the greater call rate comes first, so a difference shows as a fall.
    order = np.lexsort((-population.call, population.positive))
    positive, call = population.positive[order], population.call[order]
    at_base_rate = call <= population.call_if_negative + _ROUNDING
    if np.any(np.diff(call) < -_ROUNDING) or not at_base_rate.any():
        return None
    return float(positive[at_base_rate].max())


def minimisers_agree(population: CallerPopulation, loss: Loss = "zero-one") -> bool:
    """Theorem 2.5 and Corollary 2.5.1: whether they promise that f^s has the risk of f*.

    For the 0-1 and hinge losses that takes t ≥ 1/2. The log loss is minimised by the probability
    itself, not by its side of 1/2, so it takes t ≥ p(y=1 | x) at every x.

    >>> calls = [0.2, 0.2, 0.7]
    >>> population = CallerPopulation([0.3, 0.6, 0.9], call_if_positive=calls, call_if_negative=0.2)
    >>> minimisers_agree(population, "hinge"), minimisers_agree(population, "log")
    (True, False)
    """
    _require_loss(loss)
    level = unbiased_level(population)
    needed = float(population.positive.max()) if loss == "log" else 0.5
    return level is not None and level >= needed


def _expected_loss(believed: Floats, true: Floats, loss: Loss) -> Floats:
    """At each x, the loss of the prediction that is best if p(y=1 | x) is `believed`."""
    if loss == "log":
        return _loss_on_label_1(believed, true, loss) + _loss_on_label_1(
            1 - believed, 1 - true, loss
        )
    return _loss_on_label_1(believed, true, loss) + _size(loss) * (believed >= 0.5) * (1 - true)


def _loss_on_label_1(believed: Floats, true: Floats, loss: Loss) -> Floats:
    """p(y=1 | x) · ℓ(f(x), 1)"""
    _require_loss(loss)
    if loss == "log":
        with np.errstate(divide="ignore"):
            return -true * np.log(np.where(true > 0, believed, 1.0))
    return _size(loss) * (believed < 0.5) * true


def _size(loss: Loss) -> float:
    """The loss of a wrong answer: the hinge's minimiser predicts ±1."""
    return 2.0 if loss == "hinge" else 1.0


def _require_loss(loss: str) -> None:
    if loss not in ("zero-one", "hinge", "log"):
        raise CfstreamError(f'loss must be "zero-one", "hinge" or "log", not {loss!r}')
