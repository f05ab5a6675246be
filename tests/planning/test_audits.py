import numpy as np
import pytest

from cfstream.events.batch import Batch
from tests.support.planning import lender, pasted, planned, report, with_baseline

pytestmark = pytest.mark.slow


def callers(size, epsilon, rng):
    """Customers with label 1 call twice as often."""
    score, label = lender().draw(size, rng)
    audited = rng.random(size) < epsilon
    known = audited | (rng.random(size) < np.where(label, 0.4, 0.2))
    return Batch.of(
        score, label=np.where(known, label, -1).astype(np.int8), explored=audited.astype(np.int8)
    )


def unaudited(target_eta=0.02):
    engine = with_baseline(None, feedback="self-selected", target_eta=target_eta)
    engine.ingest(callers(20_000, 0, np.random.default_rng(0)))
    return engine


def met(plan, epsilon, runs):
    for run in range(runs):
        engine = unaudited()
        engine.reconfigure([pasted(engine.specs[0], plan.config)])
        engine.ingest(callers(plan.deadline.arrivals, epsilon, np.random.default_rng(run + 1)))
        yield report(engine).status == "met"


def test_the_planned_audits_meet_the_target_and_half_as_many_do_not():
    plan = planned(unaudited())
    assert "audits" in plan.summary and plan.cost_unit == "audits"
    assert sum(met(plan, plan.recommended.epsilon, 20)) >= 17
    assert not any(met(plan, plan.recommended.epsilon / 2, 3))


def test_too_few_arrivals_for_the_audits_asks_for_more_time():
    plan = planned(unaudited(), arrivals=500)
    assert not plan.feasible
    assert [remedy.change for remedy in plan.remedies] == ["arrivals", "target_eta"]
    assert planned(unaudited(), arrivals=plan.remedies[0].value).feasible


def test_a_budget_buys_audits_at_their_price():
    found = planned(unaudited(None), budget=50_000, loss=25).recommended
    assert 40_000 < found.expected_cost == 25 * found.expected_explored <= 50_000
