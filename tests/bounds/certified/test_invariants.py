"""What holds for any evidence at all, however little or contradictory."""

from dataclasses import astuple, replace
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cfstream.bounds.certified import (
    certified_eta,
    certify_cdf,
    certify_error_rate,
    estimate_cdf,
    limits_cross,
    reconciled_rates,
)
from cfstream.bounds.certified.band import CdfLimits, one_look_band
from cfstream.bounds.evidence import Cumulative, Evidence, Guarantee, KnotCounts, Sample
from tests.support.populations import Population, Stream, coarsened

GUARANTEES = st.builds(
    Guarantee,
    delta=st.sampled_from([1e-12, 0.05, 0.99]),
    single_look=st.booleans(),
    fixed_cutoffs=st.booleans(),
    drift_tolerance=st.sampled_from([0, 0, 0.02, 0.9]),
    monotone=st.booleans(),
    retrained=st.sampled_from([False, False, False, True]),
)


@st.composite
def any_evidence(draw):
    rng = np.random.default_rng(draw(st.integers(0, 1000)))

    def cases(labels):
        size = draw(st.sampled_from([0, 1, 3, 40, 3000]))
        score = rng.normal(draw(st.sampled_from([0, 0, 2])), 1, size).round(draw(st.integers(0, 1)))
        return score, rng.choice(draw(st.sampled_from(labels)), size).astype(np.int8)

    periods = []
    for _ in range(draw(st.integers(1, 3))):
        threshold = draw(st.sampled_from([-9.0, 0.0, 0.5, 9.0]))
        epsilon = draw(st.sampled_from([0, 1e-6, 0.2, 1]))
        edge = threshold - draw(st.sampled_from([1, np.inf])) if epsilon else threshold
        score, label = cases([(0, 1), (0, 1, 1, -1), (0,), (1,), (-1,)])
        coin = rng.random(len(score)) < max(epsilon, draw(st.sampled_from([0, 0, 0.9])))
        periods.append(KnotCounts(threshold, edge, epsilon, score, label, coin))
    baseline = cases([(0, 1), (0,) * 9 + (1,), (0,), (1,)]) if draw(st.booleans()) else None
    evidence = Evidence.of_cases(periods, baseline)
    if baseline and draw(st.booleans()):
        prevalence = draw(st.sampled_from([None, 0.3]))
        stratified = replace(evidence.baseline, stratified=True, prevalence=prevalence)
        evidence = replace(evidence, baseline=stratified)
    return evidence.scaled(draw(st.sampled_from([1, 1, 0, 0.37, 1e9])))


@pytest.mark.slow
@settings(max_examples=300)
@given(any_evidence(), GUARANTEES)
def test_every_figure_is_in_order(evidence, guarantee):
    for label in (0, 1):
        bound = certify_cdf(evidence, label, guarantee)
        assert np.all((bound.lower >= 0) & (bound.lower <= bound.upper) & (bound.upper <= 1))
        assert np.all(np.diff([bound.lower, bound.upper]) >= 0)
        assert 0 <= bound.floor <= bound.reachable <= bound.eta <= 0.5
        assert bound.eta == certified_eta(evidence, label, guarantee)
        estimate = estimate_cdf(evidence, label)
        if not np.isnan(estimate).all():
            assert np.all(np.diff(estimate, prepend=0) >= -1e-12)
            assert estimate[-1] == pytest.approx(1)
    intervals = [each for each in astuple(reconciled_rates(evidence, guarantee).rates) if each]
    if error := certify_error_rate(evidence, guarantee):
        lower, upper, _ = astuple(error.interval)
        intervals += [astuple(error.interval), (lower, upper, error.upper_if_monotone)]
        if guarantee.retrained:
            assert 0 <= error.floor <= error.reachable <= (upper - lower) / 2
    for lower, upper, estimate in intervals:
        assert 0 <= lower <= (lower if estimate is None else estimate) <= upper <= 1
    assert limits_cross(evidence, 0.001, guarantee.drift_tolerance) in (True, False)


@settings(max_examples=150)
@given(any_evidence(), st.sampled_from([1e-9, 0.99]), st.sampled_from([0, 0, 0.02]))
def test_an_estimate_that_fits_hides_no_crossing(evidence, delta, tolerance):
    evidence = replace(evidence, periods=evidence.periods[-1:])
    quickly = limits_cross(evidence, delta, tolerance)
    with patch.object(CdfLimits, "holds", return_value=False):
        assert limits_cross(evidence, delta, tolerance) == quickly


def test_a_small_samples_band_is_the_same_from_its_table():
    counts = np.array([0.0, 3, 3, 17, 40])
    looked_up, computed = (one_look_band(c, 40, 0.05) for c in (counts, np.append(counts, 0.5)))
    assert np.array_equal(looked_up, np.array(computed)[:, :-1])
    looked_up.lower[:] = 1
    assert np.array_equal(one_look_band(counts, 40, 0.05).lower, computed.lower[:-1])


def honest_evidence(population, seed, with_baseline=True):
    rng = np.random.default_rng(seed)
    baseline = population.baseline(1000, rng) if with_baseline else None
    stream = Stream(population, population.policy(), baseline, rng).add(3000)
    for epsilon in (0.2, 0.1):
        stream.change_policy(population.policy(0.7, 0.35, epsilon))
        stream.add(20_000, (0.01, 0.01))
    return stream.evidence()


STRICT = st.builds(Guarantee, st.just(1e-4), st.booleans(), st.booleans())


@settings(max_examples=25)
@given(st.integers(0, 99), st.booleans(), STRICT, st.integers(1, 100))
def test_coarsening_only_widens(seed, with_baseline, guarantee, knots):
    fine = honest_evidence(Population.continuous(), seed, with_baseline)
    coarse = coarsened(fine, knots)
    kept = np.searchsorted(fine.knots, coarse.knots)
    assert len(kept) <= 2 * knots + 3
    for label in (0, 1):
        narrow, wide = (certify_cdf(each, label, guarantee) for each in (fine, coarse))
        assert np.all(wide.lower <= narrow.lower[kept] + 1e-12)
        assert np.all(wide.upper >= narrow.upper[kept] - 1e-12)
        assert wide.eta >= narrow.eta - 1e-12
    assert certify_error_rate(coarse, guarantee) == certify_error_rate(fine, guarantee)


@settings(max_examples=25)
@given(st.integers(0, 99), st.booleans(), STRICT)
def test_counts_known_only_within_a_range_only_widen(seed, with_baseline, guarantee):
    exact = honest_evidence(Population.continuous(), seed, with_baseline)
    cuts = np.isin(exact.knots, exact.at_cuts().knots)

    def blur(counts):
        before, after = np.append(0, counts.most[:-1]), np.append(counts.most[1:], counts.total)
        return Cumulative(np.where(cuts, counts.most, before), np.where(cuts, counts.most, after))

    def blur_period(period):
        samples = {
            name: Sample(tuple(map(blur, sample.by_label)), blur(sample.unknown))
            for name in ("explored", "disclosed", "disclosed_fair")
            for sample in [getattr(period, name)]
        }
        return replace(period, arrivals=blur(period.arrivals), **samples)

    blurred = replace(exact, periods=tuple(map(blur_period, exact.periods)))
    for label in (0, 1):
        narrow, wide = (certify_cdf(each, label, guarantee) for each in (exact, blurred))
        assert np.all((wide.lower <= narrow.lower + 1e-12) & (wide.upper >= narrow.upper - 1e-12))
        assert (wide.upper - wide.lower).sum() > (narrow.upper - narrow.lower).sum()


@pytest.mark.parametrize("fixed", [False, True])
@pytest.mark.parametrize("missing", [(0.3, 0), (0, 0.3), (0.02, 0.02)])
def test_with_labels_missing_one_look_contains_what_it_would_be_with_them(missing, fixed):
    population = Population.continuous()
    guarantee = Guarantee(1e-3, single_look=True, fixed_cutoffs=fixed)
    threshold, edge, epsilon = population.policy(0.7, 0.35, 0.2)
    for seed in range(5):
        rng = np.random.default_rng(seed)
        label = (rng.random(9000) < 0.3).astype(np.int8)
        score, coin = rng.normal(2.0 * label), rng.random(9000) < epsilon
        hidden = np.where(rng.random(9000) < np.take(missing, label), -1, label).astype(np.int8)
        whole, part = (
            Evidence.of_cases(
                [KnotCounts(threshold, edge, epsilon, score[500:], each[500:], coin[500:])],
                (score[:500], label[:500]),
                population.knots,
            )
            for each in (label, hidden)
        )
        for y in (0, 1):
            narrow, wide = (certify_cdf(each, y, guarantee) for each in (whole, part))
            assert np.all(wide.lower <= narrow.lower + 1e-12)
            assert np.all(wide.upper >= narrow.upper - 1e-12)


def test_a_region_that_cannot_be_explored_is_refused():
    nothing = np.empty(0)
    with pytest.raises(ValueError, match="positive ε"):
        Evidence.of_cases([KnotCounts(0.5, 0.2, 0.0, nothing, nothing, nothing > 0)])
