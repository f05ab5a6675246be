"""The reference figures on the Adult data, from `replay` and from the running daemon."""

import json

import msgspec
import numpy as np
import pytest
from click.testing import CliRunner

from cfstream.cli import main
from tests.support.cases import adult, engine_of, feed, served
from tests.support.running.daemon import RunningDaemon, json_lines, write_config

pytestmark = pytest.mark.slow

POLICIES = {
    "none": {},
    "limit 0.2": {"epsilon": 0.2, "explore_limit": 0.2},
    "limit 0.05": {"epsilon": 0.2, "explore_limit": 0.05},
    "pure": {"epsilon": 0.2},
}
# Medians to match or beat: η and floor of labels 0 and 1, and the error rate's margin.
WITH_BASELINE = {
    "none": (0.059, 0.104, 0.059, 0.104, 0.039),
    "limit 0.2": (0.059, 0.102, 0.059, 0.080, 0.037),
    "limit 0.05": (0.059, 0.081, 0.059, 0.038, 0.028),
    "pure": (0.030, 0.057, 0.0, 0.0, 0.019),
}
LABELLED_ONLY = {"none": 0.268, "limit 0.2": 0.281, "limit 0.05": 0.257, "pure": 0.201}
# The error rate's lower and upper limits, its upper limit if monotone, and each label's η.
WITHOUT_BASELINE = {
    "none": (0.049, 0.862, 0.527, 0.47, 0.43),
    "limit 0.2": (0.111, 0.740, 0.332, 0.40, 0.39),
    "limit 0.05": (0.133, 0.561, 0.201, 0.28, 0.34),
    "pure": (0.137, 0.160, 0.160, 0.028, 0.053),
}
RUNS = 21


def no_worse(figures, reference, rounding=0.0005):
    """The medians, allowing for the reference's rounding and their own sampling error."""
    standard_error = 1.25 * np.std(figures, axis=0) / np.sqrt(RUNS)
    return (np.median(figures, axis=0) <= np.array(reference) + rounding + 2 * standard_error).all()


@pytest.fixture(scope="module")
def population():
    return adult()


def stream(population, rng, policy, count=45_000):
    limit = policy.get("explore_limit", -np.inf)
    return served(population, rng, count, lambda x: policy.get("epsilon", 0) * (x >= limit))


def reports(population, name, *, baseline, **settings):
    for rng in map(np.random.default_rng, range(RUNS)):
        engine = engine_of(
            population.baseline(rng) if baseline else None, **POLICIES[name], **settings
        )
        yield feed(engine, stream(population, rng, POLICIES[name]))


@pytest.mark.parametrize("name", POLICIES)
def test_figures_with_a_baseline(population, name):
    found = list(reports(population, name, baseline=True))
    figures = [
        [getattr(r.labels[y].certified, key) for key in ("eta", "floor") for y in "01"]
        + [(r.error_rate.upper - r.error_rate.lower) / 2]
        for r in found
    ]
    assert no_worse(figures, WITH_BASELINE[name])
    naive = np.median([report.error_rate.labelled_only for report in found])
    assert naive == pytest.approx(LABELLED_ONLY[name], abs=0.005)
    assert sum(map(population.band_misses, found)) <= 2
    assert not any(map(population.error_misses, found))


@pytest.mark.parametrize("name", POLICIES)
def test_figures_without_a_baseline(population, name):
    found = list(reports(population, name, baseline=False, monotone=True))
    figures = [
        [-(e := r.error_rate).lower, e.upper, e.upper_if_monotone or e.upper]
        + [r.labels[y].certified.eta for y in "01"]
        for r in found
    ]
    reference = np.array(WITHOUT_BASELINE[name]) * [-1, 1, 1, 1, 1]
    rounding = np.where([False] * 3 + [name != "pure"] * 2, 0.005, 0.0005)
    assert no_worse(figures, reference, rounding)
    assert not any(map(population.band_misses, found))
    assert not any(map(population.error_misses, found))


@pytest.mark.parametrize(
    ("name", "statuses"), [("none", ["blocked"] * 2), ("pure", ["pending", "met"])]
)
def test_replay_and_the_daemon_agree_with_the_engine(population, tmp_path, name, statuses):
    rng, policy = np.random.default_rng(0), POLICIES[name]
    baseline, batch = population.baseline(rng), stream(population, rng, policy)
    rows = zip(baseline.score, baseline.label, strict=True)
    (tmp_path / "baseline.csv").write_text("score,label\n" + "".join(f"{s},{y}\n" for s, y in rows))
    events = [
        {"score": score, "label": None if label < 0 else label, "explored": bool(explored)}
        for score, label, explored in zip(
            batch.score.tolist(), batch.label.tolist(), batch.explored.tolist(), strict=True
        )
    ]
    settings = 'baseline = "baseline.csv"\nthreshold = 0.5\ntarget_eta = 0.08\n'
    config = write_config(tmp_path, settings + f"epsilon = {policy.get('epsilon', 0)}")

    with RunningDaemon(config) as daemon:
        daemon.post(events[:2000])
        early = daemon.snapshot()["monitors"][0]
        daemon.post(events[2000:])
        running = daemon.snapshot()["monitors"][0]
    arguments = ["replay", "-", "--config", str(config), "--json"]
    replayed = json.loads(CliRunner().invoke(main, arguments, json_lines(events)).stdout)
    expected = msgspec.to_builtins(feed(engine_of(baseline, target_eta=0.08, **policy), batch))

    assert [early["status"], running["status"]] == statuses
    for key in ("status", "arrivals", "outcomes", "labels", "error_rate"):
        assert running[key] == replayed["monitors"][0][key] == expected[key]
