"""Plans for the cohorts, followed through the real monitor."""

import json
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner

from cfstream import CfstreamError, Policy
from cfstream.cli import main
from cfstream.config import load_config
from cfstream.monitor.setup.target import Target
from tests.support.markets import BREAK_EVEN, CREDIT, Lender, half_width, steered_year

pytestmark = pytest.mark.slow

MONEY = {"figure": "bad_amount_declined"}


def lender(market=CREDIT, epsilon=0.2, months=4, **options):
    found = Lender(market, np.random.default_rng(0), **options)
    for _ in range(months):
        found.serve(replace(found.plain, epsilon=epsilon))
    return found


def followed(own, policy, runs):
    figures, costs = zip(*own.follow(policy, runs, "bad_amount_declined"), strict=True)
    return np.array(list(map(half_width, figures))), np.array(costs)


@pytest.mark.parametrize("start", [{}, {"epsilon": 0, "baseline": True}])
def test_a_plan_meets_its_target_at_its_cost(start):
    own = lender(months=6, **start)
    plan = own.plan(MONEY | {"within": 600_000})
    widths, costs = followed(own, plan.recommended.policy.policy(), 60)
    assert (widths <= 600_000).mean() >= 0.9
    assert np.median(widths) > 450_000
    assert costs.mean() == pytest.approx(plan.recommended.expected_cost, rel=0.15)
    assert (plan.feasible, plan.cost_unit, plan.first_step) == (True, "money", None)


def test_chances_by_score_and_amount_beat_one_chance_at_the_same_spend():
    own = lender(BREAK_EVEN, months=6)
    flat, flat_costs = followed(own, replace(own.plain, epsilon=0.2), 40)
    plan = own.plan(MONEY | {"within": 0}, budget=flat_costs.mean())
    widths, costs = followed(own, plan.recommended.policy.policy(), 40)
    assert widths.mean() <= 0.6 * flat.mean()
    assert costs.mean() <= 1.3 * flat_costs.mean()


def test_a_small_budget_buys_what_it_can_and_holds_when_asked_to():
    own, target = lender(), MONEY | {"within": 200_000}
    plan = own.plan(target, budget=150_000, safe_budget=True)
    assert (plan.feasible, plan.recommended.meets_target) == (False, False)
    assert plan.summary.startswith("Short of the target")
    assert plan.remedies[0].change == "budget"
    assert plan.remedies[0].value > 150_000
    policy = plan.recommended.policy.policy()
    costs = np.array([own.cost(*own.serve(policy)) for _ in range(100)])
    assert (costs <= 150_000).mean() >= 0.9
    assert costs.mean() > 70_000


def test_limits_are_kept_and_named():
    own, limits = lender(), {"max_amount": 20_000, "furthest_limit": 0.5, "max_epsilon": 0.5}
    forecast = own.plan(MONEY | {"within": 0}, budget=1e9, **limits).recommended
    policy = forecast.policy.policy(salt="s")
    chances = [
        policy.decide(1, *case[:1], amount=case[1]).propensity
        for case in ((0.7, 20_000), (0.7, 20_001), (0.49, 9))
    ]
    assert chances == [0.5, 0, 0]
    floors = [figure.floor for figure, _ in own.follow(policy, 20, "bad_amount_declined")]
    assert forecast.floor == pytest.approx(np.mean(floors), rel=0.2)

    plan = own.plan(MONEY | {"within": 500_000}, max_amount=20_000)
    assert (plan.recommended, plan.remedies[0].change) == (None, "max_amount")


def test_exposure_stays_under_its_budget():
    own = lender()
    policy = own.plan(MONEY | {"within": 0}, exposure_budget=1e6).recommended.policy.policy()
    lent = np.array(
        [c.amount[explored].sum() for c, explored in (own.serve(policy) for _ in range(60))]
    )
    assert (lent <= 1e6).mean() >= 0.9
    assert lent.mean() > 5e5


def test_without_labels_the_worst_case_and_a_first_step_are_shown():
    plan = lender(epsilon=0, with_amounts=False).plan({"figure": "bad_rate", "within": 0.006})
    full, first = plan.recommended, plan.first_step
    assert full.worst_cost == pytest.approx(0.7 * full.expected_explored)
    assert "The cost is a guess" in " ".join(plan.notes)
    assert 20 < first.expected_explored <= min(100, full.expected_explored / 3)


def test_a_cut_off_is_settled_by_exploring_only_as_far_as_it():
    own = lender(more={"bands": (0.7,)}, with_amounts=False)
    policy = own.plan({"figure": "profit_change", "at_least": 0}, cutoff=0.7).recommended.policy
    assert policy.policy(salt="s").decide(1, 0.69).propensity == 0
    rows = [row for cohort, _ in own.follow(policy.policy(), 10) for row in cohort.cutoffs]
    assert [row.verdict for row in rows if row.threshold == 0.7].count("worse") >= 9


def test_audits_have_a_price_and_no_exposure():
    forecast = lender(more={"audit_price": 40}).plan(MONEY | {"within": 0}, budget=4000).recommended
    assert 90 < forecast.expected_explored <= 100
    assert forecast.expected_cost == pytest.approx(40 * forecast.expected_explored)
    assert forecast.expected_exposure is None


def test_a_figure_in_money_needs_amounts():
    with pytest.raises(CfstreamError, match="needs an amount"):
        lender(with_amounts=False, months=1).plan(MONEY | {"within": 5})


def test_the_command_plans_for_a_drifted_monitor_and_its_policy_can_be_adopted(tmp_path):
    rng, lines = np.random.default_rng(0), ["score,label,time,amount"]
    for month, lift in enumerate((0.0, 0.0, 0.4, 0.4), 1):
        for score in rng.random(2000).round(3):
            label = int(rng.random() < score - lift) if score >= 0.5 else ""
            lines.append(f"{score},{label},2025-0{month}-28,{rng.lognormal(7, 1):.0f}")
    (tmp_path / "events.csv").write_text("\n".join(lines) + "\n")

    def run(*flags):
        return CliRunner().invoke(
            main, ["plan", str(tmp_path / "events.csv"), "--threshold=0.5", *flags]
        )

    assert "invalid" in run("--target-eta=0.1").output
    assert "--days" in run("--settle=cutoff=0.4", "--loss=1", "--days=9").output
    file = tmp_path / "policy.json"
    flags = "--target=figure=bad_amount_declined,within=0", "--budget=1e5", "--loss=1"
    plan = json.loads(run(*flags, "--json", f"--write-policy={file}").stdout)
    policy = Policy.from_json(plan["recommended"]["policy"])
    assert policy == Policy.from_json(file.read_text())
    assert any(tier.by_amount for tier in policy.tiers)
    (tmp_path / "c.toml").write_text("[[monitor]]\nthreshold = 0.5\n" + plan["config"])
    assert load_config(tmp_path / "c.toml").monitors[0].settings.timeline()[-1].policy == policy
    assert "The chance of exploration" in run(*flags).stdout


@pytest.mark.parametrize(
    "target",
    [
        {"figure": "bad_amount_declined", "within": 400_000, "segment": "north"},
        {"figure": "bad_rate_gap", "within": 0.02, "segment": "north"},
        {"figure": "error_rate_change", "within": 0.004, "over": 2},
    ],
    ids=lambda target: target["figure"],
)
def test_groups_challengers_and_spans_are_as_wide_as_forecast(target):
    more = {"segment_by": "region", "challenger_threshold": 0.8}
    own = lender(more=more, months=3)
    forecast = own.plan(target | {"within": 0}, budget=300_000).recommended
    own = replace(own, more=more | {"target": (Target(**target),)})
    for _ in range(2):
        own.serve(forecast.policy.policy())
    assert half_width(own.cohort().targets[0].value) == pytest.approx(
        forecast.expected_half_width, rel=0.25
    )


def test_a_steered_year_keeps_its_budget_and_its_intervals_hold():
    year = steered_year(0, budget=50_000, plan_every=4)
    assert 150_000 < sum(year.costs) <= 600_000
    assert sum(map(sum, year.misses.values())) <= 3


def test_one_huge_old_cohort_does_not_set_the_mix_of_the_next():
    own = Lender(replace(CREDIT, size=300), np.random.default_rng(0))
    old = replace(CREDIT, size=9000).applicants(own.rng)
    own.serve(cases=old._replace(score=old.score / 2))
    recent = [own.serve()[0].score < 0.8 for _ in range(6)]
    forecast = own.plan({"figure": "bad_rate", "within": 1e-9}).recommended
    assert forecast.expected_explored < 2.2 * np.mean([declined.sum() for declined in recent])


def test_history_from_before_the_config_explored_is_not_taken_for_lost_labels(tmp_path):
    rng = np.random.default_rng(0)
    rows = (
        f"2024-01-{1 + at % 28:02},{score:.3f},{int(rng.random() < score) if score >= 0.5 else ''}"
        for at, score in enumerate(rng.random(3000).round(3))
    )
    (tmp_path / "e.csv").write_text("\n".join(["time,score,label", *rows]))
    flags = "--threshold=0.5", "--epsilon=0.1", "--target=figure=bad_rate,within=0.05", "--json"
    done = CliRunner().invoke(main, ["plan", str(tmp_path / "e.csv"), *flags])
    assert json.loads(done.stdout)["feasible"]
