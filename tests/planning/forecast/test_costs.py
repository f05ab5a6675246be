from dataclasses import replace

import numpy as np
import pytest

from cfstream.bounds import exploration_cost, proposition2
from cfstream.errors import CfstreamError
from cfstream.monitor.setup.settings import UNNAMED
from cfstream.planning.forecast.costs import ExplorationPrices
from cfstream.planning.forecast.populations import Populations
from cfstream.planning.forecast.score_bins import ScoreBins
from cfstream.planning.settings import PlanSettings
from cfstream.planning.start import PlanStart
from cfstream.policy import Policy, Tier
from tests.support.planning import lender, monitor, planned, with_baseline

LARGE = replace(lender(), baseline_size=20_000).baseline(np.random.default_rng(0))
AMOUNTS = 1000 + 9000 * LARGE.score * (2 - LARGE.label)
EXPLORED = (LARGE.score >= 0.2) & (LARGE.score < 0.5)
BAD = LARGE.label == 0


def cost_of(policy=None, baseline=LARGE, own=None, **settings):
    """For each arrival."""
    policy = policy or Policy(0.5, epsilon=0.1, explore_limit=0.2)
    keys = {key: getattr(policy, key) for key in ("epsilon", "explore_limit", "tiers")}
    origin = PlanStart.of(with_baseline(baseline, **keys), UNNAMED)
    cells = ScoreBins.of(origin.evidence, policy, None)
    joint = Populations.draw(cells, 99, np.random.default_rng(0)).joint[0]
    return (
        ExplorationPrices.of(origin, cells, joint, PlanSettings(**settings), own).bill(policy).cost
    )


def test_the_default_cost_counts_bad_acceptances():
    assert cost_of() == pytest.approx(0.1 * np.mean(EXPLORED & BAD), rel=0.01)


def test_a_gain_is_set_against_the_loss():
    net = 0.1 * np.mean(EXPLORED * np.where(BAD, 500, -200))
    assert cost_of(loss=500, gain=200) == pytest.approx(net, rel=0.02)


def test_amounts_scale_a_stated_loss_and_gain():
    baseline = replace(LARGE, amount=AMOUNTS)
    net = 0.1 * np.mean(EXPLORED * AMOUNTS * np.where(BAD, 0.6, -0.1))
    assert cost_of(baseline=baseline, loss=0.6, gain=0.1) == pytest.approx(net, rel=0.02)
    assert cost_of(baseline=baseline, loss=0.6, per_amount=False) == cost_of(loss=0.6)
    assert cost_of(baseline=baseline) == cost_of()


def test_amounts_scale_a_gain_where_nothing_is_lost():
    net = -0.1 * np.mean(EXPLORED * AMOUNTS * ~BAD)
    found = cost_of(baseline=replace(LARGE, amount=AMOUNTS), loss=0, gain=1)
    assert found == pytest.approx(net, rel=0.02)


def test_a_case_without_an_amount_is_like_the_others():
    gaps = np.where(np.arange(len(AMOUNTS)) % 3, AMOUNTS, np.nan)
    whole = cost_of(baseline=replace(LARGE, amount=AMOUNTS), loss=1)
    assert cost_of(baseline=replace(LARGE, amount=gaps), loss=1) == pytest.approx(whole, rel=0.01)


@pytest.mark.parametrize("tiers", [[(0.2, 0.1)], [(0.4, 0.5), (0.25, 0.2), (0.1, 0.05)]])
def test_the_papers_equations_2_and_3(tiers):
    policy = Policy(0.5, tiers=[Tier(limit=limit, epsilon=chance) for limit, chance in tiers])
    each_bad = exploration_cost(LARGE.score[BAD], threshold=0.5, tiers=tiers, c=0.2)
    assert cost_of(policy, loss_scale=0.2) == pytest.approx(each_bad * BAD.mean(), rel=0.01)


@pytest.mark.slow
def test_equation_1_is_maximised():
    engine = monitor(target_eta=0.06)
    best = planned(engine, loss_scale=5).trade_off
    by_label = engine.specs[0].scores

    def objective(limit, epsilon):
        def bound(scores, limit, epsilon):
            alpha, beta = np.mean(scores < 0.5), np.mean(scores < limit)
            counts = {"n": len(scores), "arrivals": 40 * len(scores)}
            return proposition2(0.06, **counts, alpha=alpha, beta=beta, epsilon=epsilon)

        gain = sum(bound(scores, 0.5, 0) - bound(scores, limit, epsilon) for scores in by_label)
        return gain - exploration_cost(by_label[0], threshold=0.5, tiers=[(limit, epsilon)], c=5)

    found = objective(best.explore_limit or -np.inf, best.epsilon)
    assert found == pytest.approx(best.improvement - best.cost, abs=0.002)
    grid = [objective(x, e) for x in np.arange(0.05, 0.5, 0.05) for e in (0.01, 0.03, 0.1, 0.3, 1)]
    assert found >= 0.97 * max(grid) > 0


def test_a_users_function_sees_scores_labels_and_amounts():
    def own(score, label, amount):
        return (label == 0) * np.sqrt(amount) * (1 - score)

    truth = 0.1 * np.mean(EXPLORED * own(LARGE.score, LARGE.label, AMOUNTS))
    found = cost_of(baseline=replace(LARGE, amount=AMOUNTS), own=own)
    assert found == pytest.approx(truth, rel=0.01)


@pytest.mark.parametrize(
    ("own", "message"),
    [
        (lambda score, label, amount: [1, 2], "one number for each score"),
        (lambda score, label, amount: "dear", "one number for each score"),
        (lambda score, label, amount: score * np.nan, "not a finite number"),
    ],
)
def test_a_users_function_must_return_costs(own, message):
    with pytest.raises(CfstreamError, match=message):
        cost_of(own=own)


def test_a_loss_scale_in_the_wrong_unit_is_refused():
    with pytest.raises(CfstreamError, match="loss_scale"):
        cost_of(loss_scale=1e-4)


@pytest.mark.slow
def test_a_tier_explores_fully_where_that_earns_and_lowers_the_cost():
    flat, tiered = (planned(monitor(), loss=1, gain=2, allow_tiers=each) for each in (False, True))
    near, far = tiered.recommended.tiers
    # Scores are chances, so a case earns from a score of 1/3.
    assert (near.epsilon, near.limit) == (1, pytest.approx(1 / 3, abs=0.07))
    assert far.epsilon == tiered.recommended.epsilon < 1
    assert tiered.recommended.expected_cost < flat.recommended.expected_cost
    assert any("earns more than it loses" in note for note in flat.notes)


@pytest.mark.slow
def test_tiers_are_not_used_where_they_would_only_cost_more():
    assert planned(monitor(), allow_tiers=True).recommended.tiers == ()
