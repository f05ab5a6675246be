"""Which figure of a snapshot becomes which Prometheus metric."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Generic, Literal, TypeAlias, TypeVar, get_args

import msgspec

from cfstream.monitor.cohorts.records import Cohort, CohortState, Figures, TargetStatus
from cfstream.monitor.cohorts.targets.standing import Standing
from cfstream.monitor.setup.target import CHANGES
from cfstream.snapshot import LabelReport, MonitorReport, Snapshot, Status

Subject = TypeVar("Subject")
Readings: TypeAlias = Iterable[tuple[Mapping[str, str], float | None]]
"""The labels and the value of each series. A value of None has no series."""


@dataclass(frozen=True, slots=True)
class Family(Generic[Subject]):
    name: str
    """Without the `cfstream_` prefix. It ends in `_total` if, and only if, it is a counter."""
    help: str
    read: Callable[[Subject], Readings]

    @property
    def type(self) -> Literal["counter", "gauge"]:
        return "counter" if self.name.endswith("_total") else "gauge"


def _at(record: object, path: str) -> Any:
    """The field at a dotted path, or None if any step of it is None."""
    for name in path.split("."):
        if record is None:
            break
        record = getattr(record, name)
    return record


def _field(path: str) -> Callable[[object], Readings]:
    return lambda subject: [({}, _at(subject, path))]


def _labelled(key: str, values: Mapping[Any, Any], path: str = "") -> Readings:
    """A series for each value, or for its field at `path`, with its name as the label `key`."""
    return [({key: str(name)}, _at(one, path) if path else one) for name, one in values.items()]


def _parts(record: msgspec.Struct | None, key: str, path: str = "") -> Readings:
    return _labelled(key, {} if record is None else msgspec.structs.asdict(record), path)


def _by_label(read: Callable[[LabelReport], Readings]) -> Callable[[MonitorReport], Readings]:
    return lambda report: [
        ({"label": label, **labels}, value)
        for label, figures in report.labels.items()
        for labels, value in read(figures)
    ]


def _by_method(field: str, *methods: str) -> Callable[[MonitorReport], Readings]:
    return _by_label(
        lambda figures: [({"method": each}, _at(figures, f"{each}.{field}")) for each in methods]
    )


def _by_region(**cases: int) -> Readings:
    return [({"region": region}, count) for region, count in cases.items()]


def _by_rate(field: str) -> Callable[[MonitorReport], Readings]:
    return lambda report: _parts(report.rates, "rate", field)


def _by_tier(field: str) -> Callable[[MonitorReport], Readings]:
    return lambda report: _labelled("tier", dict(enumerate(report.policy.tiers, 1)), field)


def _by_stream(field: str) -> Callable[[Snapshot], Readings]:
    return lambda snapshot: [
        ({"source": stream.source, "stream": stream.stream}, _at(stream, field))
        for stream in snapshot.streams
    ]


def _blocked(report: MonitorReport) -> Iterator[tuple[Mapping[str, str], float | None]]:
    yield from _by_label(_field("blocked"))(report)
    half_width = report.error_rate.certified
    if half_width is not None and report.target_eta is not None:
        yield {}, half_width.floor > report.target_eta


def _status(report: MonitorReport) -> Readings:
    statuses = get_args(Status) if report.status else ()
    return [({"status": status}, status == report.status) for status in statuses]


def _alerts(subject: MonitorReport | Snapshot) -> Readings:
    return [({"alert": name}, 1) for name in sorted({alert.name for alert in subject.alerts})]


def _failed_checks(report: MonitorReport) -> Readings:
    run = {one.name: one.state == "failed" for one in report.checks if one.state != "unchecked"}
    return _labelled("check", run)


def _info(report: MonitorReport) -> Readings:
    labels = {
        "method": report.method,
        "feedback": report.feedback,
        "accept": report.policy.accept,
        "single_look": str(report.single_look).lower(),
    }
    return [(labels, 1)]


def _events(field: str) -> Callable[[Snapshot], Readings]:
    """A worker that is not the publisher has only zeros, which would jump when it took over."""
    return lambda snapshot: [({}, _at(snapshot.events, field))] if snapshot.monitors else []


def _moment(path: str) -> Callable[[object], Readings]:
    def read(subject: object) -> Readings:
        text = _at(subject, path)
        return [({}, datetime.fromisoformat(text).timestamp())] if text else []

    return read


def _figures(cohort: Cohort) -> Figures:
    """The cut-offs are left out, since their scores would be labels without a bound."""
    paths = {name: f"challenger.{name}" for name in CHANGES}
    paths |= {f"{side}_bad_rate": f"challenger.{side}.bad_rate" for side in ("swap_in", "swap_out")}
    paths["exploration_cost"] = "exploration.cost"
    return cohort.figures | {name: _at(cohort, path) for name, path in paths.items()}


def _by_result(path: str) -> Callable[[Standing], Readings]:
    return lambda standing: [
        ({"status": status}, _at(found, path))
        for status, found in standing.results.items()
        if status in standing.statuses
    ]


def _by_figure(field: str) -> Callable[[Cohort], Readings]:
    return lambda cohort: _labelled("figure", _figures(cohort), field)


def _by_distribution(field: str) -> Callable[[Cohort], Readings]:
    return lambda cohort: _labelled("label", cohort.labels, field)


def _state(cohort: Cohort) -> Readings:
    return [({"state": state}, state == cohort.state) for state in get_args(CohortState)]


def _fields(prefix: str, record: str, **helps: str) -> tuple[Family[MonitorReport], ...]:
    """One family for each named field of a record."""
    return tuple(
        Family(f"{prefix}_{name}", text, _field(f"{record}.{name}")) for name, text in helps.items()
    )


PROCESS: tuple[Family[Snapshot], ...] = (
    Family("events_read_total", "Events read, whatever became of them.", _events("read")),
    Family("events_rejected_total", "Events refused as malformed.", _events("rejected")),
    Family("events_duplicate_total", "Events seen before.", _events("duplicates")),
    Family(
        "conflicting_scores_total",
        "Ids that came with more than one score.",
        _events("conflicting_scores"),
    ),
    Family(
        "conflicting_labels_total", "Ids that came with both labels.", _events("conflicting_labels")
    ),
    Family(
        "events_skipped_total",
        "Events left out as ineligible, unsampled or from before a restart.",
        _events("skipped"),
    ),
    Family(
        "as_of_timestamp_seconds", "The event time that the figures stand at.", _moment("as_of")
    ),
    Family("stream_connected", "1 while a stream can be read.", _by_stream("connected")),
    Family("stream_lag", "Records not yet read, estimated for a file.", _by_stream("lag")),
    Family(
        "stream_lost_records_total", "Records removed before they were read.", _by_stream("lost")
    ),
    Family("daemon_alert", "1 for each active alert about the daemon or a source.", _alerts),
)

SLICE: tuple[Family[MonitorReport], ...] = (
    Family(
        "cdf_error_bound",
        "Eta: the most by which a label's score distribution can be wrong. Theorem is nominal.",
        _by_method("eta", "certified", "theorem"),
    ),
    Family(
        "cdf_error_floor",
        "Forecast of the part of eta that waiting will not remove under the policy in force.",
        _by_method("floor", "certified", "theorem"),
    ),
    Family(
        "since_timestamp_seconds",
        "The figures describe the average over the cases decided since this time.",
        _moment("since"),
    ),
    Family("target_blocked", "1 while the floor lies above the target.", _blocked),
    *_fields(
        "error_rate",
        "error_rate",
        lower="Certified lower limit of the error rate over all cases.",
        upper="Certified upper limit of the error rate over all cases.",
        estimate="Estimate of the error rate over all cases. No guarantee.",
        labelled_only="Error rate among labelled cases, which censoring biases.",
    ),
)
"""Published for the whole monitor, and under prefixes of their own for segments and windows."""

WHOLE: tuple[Family[MonitorReport], ...] = (
    Family("monitor_info", "Always 1; the labels give a monitor's settings.", _info),
    Family("status", "1 for the monitor's status and 0 for the others.", _status),
    Family("valid", "0 once a failed assumption check has voided the guarantee.", _field("valid")),
    Family(
        "void_since_timestamp_seconds",
        "The event time at which the evidence against the guarantee became enough.",
        _moment("voided.since"),
    ),
    Family("alert", "1 for each active alert of a monitor.", _alerts),
    Family("check_failed", "1 if an assumption check has failed, 0 if it passes.", _failed_checks),
    Family("target_eta", "The target for eta.", _field("target_eta")),
    Family("delta", "The chance that a certified bound fails.", _field("delta")),
    *_fields(
        "policy",
        "policy",
        threshold="The score threshold in force.",
        explore_limit="The score at which exploration stops.",
        epsilon="The chance that a case in the exploration region is accepted.",
    ),
    Family("policy_tier_limit", "The score at which a tier stops.", _by_tier("limit")),
    Family("policy_tier_epsilon", "A tier's chance of acceptance.", _by_tier("epsilon")),
    Family("arrivals_total", "Decisions by region.", lambda r: _parts(r.arrivals, "region")),
    Family("outcomes", "Cases by what is known of them.", lambda r: _parts(r.outcomes, "kind")),
    Family("open_cases", "Cases held for the join.", _field("open_cases")),
    Family(
        "baseline_cases",
        "Baseline cases by label and region.",
        _by_label(lambda f: _by_region(censored=f.l, exploration=f.m - f.l, disclosed=f.n - f.m)),
    ),
    Family(
        "labelled_cases",
        "Labelled stream cases by label and region.",
        _by_label(lambda f: _by_region(exploration=f.k1, disclosed=f.k2)),
    ),
    Family(
        "declined_share",
        "Alpha: the estimated share of a label that the threshold declines.",
        _by_label(_field("alpha")),
    ),
    Family(
        "censored_share",
        "Beta: the estimated share of a label in the censored region.",
        _by_label(_field("beta")),
    ),
    Family(
        "cdf_error_reachable",
        "Eta without the stream's sampling error, at today's share of missing labels.",
        _by_method("reachable", "certified"),
    ),
    Family(
        "theorem_term",
        "A region's term in the nominal failure probability.",
        _by_label(lambda f: _parts(_at(f, "theorem.terms"), "region")),
    ),
    *_fields(
        "error_rate",
        "error_rate",
        upper_if_monotone="Upper limit of the error rate if the label's rate rises with the score.",
    ),
    *_fields(
        "error_rate",
        "error_rate.certified",
        eta="Half the interval's width, where the target applies to the error rate.",
        floor="Forecast of the part of that half-width that waiting will not remove.",
        reachable="That half-width without the stream's sampling error.",
    ),
    *_fields(
        "error_rate_nominal",
        "error_rate.theorem",
        lower="Nominal lower limit of the error rate. No guarantee.",
        upper="Nominal upper limit of the error rate. No guarantee.",
        estimate="The centre of the nominal interval. No guarantee.",
    ),
    Family("rate_lower", "Certified lower limit of a rate, such as recall.", _by_rate("lower")),
    Family("rate_upper", "Certified upper limit of a rate, such as recall.", _by_rate("upper")),
    Family("rate_estimate", "Estimate of a rate. No guarantee.", _by_rate("estimate")),
    *_fields(
        "self_selection",
        "self_selection",
        volunteered="Cases whose label the customer volunteered.",
        audited="Cases labelled by a random audit.",
        lemma_bound="The self-selection lemma's upper limit of the error rate.",
    ),
    *_fields(
        "recommendation",
        "recommendation",
        explore_limit="The score at which the recommended exploration stops.",
        epsilon="The recommended chance of acceptance.",
        expected_eta="Forecast of eta under the recommended exploration.",
        expected_cost="Forecast of the cost of the recommended exploration.",
        arrivals="The arrivals that the recommendation plans for.",
    ),
    *SLICE,
)

COHORT: tuple[Family[Cohort], ...] = (
    Family("start_timestamp_seconds", "When the cohort's period starts.", _moment("start")),
    Family("state", "1 for the cohort's state and 0 for the others.", _state),
    Family("valid", "0 if exploration failed its check in the cohort.", _field("valid")),
    Family("partial", "1 if the cohort lacks its earlier cases.", _field("partial")),
    Family("cases", "The cohort's cases. The kinds overlap.", lambda c: _parts(c.cases, "kind")),
    Family("lower", "Certified lower limit of a cohort's figure.", _by_figure("lower")),
    Family("upper", "Certified upper limit of a cohort's figure.", _by_figure("upper")),
    Family("floor", "The half-width that cases without a label leave.", _by_figure("floor")),
    Family("estimate", "Estimate of a cohort's figure. No guarantee.", _by_figure("estimate")),
    Family(
        "amount_cases",
        "The cohort's cases, by whether their amount is known, missing or unusable.",
        lambda cohort: _parts(cohort.amounts, "kind"),
    ),
    Family(
        "challenger_cases",
        "The cases that the challenger scored, would accept, would add and would drop.",
        lambda cohort: [
            ({"kind": kind}, _at(cohort.challenger, path))
            for kind, path in (
                ("all", "cases"),
                ("accepted", "accepted"),
                ("swap_in", "swap_in.cases"),
                ("swap_out", "swap_out.cases"),
            )
        ],
    ),
    Family(
        "exploration",
        "The cohort's exploration in money. The expected and the projected cost are forecasts.",
        lambda cohort: [
            ({"kind": kind}, _at(cohort.exploration, kind))
            for kind in (
                "realised_cost",
                "expected_cost",
                "projected_cost",
                "budget",
                "exposure",
                "pending_exposure",
            )
        ],
    ),
    Family("cdf_error_bound", "Eta of a label's scores in the cohort.", _by_distribution("eta")),
    Family(
        "cdf_error_floor",
        "The part of that eta that cases without a label leave.",
        _by_distribution("floor"),
    ),
)
"""Published under `cfstream_cohort_`, for each of a monitor's latest cohorts."""

TARGET: tuple[Family[Standing], ...] = (
    Family(
        "status",
        "1 for each status in which a target stands, and 0 for the others.",
        lambda one: [({"status": each}, each in one.statuses) for each in get_args(TargetStatus)],
    ),
    Family(
        "start_timestamp_seconds", "When the cohort with this status starts.", _by_result("start")
    ),
    Family("lower", "Lower limit of the figure in that cohort.", _by_result("result.value.lower")),
    Family("upper", "Upper limit of the figure in that cohort.", _by_result("result.value.upper")),
)
"""Published under `cfstream_cohort_target_`."""
