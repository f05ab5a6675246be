import msgspec
import numpy as np
import pytest

from cfstream import CfstreamError
from cfstream.monitor.setup.baseline import Baseline
from cfstream.times import parse_duration, parse_moment
from tests.support.cases import normal, spec_of

SELF = {"feedback": "self-selected"}


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"target_eta": 8}, "target_eta must lie between 0 and 1"),
        ({"delta": 0}, "delta must lie"),
        ({"name": "a\nb"}, "printable"),
        ({"sample": 0}, "sample is a share"),
        ({"maturity": "90"}, "maturity: .* not a duration"),
        ({"window": "3M"}, "give months in days"),
        ({"window": "0d"}, "longer than zero"),
        ({"maturity": "90d", "retention": "30d"}, "longer than maturity"),
        ({"restart": "2026-03-04T10:00:00"}, "no time zone"),
        ({"policy": [{"from": "04/03/2026"}]}, "not a date"),
        ({"policy": [{"from": "2026-03-04"}, {"from": "2026-01-01"}]}, "in order of time"),
        ({"policy": [{"from": "2026-03-04", "explore_limit": 0.1}]}, "2026-03-04: explore_limit"),
        ({"prevalence": 0.2}, "prevalence is for"),
        ({"segment_by": "id"}, "many cases share"),
        ({"method": "theorem"}, "needs a baseline"),
        (SELF | {"accept": "below"}, "does not apply"),
        (SELF | {"policy": [{"from": "2026-03-04", "threshold": 0.1}]}, "does not apply"),
    ],
)
def test_a_bad_setting_is_refused_by_name(given, message):
    with pytest.raises((CfstreamError, msgspec.ValidationError), match=message):
        spec_of(**given)


def test_a_dated_policy_keeps_what_it_does_not_restate():
    changes = [{"from": "2026-01-01", "threshold": 0.6}, {"from": "2026-02-01", "epsilon": 0.3}]
    timeline = spec_of(epsilon=0.1, explore_limit=0.2, policy=changes).settings.timeline()
    assert [(p.threshold, p.epsilon, p.explore_limit) for _, p in timeline] == [
        (0.5, 0.1, 0.2),
        (0.6, 0.1, 0.2),
        (0.6, 0.3, None),
    ]


def test_durations_and_moments():
    assert [parse_duration(text) for text in ("90d", "90 D", "1.5h", "1w 1s")] == [
        7_776_000,
        7_776_000,
        5400,
        604_801,
    ]
    assert parse_moment("1970-01-02") == parse_moment("1970-01-02T01:00:00+01:00") == 86_400


def warnings(score, label, **settings):
    return " ".join(spec_of(Baseline(score, label), threshold=1.5, **settings).warnings)


def test_the_likeliest_mistakes_in_a_baseline_are_named():
    score, label = normal().draw(np.random.default_rng(0), 1000)
    assert warnings(score, label) == warnings(score, label, accept="below") == ""
    assert "censored itself" in warnings(score[score >= 1.5], label[score >= 1.5])
    assert "censored itself" in warnings(score[score < 1.5], label[score < 1.5], accept="below")
    assert "backwards" in warnings(score, 1 - label)
    assert "no case with label 1" in warnings(score, 0 * label)
    assert 'no "group" field' in warnings(score, label, segment_by="group")


@pytest.mark.parametrize("declaration", [{"labels_complete": True}, {"missing_label": 1}])
def test_a_declaration_about_silent_cases_asks_for_a_maturity(declaration):
    assert "set maturity too" in spec_of(**declaration).warnings[0]
    assert spec_of(maturity="30d", **declaration).warnings == []


def test_labels_complete_gives_way_to_missing_label():
    spec = spec_of(labels_complete=True, missing_label=1, maturity="30d")
    assert "labels_complete is ignored" in spec.warnings[0]


def test_a_name_is_spelled_as_events_spell_it():
    assert spec_of(name="pre\u0302ts").settings.name == "pr\u00eats"
