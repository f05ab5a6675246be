"""Warnings about streams whose bounds would otherwise look sound."""

from dataclasses import replace

import numpy as np
import pytest

from tests.support.cases import START, engine_of, feed, normal, served, spec_of

POPULATION = normal()


def stream(epsilon=0.0, **columns):
    return served(POPULATION, np.random.default_rng(0), 3000, epsilon, **columns)


def notes(batch, **settings):
    return " ".join(feed(engine_of(**{"threshold": 1.5} | settings), batch).notes)


@pytest.mark.parametrize("epsilon", [0.0, 0.2, 1.0])
def test_a_sound_stream_gets_no_note(epsilon):
    assert notes(stream(epsilon), epsilon=epsilon) == ""


def test_a_filter_that_declines_few_is_not_taken_for_accepted_cases_only():
    assert notes(stream(threshold=-2.5), threshold=-2.5) == ""


def test_accepted_cases_only_are_named_even_with_some_overrides():
    batch = stream(0.01)
    assert "accepted cases only" in notes(batch[batch.score >= 1.5])
    assert "accepted cases only" in notes(batch[batch.label >= 0])


def test_labels_on_the_wrong_side_stall_the_target_and_question_the_direction():
    report = feed(engine_of(threshold=1.5, accept="below", target_eta=0.2), stream())
    assert (report.status, report.alerts[0].name) == ("stalled", "OutcomesMissing")
    assert 'whether accept is really "below"' in report.notes[0]


def test_labels_that_all_come_from_missing_label_are_named():
    batch = stream()
    silent = replace(batch, label=np.full(len(batch), -1, np.int8))
    assert "No outcome has been seen" in notes(silent, missing_label=0)
    assert "No outcome has been seen" not in notes(batch, missing_label=0)


def test_a_policy_that_is_not_yet_in_force_is_announced():
    batch = stream(time=np.full(3000, float(START)))
    assert "due to change at 2090-01-01" in notes(batch, policy=[{"from": "2090-01-01"}])


def test_minutes_that_may_be_meant_as_months_are_questioned():
    assert 'For months write "90d"' in spec_of(maturity="3m").warnings[0]
    assert spec_of(maturity="180s", window="15m").warnings == []
