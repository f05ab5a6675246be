"""Vintage curves against a count made from the outcomes' times."""

import csv
import io

import numpy as np
import pytest
from rich.console import Console

from cfstream.events.batch import Batch
from cfstream.monitor.cohorts.records import CohortReport
from cfstream.publish.cohorts.csv_rows import render_csv
from cfstream.publish.cohorts.terminal import print_cohorts
from tests.support.cases import DAY, START, batch_of, engine_of, restored
from tests.support.cohorts import cohorts_of, lender


def loans(accept="above", count=3000):
    """Decisions over 70 days, their bad outcomes, and the age in days at which each came."""
    rng, book = np.random.default_rng(1), lender(count, 0.0, accept=accept)
    times = START + 60 * rng.integers(0, 70 * 24 * 60, count).astype(float)
    decisions = book.logged(np.zeros(count, bool), time=times, label=np.full(count, -1, np.int8))
    bad = book.accepted & (book.label == (accept == "below"))
    age = np.where(bad, rng.integers(1, 400, count) / 4, np.inf)
    outcomes = Batch.of(
        np.full(count, np.nan), digest=decisions.digest, label=book.label, time=times + DAY * age
    )
    return book, decisions, outcomes[bad], age


def curve_of(*events, days=400, **settings):
    engine = engine_of(**settings)
    for event in events:
        engine.ingest(batch_of(event))
    curve = cohorts_of(restored(engine), days).cohorts[0].vintage
    return curve, {p.days: (p.bad_rate.lower, p.bad_rate.upper) for p in curve.points}


@pytest.mark.parametrize("accept", ["above", "below"])
@pytest.mark.parametrize("days", [30.5, 75, 120.2, 400])
def test_every_point_holds_what_comes_later_and_is_exact_once_all_are_that_old(accept, days):
    book, decisions, outcomes, age = loans(accept)
    engine, now = engine_of(accept=accept), START + DAY * days
    engine.ingest(outcomes[outcomes.time <= now])
    engine.ingest(decisions[decisions.time <= now])
    report, exact = cohorts_of(engine, days), 0
    months = decisions.time.astype("datetime64[s]").astype("datetime64[M]").astype(str)
    for cohort in (*report.cohorts, report.overall):
        own = book.accepted & (decisions.time <= now)
        own &= (months == cohort.name) | (cohort.name == "overall")
        assert cohort.vintage.cases == own.sum()
        for point in cohort.vintage.points:
            share, truth = point.bad_rate, (age[own] <= point.days).mean()
            assert share.lower <= truth <= share.upper
            assert point.reached <= (decisions.time[own] + DAY * point.days <= now).sum()
            assert (share.lower == share.upper) == (point.reached == own.sum())
            exact += share.lower == share.upper
    assert exact >= 5


@pytest.mark.parametrize("seed", range(6))
def test_a_status_that_is_restated_dates_from_its_first_report_in_any_order(seed):
    events = [{"id": name, "score": 0.9, "time": 0} for name in "abcd"]
    said = {"a": [(10, 0), (40, 0), (70, 0)], "b": [(10, 0), (40, 1)], "c": [(10, 1), (40, 0)]}
    events += [{"id": n, "time": t, "label": y} for n, each in said.items() for t, y in each]
    _, points = curve_of(*np.random.default_rng(seed).permutation([*events, events[4]]))
    assert [points[age] for age in (7, 14, 30, 45)] == [(x, x) for x in (0, 0.25, 0.25, 0.5)]
    assert max(points) == 45


def test_a_label_without_a_time_of_its_own_may_have_come_at_any_age():
    curve, points = curve_of(
        *({"id": name, "score": 0.9, "time": 3} for name in "abcd"),
        {"id": "a", "label": 0, "time": 8},
        {"id": "b", "label": 0},
        {"id": "c", "label": 0, "time": 1},
        {"id": "e", "score": 0.9, "time": 3, "label": 0},
        {"id": "declined by a person", "score": 0.9, "time": 3, "accepted": 0},
    )
    assert (curve.cases, curve.untimed) == (5, 3)
    assert (points[3], points[5]) == ((0, 0.6), (0.2, 0.8))


def test_the_curve_stops_at_retention():
    events = {"id": "a", "score": 0.9, "time": 0}, {"id": "a", "label": 0, "time": 40}
    assert max(curve_of(*events, retention="35d")[1]) == 30


def test_labels_that_all_came_on_decisions_give_no_curve():
    engine = engine_of()
    engine.ingest(batch_of({"id": "a", "score": 0.9, "time": 0, "label": 0}))
    assert cohorts_of(engine).cohorts[0].vintage is None


def test_the_report_and_the_csv_have_the_curves():
    _, decisions, outcomes, _ = loans()
    engine = engine_of()
    engine.ingest(decisions)
    engine.ingest(outcomes[outcomes.time <= START + 100 * DAY])
    report = CohortReport(as_of=None, monitors=(cohorts_of(engine, 100),))
    for show, title in ((None, "gone bad, by age"), ("2024-01", "gone bad in 2024-01")):
        console = Console(file=io.StringIO(), width=100)
        print_cohorts(report, console, show)
        assert title in console.file.getvalue()
    rows = csv.DictReader(io.StringIO(render_csv(report)))
    first = [r for r in rows if (r["table"], r["cohort"]) == ("vintage", "2023-11")]
    assert [(int(r["age_days"]), float(r["upper"])) for r in first] == [
        (point.days, point.bad_rate.upper) for point in report.monitors[0].cohorts[0].vintage.points
    ]
