import json
import math

import numpy as np
import pytest

from cfstream import CfstreamError, Policy, Tier
from cfstream.events.ids import digest_ids
from cfstream.monitor.joining import coins

IDS = range(20_000)


def explored(policy, score=0.3):
    return np.array([policy.decide(id, score).explored for id in IDS])


def test_the_coin_has_its_chance_and_a_retry_gets_the_same_answer():
    policy = Policy(0.5, epsilon=0.2, salt="s")
    assert explored(policy).mean() == pytest.approx(0.2, abs=0.01)
    assert all(policy.decide(id, 0.1) == policy.decide(str(id), 0.4) for id in range(200))


def test_the_coin_never_changes_between_releases():
    policy = Policy(0.5, epsilon=0.3, salt="s")
    assert [id for id in range(20) if policy.decide(id, 0.1).explored] == [0, 5, 16]


def test_the_coin_is_unrelated_to_other_salts_and_to_the_monitors_own_coins():
    drawn, digests = explored(Policy(0.5, epsilon=0.5, salt="s")), digest_ids(IDS)
    fair, kept = coins.toss(digests, coins.FAIR_SAMPLE), coins.toss(digests, coins.KEPT_SHARE)
    correlations = np.corrcoef([drawn, explored(Policy(0.5, epsilon=0.5, salt=b"x")), fair, kept])
    assert np.abs(correlations - np.eye(4)).max() < 0.025


@pytest.mark.parametrize(
    ("accept", "limit", "score", "propensity"),
    [
        ("above", 0.2, 0.5, 1.0),
        ("above", 0.2, 0.2, 0.25),
        ("above", 0.2, math.nextafter(0.2, 0), 0.0),
        ("below", 0.8, math.nextafter(0.5, 0), 1.0),
        ("below", 0.8, 0.5, 0.25),
        ("below", 0.8, 0.8, 0.0),
    ],
)
def test_ties_at_the_cut_offs(accept, limit, score, propensity):
    policy = Policy(0.5, epsilon=0.25, explore_limit=limit, accept=accept)
    assert policy.decide("a", score).propensity == propensity


def test_a_float32_score_is_decided_as_the_monitor_will_see_it():
    assert Policy(0.7).decide("a", np.float32(0.7)).accepted


def test_tiers_run_from_the_threshold_outward():
    policy = Policy(0.5, tiers=[Tier(limit=0.4, epsilon=0.5), Tier(epsilon=0.1)])
    assert [policy.decide("a", score).propensity for score in (0.4, 0.39)] == [0.5, 0.1]


def test_a_decision_on_numpy_values_is_ready_to_log_and_the_salt_is_not():
    policy = Policy(np.float64(0.5), epsilon=np.float64(1), salt="hunter2")
    logged = json.dumps(policy.decide(np.int64(1), np.float32(0.1)))
    assert logged == '{"accepted": true, "explored": true, "propensity": 1.0}'
    assert "hunter2" not in repr(policy)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"threshold": math.nan}, "finite"),
        ({"epsilon": 20}, "between 0 and 1"),
        ({"explore_limit": 0.2}, "needs a positive epsilon"),
        ({"epsilon": 0.1, "explore_limit": 0.7}, "must lie below the threshold"),
        ({"epsilon": 0.1, "explore_limit": math.nan}, "must lie below the threshold"),
        ({"epsilon": 0.1, "explore_limit": 0.2, "accept": "below"}, "must lie above"),
        ({"accept": "over"}, "accept must be"),
        ({"epsilon": 0.1, "tiers": [Tier(epsilon=0.1)]}, "not both"),
        ({"tiers": [Tier(epsilon=0.2), Tier(limit=0.1, epsilon=0.1)]}, "only the last tier"),
        ({"tiers": [Tier(limit=0.1, epsilon=0.2), Tier(limit=0.3, epsilon=0.1)]}, "limit before"),
        ({"tiers": [Tier(epsilon=0)]}, "tier's epsilon"),
    ],
)
def test_a_bad_policy_is_refused_by_name(given, message):
    with pytest.raises(CfstreamError, match=message):
        Policy(**{"threshold": 0.5} | given)


@pytest.mark.parametrize(("id", "score"), [("", 0.1), (None, 0.1), ("a", math.nan)])
def test_a_case_needs_an_id_and_a_score(id, score):
    with pytest.raises(CfstreamError):
        Policy(0.5, epsilon=0.1).decide(id, score)
