import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cfstream.bounds import (
    CallerPopulation,
    labelled_posterior,
    labelled_risk_bound,
    minimiser_risks,
    minimisers_agree,
    oracle_bound,
    oracle_bound_parts,
    unbiased_level,
)
from cfstream.errors import CfstreamError
from tests.support.callers import BASE_RATE, call_chances, positive_chances

LOSSES = st.sampled_from(["zero-one", "hinge", "log"])


@st.composite
def populations(draw):
    share = st.integers(0, 100).map(lambda percent: percent / 100)
    rows = draw(st.lists(st.tuples(share, share, st.integers(1, 9)), min_size=1, max_size=6))
    positive, extra, weight = np.array(rows).T
    base = draw(st.integers(1, 100)) / 100
    calls = np.minimum(1, base + extra)
    return CallerPopulation(positive, call_if_positive=calls, call_if_negative=base, weight=weight)


def experiment(t):
    positive = positive_chances()
    calls = call_chances(positive, t)[0]
    return CallerPopulation(positive, call_if_positive=calls, call_if_negative=BASE_RATE)


def printed_bound(population, loss):
    best = minimiser_risks(population, loss).best
    return best + (oracle_bound(population, loss) - best) / population.penalty


def test_theorem_2_3_as_printed_is_false_and_holds_with_the_lost_factor():
    population = CallerPopulation(0.1, call_if_positive=1, call_if_negative=0.05)
    assert minimiser_risks(population).biased == pytest.approx(0.9)
    assert printed_bound(population, "zero-one") == pytest.approx(0.1 + 0.1 / 0.145 * 0.95)
    assert printed_bound(population, "zero-one") == pytest.approx(0.755, abs=5e-4)
    assert oracle_bound(population) == pytest.approx(2.0)


@given(populations(), LOSSES)
def test_the_chain_of_the_corrected_proof_holds(population, loss):
    best, biased, on_labelled = minimiser_risks(population, loss)
    chain = [best, biased, population.penalty * on_labelled, oracle_bound(population, loss)]
    assert np.all(np.diff(chain) >= -1e-9)


@given(populations())
def test_corollary_2_3_1_splits_the_bound_for_the_0_1_loss(population):
    assert sum(oracle_bound_parts(population)) == pytest.approx(oracle_bound(population))


@given(populations())
def test_callers_look_more_positive_than_they_are(population):
    assert np.all(labelled_posterior(population) >= population.positive - 1e-12)
    assert population.penalty >= 1 - 1e-12


@given(populations(), LOSSES)
def test_theorem_2_5_promises_equal_risks_only_where_they_are_equal(population, loss):
    best, biased, _ = minimiser_risks(population, loss)
    assert not minimisers_agree(population, loss) or biased == pytest.approx(best)


def test_lemma_2_2_from_observable_figures_is_the_penalty_times_the_labelled_risk():
    population = experiment(0.2)
    p0 = 1 - population.weight @ population.positive
    p0_labelled = p0 * BASE_RATE / (population.weight @ population.call)
    assert labelled_risk_bound(0.256, p0_labelled=p0_labelled, p0=p0) == pytest.approx(
        population.penalty * 0.256
    )
    assert labelled_risk_bound(0, p0_labelled=0.1) == 0


@pytest.mark.parametrize(
    ("t", "hinge", "printed", "log", "zero_one", "on_labelled"),
    [
        (0.0, 0.95, 1.16, 0.83, 0.476, 0.211),
        (0.2, 0.90, 1.04, 0.75, 0.448, 0.256),
        (0.4, 0.82, 0.85, 0.69, 0.409, 0.308),
        (0.6, 0.80, 0.80, 0.66, 0.400, 0.380),
        (0.8, 0.80, 0.80, 0.66, 0.400, 0.400),
    ],
)
def test_the_papers_experiment(t, hinge, printed, log, zero_one, on_labelled):
    population = experiment(t)
    assert minimiser_risks(population, "hinge")[:2] == pytest.approx((0.80, hinge), abs=0.01)
    assert minimiser_risks(population, "log")[:2] == pytest.approx((0.66, log), abs=0.01)
    assert minimiser_risks(population)[1:] == pytest.approx((zero_one, on_labelled), abs=0.003)
    assert printed_bound(population, "hinge") == pytest.approx(printed, abs=0.01)
    assert minimisers_agree(population, "hinge") == (t > 0.5)
    assert not minimisers_agree(population, "log")
    if t:
        assert unbiased_level(population) == pytest.approx(t, abs=1e-3)


@pytest.mark.parametrize(
    ("positive", "calls"),
    [([0.3, 0.6, 0.9], [0.2, 0.9, 0.3]), ([0.3, 0.6], [0.3, 0.4]), ([0.6, 0.6], [0.2, 0.4])],
)
def test_there_is_no_level_without_assumptions_2_3_and_2_4(positive, calls):
    population = CallerPopulation(positive, call_if_positive=calls, call_if_negative=0.2)
    assert unbiased_level(population) is None


@pytest.mark.parametrize(
    ("positive", "calls", "cause"),
    [
        ([0.3], [0.1], "Assumption 2.2"),
        ([1.3], [0.5], "positive must"),
        ([], 0.5, "some x"),
        ([0.1, 0.2], [0.5, 0.5, 0.5], "one for each x"),
        (["a"], 0.5, "must be numbers"),
    ],
)
def test_an_impossible_population_is_refused(positive, calls, cause):
    with pytest.raises(CfstreamError, match=cause):
        CallerPopulation(positive, call_if_positive=calls, call_if_negative=0.2)
