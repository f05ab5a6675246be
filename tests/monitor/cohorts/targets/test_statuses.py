"""Each status against its definition, and targets against the report's own figures."""

import itertools
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

from cfstream import CfstreamError, Monitor
from cfstream.events.batch import Categories
from cfstream.monitor.cohorts.reporter import CohortReporter
from cfstream.monitor.setup.target import CHANGES, FIGURES, GAPS
from tests.support.cases import DAY, START, engine_of
from tests.support.cohort_money import PRICES, with_money
from tests.support.cohorts import Book, cohorts_of, lender
from tests.support.groups import grouped


def judged(batches, targets, days=10_000, **settings):
    engine = engine_of(target=targets, **settings)
    for batch in batches:
        engine.ingest(batch)
    return cohorts_of(engine, days, latest=1000).cohorts


def by_definition(ranges, kind, goal):
    """`ranges` has the figure's least and greatest value for each value of the other cases."""

    def status(low, high):
        if kind == "within":
            return "met" if (high - low) / 2 <= goal else None
        right = [end <= goal if kind == "at_most" else end >= goal for end in (low, high)]
        return "met" if all(right) else None if any(right) else "breached"

    whole = status(min(low for low, _ in ranges), max(high for _, high in ranges))
    return whole or ("undecided" if any(status(*each) for each in ranges) else "blocked")


@pytest.mark.slow
@pytest.mark.parametrize(("seed", "accept"), [(0, "above"), (1, "below"), (2, "above")])
def test_statuses_follow_their_definition_over_every_way_to_fill_in_the_labels(seed, accept):
    rng = np.random.default_rng(seed)
    score = np.r_[rng.permutation(np.arange(5, 50, 5))[:7], np.arange(55, 100, 5)] / 100
    score = score if accept == "above" else (1 - score).round(2)
    label = np.r_[rng.integers(2, size=10), 0, 1, 0, 1, rng.integers(2, size=2)].astype(np.int8)
    book = Book(score, label, 0.0, accept=accept)
    censored, pending = [0, 1, 2, 3], [7, 8]
    seen = label.copy()
    seen[censored + pending] = -1
    overridden = (seen >= 0) | book.accepted
    batch = book.logged(np.zeros(16, bool), label=seen, accepted=overridden.astype(np.int8))

    def truths(others):
        for rest in itertools.product((0, 1), repeat=len(censored)):
            filled = label.copy()
            filled[pending + censored] = others + rest
            yield replace(book, label=filled).truth()

    worlds = [list(truths(others)) for others in itertools.product((0, 1), repeat=len(pending))]
    goals = [(k, Fraction(n, 16)) for k in ("at_most", "at_least") for n in range(16)]
    goals += [("within", Fraction(n, 32)) for n in range(12)]
    statuses = set()
    for name in book.truth().keys() - {"gini"}:
        targets = [{"figure": name, kind: float(goal)} for kind, goal in goals]
        (cohort,) = judged([batch], targets, accept=accept)
        values = [[Fraction(t[name]).limit_denominator(10**4) for t in each] for each in worlds]
        ranges = [(min(each), max(each)) for each in values]
        for (kind, goal), result in zip(goals, cohort.targets, strict=True):
            wanted = by_definition(ranges, kind, goal)
            # Their limits need not be the tightest, so they may claim less.
            allowed = {wanted, "undecided"} if name in ("auc", "ks") else {wanted}
            assert result.status in allowed, result
            statuses.add((name, result.status))
    assert {(n, "blocked") for n in ("recall", "bad_rate", "auc", "ks")} <= statuses
    assert {status for _, status in statuses} == {"met", "breached", "blocked", "undecided"}


def test_sampling_error_alone_never_blocks_and_a_censored_region_does():
    targets = [{"figure": "bad_rate", "at_most": 0.5}, {"figure": "recall", "within": 0.01}]
    targets += [{"figure": "auc", "at_least": 0.75}, {"figure": "auc_change", "at_least": 0}]
    for chance, status in ((0.2, "undecided"), (lambda score: 0.2 * (score > 0.4), "blocked")):
        book = with_money(lender(chance=chance))
        batch = book.logged(book.toss(np.random.default_rng(0)), challenger=book.score**1.01)
        (cohort,) = judged([batch], targets[:3], challenger_threshold=0.5)
        assert [each.status for each in cohort.targets] == [status] * 3
    book = with_money(lender(chance=0.0))
    (cohort,) = judged([book.logged(np.zeros(1500, bool))], targets[3:], challenger_threshold=0.5)
    assert cohort.targets[0].status == "blocked"


def status_with(case, figure, **settings):
    """Beside nine good loans, one declined case whose label decides the target."""
    target = {"figure": figure} | ({"at_least": 0} if "profit" in figure else {"at_most": 0.05})
    monitor = Monitor(threshold=0.5, epsilon=0.9, loss=1, target=[target], **settings)
    good = ({"id": n, "score": 0.9, "label": 1} for n in range(9))
    repaid = {"id": "repaid", "score": 0.9, "label": 0, "net_loss": 0}
    events = [*good, {"score": 0.3} | case, *[repaid] * (figure == "booked_loss")]
    monitor.update_many(event | {"amount": 1} for event in events)
    return monitor.cohorts().monitors[0].overall.targets[0].status


@pytest.mark.parametrize("figure", ["booked_bad_rate", "booked_profit", "booked_loss"])
def test_an_override_blocks_the_book_only_if_its_label_cannot_come(figure):
    override = {"explored": False, "accepted": True}
    assert status_with(override | {"id": "x"}, figure) == "undecided"
    assert status_with(override, figure) == "blocked"


@pytest.mark.parametrize("verdicts", ["none", "declines"])
def test_an_audit_that_is_paid_for_is_awaited_and_is_no_persons_decline(verdicts):
    audit = {"id": "x", "explored": True, "accepted": False}
    assert status_with(audit, "bad_rate", audit_price=5, verdict_labels=verdicts) == "undecided"
    assert status_with(audit, "bad_rate") == "blocked"


@pytest.mark.slow
@pytest.mark.parametrize("days", [1, 10_000])
def test_a_target_judges_the_figure_that_the_report_shows(days):
    book = with_money()
    groups = Categories.of(np.where(np.arange(1500) % 3, "north", "south").tolist())
    batch = book.logged(book.toss(np.random.default_rng(0)), attributes={"group": groups})
    own = [name for name in FIGURES if name not in (*CHANGES, *GAPS, "exploration_cost")]
    settings = PRICES | {"challenger_threshold": 0.45, "segment_by": "group"}
    whole = [{"figure": name, "at_most": 0.5} for name in (*own, *CHANGES, "exploration_cost")]
    (cohort,) = judged([batch], whole, days, **settings)
    assert cohort.figures.keys() <= set(FIGURES)
    shown = cohort.figures | {name: getattr(cohort.challenger, name) for name in CHANGES}
    shown["exploration_cost"] = cohort.exploration.cost
    assert {each.figure: each.value for each in cohort.targets} == shown

    south = [{"figure": name, "at_most": 0.5, "segment": {"group": "south"}} for name in own]
    (cohort,) = judged([batch], [*south, south[0] | {"segment": "suoth"}], days, **settings)
    *found, misspelt = cohort.targets
    assert {each.figure: each.value for each in found} == cohort.segments[1].figures
    assert (misspelt.status, "spelling" in misspelt.next_step) == ("undecided", True)


@pytest.mark.parametrize("reference", [{}, {"reference_group": {"group": "b"}}])
def test_a_target_on_a_gap_judges_the_gap_that_the_report_shows(reference):
    book = lender(chance=lambda score: 0.3 * (score > 0.2))
    book = grouped(book, np.where(book.score < 0.3, "a", np.resize(["a", "b", "c"], 1500)).tolist())
    targets = [{"figure": name, "at_most": 0.02, "segment": "group=a"} for name in GAPS]
    batch = book.logged(book.toss(np.random.default_rng(0)))
    (cohort,) = judged([batch], targets, segment_by="group", **reference)
    assert {GAPS[each.figure]: each.value for each in cohort.targets} == cohort.segments[0].gaps


def test_a_gap_is_blocked_exactly_where_no_label_to_come_could_settle_it():
    # Group a turns away 0 to 2 good cases, beside 2 or 3 that it accepts. Group b turns away none.
    cases = [("a", 0.9, 1), ("a", 0.9, 1), ("a", 0.9, None), ("b", 0.9, 1), *[("a", 0.1, None)] * 2]
    gap = {"figure": "good_turned_away_gap", "segment": "a"}
    targets = [gap | {"at_most": limit} for limit in (-0.1, 0.39, 0.4, 0.5)]
    monitor = Monitor(threshold=0.5, segment_by="group", target=targets)
    monitor.update_many(
        {"id": n, "group": g, "score": s, "label": y} for n, (g, s, y) in enumerate(cases)
    )
    statuses = [each.status for each in monitor.cohorts().monitors[0].overall.targets]
    assert statuses == ["breached", "blocked", "undecided", "met"]


def test_over_spans_calendar_periods_and_a_failed_coin_stays_distrusted_in_it():
    book, rng = lender(), np.random.default_rng(0)
    batches = [book.logged(book.toss(rng), day) for day in (0, 1, 2, 5)]
    batches.append(book.logged(replace(book, chance=0.6).toss(rng), 6))
    engine = engine_of(cohort="day", target=[{"figure": "bad_rate", "at_most": 0.9, "over": 2}])
    for batch in batches:
        engine.ingest(batch)
    cohorts = cohorts_of(engine).cohorts
    assert [each.targets[0].cases for each in cohorts] == [1500, 3000, 3000, 1500, 3000]
    for last in (2, 4):
        span = cohorts_of(engine, first=cohorts[last - 1].name, last=cohorts[last].name)
        assert span.cohorts[-1].targets[0].value == span.overall.figures["bad_rate"]
    assert not span.overall.valid


@pytest.mark.slow
def test_one_delta_covers_all_cohorts_where_a_delta_for_each_does_not():
    book, rng, runs, delta = lender(300, 0.3), np.random.default_rng(0), 20, 0.3
    at_the_truth = {"figure": "bad_rate", "at_most": float(book.truth()["bad_rate"])}
    targets = [at_the_truth, at_the_truth | {"all_cohorts": True}]
    false_alarms = np.zeros(2)
    for _ in range(runs):
        engine = engine_of(cohort="day", delta=delta, target=targets)
        reporter, raised = CohortReporter(), np.zeros(2, bool)
        for day in range(12):
            engine.ingest(book.logged(book.toss(rng), day))
            engine.advance_to(START + DAY * (day + 1))
            engine.end_backlog()
            standings = reporter.standings(engine.cohort_sources()[0])
            raised |= ["breached" in each.statuses for each in standings]
        false_alarms += raised
    assert false_alarms[1] <= delta * runs < false_alarms[0]
    shares = [cohort.targets[1].delta for cohort in cohorts_of(engine).cohorts]
    assert sum(shares) == pytest.approx(delta * 12 / 13)


@pytest.mark.parametrize(
    ("target", "settings", "words"),
    [
        ({"figure": "recal", "at_least": 0.4}, {}, 'unknown figure "recal"; did you mean "recall"'),
        ({"figure": "bad_rate_gap", "at_most": 0.1}, {}, "needs segment"),
        ({"figure": "recall"}, {}, "recall takes exactly one of"),
        ({"figure": "recall", "at_least": 0.4, "within": 0.1}, {}, "exactly one of"),
        ({"figure": "recall", "at_least": 40}, {}, "0.05 for 5%"),
        ({"figure": "gini", "at_least": float("nan")}, {}, "finite"),
        ({"figure": "recall", "within": 0.1, "over": 0}, {}, "over = 1 to"),
        ({"figure": "recall", "within": 0.1}, {"cohort": "none"}, "recall needs cohorts"),
        ({"figure": "profit", "at_least": 0}, {}, "profit needs gain and loss"),
        ({"figure": "auc_change", "at_least": 0}, {}, "challenger_threshold"),
        ({"figure": "auc", "within": 0.1, "segment": "north"}, {}, "segment_by"),
        ({"figure": "auc", "within": 0.1, "segment": "a=b"}, {"segment_by": "c"}, '"a=b"'),
    ],
)
def test_a_target_that_cannot_be_judged_is_refused(target, settings, words):
    with pytest.raises(CfstreamError, match=words):
        Monitor(threshold=0.5, target=[target], **settings)
