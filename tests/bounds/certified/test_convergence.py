"""With a vast baseline and stream each limit closes on the truth, so any bias would show."""

from dataclasses import replace

import numpy as np
import pytest

from cfstream.bounds.certified import certify_cdf, certify_error_rate, reconciled_rates
from cfstream.bounds.certified.band import CdfLimits
from cfstream.bounds.certified.band_limits import BandLimits
from cfstream.bounds.evidence import Guarantee
from tests.support.populations import Population, Stream, covers, error_rate, rates

POPULATION = Population.continuous()
PARTIAL = POPULATION.policy(0.7, 0.45, 0.1)
VAST = 10**12


def closes_on(lower, truth, upper):
    return covers(lower, truth, upper) and np.max(upper - lower) < 1e-4


def vast(policy, baseline=VAST):
    return POPULATION.stream(policy, baseline, np.random.default_rng(0)).add(VAST).evidence()


@pytest.mark.parametrize("fixed", [False, True])
@pytest.mark.parametrize("label", [0, 1])
def test_the_streams_own_limits_close_on_the_cdf_above_the_edge(label, fixed):
    evidence = vast(PARTIAL)
    sources = BandLimits.of(evidence, label, Guarantee(fixed_cutoffs=fixed))
    (limits,) = sources.above_edges
    above = slice(limits.edge + 1, None)
    lower, upper = limits.limits(sources.baseline)
    assert closes_on(lower[above], POPULATION.cdf(label)[above], upper[above])


def test_the_complement_alone_closes_on_the_cdf_under_the_edge():
    evidence = vast(PARTIAL)
    (complement,) = BandLimits.of(evidence, 0, Guarantee()).complements
    under = slice(complement.edge + 1)
    lower, upper = complement.narrow(CdfLimits.vacuous(len(evidence.knots)))
    assert closes_on(lower[under], POPULATION.cdf(0)[under], upper[under])
    assert not BandLimits.of(evidence, 1, Guarantee()).complements


@pytest.mark.parametrize(
    ("policy", "baseline"), [(PARTIAL, VAST), (POPULATION.policy(0.7, None, 0.1), 0)]
)
def test_the_error_rate_and_each_rate_close_on_the_truth(policy, baseline):
    evidence, regions = vast(policy, baseline), POPULATION.regions(policy)
    bounds = reconciled_rates(evidence, Guarantee()).rates
    pairs = [(getattr(bounds, name), truth) for name, truth in rates(regions).items()]
    pairs.append((certify_error_rate(evidence, Guarantee()).interval, error_rate(regions)))
    for interval, truth in pairs:
        assert closes_on(interval.lower, truth, interval.upper)
        assert interval.lower < interval.estimate < interval.upper


def test_without_a_baseline_the_limits_close_on_what_the_censored_region_could_hold():
    evidence, regions = vast(PARTIAL, baseline=0), POPULATION.regions(PARTIAL)
    censored, visible = regions[0].sum(), regions[1, 1] + regions[2, 0]
    interval = certify_error_rate(evidence, Guarantee()).interval
    assert (interval.lower, interval.upper) == pytest.approx(
        (visible, visible + censored), abs=1e-4
    )
    assert interval.estimate is None
    upper = certify_cdf(evidence, 1, Guarantee()).upper[evidence.under(PARTIAL.edge)]
    assert upper == pytest.approx(censored / (censored + regions[1:, 1].sum()), abs=1e-4)


def test_a_label_that_the_baseline_lacks_is_bounded_by_the_stream():
    evidence = vast(PARTIAL)
    bad, good = evidence.baseline.by_label
    baseline = replace(evidence.baseline, by_label=(0 * bad, good), stratified=True)
    bound = certify_cdf(replace(evidence, baseline=baseline), 0, Guarantee())
    assert closes_on(bound.lower, POPULATION.cdf(0), bound.upper)


def test_a_stratified_baseline_gives_an_error_rate_only_with_its_prevalence():
    rng = np.random.default_rng(0)
    baseline = POPULATION.stratified_baseline(VAST, rng)
    evidence = Stream(POPULATION, PARTIAL, baseline, rng).add(VAST).evidence()
    interval = certify_error_rate(evidence, Guarantee()).interval
    assert closes_on(interval.lower, error_rate(POPULATION.regions(PARTIAL)), interval.upper)
    unknown = replace(evidence, baseline=replace(baseline, prevalence=None))
    assert certify_error_rate(unknown, Guarantee()) is None


def test_after_a_change_of_threshold_the_error_rate_is_the_new_thresholds():
    stream = POPULATION.stream(PARTIAL, VAST, np.random.default_rng(0)).add(VAST)
    stream.change_policy(POPULATION.policy(0.3))
    interval = certify_error_rate(stream.evidence(), Guarantee()).interval
    assert closes_on(interval.lower, error_rate(POPULATION.regions(stream.policy)), interval.upper)


def test_a_tiny_epsilon_leaves_the_error_rate_about_as_narrow_as_no_exploration():
    def width(policy):
        evidence = POPULATION.stream(policy, 1000, np.random.default_rng(0)).add(VAST).evidence()
        interval = certify_error_rate(evidence, Guarantee()).interval
        assert covers(interval.lower, error_rate(POPULATION.regions(policy)), interval.upper)
        return interval.upper - interval.lower

    assert width(POPULATION.policy(epsilon=1e-12)) == pytest.approx(
        width(POPULATION.policy()), 0.01
    )
