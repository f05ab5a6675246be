"""What each kind of case becomes."""

import math
from dataclasses import replace

import numpy as np
import pytest

from cfstream.monitor.setup.baseline import Baseline
from tests.support.cases import batch_of, engine_of, feed, normal, served

LIMITED = {"epsilon": 0.5, "explore_limit": 0.2}


def test_a_score_at_a_cut_off_belongs_to_the_region_above_it():
    scores = [math.nextafter(0.2, 0), 0.2, math.nextafter(0.5, 0), 0.5]
    baseline = Baseline(np.array(scores), np.ones(4, np.int8))
    report = feed(engine_of(baseline, **LIMITED), batch_of(*({"score": s} for s in scores)))
    arrivals, good = report.arrivals, report.labels["1"]
    assert (arrivals.censored, arrivals.exploration, arrivals.disclosed) == (1, 2, 1)
    assert (good.n, good.l, good.m) == (4, 1, 3)


@pytest.mark.parametrize(
    ("event", "settings", "expected"),
    [
        ({"score": 0.7, "label": 1}, {}, {"labelled"}),
        ({"score": 0.7}, {}, {"missing"}),
        ({"score": 0.7}, {"missing_label": 1}, {"labelled"}),
        ({"score": 0.7, "accepted": 0}, {"missing_label": 1}, {"missing"}),
        ({"score": 0.7, "accepted": 0, "label": 1}, {}, {"missing", "unused"}),
        ({"score": 0.3, "explored": 1, "label": 0}, {}, {"labelled"}),
        ({"score": 0.3, "explored": 1}, {}, {"missing"}),
        ({"score": 0.3, "explored": 1, "accepted": 0}, {}, {"missing"}),
        ({"score": 0.3, "explored": 0}, {}, set()),
        ({"score": 0.3, "explored": 0, "accepted": 1, "label": 1}, {}, {"overrides", "unused"}),
        ({"score": 0.3, "accepted": 1, "label": 1}, {}, {"labelled"}),
        ({"score": 0.3, "accepted": 0}, {}, set()),
        ({"score": 0.3, "label": 1}, {}, {"labelled"}),
        ({"score": 0.3}, {}, {"missing"}),
        ({"score": 0.3}, {"missing_label": 1}, {"missing"}),
        ({"score": 0.3}, {"labels_complete": True}, set()),
        ({"score": 0.3}, {"labels_complete": True, "missing_label": 1}, {"missing"}),
        ({"score": 0.3, "explored": 0, "propensity": 0.0}, {"epsilon": 1.0}, {"missing"}),
        ({"score": 0.1, "label": 1}, {}, {"unused"}),
        ({"score": 0.1, "accepted": 1, "label": 1}, {}, {"overrides", "unused"}),
        ({"score": 0.1, "explored": 1}, {}, {"overrides"}),
    ],
)
def test_outcome_counts(event, settings, expected):
    outcomes = feed(engine_of(**LIMITED | settings), batch_of(event)).outcomes
    assert {name for name in outcomes.__struct_fields__ if getattr(outcomes, name)} == expected


def test_alpha_is_re_estimated_as_in_the_paper():
    scores = np.repeat([0.1, 0.3, 0.7], [7, 20, 23])
    events = [{"score": 0.3, "label": 1}] * 30 + [{"score": 0.7, "label": 1}] * 100
    engine = engine_of(Baseline(scores, np.ones(50, np.int8)), **LIMITED)
    report = feed(engine, batch_of(*events))
    good, bad = report.labels["1"], report.labels["0"]
    assert (good.k1, good.k2, good.beta) == (30, 100, 0.14)
    assert good.alpha == pytest.approx(0.4895935, abs=1e-7)
    assert (bad.n, bad.alpha, bad.theorem, bad.certified.eta) == (0, None, None, 0.5)


def test_an_override_changes_no_bound():
    population, rng = normal(), np.random.default_rng(0)
    baseline, batch = population.baseline(rng), served(population, rng, 5000, 0.2)
    picked = (batch.label == -1) & (batch.score > 1)
    overridden = replace(
        batch,
        accepted=np.where(picked, 1, -1).astype(np.int8),
        label=np.where(picked, 1, batch.label).astype(np.int8),
    )
    plain, other = (
        feed(engine_of(baseline, threshold=1.5, epsilon=0.2), b) for b in (batch, overridden)
    )
    assert other.outcomes.overrides == picked.sum() > 100
    assert (other.labels, other.error_rate) == (plain.labels, plain.error_rate)


def test_ineligible_cases_change_nothing_and_their_outcomes_are_not_unmatched():
    events = [{"score": n / 200, "label": n % 2} for n in range(200)]
    left_out = [{"score": 0.9, "eligible": False}, {"id": "x", "score": 0.9, "eligible": False}]
    engine = engine_of(epsilon=0.5)
    report = feed(engine, batch_of(*left_out, *events, {"id": "x", "label": 0}))
    plain = feed(engine_of(epsilon=0.5), batch_of(*events))
    assert (report.labels, report.outcomes) == (plain.labels, plain.outcomes)
    assert engine.events.skipped == 2


@pytest.mark.parametrize("with_baseline", [True, False])
@pytest.mark.parametrize("limit", [None, 0.0])
def test_accepting_below_is_the_mirror_image_ties_included(with_baseline, limit):
    population, rng = normal(threshold=1.0, digits=1), np.random.default_rng(1)
    baseline = population.baseline(rng) if with_baseline else None
    batch = served(population, rng, 8000, lambda x: 0.3 * (x >= (-np.inf if limit is None else 0)))
    shared = {"epsilon": 0.3, "target_eta": 0.1}
    above = feed(engine_of(baseline, threshold=1.0, explore_limit=limit, **shared), batch)

    def mirror(cut):
        return None if cut is None else math.nextafter(-cut, math.inf)

    flipped = np.where(batch.label < 0, -1, 1 - batch.label).astype(np.int8)
    engine = engine_of(
        baseline and Baseline(-baseline.score, 1 - baseline.label),
        accept="below",
        threshold=mirror(1.0),
        explore_limit=mirror(limit),
        **shared,
    )
    below = feed(engine, replace(batch, score=-batch.score, label=flipped))

    assert (below.status, below.arrivals, below.error_rate) == (
        above.status,
        above.arrivals,
        above.error_rate,
    )
    assert below.rates.bad_rate_accepted == above.rates.bad_rate_accepted
    assert below.rates.false_positive_rate == above.rates.good_turned_away
    for label, other in ("01", "10"):
        one, two = above.labels[label], below.labels[other]
        assert [getattr(one, key) for key in ("n", "l", "m", "k1", "k2", "alpha", "beta")] == [
            getattr(two, key) for key in ("n", "l", "m", "k1", "k2", "alpha", "beta")
        ]
        assert (one.certified, one.theorem) == (two.certified, two.theorem)
        assert two.band.upper == pytest.approx([1 - value for value in one.band.lower[-1::-1]])
    mirrored = replace(population, score=-population.score, label=1 - population.label)
    assert not mirrored.band_misses(below)


def test_a_sample_keeps_whole_cases():
    events = [{"id": n, "score": 0.7} for n in range(4000)]
    events += [{"id": n, "label": 1} for n in range(4000)]
    engine = engine_of(sample=0.25)
    report = feed(engine, batch_of(*events))
    assert report.arrivals.disclosed == pytest.approx(1000, abs=90)
    assert report.outcomes.labelled == report.arrivals.disclosed == report.open_cases
    assert engine.events.skipped == 8000 - 2 * report.outcomes.labelled
