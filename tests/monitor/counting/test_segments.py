from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cfstream.events.batch import Categories
from cfstream.monitor import engine as engine_module
from cfstream.monitor.counting.segments import TrackedSegments
from cfstream.monitor.engine import ReportDetail
from cfstream.monitor.setup.baseline import Baseline
from tests.support.cases import batch_of, engine_of, feed, normal, served, spec_of


def grouped(rng, count):
    codes = rng.choice(3, count, p=[0.8, 0.17, 0.03]).astype(np.int32)
    return {"group": Categories(codes, ["large", "medium", "small"])}


def sizes(engine):
    return {r.segment["group"]: r.arrivals.total for r in engine.snapshot().monitors if r.segment}


def setup(**more):
    population, rng = normal(), np.random.default_rng(0)
    baseline = replace(population.baseline(rng, 2000), attributes=grouped(rng, 2000))
    batch = served(population, rng, 20_000, first=0, attributes=grouped(rng, 20_000))
    engine = engine_of(baseline, threshold=1.5, target_eta=0.1, segment_by="group", **more)
    feed(engine, batch)
    return engine, baseline, batch


def test_a_segment_is_a_monitor_of_its_own_cases_and_the_least_known_comes_first():
    engine, baseline, batch = setup()
    whole, *segments = engine.snapshot().monitors
    assert [report.segment["group"] for report in segments] == ["small", "medium", "large"]
    assert sum(report.arrivals.total for report in segments) == whole.arrivals.total

    own = baseline.attributes["group"].codes == 1
    alone = engine_of(Baseline(baseline.score[own], baseline.label[own]), threshold=1.5)
    expected = feed(alone, batch[batch.attributes["group"].codes == 1])
    for label, report in segments[1].labels.items():
        assert (report.n, report.k2) == (expected.labels[label].n, expected.labels[label].k2)
        assert abs(report.certified.eta - expected.labels[label].certified.eta) < 1e-3


def test_segments_have_alerts_and_bands_only_on_request():
    quiet, loud = setup()[0], setup(segment_alerts=True)[0]
    small = quiet.snapshot().monitors[1]
    assert (small.status, small.alerts, small.labels["1"].band) == ("blocked", (), None)
    assert [alert.name for alert in loud.snapshot().monitors[1].alerts] == ["TargetBlocked"]
    assert quiet.snapshot(ReportDetail.SEGMENT_BANDS).monitors[1].labels["1"].band.score
    assert quiet.snapshot().monitors[1].labels["1"].band is None


def test_a_check_that_fails_in_a_segment_voids_only_that_segment():
    rng, codes = np.random.default_rng(1), np.arange(9000, dtype=np.int32) % 3
    groups = {"group": Categories(codes, ["seldom", "as stated", "often"])}
    batch = served(normal(), rng, len(codes), 0.1 + 0.1 * codes, attributes=groups)
    engine = engine_of(threshold=1.5, epsilon=0.2, segment_by="group")
    feed(engine, batch)
    valid = {r.segment and r.segment["group"]: r.valid for r in engine.snapshot().monitors}
    assert valid == {None: True, "seldom": False, "as stated": True, "often": False}


@settings(max_examples=15)
@given(st.lists(st.lists(st.sampled_from("abcdef"), min_size=1), min_size=1, max_size=4))
def test_the_cap_keeps_the_same_segments_whole_in_any_order(batches):
    engine = engine_of(segment_by="group", max_segments=2)
    for names in batches:
        engine.ingest(batch_of(*({"score": 0.1, "group": name} for name in names)))
    seen = [name for names in batches for name in names]
    assert sizes(engine) == {name: seen.count(name) for name in sorted(set(seen))[:2]}
    assert any("max_segments" in n for n in engine.snapshot().monitors[0].notes) == (
        len(set(seen)) > 2
    )


def test_the_baselines_segments_outrank_strays():
    engine, _, _ = setup(max_segments=3)
    feed(engine, batch_of({"score": 0.1, "group": "aardvark"}))
    assert sizes(engine).keys() == {"large", "medium", "small"}


def test_a_segment_that_returns_under_a_higher_cap_starts_afresh():
    engine = engine_of(segment_by="group", max_segments=1)
    feed(engine, *(batch_of({"id": name, "score": 0.7, "group": name}) for name in "ba"))
    engine.reconfigure([spec_of(segment_by="group", max_segments=2)])
    feed(engine, batch_of({"score": 0.7, "group": "b"}, {"id": "b", "label": 1}))
    assert sizes(engine) == {"a": 1, "b": 1}
    assert [report.outcomes.labelled for report in engine.snapshot().monitors] == [1, 0, 0]


def test_a_scrape_out_of_time_shows_older_segments_but_a_snapshot_never_does(monkeypatch):
    monkeypatch.setattr(engine_module, "_SEGMENT_SECONDS", -1.0)
    engine = engine_of(segment_by="group")
    for _ in range(2):
        engine.ingest(batch_of({"score": 0.7, "group": "a"}))
        assert engine.snapshot(ReportDetail.METRICS).monitors[1].arrivals.total == 1
    assert sizes(engine) == {"a": 2}


@pytest.mark.parametrize("count", [0, 1, 7, 900])
def test_codes_stand_where_a_search_would_put_them(count):
    segments = TrackedSegments(spec_of(segment_by="group", max_segments=900)).fields["group"]
    segments.admit(map(str, range(count)))
    own = np.array(list(segments.names), np.int64)
    codes = np.r_[
        own, own + 1, own - 1, 0, 2**32 - 1, np.random.default_rng(0).integers(2**32, size=999)
    ]
    positions, rising = segments.positions(codes)
    assert (positions == np.searchsorted(rising, codes)).all()
    assert (segments.has(codes.astype(np.uint32)) == np.isin(codes, own)).all()
