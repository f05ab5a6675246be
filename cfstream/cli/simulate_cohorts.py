"""What `cfstream simulate` adds for a dated file: reading its times, and its cohorts' report."""

import textwrap
from pathlib import Path

import click
import numpy as np

from cfstream.cli.inputs import Limits, in_words
from cfstream.cli.progress import warn
from cfstream.cli.simulate_report import WIDTH, table
from cfstream.errors import CfstreamError
from cfstream.events.batch import Batch
from cfstream.monitor.counting.selection import DecidedWithin
from cfstream.monitor.joining.case_table import CaseTable
from cfstream.monitor.joining.join import as_rows
from cfstream.publish.cohorts.wording import LABELS, label, limits, number
from cfstream.simulation.cohorts import CohortSimulation, JudgedCohort
from cfstream.simulation.world import outside
from cfstream.stream.files import read_events
from cfstream.stream.formats import InputFormat
from cfstream.words import bound, chance, counted, percent

_SHOWN = ("bad_rate", "recall", "auc")
_NAMES = {name: each.name for name, each in LABELS.items()} | {
    "band_bad_rate": "A band's bad rate",
    "band_calibration_gap": "A band's calibration gap",
    "cdf_0": "Label 0's scores",
    "cdf_1": "Label 1's scores",
}


def read_dated(file: str, input_format: InputFormat) -> Batch | None:
    """The cases of a file that has been read once, if it has times and can be read again."""
    if file == "-" or not Path(file).is_file():
        return None
    try:
        batches = list(read_events(file, input_format.only("score", "label", "eligible", "time")))
        fault = next((str(batch.rejections[0]) for batch in batches if batch.rejections), None)
    except CfstreamError as error:
        fault = str(error)
    if fault is not None:
        warn(f"cohorts are left out: {fault}")
        return None
    columns = {
        name: np.concatenate([getattr(batch, name)[batch.eligible] for batch in batches])
        for name in ("score", "label", "time", "dated")
    }
    return None if np.isnan(columns["time"]).all() else Batch.of(**columns)


def decided_within(dated: Batch | None, limits: Limits) -> Batch:
    if dated is None:
        raise click.UsageError(
            "--from and --to need a FILE, not a pipe, whose rows have a time (--field time=NAME)"
        )
    chosen = dated[DecidedWithin.of("UTC", *limits).holds(as_rows(dated, CaseTable().layout))]
    if not len(chosen):
        raise CfstreamError(f"no case was decided {in_words(limits)}")
    return chosen


def describe_cohorts(result: CohortSimulation, delta: float) -> str:
    valid = sum(cohort.valid for cohort in result.cohorts)
    most = max(each.misses / each.intervals for each in result.coverage.values())
    opening = (
        f"The file's own cases, censored by the policy, give "
        f"{counted(valid, f'valid {result.cohort}')} of {len(result.cohorts):,}. Over "
        f"{counted(result.runs, 'run')} with new coins, no figure missed its cohort's truth in "
        f"more than {percent(most)} of its intervals. The promise is at most {chance(delta)}."
    )
    notes = [
        "The worst cohort is the unluckiest of many, so its share can exceed the promise by "
        "chance. More --runs tell bad luck from a broken promise."
    ]
    if result.invalid:
        notes.append(f"A cohort's coin failed its check {counted(result.invalid, 'time')}.")
    header = [each for name in _SHOWN for each in (label(name).heading, "Truth ")]
    sections = [
        textwrap.fill(opening, WIDTH),
        table(
            "Each cohort in the first run (* marks a miss)",
            ["Cohort", "Cases", "Coin", *header],
            [_row(cohort) for cohort in (*result.cohorts, result.overall)],
        ),
        _coverage(result),
        *(textwrap.fill(f"Note: {note}", WIDTH) for note in notes),
    ]
    return "\n\n".join(sections)


def _row(cohort: JudgedCohort) -> list[str]:
    cells = [cohort.name, f"{cohort.cases:,}", "valid" if cohort.valid else "failed"]
    for name in _SHOWN:
        figure, truth = cohort.figures[name], cohort.truth[name]
        missed = figure and truth is not None and outside(truth, figure.lower, figure.upper)
        cells.append(limits(name, figure, short=True).replace("–", "-"))
        cells.append(number(name, truth) + ("*" if missed else " "))
    return cells


def _coverage(result: CohortSimulation) -> str:
    rows = [
        [
            words,
            percent(each.misses / each.intervals),
            f"{percent(each.worst_share)} in {each.worst_cohort}" if each.worst_cohort else "",
            bound(each.median_half_width),
        ]
        for name, words in _NAMES.items()
        if (each := result.coverage.get(name))
    ]
    title = f"Intervals that missed their cohort's truth, in {counted(result.runs, 'run')}"
    return table(title, ["", "Missed", "Worst cohort", "Median half-width"], rows)
