"""Targets and figures on simulated payments."""

from collections import Counter

import pytest

from cfstream.times import parse_moment
from tests.support.cases import DAY, engine_of
from tests.support.cohort_money import earnings, money_misses
from tests.support.cohorts import cohorts_of, missed
from tests.support.groups import true_gaps
from tests.support.payments import NEW_YEAR, PRICES, SETTINGS, is_large, simulated_payments

pytestmark = pytest.mark.slow

TARGETS = [
    {"figure": "bad_rate_accepted", "at_most": 0.004},
    {"figure": "recall", "at_least": 0.4, "all_cohorts": True},
]


def weekly_alerts(payments, weeks):
    """Each look's time, and its alerts about targets."""
    engine = engine_of(**SETTINGS, target=TARGETS)
    for week in range(weeks):
        since = NEW_YEAR + 7 * DAY * week
        payments.feed(engine, since, since + 7 * DAY)
        report = engine.with_target_alerts(engine.snapshot()).monitors[0]
        yield since + 7 * DAY, [each for each in report.alerts if each.target]


def test_a_calm_year_raises_nothing():
    payments = simulated_payments(per_day=700)
    assert [alerts for _, alerts in weekly_alerts(payments, 62) if alerts] == []


def test_an_attack_in_march_breaches_before_march_matures_and_clears_when_april_does():
    payments = simulated_payments(days=140, per_day=700, attack=range(60, 91))
    book, in_march = payments.book, (payments.time - NEW_YEAR) // DAY
    in_march = (in_march >= 60) & (in_march < 91)
    attacked, calm = (book.label[book.accepted & at].mean() for at in (in_march, ~in_march))
    assert 3.3 < attacked / calm < 4.7

    looks = list(weekly_alerts(payments, 28))
    raised = [time for time, alerts in looks if any("bad_rate" in a.target for a in alerts)]
    assert parse_moment("2024-03-01") < raised[0] < parse_moment("2024-04-15")
    assert raised == [time for time, _ in looks if raised[0] <= time < parse_moment("2024-06-30")]
    assert "Cohort 2024-03 breaches" in dict(looks)[raised[0]][0].message


@pytest.mark.parametrize("retrain", [True, False])
def test_every_figure_misses_in_at_most_delta_of_the_cohorts(retrain):
    payments = simulated_payments(1, days=7 * 30, per_day=1500, retrain=retrain)
    settings = SETTINGS | {"reactive": retrain, "cohort": "week", "challenger_threshold": 0.05}
    engine = payments.feed(engine_of(**settings, delta=0.1, segment_by="size"))
    misses, cohorts = Counter(), cohorts_of(engine, 0, latest=1000).cohorts
    for cohort in cohorts:
        assert cohort.valid and cohort.state == "final"
        misses.update(name for name, off in figure_misses(payments, cohort).items() if off)
    assert len(cohorts) == 30
    assert max(misses.values(), default=0) <= 0.1 * len(cohorts), misses


def figure_misses(payments, cohort):
    book = payments.during(cohort)
    start = payments.time.searchsorted(parse_moment(cohort.start))
    own = slice(start, start + len(book.score))
    coins, delay = payments.coins[own], payments.charged_back[own] - payments.time[own]
    (bad, earned), paid = earnings(book, PRICES), book.accepted | coins
    pairs = {
        "booked_bad_rate": (cohort.figures["booked_bad_rate"], bad[paid].mean()),
        "booked_profit": (cohort.figures["booked_profit"], earned[paid].sum()),
        "exploration_cost": (cohort.exploration.cost, -earned[coins].sum()),
    }
    large = is_large(book.columns["amount"])
    (gaps,) = (each.gaps for each in cohort.segments if each.segment == {"size": "large"})
    for name, truth in true_gaps(book, large, ~large).items():
        pairs[f"gap in {name}"] = gaps[name], truth
    assert len(cohort.vintage.points) > 3
    for point in cohort.vintage.points:
        truth = (delay[book.accepted] <= point.days * DAY).mean()
        pairs[f"bad by day {point.days}"] = point.bad_rate, truth
    found = book.misses(cohort) | money_misses(book, cohort, PRICES)
    return found | {name: missed(*pair) for name, pair in pairs.items()}
