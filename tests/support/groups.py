"""Books of cases in groups, with the true gaps between them."""

from dataclasses import replace

import numpy as np

from cfstream.bounds.cohort.gaps import GAPS
from cfstream.events.batch import Categories
from tests.support.cases import engine_of
from tests.support.cohorts import Book, cohorts_of


def grouped(book, values):
    return replace(book, columns={"attributes": {"group": Categories.of(values)}})


def true_gaps(book, own, other):
    def truth(among):
        return Book(book.score[among], book.label[among], 0.0, book.threshold, book.accept).truth()

    first, second = truth(own), truth(other)
    return {name: first[name] - second[name] for name in GAPS}


def logged_days(book, runs, rng, **settings):
    """Each day has the same cases, with new coins."""
    given = {"threshold": book.threshold, "accept": book.accept, "segment_by": "group"}
    engine = engine_of(cohort="day", **given, **settings)
    for day in range(runs):
        engine.ingest(book.logged(book.toss(rng), day, digest=np.zeros(len(book.score), "u8")))
    return cohorts_of(engine, latest=runs).cohorts


def segment_of(cohort, value):
    (found,) = (each for each in cohort.segments if each.segment == {"group": value})
    return found
