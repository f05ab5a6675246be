"""Monitors in each state that the review page must show."""

from dataclasses import replace

import msgspec
import numpy as np

from cfstream.events.batch import Batch, Categories
from cfstream.monitor.cohorts.reporter import CohortReporter, Selection
from cfstream.monitor.engine import Engine
from cfstream.publish.page import Provenance, render_page
from cfstream.publish.review.material import CohortMaterial
from cfstream.stream.formats import LabelValues
from tests.support.cases import DAY, START, spec_of
from tests.support.cohort_money import with_money
from tests.support.cohorts import lender

MONEY = {
    "gain": 0.5,
    "loss": 0.5,
    "currency": "EUR",
    "good_name": "repaid",
    "bad_name": "defaulted",
}
FULL = MONEY | {"segment_by": "region", "challenger_threshold": "same-rate", "maturity": "60d"}
STATES = {
    "empty": ({"target_eta": 0.05}, {"months": 0}),
    "no exploration": ({}, {}),
    "no baseline": ({"epsilon": 0.2, "target_eta": 0.02}, {}),
    "drifted": (FULL | {"epsilon": 0.2}, {"drift": -0.2, "months": 9}),
    "breached": (
        MONEY | {"epsilon": 0.2, "target": [{"figure": "bad_rate_accepted", "at_most": 0.35}]},
        {"drift": -0.3},
    ),
    "blocked": (MONEY | {"target": [{"figure": "good_turned_away", "within": 0.05}]}, {}),
    "self-selected": ({"feedback": "self-selected", "epsilon": 0.1}, {}),
    "risk scores": ({"accept": "below", "epsilon": 0.1, "loss": 1, "gain": 0.6}, {}),
}


def fed(engine, months=5, drift=0.0, cases=1500, regions=("north", "south", "west")):
    """A month of decisions at a time, with outcomes that take up to 60 days."""
    (settings,), rng = (spec.settings for spec in engine.specs), np.random.default_rng(0)
    for month in range(months):
        book = with_money(lender(cases, settings.epsilon, month, base=drift * month), 0.8, month)
        book = replace(book, accept=settings.accept)
        times = START + DAY * (16 + 30.4 * (month + np.linspace(0.05, 0.9, cases)))
        groups = {"region": Categories.of(rng.choice(regions, cases).tolist())}
        batch = book.logged(book.toss(rng), month, time=times, attributes=groups)
        if settings.feedback == "self-selected":
            asked = rng.random(cases) < settings.epsilon
            label = np.where(asked, book.label, -1).astype(np.int8)
            batch = replace(
                batch, explored=asked.astype(np.int8), label=label, propensity=times * np.nan
            )
        engine.ingest(replace(batch, label=np.full(cases, -1, np.int8)))
        later = times + DAY * rng.uniform(1, 60, cases)
        outcomes = Batch.of(times * np.nan, digest=batch.digest, label=batch.label, time=later)
        engine.ingest(outcomes[batch.label != -1])
    engine.advance_to(START + DAY * (80 + 30.4 * months))
    engine.check()
    engine.record_history()
    return engine


def engine_in(state, name="loans", **more):
    settings, history = STATES[state]
    return fed(Engine([spec_of(name=name, **settings | more)]), **history)


def materials(*engines):
    sources = (source for engine in engines for source in engine.cohort_sources())
    return [
        CohortMaterial.gather(CohortReporter(), one, LabelValues(), Selection()) for one in sources
    ]


def page_of(*engines):
    snapshots = [engine.with_target_alerts(engine.snapshot()) for engine in engines]
    reports = tuple(report for snapshot in snapshots for report in snapshot.monitors)
    snapshot = msgspec.structs.replace(snapshots[0], monitors=reports)
    return render_page(
        snapshot, engines[0].history(), {}, materials(*engines), Provenance(["loans.csv"])
    )
