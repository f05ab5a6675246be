"""Several fields to segment by, held against one monitor for each field."""

import json

import msgspec
import numpy as np
import pytest
from click.testing import CliRunner

from cfstream.cli import main
from cfstream.errors import CfstreamError
from cfstream.events.batch import Batch, Categories
from cfstream.monitor.checks.assumptions import OUTCOME_DRIFT
from cfstream.monitor.counting.segments import WHOLE, segment_code
from cfstream.monitor.engine import Engine
from cfstream.monitor.joining.case_table import ROW
from tests.support.cases import DAY, START, engine_of, feed, figures, restored, spec_of
from tests.support.cohorts import cohorts_of, digests, lender

COUNT = 300
BOTH = ["shop", "area"]


def day(number, fields=BOTH):
    """Decisions, and then their outcomes. The two fields share their values' names."""
    rng, book = np.random.default_rng(number), lender(COUNT, seed=number)
    coins = book.toss(rng)
    columns = {field: Categories.of(rng.choice(["a", "b", None], COUNT)) for field in BOTH}
    attributes = {field: columns[field] for field in fields}
    decisions = book.logged(coins, number, label=np.full(COUNT, -1, "i1"), attributes=attributes)
    seen = book.accepted | coins
    outcomes = Batch.of(
        np.full(seen.sum(), np.nan),
        digest=digests(number, COUNT)[seen],
        label=book.label[seen],
        time=np.full(seen.sum(), START + DAY * (number + 0.6)),
    )
    return decisions, outcomes


def fed(segment_by, *batches, **settings):
    engine = engine_of(epsilon=0.2, segment_by=segment_by, **settings)
    feed(engine, *batches)
    return engine


def by(engine, field):
    population = [each for each in figures(engine) if field in (each["segment"] or ())]
    segments = [each for each in cohorts_of(engine).cohorts[0].segments if field in each.segment]
    assert population
    assert segments
    return population, segments


@pytest.mark.slow
@pytest.mark.parametrize("most", [1, 10])
def test_each_field_has_the_figures_that_it_would_have_alone(most):
    decisions, outcomes = day(0)
    both = restored(fed(BOTH, decisions, max_segments=most))
    feed(both, outcomes, decisions)
    for field in BOTH:
        assert by(both, field) == by(fed(field, *day(0), max_segments=most), field)


def test_only_a_further_field_widens_the_rows():
    def layout(segment_by):
        return next(iter(fed(segment_by, *day(0)).cases(changed_only=False)))[1].dtype

    assert layout("shop") == layout(["shop"]) == layout(["shop", "shop"]) == ROW
    assert layout(BOTH).itemsize == ROW.itemsize + 5


def test_a_repeat_fills_in_a_further_field():
    decisions, outcomes = day(0)
    engine = fed(BOTH, day(0, ["shop"])[0], outcomes, decisions)
    assert by(engine, "area") == by(fed("area", decisions, outcomes), "area")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("before", "after"),
    [("shop", BOTH), ("shop", BOTH[::-1]), (BOTH[::-1], "shop"), (["other", "shop"], BOTH)],
)
def test_a_field_that_stays_keeps_its_counts_and_a_new_one_starts_afresh(before, after):
    (decisions, outcomes), later = day(0), day(1)
    engine = restored(fed(before, decisions), [spec_of(epsilon=0.2, segment_by=after)])
    feed(engine, outcomes, *later)
    assert by(engine, "shop") == by(fed("shop", decisions, outcomes, *later), "shop")
    starts = {field: r.since for r in engine.snapshot().monitors for field in r.segment or ()}
    if after == "shop":
        assert set(starts) == {"shop"}
    else:
        assert by(engine, "area")[0] == by(fed("area", *later), "area")[0]
        assert starts["area"] > starts["shop"]


def test_workers_add_up_whatever_order_they_took_the_fields_in():
    specs = [spec_of(epsilon=0.2, segment_by=BOTH)]
    shards = [fed(BOTH, *day(0)), restored(fed("area"), specs)]
    feed(shards[1], *day(1))
    merged = Engine.merged(specs, [shard.dump() for shard in shards])
    assert figures(merged) == figures(fed(BOTH, *day(0), *day(1)))


def test_the_flag_repeats_and_each_field_gets_a_table(tmp_path):
    rows = (f"0.{n},{n % 2},{'ab'[n % 2]},{'xyz'[n % 3]}\n" for n in range(1, 10))
    (tmp_path / "a.csv").write_text("score,label,shop,area\n" + "".join(rows))
    flags = [str(tmp_path / "a.csv"), "--threshold=0", "--segment-by=shop", "--segment-by=area"]
    for command, title in (("replay", "Segments by"), ("cohorts", "overall by")):
        text = CliRunner().invoke(main, [command, *flags]).output
        assert f"{title} shop" in text
        assert f"{title} area" in text
    report = json.loads(CliRunner().invoke(main, ["cohorts", *flags, "--json"]).stdout)
    assert [each["segment"] for each in report["monitors"][0]["overall"]["segments"]] == [
        *({"shop": name} for name in "ab"),
        *({"area": name} for name in "xyz"),
    ]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"segment_by": ["shop", "label"]}, 'not "label"'),
        ({"segment_by": list("abcdefghijklmnopq")}, "up to 16"),
        ({"segment_by": "shop", "reference_group": {"area": "a"}}, 'names "area"'),
    ],
)
def test_bad_fields_are_refused_by_name(settings, words):
    with pytest.raises(Exception, match=words) as raised:
        spec_of(**settings)
    assert isinstance(raised.value.__cause__ or raised.value, CfstreamError)


def test_a_segments_failure_and_start_survive_from_state_that_knew_one_field():
    engine = fed("shop", *day(0))
    dump = msgspec.msgpack.decode(engine.dump())
    kept = dump["monitors"]["default"]
    kept["segment_names"] = kept.pop("saved_fields")["shop"][1]
    kept["segments"] = kept.pop("by_field")["shop"]
    kept["marks"]["failures"] = {segment_code("a"): {OUTCOME_DRIFT: "It moved."}}
    kept["marks"]["segments_since"] = {WHOLE: START + 60.0}
    specs = [spec_of(epsilon=0.2, segment_by=BOTH)]
    opened = Engine.restore(specs, msgspec.msgpack.encode(dump), engine.cases(changed_only=False))
    found = {r.segment["shop"]: (r.valid, r.since) for r in opened.snapshot().monitors if r.segment}
    assert found == {"a": (False, "2023-11-15T00:01:00Z"), "b": (True, "2023-11-15T00:01:00Z")}
