"""Charts of cohorts. Each title states what the chart shows."""

from collections.abc import Sequence

from cfstream.bounds.cohort.figure import Figure
from cfstream.monitor.cohorts.records import Cohort, ScoreBand
from cfstream.publish.chart import (
    Chart,
    ChartValue,
    Json,
    Key,
    Position,
    axis,
    line,
    marks,
    target_line,
)
from cfstream.publish.cohorts import tables, wording
from cfstream.publish.review.terms import Vocabulary
from cfstream.words import counted, percent, setting

INTERVAL_KEYS = (
    Key("solid certified", "Range from sampling or outcomes to come"),
    Key("solid muted", "Part that nothing can tell"),
    Key("disc biased", "Known outcomes alone"),
)
_MOST_CURVES = 13
_MOST_TICKS = 6


def trend(
    name: str,
    points: Sequence[tuple[Cohort, Figure | None]],
    goals: Sequence[float],
    terms: Vocabulary,
) -> Chart | None:
    """A figure by cohort. `goals` are its targets' limits."""
    known = [(cohort, figure) for cohort, figure in points if figure is not None]
    if len(known) < 2:
        return None
    names, figures = [cohort.name for cohort, _ in known], [figure for _, figure in known]
    layout = _layout(name, figures, goals, ticks=4)
    readings = [
        _reading(
            cohort.name, name, figure, " ".join([cohort.name, cohort.state, *wording.flags(cohort)])
        )
        for cohort, figure in known
    ]
    legend = [Key("dots", f"Target {wording.number(name, goal)}") for goal in goals]
    finished = [pair for pair in known if pair[0].state == "final"] or known
    title = _trend_title(name, finished[0], finished[-1], terms)
    return Chart(title, _intervals(names, figures), layout, legend, readings, INTERVAL_KEYS)


def bands(cohort: Cohort, bad_label: int) -> Chart | None:
    filled = [(band, band.bad_rate) for band in cohort.bands if band.bad_rate is not None]
    if len(filled) < 2:
        return None
    names, figures = [tables.band_name(band) for band, _ in filled], [rate for _, rate in filled]
    traces, legend = _intervals(names, figures), list(INTERVAL_KEYS)
    promised = [_promised(band, bad_label) for band, _ in filled]
    if None not in promised:
        traces.insert(0, line(names, promised, "ink", width=1.5, dash="dot"))
        legend.append(Key("dots", "What the scores promise"))
    layout = _layout("bad_rate", figures, [p for p in promised if p is not None], 3, "Score")
    del layout["shapes"]
    readings = [
        _reading(at, "bad_rate", rate, f"Score {at}: {counted(band.cases, 'case')}")
        for at, (band, rate) in zip(names, filled, strict=True)
    ]
    return Chart(
        _bands_title([band for band, _ in filled], bad_label), traces, layout, legend, readings
    )


def cutoffs(cohort: Cohort) -> Chart | None:
    name = (
        "profit_change" if any(row.profit_change for row in cohort.cutoffs) else "bad_rate_accepted"
    )
    rows = [(row, figure) for row in cohort.cutoffs if (figure := getattr(row, name))]
    if len(rows) < 2:
        return None
    at, figures = [setting(row.threshold) for row, _ in rows], [figure for _, figure in rows]
    layout = _layout(name, figures, [0.0] * (name == "profit_change"), _MOST_TICKS, "Cut-off")
    readings = [
        _reading(x, name, figure, f"Cut-off {x} accepts {percent(row.accepted / cohort.cases.all)}")
        for x, (row, figure) in zip(at, rows, strict=True)
    ]
    if name != "profit_change":
        row, rate = min(rows, key=lambda pair: pair[0].accepted)
        share = wording.limits(name, rate, short=True)
        title = f"At a cut-off of {setting(row.threshold)}, {share} of the accepted would be bad"
    elif cohort.best_cutoff is not None:
        title = f"A cut-off of {setting(cohort.best_cutoff)} would have earned more"
    else:
        title = "The change in profit at each cut-off: none is clearly a gain"
    legend = [*INTERVAL_KEYS[:2], *[Key("dots", "The policy in force")] * (name == "profit_change")]
    return Chart(title, _intervals(at, figures, naive=False), layout, legend, readings)


def vintage(cohorts: Sequence[Cohort]) -> Chart | None:
    """At the ages that all of a cohort's cases have reached. The youngest curve stands out."""
    curves = {
        cohort.name: points
        for cohort in cohorts
        if cohort.vintage and 2 * cohort.vintage.untimed <= cohort.vintage.cases
        if (points := [p for p in cohort.vintage.points if p.reached == cohort.vintage.cases])
    }
    curves = dict(list(curves.items())[-_MOST_CURVES:])
    if len(curves) < 2 or not any(p.bad_rate.lower for points in curves.values() for p in points):
        return None
    *older, (name, latest) = curves.items()
    traces = [
        line([p.days for p in points], [p.bad_rate.lower for p in points], "muted", width=1)
        for _, points in older
    ]
    own = line([p.days for p in latest], [p.bad_rate.lower for p in latest], "certified", width=3)
    last = latest[-1]
    peers = [p.bad_rate for _, points in older for p in points if p.days == last.days]
    how = "within the range of"
    if peers and last.bad_rate.lower > max(peer.upper for peer in peers):
        how = "worse than all"
    elif peers and last.bad_rate.upper < min(peer.lower for peer in peers):
        how = "better than all"
    layout = {
        "xaxis": axis("Days after the decision", showgrid=False, rangemode="tozero"),
        "yaxis": axis("Reported bad", tickformat="~%", rangemode="tozero"),
    }
    readings = [
        _reading(p.days, "bad_rate", p.bad_rate, f"{name} by {counted(p.days, 'day')}")
        for p in latest
    ]
    legend = [Key("line certified", name), Key("line muted", f"The {len(older)} before it")]
    title = f"At {counted(last.days, 'day')}, {name} is {how} the periods before it"
    return Chart(title, [*traces, own | {"mode": "lines+markers"}], layout, legend, readings)


def _intervals(
    at: Sequence[Position], figures: Sequence[Figure], *, naive: bool = True
) -> list[Json]:
    """A bar for each range, with the part that is censored in its middle, and a mark if exact."""
    width = 9 if len(at) < 16 else 6 if len(at) < 36 else 3

    def bars(ends: Sequence[tuple[float, float]], tone: str) -> Json:
        shown = [(x, low, high) for x, (low, high) in zip(at, ends, strict=True) if low < high]
        heights = [y for _, low, high in shown for y in (_short(low), _short(high), None)]
        return line([x for x, *_ in shown for _ in range(3)], heights, tone, width=width)

    middles = [(figure.lower + figure.upper) / 2 for figure in figures]
    known = [
        _short(m) if f.upper - f.lower < 1e-3 * abs(m) or f.lower == f.upper else None
        for f, m in zip(figures, middles, strict=True)
    ]
    traces = [
        marks(at, known, "certified", symbol="square", size=width + 1),
        bars([(f.lower, f.upper) for f in figures], "certified"),
        bars([(m - f.floor, m + f.floor) for f, m in zip(figures, middles, strict=True)], "muted"),
    ]
    if naive:
        seen = [
            _short(f.labelled_only) if f.lower < f.upper and f.labelled_only is not None else None
            for f in figures
        ]
        traces.append(marks(at, seen, "biased", symbol="circle", size=6))
    return traces


def _short(value: float) -> float:
    """As precise as a drawing can be, which keeps the page small."""
    return float(f"{value:.5g}")


def _layout(
    name: str, figures: Sequence[Figure], lines: Sequence[float], ticks: int, title: str = ""
) -> Json:
    x_axis = {"type": "category", "showgrid": False, "dtick": -(-len(figures) // ticks), "tick0": 0}
    values = [*lines, *(x for f in figures for x in (f.lower, f.upper))]
    kind = wording.label(name)
    if kind.is_share:
        values += [f.labelled_only for f in figures if f.labelled_only is not None] + [0.0]
    low, high = min(values), max(values)
    margin = 0.06 * (high - low) or 0.05 * abs(high) or 0.01
    unit = {"tickformat": "~%"} if kind.is_share else {"tickformat": "~s"} if kind.is_money else {}
    return {
        "yaxis": {"range": [low - margin, high + margin], **unit},
        "shapes": [target_line(y) for y in lines],
        "xaxis": axis(title, **x_axis) if title else x_axis,
    }


def _reading(at: Position, name: str, figure: Figure, title: str) -> ChartValue:
    lines = [title, wording.limits(name, figure)]
    if figure.floor:
        share = percent(2 * figure.floor / (figure.upper - figure.lower))
        lines.append(f"Nothing can tell {share} of this range")
    if figure.lower < figure.upper and figure.labelled_only is not None:
        lines.append(f"Known outcomes alone: {wording.number(name, figure.labelled_only)}")
    return ChartValue(at, _short((figure.lower + figure.upper) / 2), lines)


def _trend_title(
    name: str, first: tuple[Cohort, Figure], last: tuple[Cohort, Figure], terms: Vocabulary
) -> str:
    subject, (before, old), (after, new) = wording.label(name).name, first, last
    was, now = (terms.limits(name, figure, short=True) for figure in (old, new))
    if wording.change(name, old, new):
        way = "rose" if new.lower > old.upper else "fell"
        return f"{subject} {way} from {was} in {before.name} to {now} in {after.name}"
    title = f"{subject}: {now} in {after.name}"
    if before is after:
        return title
    if new.lower >= old.upper or new.upper <= old.lower:
        return f"{title}, much as in {before.name}"
    return f"{title}. Its range cannot show a change since {before.name}"


def _promised(band: ScoreBand, bad_label: int) -> float | None:
    """The bad rate that the band's mean score stands for."""
    if band.calibration_gap is None or band.bad_rate is None:
        return None
    gap, rate = band.calibration_gap.estimate, band.bad_rate.estimate
    return _short(rate + gap if bad_label == 1 else rate - gap)


def _bands_title(filled: Sequence[ScoreBand], bad_label: int) -> str:
    gaps = [(band, gap) for band in filled if (gap := band.calibration_gap)]
    misses = [
        (max(gap.lower, -gap.upper) * band.cases, band, gap)
        for band, gap in gaps
        if max(gap.lower, -gap.upper) > 0.02
    ]
    if misses:
        _, band, gap = max(misses, key=lambda miss: miss[0])
        way = "better" if (gap.lower > 0) == (bad_label == 1) else "worse"
        return f"Cases scored {tables.band_name(band)} did {way} than their scores promised"
    best = filled[0] if bad_label == 1 else filled[-1]
    rate = wording.limits("bad_rate", best.bad_rate)
    return f"The best band, {tables.band_name(best)}, had a bad rate of {rate}"
