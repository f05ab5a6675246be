"""Whether the limits that a figure is made of agree, and what to tell a reader if they do not."""

from typing import Final, TypeAlias

from cfstream import words
from cfstream.snapshot import Agreement, MonitorReport, has_baseline

ERROR_RATE: Final = "the error rate"
BARELY: Final = 1 / 3
"""Under this overlap, a figure owes most of its narrowness to disagreement."""

Overlaps: TypeAlias = dict[str, float]
"""Each figure's overlap, as `bounds.overlap` defines it, by its name in a sentence."""


def of(overlaps: Overlaps) -> Agreement:
    least = min(overlaps.values(), default=1.0)
    return "cross" if least < 0 else "barely_overlap" if least < BARELY else "agree"


def message(overlaps: Overlaps, report: MonitorReport) -> str | None:
    sources, causes = _sources(report)
    if crossed := _under(overlaps, 0):
        return (
            f"{sources} contradict each other on {crossed}, so the bounds are widened to take in "
            f"both sides. Look for {causes}, since chance alone does this to a figure at most "
            f"{report.delta * 100:g}% of the time."
        )
    if barely := _under(overlaps, BARELY):
        return (
            f"{sources} barely agree on {barely}. Only what both sides allow is shown, so the "
            "bounds are narrow through disagreement, and miss if either side is slightly off. "
            f"Before you rely on them, look for {causes}."
        )
    return None


def _under(overlaps: Overlaps, limit: float) -> str:
    names = [name for name, overlap in overlaps.items() if overlap < limit]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def _sources(report: MonitorReport) -> tuple[str, str]:
    """What can disagree in this kind of monitor, and the likely causes."""
    since = words.since(report.since)
    if report.self_selection is not None:
        return (
            f"The labels{since} and the assumptions about who volunteers them",
            "an audit that is not random, a wrong prevalence, or a change in who calls",
        )
    if has_baseline(report):
        return (
            f"The baseline and the cases{since}",
            "a change in the population, or a baseline that is not a random sample of it",
        )
    return (
        f"Separate limits from the cases{since}",
        "a change in the population, or a wrong epsilon or monotone setting",
    )
