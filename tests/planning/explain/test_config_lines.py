"""The lines that a plan prints are pasted into a monitor, which then runs."""

from dataclasses import replace

import numpy as np
import pytest

from cfstream.errors import CfstreamError
from cfstream.monitor.engine import Engine
from cfstream.monitor.setup.settings import PolicyChange
from cfstream.policy import Tier
from cfstream.times import parse_moment
from tests.support.planning import lender, monitor, pasted, planned, report

pytestmark = pytest.mark.slow

DAY = 86_400
BEGAN = parse_moment("2020-01-01")


def feed(engine, limit, epsilon, start, days):
    """A thousand arrivals a day."""
    events = lender().events(limit, epsilon, 1000 * days, np.random.default_rng(int(start)))
    engine.ingest(replace(events, time=start + DAY / 1000 * np.arange(len(events))))
    engine.advance()


def after_60_days(**settings):
    engine = monitor(**settings)
    feed(engine, None, 0.0, BEGAN, days=60)
    return engine


def test_a_dated_policy_takes_a_blocked_monitor_to_met_by_the_planned_date():
    engine = after_60_days(maturity="30d")
    assert report(engine).status == "blocked"
    plan = planned(engine, days=70, runs=39)
    assert plan.deadline.arrivals == pytest.approx(40_000, abs=5)
    assert (plan.deadline.date, 'from = "2020-03-01"' in plan.config) == ("2020-05-10", True)
    assert "2020-03-31" < plan.expected.date <= plan.deadline.date

    def status(run):
        # A restart, which unlike a reload refuses an undated change.
        cases = engine.cases(changed_only=False)
        restarted = Engine.restore([pasted(engine.specs[0], plan.config)], engine.dump(), cases)
        policy = plan.recommended.explore_limit, plan.recommended.epsilon
        feed(restarted, *policy, parse_moment("2020-03-01") + run, days=70)
        restarted.check()
        return report(restarted).status

    statuses = [status(run) for run in range(6)]
    assert set(statuses) <= {"met", "pending"} and statuses.count("met") >= 4


def test_a_deadline_before_any_outcome_matures_is_refused():
    with pytest.raises(CfstreamError, match="maturity is 30d"):
        planned(after_60_days(maturity="30d"), days=20)


def test_a_scheduled_policy_is_named_as_the_one_to_replace():
    later = PolicyChange(start="2020-06-01", threshold=0.4)
    assert "in place of those from 2020-03-01 on" in planned(after_60_days(policy=(later,))).config


def test_without_times_the_lines_are_for_a_reload():
    engine = monitor(replace(lender(), history=5000))
    plan = planned(engine, now=BEGAN)
    assert "SIGHUP" in plan.config
    engine.reconfigure([pasted(engine.specs[0], plan.config)])
    assert report(engine).policy.epsilon == plan.recommended.epsilon


def test_tiers_load():
    engine = monitor()
    plan = planned(engine, loss=1, gain=2, allow_tiers=True)
    tiers = tuple(Tier(limit=tier.limit, epsilon=tier.epsilon) for tier in plan.recommended.tiers)
    assert pasted(engine.specs[0], plan.config).settings.tiers == tiers != ()


def test_a_limit_chosen_by_the_plan_is_no_fixed_cutoff():
    plan = planned(monitor(fixed_cutoffs=True, target_eta=0.06))
    assert "fixed_cutoffs = false" in plan.config
    assert plan.recommended == planned(monitor(target_eta=0.06)).recommended
    assert any("or the bounds are invalid" in note for note in plan.notes)


def test_a_limit_that_was_fixed_before_stays_fixed():
    engine = monitor(fixed_cutoffs=True, epsilon=0.01, explore_limit=0.0625)
    plan = planned(engine, furthest_limit=0.0625)
    assert plan.recommended.explore_limit == 0.0625
    assert "fixed_cutoffs" not in plan.config


def test_a_single_look_does_not_survive_a_policy_chosen_from_the_stream():
    assert "single_look" not in planned(monitor(single_look=True)).config
    engine = after_60_days(single_look=True)
    assert not pasted(engine.specs[0], planned(engine).config).settings.single_look
