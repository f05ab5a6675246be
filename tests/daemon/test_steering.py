"""Spend to date, its alert, and the daemon's proposals."""

import numpy as np
import pytest

from cfstream import CfstreamError, Monitor, Policy
from tests.support.running.daemon import wait_for

PRICES = {"threshold": 0.5, "epsilon": 0.5, "gain": 0.1, "loss": 0.5}


def cases(day, count, *, labelled=True, **more):
    """Half are explored, and 60% of those are bad. Each asks for 100."""
    for case in range(count):
        explored = case % 2 == 0
        label = {"label": int(case % 10 >= 6)} if explored and labelled else {}
        own = {"id": f"{day}/{case}", "score": 0.3, "amount": 100, "time": f"2024-{day}T00:00:00Z"}
        yield own | {"explored": explored} | label | more


def alerts(monitor, as_of):
    return [
        alert.message for alert in monitor.report(as_of).alerts if alert.name == "BudgetExceeded"
    ]


def spend(monitor, as_of):
    return monitor.cohorts(as_of).monitors[0].cohorts[-1].exploration


def test_spend_is_the_outcomes_so_far_and_a_forecast_for_the_rest():
    monitor = Monitor(**PRICES, cohort_budget=10_000, maturity="30d")
    monitor.update_many(
        [*cases("01-10", 600), *cases("04-02", 100), *cases("04-03", 200, labelled=False)]
    )
    found = spend(monitor, "2024-04-04")
    assert (found.cases, found.exposure, found.pending_exposure) == (150, 15_000, 10_000)
    assert found.realised_cost == pytest.approx(30 * 50 - 20 * 10)
    assert found.expected_cost == pytest.approx(1300 + 100 * 26, rel=0.05)
    assert found.budget_share == found.expected_cost / 10_000
    assert (found.projected_cost, alerts(monitor, "2024-04-04")) == (None, [])

    assert spend(monitor, "2024-04-09").projected_cost == pytest.approx(3900 * 30 / 8, rel=0.05)
    assert "2024-04 will cost about 14," in alerts(monitor, "2024-04-09")[0]
    assert alerts(monitor, "2024-04-20") == []


def test_the_alert_needs_no_outcome_and_outlasts_its_cohort_until_the_next_has_a_pace():
    monitor = Monitor(**PRICES, cohort_budget=1_000, maturity="300d")
    monitor.update_many(cases("01-02", 100, labelled=False))
    assert "2024-01 is expected to cost 2,500" in alerts(monitor, "2024-01-03")[0]
    monitor.update_many(cases("02-02", 2, labelled=False))
    assert "2024-01" in alerts(monitor, "2024-02-03")[0]
    assert alerts(monitor, "2024-02-15") == []


def test_audits_cost_their_price_and_a_sample_stands_for_all():
    monitor = Monitor(**PRICES, audit_price=7, cohort_budget=1e6, sample=0.5)
    monitor.update_many(cases("01-02", 2000, accepted=False))
    found = spend(monitor, "2024-02-01")
    assert (found.exposure, found.expected_cost) == (0, 7 * found.cases * 2)


def test_a_budget_needs_a_price():
    with pytest.raises(CfstreamError, match="needs loss or audit_price"):
        Monitor(threshold=0.5, cohort_budget=5)


MONITOR = """threshold = 0.5
loss = 1
cohort_budget = 100
[[monitor.target]]
figure = "bad_rate"
within = 0.02
"""


def applicants(month, policy):
    rng = np.random.default_rng(month)
    for case, score in enumerate(rng.random(1000).round(2)):
        decision = policy.decide(id := f"{month}/{case}", score)
        label = {"label": int(rng.random() < score)} if decision.accepted else {}
        yield {
            "id": id,
            "score": score,
            "time": f"2024-{month:02}-28T00:00:00Z",
            **decision,
            **label,
        }


@pytest.mark.slow
def test_the_daemon_proposes_and_only_a_person_adopts(serve, logged, tmp_path):
    client = serve(MONITOR)

    def proposal(since):
        found = client.request("/api/v1/proposal").json()
        return found if found.get("planned_from", [""])[-1] == since else None

    def in_force():
        return Policy.from_json(client.request("/api/v1/policy").json(), salt="s")

    client.post([*applicants(1, Policy(0.5)), *applicants(2, Policy(0.5))])
    plan = wait_for(lambda: proposal("2024-02"), "a proposal")
    assert 80 < plan["recommended"]["expected_cost"] <= 100
    assert (plan["start"], in_force()) == ("2024-03-01T00:00:00Z", Policy(0.5))
    told = wait_for(lambda: [m for m in logged("state_changed") if "FigureBlocked" in m])
    assert "Short of the target" in told[0]
    page = client.request("/").body.decode()
    assert "Short of the target" in page and "[[monitor.policy]]" in page

    config = tmp_path / "cfstream.toml"
    config.write_text(config.read_text().replace(MONITOR, MONITOR + plan["config"]))
    assert client.daemon.reload()
    assert in_force() == Policy.from_json(plan["recommended"]["policy"])
    client.post(
        [
            *applicants(3, in_force()),
            *({**c, "id": f"x{c['id']}"} for c in applicants(3, Policy(0.5, epsilon=1))),
        ]
    )
    wait_for(lambda: proposal("2024-03"), "the next proposal")
    wait_for(lambda: "BudgetExceeded" in str(client.snapshot()["monitors"][0]["alerts"]))
    assert client.metric("cfstream_cohort_exploration", cohort="open", kind="expected_cost") > 100
