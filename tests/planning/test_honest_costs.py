"""What plans for η say about costs that are easy to understate."""

from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner

from cfstream.cli import main
from cfstream.planning import plan
from cfstream.planning.planner import Question, make_plan
from cfstream.planning.settings import PlanSettings
from cfstream.planning.start import PlanStart
from tests.support.markets import FRAUD, Lender, chances

pytestmark = pytest.mark.slow

RNG = np.random.default_rng(1)
SCORES = RNG.random(1000)
LABELS = RNG.random(1000) < SCORES


def test_without_a_baseline_a_budget_counts_the_events_amounts_and_a_rare_labels_tail():
    lender = Lender(FRAUD, np.random.default_rng(0))
    for _ in range(6):
        lender.serve()
    question = Question(PlanSettings(arrivals=20_000, loss=1), budget=500_000, runs=19)
    found = make_plan(PlanStart.of(lender.engine, "default"), question)
    cases = replace(FRAUD, size=1_000_000).applicants(np.random.default_rng(1))
    accepted, chance = chances(found.recommended.policy.policy(), cases)
    true = (chance * cases.amount * cases.label)[~accepted].sum() / 50
    assert true > 250_000
    # No declined case has a label, so this is an extrapolation.
    assert found.recommended.expected_cost == pytest.approx(true, rel=1 / 3)
    assert any("explored cases are bad, which costs" in note for note in found.notes)


def test_per_amount_without_any_amount_is_refused(tmp_path):
    (tmp_path / "e.csv").write_text("score,label\n0.9,1\n0.8,0\n0.1,\n")
    flags = ["--threshold=0.5", "--budget=50000", "--loss=0.6", "--per-amount"]
    done = CliRunner().invoke(main, ["plan", str(tmp_path / "e.csv"), *flags])
    assert (done.exit_code, "--per-amount needs amounts" in done.output) == (1, True)


def test_a_larger_baseline_costs_the_loans_to_those_who_would_be_declined():
    found = plan(SCORES, LABELS, threshold=0.5, target_eta=0.03, arrivals=20_000, max_epsilon=0.05)
    (remedy,) = (one for one in found.remedies if one.change == "baseline")
    assert "at no cost" not in remedy.message
    assert remedy.forecast.expected_cost >= 0.9 * 0.375 * (remedy.value - 1000)


@pytest.mark.parametrize(("per_day", "remarked"), [(25, True), (500, False)])
def test_a_plan_of_many_years_says_so(per_day, remarked):
    asked = {"target_eta": 0.05, "arrivals": 100_000, "arrivals_per_day": per_day}
    assert ("11.0 years" in plan(SCORES, LABELS, threshold=0.5, **asked).summary) == remarked
