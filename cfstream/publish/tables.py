"""A snapshot arranged in the tables that the terminal report and the review page both show."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import msgspec

from cfstream.monitor.figures.status import TargetedFigure, status_of
from cfstream.monitor.reports.notes import WINDOW_NOTE
from cfstream.publish import wording
from cfstream.publish.cohorts.wording import LABELS, segment_name
from cfstream.snapshot import Alert, CertifiedReport, MonitorReport, Rate, Snapshot, TheoremReport
from cfstream.words import bound, interval, percent, setting, since

_RATES = {key: each.name for key, each in LABELS.items()}
_RATES["bad_rate_explored"] = "Bad rate among explored"
_OUTCOMES = {
    "labelled": "Labelled",
    "thinned": "Of those, set aside by thinning",
    "missing": "Label missing",
    "immature": "Not yet mature",
    "overrides": "Overridden",
    "unmatched": "Outcome with no decision",
    "unused": "Label kept out of the bounds",
}
_MOST_CAUSES = 8
_DISAGREEMENTS = {
    "cross": "Widened, because limits from different sources contradict each other",
    "barely_overlap": "Perhaps too narrow, because limits from different sources barely agree",
}


@dataclass(frozen=True, slots=True)
class IntervalBar:
    """A row's interval and the point to compare with it, for a page to draw."""

    lower: float | None = None
    upper: float | None = None
    labelled_only: float | None = None
    certified: bool = True
    floor: float = 0.0
    """Half the part of it that the censored cases leave."""


@dataclass(frozen=True, slots=True)
class DisplayTable:
    """Plain text throughout. The first cell of a row names it."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str = ""
    spans: Sequence[IntervalBar] = ()
    """One for each row, or none."""


@dataclass(frozen=True, slots=True)
class FigureGroup:
    """A monitor's whole with its slices."""

    whole: MonitorReport
    segments: list[MonitorReport] = field(default_factory=list)
    """From the least known down."""
    windows: list[MonitorReport] = field(default_factory=list)


def reworded(table: DisplayTable, reword: Callable[[str], str]) -> DisplayTable:
    """For a table whose rows we named, and not the user."""
    return replace(table, rows=[(reword(row[0]), *row[1:]) for row in table.rows])


def groups(snapshot: Snapshot) -> list[FigureGroup]:
    by_name: dict[str, FigureGroup] = {}
    for report in snapshot.monitors:
        if report.segment is not None:
            by_name[report.name].segments.append(report)
        elif report.window is not None:
            by_name[report.name].windows.append(report)
        else:
            by_name[report.name] = FigureGroup(report)
    return list(by_name.values())


def deciding_bounds(report: MonitorReport) -> dict[str, CertifiedReport | TheoremReport]:
    """The bounds that the target applies to, by the name of what each one bounds."""
    if report.error_rate.certified is not None:
        return {"Error rate": report.error_rate.certified}
    chosen = {
        f"Label {label}": (report.method == "theorem" and figures.theorem) or figures.certified
        for label, figures in report.labels.items()
    }
    return {name: figures for name, figures in chosen.items() if figures is not None}


def worst_bound(report: MonitorReport) -> tuple[float | None, float | None]:
    """The greatest η and the greatest floor among those that decide the status."""
    bounds = deciding_bounds(report).values()
    return (
        max((each.eta for each in bounds), default=None),
        max((each.floor for each in bounds), default=None),
    )


def is_nominal(report: MonitorReport) -> bool:
    return any(isinstance(each, TheoremReport) for each in deciding_bounds(report).values())


def error_rate(report: MonitorReport) -> DisplayTable:
    error = report.error_rate
    limits = {
        f"All cases ({_certified(report)})": IntervalBar(
            error.lower, error.upper, None, report.valid
        ),
        "Labelled cases only (biased)": IntervalBar(labelled_only=error.labelled_only),
    }
    if error.upper_if_monotone is not None:
        name = "If the label's rate rises with the score"
        limits[name] = IntervalBar(error.lower, error.upper_if_monotone, certified=False)
    if report.self_selection and report.self_selection.lemma_bound is not None:
        most = min(report.self_selection.lemma_bound, 1.0)
        limits["By the self-selection lemma"] = IntervalBar(0.0, most, certified=report.valid)
    if nominal := error.theorem:
        limits["Nominal (no guarantee)"] = IntervalBar(
            nominal.lower, nominal.upper, certified=False
        )
    rows = [
        (name, percent(bar.labelled_only) if bar.lower is None else interval(bar.lower, bar.upper))
        for name, bar in limits.items()
    ]
    caption = wording.labelled_only(report) or ""
    if error.estimate is not None:
        caption += f" The estimate for all cases, with no guarantee, is {percent(error.estimate)}."
    return DisplayTable(
        f"Error rate{since(report.since)}", (), rows, caption.strip(), list(limits.values())
    )


def bounds(report: MonitorReport) -> DisplayTable:
    target = report.target_eta
    named: list[tuple[str, CertifiedReport | TheoremReport | None]] = [
        ("Error rate", report.error_rate.certified),
        *((f"Label {label}", each.certified) for label, each in report.labels.items()),
        *((f"Label {label}, nominal", each.theorem) for label, each in report.labels.items()),
    ]
    deciding = deciding_bounds(report).values()
    rows = []
    for name, figures in named:
        if figures is None:
            continue
        row = [name, bound(figures.eta, target), bound(figures.floor, target)]
        if target is not None:
            decides = any(figures is each for each in deciding)
            row += [setting(target), _standing(report, figures)] if decides else ["", ""]
        rows.append(row)
    caption = wording.ETA if report.error_rate.certified is None else wording.HALF_WIDTH
    if any(isinstance(figures, TheoremReport) for _, figures in named):
        caption += f" {wording.NOMINAL}"
    if is_nominal(report):
        caption += ' They set the status here, because method is "theorem".'
    header = ("", "η", "Floor") + (() if target is None else ("Target", "Status"))
    return DisplayTable("How wrong the picture can be", header, rows, caption)


def _standing(report: MonitorReport, figures: CertifiedReport | TheoremReport) -> str:
    reachable = figures.reachable if isinstance(figures, CertifiedReport) else figures.floor
    alone = TargetedFigure(None, figures.eta, figures.floor, reachable)
    return str(status_of([alone], report.target_eta, valid=report.valid))


def arrivals(report: MonitorReport) -> DisplayTable:
    counts = report.arrivals
    if report.self_selection is None:
        parts = {
            "Censored (no label is seen)": counts.censored,
            "Exploration (labelled by chance)": counts.exploration,
            "Disclosed (accepted)": counts.disclosed,
        }
    else:
        parts = {
            "All": counts.total,
            "Label volunteered": report.self_selection.volunteered,
            "Audited at random": report.self_selection.audited,
        }
    rows = [
        (name, f"{count:,}", percent(count / counts.total) if counts.total else "")
        for name, count in parts.items()
    ]
    return DisplayTable("Arrivals", ("", "Cases", "Share"), rows)


def outcomes(report: MonitorReport) -> DisplayTable:
    counts = {name: getattr(report.outcomes, key) for key, name in _OUTCOMES.items()}
    counts["Held for the join"] = report.open_cases
    rows = [(name, f"{count:,}") for name, count in counts.items() if count or name == "Labelled"]
    return DisplayTable("Outcomes", ("", "Cases"), rows)


def shown_rates(report: MonitorReport) -> dict[str, Rate]:
    known = {} if report.rates is None else msgspec.structs.asdict(report.rates)
    # With no limit the explored stand for all the declined. Each interval has all of δ, so the
    # one to show must not depend on which is narrower.
    if report.policy.explore_limit is None and known.get("bad_rate_declined"):
        del known["bad_rate_explored"]
    return {key: rate for key, rate in known.items() if rate is not None}


def rates(report: MonitorReport) -> DisplayTable:
    defined = {_RATES[key]: rate for key, rate in shown_rates(report).items()}
    rows = [
        (name, interval(rate.lower, rate.upper), percent(rate.estimate))
        for name, rate in defined.items()
    ]
    spans = [IntervalBar(rate.lower, rate.upper, None, report.valid) for rate in defined.values()]
    header = ("", _certified(report).capitalize(), "Estimate")
    title = f"Rates{since(report.since)}"
    if all(rate.estimate is None for rate in defined.values()):
        return DisplayTable(title, header[:2], [row[:2] for row in rows], spans=spans)
    return DisplayTable(title, header, rows, "Estimates have no guarantee.", spans)


def segments(group: FigureGroup, most: int | None = None) -> list[DisplayTable]:
    """A table for each field."""
    by_field: dict[str, list[MonitorReport]] = {}
    for report in group.segments:
        by_field.setdefault(", ".join(report.segment or ()), []).append(report)
    return [_segments_by(name, by_field[name], group.whole, most) for name in sorted(by_field)]


def _segments_by(
    fields: str, reports: list[MonitorReport], whole: MonitorReport, most: int | None
) -> DisplayTable:
    shown = reports[:most]
    caption = "Least known first. The confidence is for each one alone: of many, a few may miss."
    if left := len(reports) - len(shown):
        caption += f" The {left:,} best known are left out here; the JSON snapshot has them all."
    named = [(segment_name(report.segment), report) for report in shown]
    starts = {report.since for report in shown}
    title = f"Segments by {fields}{since(shown[0].since) if len(starts) == 1 else ''}"
    if len(starts) > 1:
        named = [(name + since(report.since), report) for name, report in named]
    return _slices(title, named, whole, caption)


def segment_alerts(group: FigureGroup, most: int) -> list[Alert]:
    several = len({tuple(segment.segment or ()) for segment in group.segments}) > 1

    def name(report: MonitorReport) -> str:
        return f"{', '.join(report.segment or ())} = " * several + segment_name(report.segment)

    alerts = [
        Alert(f"{alert.name} in {name(segment)}", alert.message, detail=alert.detail)
        for segment in group.segments
        for alert in segment.alerts
    ]
    if (left := len(alerts) - most) > 0:
        alerts[most:] = [Alert(f"{left:,} more", "The JSON snapshot has them all.")]
    return alerts


def windows(group: FigureGroup) -> DisplayTable:
    named = [(f"Last {report.window}", report) for report in group.windows]
    start = "".join(since(report.since) for report in group.windows)
    return _slices(f"Window (one look){start}", named, group.whole, WINDOW_NOTE)


def _slices(
    title: str, named: Sequence[tuple[str, MonitorReport]], whole: MonitorReport, caption: str
) -> DisplayTable:
    rows = [
        (
            name,
            f"{report.arrivals.total:,}",
            *(bound(figure, report.target_eta) for figure in worst_bound(report)),
            interval(report.error_rate.lower, report.error_rate.upper),
            percent(report.error_rate.labelled_only),
            wording.status(report),
        )
        for name, report in named
    ]
    if is_nominal(whole):
        caption += " η and the floor are nominal, with no guarantee."
    for agreement, effect in _DISAGREEMENTS.items():
        if names := [name for name, each in named if each.valid and each.limits == agreement]:
            caption += f" {effect}: {', '.join(names)}."
    header = ("", "Arrivals", "η", "Floor", "Error rate", "Labelled only", "Status")
    spans = [
        IntervalBar(
            each.error_rate.lower, each.error_rate.upper, each.error_rate.labelled_only, each.valid
        )
        for _, each in named
    ]
    return DisplayTable(title, header, rows, caption, spans)


def rejections(snapshot: Snapshot, causes: Mapping[str, int], shared: bool) -> DisplayTable:
    commonest = sorted(causes.items(), key=lambda pair: -pair[1])[:_MOST_CAUSES]
    rows = [(cause, f"{count:,}") for cause, count in commonest]
    if (rest := snapshot.events.rejected - sum(count for _, count in commonest)) > 0:
        rows.append(("Other causes, or not seen by this process", f"{rest:,}"))
    caption = (
        "No figure counts them, so mend them and send them again. A daemon lists each one in "
        "`dead-letters.jsonl`, in its state directory."
    )
    return DisplayTable(
        f"Rejected events{', of any monitor' * shared}", ("Cause", "Events"), rows, caption
    )


def streams(snapshot: Snapshot) -> DisplayTable:
    rows = [
        (
            stream.stream,
            "connected" if stream.connected else "disconnected",
            "unknown" if stream.lag is None else f"{stream.lag:,}",
            f"{stream.lost:,}",
        )
        for stream in snapshot.streams
    ]
    caption = "Lag counts records, estimated for a file. Lost records were removed unread."
    return DisplayTable("Streams", ("", "State", "Lag", "Lost"), rows, caption)


def _certified(report: MonitorReport) -> str:
    return "certified" if report.valid else "guarantee void"
