"""When a target's alerts stand, and what they say."""

import pytest

from cfstream import CfstreamError, Monitor
from cfstream.monitor.cohorts.reporter import CohortReporter
from cfstream.publish.webhook import changes, observe
from tests.support.targets import BAD_RATE, month


def alerts(monitor, as_of=None):
    return [each for each in monitor.report(as_of).alerts if each.name.startswith("Figure")]


def test_a_breach_stands_from_before_maturity_until_a_later_cohort_meets_the_target():
    monitor = Monitor(threshold=0.5, missing_label=1, maturity="60d", target=[BAD_RATE])
    monitor.update_many(month(1, bad=20))
    (alert,) = alerts(monitor)
    assert (alert.name, alert.target) == ("FigureBreached", "bad_rate_accepted at most 10%")
    assert all(words in alert.message for words in ("2024-01", "20% to 100%", "--show 2024-01"))
    monitor.update_many(month(2, bad=10))
    assert "2024-01" in alerts(monitor, "2024-04-01")[0].message
    assert alerts(monitor, "2024-05-01") == []


def test_the_first_few_cases_of_a_cohort_neither_raise_an_alert_nor_clear_one():
    monitor = Monitor(threshold=0.5, target=[BAD_RATE])
    monitor.update_many([*month(1, bad=5), *month(2, bad=2, count=3)])
    early = monitor.cohorts().monitors[0].cohorts[-1].targets[0]
    assert (early.status, early.provisional, alerts(monitor)) == ("breached", True, [])
    monitor.update_many(month(2, bad=6, count=25))
    assert len(alerts(monitor)) == 1
    monitor.update_many(month(3, bad=0, count=3))
    assert "2024-02" in alerts(monitor)[0].message


def test_an_open_cohort_can_pass_a_limit_on_losses_but_not_fall_short_of_a_profit():
    targets = [{"figure": "profit", "at_least": 5000}]
    targets += [{"figure": "bad_amount_accepted", "at_most": 150}]
    monitor = Monitor(threshold=0.5, gain=0.1, loss=1, target=targets)
    monitor.update_many(month(1, bad=20, amount=10))
    assert [each.target for each in alerts(monitor)] == ["bad_amount_accepted at most 150"]
    monitor.update_many(month(2, bad=0, amount=10))
    assert [each.message.split(": ")[1].split(",")[0] for each in alerts(monitor)] == [
        "profit is -120",
        "bad_amount_accepted is 200",
    ]
    assert monitor.cohorts().monitors[0].overall.targets == ()


def test_a_blocked_target_says_what_would_settle_it_and_hides_no_breach():
    monitor = Monitor(threshold=0.5, target=[{"figure": "bad_rate", "at_most": 0.1}])
    monitor.update_many([*month(1, bad=20), *month(2, bad=0), *month(2, 0, score=0.2, label=None)])
    breached, blocked = alerts(monitor)
    assert (breached.name, blocked.name) == ("FigureBreached", "FigureBlocked")
    assert all(words in blocked.message for words in ("2024-02", "0% to 50%", "Explore at every"))


def test_cases_without_a_time_are_judged_together():
    monitor = Monitor(threshold=0.5, target=[BAD_RATE])
    monitor.update_many(month(1, bad=20, time=None))
    assert "Cohort overall breaches" in alerts(monitor)[0].message


def test_money_without_amounts_is_refused_by_name():
    monitor = Monitor(threshold=0.5, target=[{"figure": "bad_amount_accepted", "at_most": 1}])
    assert alerts(monitor) == []
    monitor.update_many(month(1, bad=20))
    for ask in (monitor.cohorts, monitor.snapshot):
        with pytest.raises(CfstreamError, match="target on bad_amount_accepted needs amounts"):
            ask()


def test_each_target_is_announced_once_and_resolved_by_itself():
    monitor = Monitor(threshold=0.5, target=[BAD_RATE, BAD_RATE | {"at_most": 0.3}])
    before, texts = {}, []
    for number, bad in enumerate([20, 25, 40, 20, 20, 0], 1):
        monitor.update_many(month(number, bad))
        snapshot = monitor.snapshot()
        now = observe(snapshot)
        texts.append("".join(each.text for each in changes(before, now, snapshot.as_of)))
        before = {subject: seen.state for subject, seen in now.items()}
    assert [text.count(" breaches ") for text in texts] == [1, 0, 2, 1, 0, 0]
    assert 'is resolved for "bad_rate_accepted at most 30%".' in texts[3]
    assert "FigureBreached is resolved." in texts[5]


@pytest.mark.parametrize("fields", [{}, {"label": None}], ids=["labelled", "pending"])
def test_a_figure_that_hovers_at_its_limit_raises_one_alert_and_clears_it_once(fields):
    monitor, held, seen = Monitor(threshold=0.5, target=[BAD_RATE]), None, []
    dilute, worsen = month(1, 0, count=20, **fields), month(1, 3, count=3)
    later = [month(2, 0), month(2, 0, count=20, label=None)]
    for events in (month(1, 11), dilute, worsen, dilute, worsen, *later):
        monitor.update_many(events)
        monitor.snapshot()
        (fresh,) = CohortReporter().standings(monitor._engine.cohort_sources()[0])
        held = fresh.after(held)
        seen.append(("breached" in fresh.statuses, "breached" in held.statuses))
    assert [fresh for fresh, _ in seen] == [True, False, True, False, True, False, True]
    assert [held for _, held in seen] == [True] * 5 + [False] * 2


def test_a_first_stray_case_does_not_hide_a_breach_in_the_history_that_follows():
    monitor, held = Monitor(threshold=0.5, target=[BAD_RATE]), None
    for events in (month(2, 0, count=1), month(1, 50)):
        monitor.update_many(events)
        monitor.snapshot()
        held = CohortReporter().standings(monitor._engine.cohort_sources()[0])[0].after(held)
    assert held.statuses == {"breached"}
    (message,) = changes({}, observe(monitor.snapshot()), None)
    assert "FigureBreached" in message.text and "no target" not in message.text
