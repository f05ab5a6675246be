"""What a reader should know about a monitor's cohorts."""

from collections.abc import Iterator

from cfstream.bounds.cohort.coin import Mismatch
from cfstream.monitor.cohorts.records import AmountCounts, LossCounts
from cfstream.monitor.cohorts.source import CohortSource
from cfstream.monitor.counting.cohorts.tables import has_amounts
from cfstream.monitor.setup.calendar import UNDATED

STARTS_MIDWAY = "It lacks its earlier cases, which were closed before cohorts were kept."
CUT = "It holds only the cases within the times that you gave."
NOT_CUT = (
    "A time that you gave falls inside it, but saved counts cannot be cut there, so it holds all "
    "its cases."
)
SEGMENT_PARTLY_UNTRUSTED = (
    "Some cohorts failed the check on exploration for this segment, so only the labels that were "
    "seen count there. Their notes say why."
)
PARTLY_UNTRUSTED = (
    "Exploration does not match its chances in {}. Nothing is inferred from it there."
)
CHALLENGER_NOT_CUT = (
    "The challenger is left out: its threshold was set after these cases were closed, and has more "
    "than two significant digits."
)
CHALLENGER_FOLLOWED_COIN = (
    "The challenger is left out, because in some of these cohorts whether a case has its score "
    "depends on whether it was explored. Their notes say so. Choose a span without them."
)
_MOST_PER_AMOUNT = 4
"""Fees and penalties can take a loss past its amount, but seldom this far."""
_MOST_SEGMENT_COHORTS = 20_000
_WHICH = {
    "all": "cases that could be explored",
    "stratum": "cases with a like chance of exploration",
    "lower scores": "cases with the lower scores that could be explored",
    "higher scores": "cases with the higher scores that could be explored",
}


def coin_failed(mismatch: Mismatch) -> str:
    return (
        f"Exploration does not match its chances: {_counts(mismatch)}. So these figures use only "
        "the labels that were seen. Check epsilon, and that each decision logs its own `explored` "
        "and `propensity`."
    )


def no_segment_field(field: str) -> str:
    return f'No decision has had a "{field}" field to segment by.'


def no_reference_group(field: str, value: str) -> str:
    return (
        f'There are no gaps by "{field}", because no case has the reference group\'s value '
        f'"{value}". Check its spelling in reference_group, and max_segments.'
    )


def field_follows_coin(field: str, mismatch: Mismatch, among: str) -> str:
    return (
        f'There are no figures by "{field}", because whether a case has that field depends on '
        f"whether it was explored: among those {among} it, {_counts(mismatch)}. Log the field with "
        "every decision, the declined too."
    )


def on_amounts(counts: AmountCounts, *, accepted: bool, declined: bool) -> Iterator[str]:
    """`accepted` and `declined` say whether each side's amounts can be used."""
    if lacking := _lacking(counts):
        yield (
            f"Figures in money leave out the cases without a usable amount "
            f"({lacking}), and are of the other {counts.known:,}."
        )
    for side in (name for name, ok in (("accepted", accepted), ("declined", declined)) if not ok):
        yield (
            f"There are no sums of money for the {side} cases: most have no amount, or having one "
            "depends on exploration. Log the amount that was asked for with every decision."
        )


def on_losses(counts: LossCounts, *, is_limited: bool) -> Iterator[str]:
    if named := _lacking(counts):
        yield (
            f"Some bad cases have no usable net_loss ({named}). Each counts as anything from no "
            "loss to its whole amount."
        )
    if not is_limited:
        yield (
            "There is no booked loss, since some cases that may be bad have neither a net_loss nor "
            f"an amount to limit it. The losses reported so far come to {counts.total:,.2f}."
        )


def _lacking(counts: AmountCounts | LossCounts) -> str:
    kinds = {"missing or unreadable": counts.missing, "negative or too large": counts.unusable}
    return " and ".join(f"{count:,} {what}" for what, count in kinds.items() if count)


def challenger_follows_coin(mismatch: Mismatch) -> str:
    return (
        "The challenger is left out, because whether a case has its score depends on whether it "
        f"was explored: among those with it, {_counts(mismatch)}. Score every case."
    )


def monitor_notes(source: CohortSource, whole_since: str | None) -> Iterator[str]:
    settings = source.settings
    if settings.calendar is None:
        yield 'No cohorts are kept, since cohort is "none".'
    elif source.counts is None:
        yield "The saved state has no cohorts yet. They begin once every daemon is upgraded."
    elif not source.counts.has_undated:
        yield "Cases without a time are left out: some were closed before cohorts were kept."
    if whole_since is not None:
        yield (
            f"Cohorts are whole from {whole_since} on. Earlier cases were closed before cohorts "
            "were kept."
        )
    kept = source.counts.tables.values() if source.counts else ()
    for field in settings.segment_fields:
        if kept and field not in source.segment_names:
            yield no_segment_field(field)
    most = max(settings.gain or 0, settings.loss or 0)
    if most > _MOST_PER_AMOUNT and settings.per_amount is not False and has_amounts(kept):
        yield (
            f"Check gain and loss: they are multiplied by each amount, so {most:g} means "
            f"{100 * most:,g}% of it. Write 20% as 0.2, or set per_amount to false."
        )
    if settings.sample < 1:
        yield f"The figures describe a sample of {settings.sample * 100:g}% of the cases, not all."
    if (counts := source.counts) is not None and any(
        source.awaits_decisions(counts.calendar.start(number + 1))
        for number in counts.tables
        if number != UNDATED
    ):
        yield "A source is behind, so intervals are wider until it has caught up."
    segments = source.segment_count
    if counts is not None and len(counts.tables) * segments > _MOST_SEGMENT_COHORTS:
        yield (
            f"{len(counts.tables):,} cohorts of {segments:,} segments are more than the "
            f"{_MOST_SEGMENT_COHORTS:,} pairs that cfstream is sized for. Every figure is still "
            "right, but memory and reports keep growing. Lower max_segments, or use longer cohorts."
        )


def _counts(mismatch: Mismatch) -> str:
    return (
        f"{mismatch.explored:,} of {mismatch.cases:,} {_WHICH[mismatch.where]} were explored, "
        f"where about {mismatch.expected:,.0f} were due"
    )
