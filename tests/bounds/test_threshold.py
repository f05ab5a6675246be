"""Scores are uniform on a grid and P(Y=1 | x) is known, so every threshold's risk is too."""

import numpy as np
import pytest

from cfstream.bounds import best_threshold, threshold
from cfstream.errors import CfstreamError

GRID = np.arange(0.005, 1, 0.01)
RISING, FLAT = GRID, np.full(100, 0.5)


def true_gain(positive, before, after):
    risks = [np.where(cut <= GRID, 1 - positive, positive).mean() for cut in (before, after)]
    return risks[0] - risks[1]


def draw(rng, positive, size):
    cells = rng.integers(100, size=size)
    return GRID[cells], (rng.random(size) < positive[cells]).astype(float)


def watched_run(rng, positive, cut, epsilon=0.0, limit=None, baseline=0, lose_bad=0.0):
    scores, labels = draw(rng, positive, 20_000)
    explored = (scores < cut) & (scores >= (limit or 0)) & (rng.random(len(scores)) < epsilon)
    lost = (labels == 0) & (rng.random(len(scores)) < lose_bad)
    labels[lost | ((scores < cut) & ~explored)] = np.nan
    sample = draw(rng, positive, baseline) if baseline else None
    policy = {"threshold": cut, "epsilon": epsilon, "explore_limit": limit, "baseline": sample}
    return [
        best_threshold(scores[:n], labels[:n], explored=explored[:n] if epsilon else None, **policy)
        for n in (0, 100, 300, 1000, 3000, 20_000)
    ]


def miss_rate(positive, cut, **policy):
    rng = np.random.default_rng(11)

    def covers(best):
        return best.gain.lower <= true_gain(positive, cut, best.threshold) <= best.gain.upper

    runs = (watched_run(rng, positive, cut, **policy) for _ in range(40))
    return np.mean([not all(map(covers, run)) for run in runs])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("positive", "cut", "policy"),
    [
        (RISING, 0.2, {"lose_bad": 0.3}),
        (RISING, 0.8, {"epsilon": 0.3}),
        (RISING, 0.8, {"epsilon": 0.3, "limit": 0.7, "baseline": 2000}),
        (FLAT, 0.5, {"epsilon": 0.5, "baseline": 300}),
    ],
    ids=["missing labels", "pure exploration", "beyond the limit", "nothing to gain"],
)
def test_the_gain_of_a_threshold_chosen_from_the_same_data_is_covered(positive, cut, policy):
    assert miss_rate(positive, cut, **policy) <= 0.05


def test_the_coverage_test_fails_for_limits_narrowed_on_purpose(monkeypatch):
    band = threshold.count_band

    def narrowed(*arguments):
        lower, upper = band(*arguments)
        return lower + 0.45 * (upper - lower), upper - 0.45 * (upper - lower)

    monkeypatch.setattr(threshold, "count_band", narrowed)
    assert miss_rate(FLAT, 0.5, epsilon=0.5) > 0.2


@pytest.mark.parametrize(
    ("cut", "policy"), [(0.2, {}), (0.8, {"epsilon": 0.5}), (0.8, {"baseline": 20_000})]
)
def test_a_real_gain_is_found_and_shown(cut, policy):
    best = watched_run(np.random.default_rng(1), RISING, cut, **policy)[-1]
    assert best.threshold == pytest.approx(0.5, abs=0.06)
    assert best.threshold in GRID
    assert best.gain.estimate == pytest.approx(0.09, abs=0.01)
    assert best.gain.lower > 0.04


def test_without_a_baseline_the_threshold_stays_where_labels_are_seen():
    rng = np.random.default_rng(2)
    assert watched_run(rng, RISING, 0.8, epsilon=0.5, limit=0.7)[-1].threshold == GRID[70]
    unmoved = watched_run(rng, RISING, 0.8)[-1]
    assert (unmoved.threshold, unmoved.gain.lower, unmoved.gain.upper) == (0.8, 0, 0)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"labels": [2, 1]}, "labels must"),
        ({"labels": [1]}, "one for each score"),
        ({"scores": [0.1, float("nan")]}, "finite"),
        ({"epsilon": 0.1}, "both `epsilon` and `explored`"),
        ({"baseline": ([0.1], [None])}, "needs a label"),
    ],
)
def test_bad_arguments_are_refused_by_name(changes, cause):
    with pytest.raises(CfstreamError, match=cause):
        best_threshold(**{"scores": [0.1, 0.9], "labels": [None, 1], "threshold": 0.5, **changes})
