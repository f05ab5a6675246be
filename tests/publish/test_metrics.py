import re
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st
from prometheus_client.parser import text_string_to_metric_families

from cfstream.daemon.runtime.health import Health
from cfstream.publish import series
from cfstream.publish.metrics import render_metrics
from cfstream.snapshot import Alert, StreamReport
from tests.support import snapshots
from tests.support.needs import ROOT, program


def lines(*reports, prefix="cfstream_", **changes):
    text = render_metrics(snapshots.snapshot(*reports, **changes)).decode()
    return [line for line in text.splitlines() if line.startswith(prefix)]


def names(exposed):
    return {re.match(r"\w+", line)[0] for line in exposed}


def test_the_core_series_are_exposed_exactly():
    core = ("arrivals_total", "cdf_error_bound", "cdf_error_floor", "target_blocked")
    assert lines(snapshots.report(), prefix=tuple(f"cfstream_{name}" for name in core)) == [
        'cfstream_arrivals_total{monitor="loans",region="censored"} 30000.0',
        'cfstream_arrivals_total{monitor="loans",region="exploration"} 6000.0',
        'cfstream_arrivals_total{monitor="loans",region="disclosed"} 9000.0',
        'cfstream_cdf_error_bound{label="0",method="certified",monitor="loans"} 0.0591',
        'cfstream_cdf_error_bound{label="0",method="theorem",monitor="loans"} 0.06',
        'cfstream_cdf_error_bound{label="1",method="certified",monitor="loans"} 0.104',
        'cfstream_cdf_error_bound{label="1",method="theorem",monitor="loans"} 0.06',
        'cfstream_cdf_error_floor{label="0",method="certified",monitor="loans"} 0.0581',
        'cfstream_cdf_error_floor{label="0",method="theorem",monitor="loans"} 0.05',
        'cfstream_cdf_error_floor{label="1",method="certified",monitor="loans"} 0.1',
        'cfstream_cdf_error_floor{label="1",method="theorem",monitor="loans"} 0.05',
        'cfstream_target_blocked{label="0",monitor="loans"} 0.0',
        'cfstream_target_blocked{label="1",monitor="loans"} 1.0',
    ]


@pytest.mark.parametrize(
    "line",
    [
        'cfstream_status{monitor="loans",status="blocked"} 1.0',
        'cfstream_status{monitor="loans",status="met"} 0.0',
        'cfstream_valid{monitor="loans"} 1.0',
        'cfstream_alert{alert="TargetBlocked",monitor="loans"} 1.0',
        'cfstream_alerting_segments{alert="TargetBlocked",monitor="loans"} 1.0',
        'cfstream_check_failed{check="ScoreDrift",monitor="loans"} 1.0',
        'cfstream_error_rate_lower{monitor="loans"} 0.11099',
        'cfstream_error_rate_upper{monitor="loans"} 0.18801',
        'cfstream_baseline_cases{label="1",monitor="loans",region="exploration"} 70.0',
        'cfstream_rate_upper{monitor="loans",rate="recall"} 0.74321',
        'cfstream_segment_error_rate_upper{field="region",monitor="loans",segment="north"} 0.18801',
        'cfstream_window_target_blocked{label="1",monitor="loans",window="30d"} 1.0',
        'cfstream_target_blocked{monitor="weekly"} 1.0',
        'cfstream_error_rate_eta{monitor="calls"} 0.14',
        'cfstream_stream_lag{source="kafka",stream="decisions/0"} 12.0',
        'cfstream_stream_lost_records_total{source="kafka",stream="decisions/0"} 3.0',
        'cfstream_daemon_alert{alert="RecordsLost"} 1.0',
        "cfstream_as_of_timestamp_seconds 1.7723232e+09",
    ],
)
def test_each_figure_has_its_series(line):
    assert line in render_metrics(snapshots.everything()).decode().splitlines()


def test_a_null_has_no_series():
    stream = StreamReport("kafka", "decisions/0", False, None)
    exposed = lines(snapshots.empty(), as_of=None, streams=(stream,))
    assert "cfstream_arrivals_total" in names(exposed)
    assert not [line for line in exposed if re.search("error|target|status|as_of|lag|NaN", line)]


def test_segments_and_windows_add_only_series_of_their_own():
    whole = lines(snapshots.report())
    sliced = lines(snapshots.report(), snapshots.segment("north"), snapshots.window())
    figures = ["cdf_error_bound", "cdf_error_floor", "target_blocked", "since_timestamp_seconds"]
    figures += [f"error_rate_{end}" for end in ("lower", "upper", "estimate", "labelled_only")]
    assert names(set(sliced) - set(whole)) == {
        f"cfstream_{kind}_{figure}" for kind in ("segment", "window") for figure in figures
    }


def test_a_series_that_no_longer_exists_leaves():
    assert "north" in str(lines(snapshots.report(), snapshots.segment("north")))
    assert "north" not in str(lines(snapshots.report(), snapshots.segment("south")))


def test_a_worker_that_publishes_no_monitor_publishes_no_event_counts():
    assert "cfstream_events_read_total 45010.0" in lines(snapshots.report())
    assert lines(prefix="cfstream_events") == []


def test_an_alert_that_is_raised_twice_is_one_series():
    twice = (Alert("SourceDown", "one"), Alert("SourceDown", "another"))
    assert len(lines(prefix="cfstream_daemon_alert", alerts=twice)) == 1


@pytest.mark.slow
@given(st.text(min_size=1))
def test_any_segment_name_comes_back_unchanged(name):
    text = render_metrics(snapshots.snapshot(snapshots.segment(name))).decode()
    found = {
        sample.labels["segment"]
        for family in text_string_to_metric_families(text)
        for sample in family.samples
        if family.name.startswith("cfstream_segment_")
    }
    assert found == {name}


def test_a_file_name_that_is_not_utf8_does_not_fail_the_scrape():
    stream = StreamReport("file", "caf\udce9.csv", True, 0)
    assert r"caf\\udce9.csv" in lines(prefix="cfstream_stream_lag", streams=(stream,))[0]


def test_promtool_accepts_every_metric_beside_the_daemons_own():
    text = render_metrics(snapshots.everything(), Health())
    assert b"cfstream_ready 0.0" in text
    subprocess.run([program("promtool"), "check", "metrics"], input=text, check=True)


def test_the_docs_list_exactly_the_metrics_that_exist():
    sources = (ROOT / "cfstream" / "daemon").rglob("*.py")
    daemon = "".join(source.read_text("utf-8") for source in sources)
    listed = re.findall(
        r"^\| `cfstream_(\w+)`", (ROOT / "docs/reference/metrics.md").read_text("utf-8"), re.M
    )
    ours = {family.name for family in (*series.PROCESS, *series.WHOLE)}
    ours |= {f"cohort_{family.name}" for family in series.COHORT}
    ours |= {f"cohort_target_{family.name}" for family in series.TARGET}
    ours |= {"build_info", "alerting_segments"}
    vitals = Health(heartbeat=0, last_ingest=0, last_checkpoint=0, checkpoint_seconds=0)
    exposed = re.findall(
        r"# TYPE cfstream_(\w+)", render_metrics(snapshots.snapshot(), vitals).decode()
    )
    assert ours | set(exposed) <= set(listed)
    assert [name for name in set(listed) - ours if name.removesuffix("_total") not in daemon] == []
