"""Snapshots that the engine makes, in ordinary and awkward cases, through all three outlets."""

import io
import re

import numpy as np
import pytest
from rich.console import Console

from cfstream.monitor.engine import Engine, MonitorSpec, ReportDetail
from cfstream.monitor.setup.baseline import Baseline
from cfstream.monitor.setup.settings import Settings
from cfstream.publish.metrics import render_metrics
from cfstream.publish.page import render_page
from cfstream.publish.terminal import print_report
from cfstream.simulation.world import Behaviour, Population, as_logged

pytestmark = pytest.mark.slow

CASES = {
    "nothing has arrived": {"batches": 0},
    "no baseline": {"baseline": False},
    "no target": {"target_eta": None},
    "scorecard": {"kind": "scorecard", "epsilon": 0.2, "explore_limit": 0.2},
    "rare label": {"kind": "rare", "epsilon": 0.1},
    "risk score": {"accept": "below", "threshold": 0.2, "epsilon": 0.2, "explore_limit": 0.6},
    "all declined": {"threshold": 5.0, "baseline": False},
    "theorem": {"method": "theorem", "epsilon": 0.2, "single_look": True},
    "stratified": {"stratified_baseline": True},
    "retrained": {"retrained": True, "baseline": False, "epsilon": 0.2},
    "self-selected": {"feedback": "self-selected", "baseline": False, "epsilon": 0.02},
    "invalid": {"baseline_kind": "rare"},
}


def engine_of(kind="smooth", baseline=True, baseline_kind=None, batches=3, **chosen):
    rng = np.random.default_rng(3)
    settings = Settings(**{"name": "loans", "threshold": 0.5, "target_eta": 0.08, **chosen})
    sample = Baseline(*Population.synthetic(baseline_kind or kind).draw(rng, 1000))
    engine = Engine([MonitorSpec(settings, sample if baseline else None)])
    population = Population.synthetic(kind)
    for _ in range(batches):
        engine.ingest(as_logged(population.draw(rng, 1500), settings, Behaviour(), rng))
        engine.check()
        engine.record_history()
    return engine


@pytest.mark.parametrize("case", CASES)
def test_each_outlet_gives_the_status_and_no_undefined_value(case):
    engine = engine_of(**CASES[case])
    snapshot = engine.snapshot()
    (report,) = snapshot.monitors
    assert report.valid == (case != "invalid")

    assert all(len(re.split(r"\.\s", alert.message)) <= 2 for alert in report.alerts)

    printed = io.StringIO()
    print_report(snapshot, Console(file=printed))
    page = (
        render_page(snapshot, engine.history(), {}).partition("<main>")[2].partition("</main>")[0]
    )
    metrics = render_metrics(engine.snapshot(ReportDetail.METRICS)).decode()

    assert printed.getvalue().startswith(f"loans: {(report.status or 'no target').upper()}\n")
    assert f">{report.status or 'no target'}</span>" in page
    assert (f'status="{report.status}"}} 1.0' in metrics) == (report.status is not None)
    assert (
        "certified" in re.sub("(?s)<script.*?</script>|<.*?>", "", page).lower()
    ) == report.valid
    for text in (printed.getvalue(), page, metrics):
        assert not re.search(r"\b(None|nan|NaN|inf|Inf|Infinity)\b", text)
