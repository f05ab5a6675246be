"""Each label's band over the three regions."""

from cfstream.publish.chart import Chart, ChartValue, Json, Key, axis, colour, filled, line, shade
from cfstream.snapshot import Band, MonitorReport, PolicyReport
from cfstream.words import interval, percent, setting

_FLAT = 0.002
"""The axis leaves out a tail in which the limits move by less, as one outlier would crush it."""
_ROOM_FOR_A_NAME = 0.18
_REGIONS = {
    "censored": "Censored: no label is seen",
    "exploration": "Exploration: labelled by chance",
    "disclosed": "Disclosed: accepted",
}


def band_charts(report: MonitorReport) -> list[Chart]:
    bands = {
        label: figures.band
        for label, figures in report.labels.items()
        if figures.band is not None and figures.band.score
    }
    if not bands:
        return []
    scores = _score_range(list(bands.values()), report.policy)
    return [_chart(label, band, report, scores) for label, band in bands.items()]


def _chart(label: str, band: Band, report: MonitorReport, scores: tuple[float, float]) -> Chart:
    tone = f"label{label}"
    regions = _regions(report.policy, *scores)
    # Between two scores, only the lower limit on the left and the upper on the right are known.
    traces = filled(
        line(band.score, band.lower, tone, shape="hv", width=0.8),
        line(band.score, band.upper, tone, shape="vh", width=0.8),
        tone,
    )
    legend = [Key(f"area {tone}", "Certified band" if report.valid else "Band (guarantee void)")]
    if any(value is not None for value in band.estimate):
        traces.append(line(band.score, band.estimate, tone, shape="hv"))
        legend.append(Key(f"line {tone}", "Estimate (no guarantee)"))
    layout = {
        "xaxis": axis(
            f"Score (threshold {setting(report.policy.threshold)})", range=scores, showgrid=False
        ),
        "yaxis": axis("Share at or below", range=[-0.01, 1.01], tickformat=".0%"),
        "shapes": [shade(*ends, name) for name, ends in regions.items()],
        "annotations": [
            _region_name(name, start, end)
            for name, (start, end) in regions.items()
            if end - start >= _ROOM_FOR_A_NAME * (scores[1] - scores[0])
        ],
    }
    shading = [Key(f"region {name}", _REGIONS[name]) for name in regions]
    readings = _readings(band, *scores)
    return Chart(_title(label, band), traces, layout, legend, readings, shading)


def _title(label: str, band: Band) -> str:
    """With the scores between which the band leaves the median."""
    under = [score for score, most in zip(band.score, band.upper, strict=True) if most < 0.5]
    over = [score for score, least in zip(band.score, band.lower, strict=True) if least >= 0.5]
    found = f"is about {under[-1]:.3g} to {over[0]:.3g}" if under and over else "is not known"
    return f"Scores of label {label}: the middle one {found}"


def _readings(band: Band, start: float, end: float) -> list[ChartValue]:
    return [
        ChartValue(
            score,
            (lower + upper) / 2,
            [f"Score up to {score:.6g}", interval(lower, upper), f"Estimate {percent(estimate)}"],
        )
        for score, lower, upper, estimate in zip(
            band.score, band.lower, band.upper, band.estimate, strict=True
        )
        if start <= score <= end
    ]


def _score_range(bands: list[Band], policy: PolicyReport) -> tuple[float, float]:
    shown = [policy.threshold]
    if policy.explore_limit is not None:
        shown.append(policy.explore_limit)
    for band in bands:
        rise = [lower + upper for lower, upper in zip(band.lower, band.upper, strict=True)]
        first = sum(each <= rise[0] + _FLAT for each in rise) - 1
        last = sum(each < rise[-1] - _FLAT for each in rise)
        shown += [band.score[first], band.score[last]]
    start, end = min(shown), max(shown)
    # A region that holds no score, as with no baseline, must still be wide enough to see.
    margin = (end - start) * 0.1 or 1.0
    cuts = (policy.threshold, policy.explore_limit)
    return start - margin * (start in cuts), end + margin * (end in cuts)


def _regions(policy: PolicyReport, start: float, end: float) -> dict[str, tuple[float, float]]:
    """Where each region that exists lies on the axis, from left to right."""
    declined_end, accepted_end = (start, end) if policy.accept == "above" else (end, start)
    edge = declined_end if policy.explore_limit is None else policy.explore_limit
    if policy.epsilon == 0:
        edge = policy.threshold
    cuts = [declined_end, edge, policy.threshold, accepted_end]
    regions = {
        name: (min(one, other), max(one, other))
        for name, one, other in zip(_REGIONS, cuts, cuts[1:], strict=False)
        if one != other
    }
    return dict(sorted(regions.items(), key=lambda region: region[1]))


def _region_name(name: str, start: float, end: float) -> Json:
    return {
        "text": name.capitalize(),
        "x": (start + end) / 2,
        "yref": "paper",
        "y": 1,
        "yanchor": "bottom",
        "showarrow": False,
        "font": {"color": colour("muted"), "size": 11},
    }
