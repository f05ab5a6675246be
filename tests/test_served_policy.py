import json
import math
import re
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cfstream import CfstreamError, Monitor, Policy, Tier
from cfstream.config import load_config
from cfstream.daemon.service import Daemon
from cfstream.monitor.setup.oriented_policy import OrientedPolicy
from tests.support.needs import ROOT
from tests.support.running.daemon import Client, write_config

NEAR = Tier(limit=0.3, epsilon=0.2, by_amount=((2_000, 0.5), (9_000, 0)))
BY_AMOUNT = Policy(0.5, tiers=[NEAR, Tier(epsilon=0.1)], salt="s")


@pytest.mark.parametrize(
    "policy",
    [
        BY_AMOUNT,
        Policy(np.int64(600), epsilon=0.2, explore_limit=700, accept="below", max_exposure=5),
    ],
)
def test_json_keeps_all_but_the_salt(policy):
    text = policy.to_json()
    assert "salt" not in text
    for form in (text, text.encode("utf-8-sig"), json.loads(text)):
        assert Policy.from_json(form) == policy
    assert Policy.from_json(text, salt="x").salt == "x"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not a policy"),
        ('{"epsilon": 0.2}', "threshold"),
        ('{"threshold": 0.5, "salt": "x"}', "salt"),
        ('{"forecast": true}', "recommended.policy"),
        ('{"threshold": 1, "tiers": [{"epsilon": 0.1, "by_amount": [[5, 1], [5, 0]]}]}', "rise"),
        ('{"threshold": 1, "tiers": [{"epsilon": 0.1, "by_amount": [[5, 2]]}]}', "between 0 and 1"),
    ],
)
def test_bad_json_names_its_cause(text, cause):
    with pytest.raises(CfstreamError, match=cause):
        Policy.from_json(text)


@given(st.sampled_from([0.1, 0.3, 0.4]), st.sampled_from([2_000, 9_000]) | st.floats())
def test_the_monitor_and_serving_agree_on_every_chance(score, amount):
    declared = OrientedPolicy.of(BY_AMOUNT).chance(np.array([score]), np.array([amount], float))
    assert BY_AMOUNT.decide(1, score, amount=amount).propensity == declared[0]


def test_a_chance_changes_over_each_amount():
    amounts = 0, 2_000, 2_001, 9_000, 9_001, math.nan
    chances = [BY_AMOUNT.decide(1, 0.4, amount=amount).propensity for amount in amounts]
    assert chances == [0.2, 0.2, 0.5, 0.5, 0, 0]
    with pytest.raises(CfstreamError, match="amount="):
        BY_AMOUNT.decide(1, 0.4)


def test_figures_hold_and_are_the_same_whether_or_not_propensities_are_logged():
    rng = np.random.default_rng(0)
    scores, amounts = rng.random(6000), rng.lognormal(7.5, 1, 6000).round()
    good = rng.random(6000) < np.where(amounts > 2_000, scores / 3, scores)
    found = []
    for dropped in (None, "propensity"):
        monitor, events = Monitor(BY_AMOUNT), []
        for id, (score, amount) in enumerate(zip(scores, amounts, strict=True)):
            case = BY_AMOUNT.decide(id, score, amount=amount)
            case |= {"label": int(good[id])} if case.accepted else {}
            case.pop(dropped, None)
            events.append(
                {"id": id, "score": score, "amount": amount, "time": "2025-01-05", **case}
            )
        assert monitor.update_many(events) == []
        found.append((monitor.cohorts("2025-03-01").monitors[0].cohorts[0], monitor.report()))
    (cohort, report), (unlogged, unlogged_report) = found
    assert cohort == unlogged
    assert report.error_rate == unlogged_report.error_rate
    assert (cohort.valid, report.valid, report.policy.epsilon) == (True, True, 0.1)
    figure = cohort.figures["bad_amount_declined"]
    assert figure.lower < amounts[~good & (scores < 0.5)].sum() < figure.upper


def test_a_cap_stops_exploration_and_makes_cohorts_reactive():
    policy, lent = Policy(0.5, epsilon=0.5, max_exposure=1_000, salt="s"), 0
    for id in range(100):
        lent += 300 * policy.decide(id, 0.1, amount=300, exposure=lent).explored
    assert lent == 900
    assert policy.decide(0, 0.1, amount=100, exposure=lent).propensity == 0.5
    assert Monitor(policy)._engine.specs[0].settings.reactive
    with pytest.raises(CfstreamError, match="exposure="):
        policy.decide(0, 0.1, amount=100)


def test_only_a_coin_without_a_salt_warns():
    with pytest.warns(UserWarning, match="salt"):
        Policy(0.5, epsilon=0.2).decide(1, 0.1)
    with warnings.catch_warnings(action="error"):
        Policy(0.5).decide(1, 0.1)
        Policy(0.5, epsilon=0.2, salt="s").decide(1, 0.1)


def test_the_documented_vectors_are_the_coin():
    page = (ROOT / "docs/guides/serving.md").read_text(encoding="utf-8")
    vectors = re.findall(r"\| `(.+)` \| `(.+)` \| (\d+) \|", page)
    assert len(vectors) == 6
    for salt, id, number in vectors:
        for more in (0, 1):
            policy = Policy(0.5, epsilon=(int(number) + more) / 2**48, salt=salt)
            assert policy.decide(id, 0.1).explored == more


def test_a_policy_file_that_is_absent_or_contradicted_is_refused(tmp_path):
    config = write_config(tmp_path, 'policy_file = "policy.json"\nthreshold = 0.6')
    with pytest.raises(CfstreamError, match=r"policy\.json: No such file"):
        load_config(config)
    (tmp_path / "policy.json").write_text(BY_AMOUNT.to_json())
    with pytest.raises(CfstreamError, match="threshold differs"):
        load_config(config)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_policy_file_that_windows_saved_reads_like_a_plain_one(tmp_path, encoding):
    config, file = write_config(tmp_path, 'policy_file = "policy.json"'), tmp_path / "policy.json"
    file.write_text(BY_AMOUNT.to_json())
    plain = load_config(config)
    file.write_text(BY_AMOUNT.to_json() + "\r\n", encoding)
    assert load_config(config) == plain


@pytest.mark.slow
def test_the_daemon_serves_the_file_in_force_across_a_reload_and_a_restart(tmp_path):
    dated = '[[monitor.policy]]\nfrom = "{}"\npolicy_file = "{}"\n'.format
    table = "threshold = 0.4\n" + dated("2020-01-01", "a.json") + dated("2999-01-01", "b.json")
    (tmp_path / "a.json").write_text(Policy(0.5, epsilon=0.3).to_json())
    (tmp_path / "b.json").write_text(Policy(0.6).to_json())
    config = write_config(tmp_path, table)

    def served(daemon):
        return Policy.from_json(Client(daemon.url).request("/api/v1/policy").json())

    with Daemon(config) as daemon:
        assert served(daemon) == Policy(0.5, epsilon=0.3)
        assert Client(daemon.url).request("/api/v1/policy?monitor=other").status == 400
        (tmp_path / "a.json").write_text(BY_AMOUNT.to_json())
        assert daemon.reload()
        assert served(daemon) == BY_AMOUNT
    with Daemon(config) as daemon:
        assert served(daemon) == BY_AMOUNT
