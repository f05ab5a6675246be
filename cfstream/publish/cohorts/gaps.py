"""The gaps between groups, in words and in a table. Neither makes a legal finding."""

from collections.abc import Iterator, Sequence

from cfstream.bounds.cohort.figure import Figure
from cfstream.bounds.cohort.gaps import ACCEPTANCE_RATIO, GAPS
from cfstream.interfaces import spelt
from cfstream.monitor.cohorts.records import CohortSegment
from cfstream.publish.cohorts.wording import UNDEFINED, label, limits, segment_name
from cfstream.publish.tables import DisplayTable

_MOST_FINDINGS = 6
_SUBJECTS = {
    "good_turned_away": "the share of good cases turned away",
    "bad_cases_accepted": "the share of bad cases accepted",
    "error_rate": "the error rate",
    "bad_rate": "the bad rate",
}
_CAPTION = (
    "Gaps are in percentage points, and one above 0 means that the group's figure is higher. "
    '"Accepted" is its share accepted as a multiple of theirs, which is exact. The confidence is '
    "for each gap alone: of many, a few may miss."
)
_NO_FINDING = "A gap describes these cases. It does not say why, and is no legal finding."


def findings(field: str, segments: Sequence[CohortSegment]) -> Iterator[str]:
    """The gaps whose interval lies on one side of 0, those furthest from it first."""
    known = [
        (each, name, gap) for each in segments for name in GAPS if (gap := each.gaps.get(name))
    ]
    if not known:
        return
    shown = [found for found in known if _least(found[2]) > 0]
    shown.sort(key=lambda found: -_least(found[2]))
    for segment, name, gap in shown[:_MOST_FINDINGS]:
        size, side = (gap, "higher") if gap.lower > 0 else (gap.mapped(0, -1), "lower")
        yield (
            f"For {field} = {segment_name(segment.segment)}, {_SUBJECTS[name]} is "
            f"{_points(size)} points {side} than for {_others(field, segment)}."
        )
    if (left := len(shown) - _MOST_FINDINGS) > 0:
        yield f"Smaller gaps that are left out here: {left:,}. {spelt('exports')} have them all."
    if not shown:
        yield (
            "No gap is shown, since every interval includes 0. That does not show that the groups "
            "are treated alike: each gap may be as large as its interval allows."
        )
    yield _NO_FINDING


def table(cohort: str, field: str, segments: Sequence[CohortSegment]) -> DisplayTable:
    rows = [
        [
            segment_name(each.segment),
            _ratio(each.gaps[ACCEPTANCE_RATIO]),
            *(_points(each.gaps[n]) for n in GAPS),
        ]
        for each in segments
        if any(each.gaps.values())
    ]
    title = f"{cohort} by {field}: each group against {_others(field, segments[0])}"
    return DisplayTable(title, ["", "Accepted", *(label(n).heading for n in GAPS)], rows, _CAPTION)


def _least(gap: Figure) -> float:
    # A limit that is 0 but for floating point shows nothing.
    return round(max(gap.lower, -gap.upper), 12)


def _others(field: str, segment: CohortSegment) -> str:
    reference = segment.compared_with
    return "all other cases" if reference is None else f"{field} = " + (reference or '""')


def _ratio(ratio: Figure | None) -> str:
    return UNDEFINED if ratio is None else f"{ratio.estimate:.2f}×"


def _points(gap: Figure | None) -> str:
    return limits("bad_rate", gap).replace("%", "")
