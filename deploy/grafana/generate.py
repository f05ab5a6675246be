"""Write the dashboards as JSON: python deploy/grafana/generate.py [FOLDER]"""

import sys
from pathlib import Path

import cohort_panels
from grafana_foundation_sdk.builders import dashboard as build
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models import dashboard
from panels import DATASOURCE, About, Column, figure, graph, listing, timeline
from queries import DATE, FLEET, ONE, VALID, moment, worst

CERTIFIED = 'method="certified"'
STATUS = {
    1: ("met", "green"),
    2: ("pending", "blue"),
    3: ("stalled", "orange"),
    4: ("blocked", "red"),
    5: ("invalid", "purple"),
}
FAILED = {0: ("passing", "green"), 1: ("failed", "red")}
ACTIVE = {1: ("active", "red")}
TO_MONITOR = (
    "/d/cfstream-monitor?${datasource:queryparam}&var-job=${__data.fields.job:percentencode}"
    "&var-monitor=${__data.fields.monitor:percentencode}&${__url_time_range}"
)


def deciding(figure: str, where: str, by: str = "") -> str:
    """The certified η, floor or reachable η: of the error rate where the target applies to it."""
    of_bands = "cdf_error_" + ("bound" if figure == "eta" else figure)
    return f"{worst(f'error_rate_{figure}', where, by)} or " + worst(
        of_bands, f"{where}, {CERTIFIED}", by
    )


def status(where: str, by: str) -> str:
    """The status as a number, which rises with its gravity."""
    coded = " or ".join(
        f'(cfstream_status{{{where}, status="{word}"}} == 1) * {code}'
        for code, (word, _) in STATUS.items()
    )
    return f"max by ({by}) ({coded})"


def per_second(counter: str, where: str, by: str) -> str:
    """A count can step back a little, which rate() would take for a reset and a huge rise."""
    slope = f"deriv(cfstream_{counter}_total{{{where}}}[$__rate_interval])"
    return f"max by ({by}) (clamp_min({slope}, 0))"


def fleet() -> build.Dashboard:
    board = _board("cfstream-fleet", "cfstream / Fleet", "now-24h")
    for panel in _fleet_monitors():
        board.with_panel(panel)
    board.with_row(build.Row("Daemons"))
    for panel in _fleet_daemons():
        board.with_panel(panel)
    return board


def _fleet_monitors():
    by = "job, monitor"
    yield figure(
        About("Monitors", "Monitors that are being published.", width=4),
        f"count({worst('valid', FLEET, by)})",
    )
    for word, meaning in {
        "met": "whose bounds are within the target",
        "pending": "that waiting will bring to the target",
        "stalled": "that missing labels or a short window keep from the target",
        "blocked": "that only exploration or a larger baseline can bring to the target",
        "invalid": "whose guarantee a failed assumption check has voided",
    }.items():
        having = worst("status", f'{FLEET}, status="{word}"', by)
        yield figure(About(word.capitalize(), f"Monitors {meaning}.", width=4), f"sum({having})")
    yield listing(
        About("Monitors, gravest first", "Certified figures. Click a name to open it.", width=24),
        [
            Column("Status", status(FLEET, by), words=STATUS),
            Column("η", deciding("eta", FLEET, by)),
            Column("Floor", deciding("floor", FLEET, by)),
            Column("Target", worst("target_eta", FLEET, by)),
            Column("Error rate from", worst("error_rate_lower", FLEET, by), "percentunit"),
            Column("Error rate to", worst("error_rate_upper", FLEET, by), "percentunit"),
            Column("Labelled only", worst("error_rate_labelled_only", FLEET, by), "percentunit"),
            Column("Average since", moment("since", FLEET, by), DATE),
        ],
        link=("monitor", TO_MONITOR),
    )
    yield timeline(
        About("Status", "Each monitor's status over time."),
        {"{{monitor}}": status(FLEET, by)},
        STATUS,
    )
    yield timeline(
        About("Alerts", "The alerts that monitors have raised. Empty is good."),
        {"{{monitor}}: {{alert}}": worst("alert", FLEET, f"{by}, alert")},
        ACTIVE,
    )


def _fleet_daemons():
    yield timeline(
        About("Scrapes", "Whether Prometheus can reach each daemon.", width=8),
        {"{{instance}}": f"up{{{FLEET}}}"},
        {0: ("down", "red"), 1: ("up", "green")},
    )
    yield graph(
        About("Events", "Events read a second, and those of them not counted.", "cps", 8),
        {
            f"{{{{instance}}}} {fate}": per_second(f"events_{fate}", FLEET, "instance")
            for fate in ("read", "rejected", "duplicate", "skipped")
        },
    )
    yield graph(
        About("Lag", "Records not yet read, estimated for a file.", "short", 8),
        {"{{source}}": f"sum by (job, source) (cfstream_stream_lag{{{FLEET}}})"},
    )
    yield graph(
        About("Time since", "The last heartbeat, checkpoint and event.", "s", 8),
        {
            f"{{{{instance}}}} {name}": f"time() - cfstream_{metric}_timestamp_seconds{{{FLEET}}}"
            for name, metric in {
                "heartbeat": "heartbeat",
                "checkpoint": "checkpoint_last_success",
                "event": "last_ingest",
            }.items()
        },
    )
    yield graph(
        About("Memory and disk", "Resident memory, and the state on disk.", "bytes", 8),
        {
            "{{instance}} memory": f"process_resident_memory_bytes{{{FLEET}}}",
            "{{instance}} state": f"cfstream_state_bytes{{{FLEET}}}",
        },
    )
    yield graph(
        About("CPU", "The share of one core in use.", "percentunit", 8),
        {"{{instance}}": f"rate(process_cpu_seconds_total{{{FLEET}}}[$__rate_interval])"},
    )


def monitor() -> build.Dashboard:
    board = _board("cfstream-monitor", "cfstream / Monitor", "now-7d")
    board.with_variable(_variable("monitor", f"cfstream_valid{{{FLEET}}}"))
    for panel in _monitor_bounds():
        board.with_panel(panel)
    for title, panels in {
        "Cohorts": cohort_panels.summary(),
        "Cases": _monitor_cases(),
        "Segments and window": _monitor_slices(),
        "Forecasts, with no guarantee": _monitor_forecasts(),
    }.items():
        board.with_row(build.Row(title))
        for panel in panels:
            board.with_panel(panel)
    return board


def _monitor_bounds():
    yield figure(
        About("Status", "Where the monitor stands against its target.", width=4),
        status(ONE, "monitor"),
        STATUS,
        absent="no target",
    )
    yield figure(
        About("Guarantee", "Void once an assumption check has failed.", width=4),
        f"min(cfstream_valid{{{ONE}}})",
        VALID,
    )
    for title, description, query, unit in (
        ("η", "The greater certified η of the two labels.", deciding("eta", ONE), "none"),
        (
            "Floor",
            "A forecast of the part of η that waiting leaves.",
            deciding("floor", ONE),
            "none",
        ),
        ("Target", "The target for η.", worst("target_eta", ONE), "none"),
        ("Exploration", "The policy's ε.", worst("policy_epsilon", ONE), "percentunit"),
    ):
        yield figure(About(title, description, unit, 4), query)
    for title, description, metric, absent in (
        ("Average since", "The figures describe all cases since then.", "since", "no times"),
        ("Void since", "When the cases first failed a check.", "void_since", "not void"),
        ("Window since", "Where the window's cases begin.", "window_since", "no window"),
    ):
        yield figure(About(title, description, DATE, 8), moment(metric, ONE), absent=absent)
    yield graph(
        About("η against the target", "Certified. A forecast floor above the target blocks it."),
        {
            "η {{label}}": deciding("eta", ONE, "label"),
            "floor {{label}}": deciding("floor", ONE, "label"),
            "target": worst("target_eta", ONE),
        },
        dashed="floor.*|target",
    )
    yield _error_rate("Error rate", "The certified average over all cases so far", "error_rate")
    yield timeline(
        About("Assumptions", "A failed check voids the guarantee, but for ScoreDrift.", width=8),
        {"{{check}}": worst("check_failed", ONE, "check")},
        FAILED,
    )
    yield timeline(
        About("Alerts", "The review page gives each one's message. Empty is good.", width=8),
        {"{{alert}}": worst("alert", ONE, "alert")},
        ACTIVE,
    )
    yield listing(
        About("Rates", "Certified intervals.", "percentunit", 8),
        [
            Column("From", worst("rate_lower", ONE, "rate"), "percentunit"),
            Column("To", worst("rate_upper", ONE, "rate"), "percentunit"),
        ],
    )


def _error_rate(title: str, interval: str, metric: str):
    return graph(
        About(title, f"{interval}, and the biased figure for labelled cases.", "percentunit"),
        {
            "upper limit": worst(f"{metric}_upper", ONE),
            "lower limit": worst(f"{metric}_lower", ONE),
            "labelled only": worst(f"{metric}_labelled_only", ONE),
        },
        dashed="labelled only",
        band=("upper limit", "lower limit"),
    )


def _monitor_cases():
    yield graph(
        About("Arrivals", "Decisions a second. Censored ones never get a label.", "cps", 8),
        {"{{region}}": per_second("arrivals", ONE, "region")},
    )
    yield graph(
        About("Outcomes", "Cases by what is known of them.", "short", 8),
        {"{{kind}}": worst("outcomes", ONE, "kind"), "open": worst("open_cases", ONE)},
    )
    yield graph(
        About("Labelled cases", "Explored cases are what narrows the bounds.", "short", 8),
        {"label {{label}}, {{region}}": worst("labelled_cases", ONE, "label, region")},
    )


def _monitor_slices():
    certified = f"{ONE}, {CERTIFIED}"
    yield listing(
        About("Segments, least known first", "Certified. Empty without segment_by.", width=24),
        [
            Column("η", worst("segment_cdf_error_bound", certified, "segment")),
            Column("Floor", worst("segment_cdf_error_floor", certified, "segment")),
            *(
                Column(name, worst(f"segment_error_rate_{figure}", ONE, "segment"), "percentunit")
                for name, figure in {
                    "Error rate from": "lower",
                    "Error rate to": "upper",
                    "Labelled only": "labelled_only",
                }.items()
            ),
            Column("Average since", moment("segment_since", ONE, "segment"), DATE),
        ],
    )
    yield graph(
        About("Window η (one look)", "Not for watching: use the cohorts. Empty without a window."),
        {"label {{label}}": worst("window_cdf_error_bound", certified, "label")},
    )
    yield _error_rate(
        "Window error rate (one look)",
        "An interval for one look (to watch, use the cohorts)",
        "window_error_rate",
    )


def _monitor_forecasts():
    for title, description, metric, unit in (
        (
            "Recommended ε",
            "While blocked. The review page gives its limit.",
            "recommendation_epsilon",
            "percentunit",
        ),
        ("Its η", "What the recommendation should reach.", "recommendation_expected_eta", "none"),
        ("Its cost", "In the unit of the plan's costs.", "recommendation_expected_cost", "short"),
        ("Arrivals", "What the recommendation plans for.", "recommendation_arrivals", "short"),
    ):
        yield figure(About(title, description, unit, 6), worst(metric, ONE), absent="none")


def cohorts() -> build.Dashboard:
    board = _board("cfstream-cohorts", "cfstream / Cohorts", "now-1y")
    board.with_variable(_variable("monitor", f"cfstream_valid{{{FLEET}}}"))
    for title, panels in {
        "Targets": cohort_panels.targets(),
        "Figures of the latest final cohort": cohort_panels.figures(),
        "Profit and exploration's cost": cohort_panels.spend(),
        "Drift": cohort_panels.drift(),
    }.items():
        board.with_row(build.Row(title))
        for panel in panels:
            board.with_panel(panel)
    return board


def _board(uid: str, title: str, since: str) -> build.Dashboard:
    others = build.DashboardLink("cfstream").type(dashboard.DashboardLinkType.DASHBOARDS)
    return (
        build.Dashboard(title)
        .uid(uid)
        .tags(["cfstream"])
        .time(since, "now")
        .refresh("1m")
        .tooltip(dashboard.DashboardCursorSync.CROSSHAIR)
        .link(others.tags(["cfstream"]).include_vars(True).keep_time(True))
        .with_variable(build.DatasourceVariable("datasource").type("prometheus"))
        .with_variable(_variable("job", "cfstream_ready").multi(True).include_all(True))
        .with_variable(
            # From `up` and with a wildcard, so that dead and replaced daemons stay in view.
            _variable("instance", 'up{job=~"$job"}').multi(True).include_all(True).all_value(".+")
        )
    )


def _variable(label: str, series: str) -> build.QueryVariable:
    return (
        build.QueryVariable(label)
        .datasource(DATASOURCE)
        .query(f"label_values({series}, {label})")
        .refresh(dashboard.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(dashboard.VariableSort.ALPHABETICAL_ASC)
    )


def main(folder: Path) -> None:
    for make in (fleet, monitor, cohorts):
        board = make().build()
        for number, panel in enumerate(board.panels, 1):
            panel.id_val = number
        text = JSONEncoder(sort_keys=True, indent=2, ensure_ascii=False).encode(board)
        (folder / f"{make.__name__}.json").write_text(text + "\n", encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent / "dashboards")
