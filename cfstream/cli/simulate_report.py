"""What `cfstream simulate` prints. Its own words are plain ASCII, to suit any terminal or pipe."""

import textwrap
from collections.abc import Sequence

from scipy.special import bdtrc

from cfstream.publish import wording
from cfstream.simulation.runs import RATES, Experiment, Look, Simulation
from cfstream.simulation.world import Population
from cfstream.words import bound, chance, counted, interval, percent, printable

WIDTH = 96
_NAMES = {
    "error_rate": "Error rate",
    "bands": "Score bands",
    "precision": "Precision",
    "recall": "Recall",
    "false_positive_rate": "False-positive rate",
    "theorem": "The paper's nominal eta",
    "labelled_only": "Labelled-only error rate",
}
_UNCERTIFIED = ("theorem", "labelled_only")


def describe(result: Simulation, population: Population, experiment: Experiment) -> str:
    baseline = experiment.baseline_size
    opening = (
        f"Drawing from {printable(population.name)} ({counted(len(population.score), 'case')}): "
        f"{f'a baseline of {baseline:,}' if baseline else 'no baseline'} and "
        f"{counted(experiment.arrivals, 'arrival')}. {wording.policy(result.monitor)}"
    )
    sections = [
        textwrap.fill(opening, WIDTH),
        _error_rates(result),
        _bands(result),
        _rates(result),
        _misses(result, experiment),
        *(textwrap.fill(f"Note: {note}", WIDTH) for note in _notes(result, experiment)),
    ]
    return "\n\n".join(filter(None, sections))


def _error_rates(result: Simulation) -> str:
    def row(look: Look) -> list[str]:
        error = look.error_rate
        return [
            f"{look.arrivals:,}",
            percent(error.labelled_only),
            percent(result.truth.error_rate),
            interval(error.lower, error.upper),
            look.status or "",
        ]

    status = "Status" if any(look.status for look in result.looks) else ""
    header = ["Arrivals", "Labelled only", "Truth", "Certified", status]
    return table("The error rate in the first run", header, [row(look) for look in result.looks])


def _bands(result: Simulation) -> str:
    target, labels = result.monitor.target_eta, result.looks[-1].labels
    rows = [
        [label, bound(look.true_error), bound(look.eta, target), bound(look.floor, target)]
        for label, look in labels.items()
    ]
    header = ["Label", "True error", "Certified eta", "Floor"]
    return table("Each label's score distribution, at the end of that run", header, rows)


def _rates(result: Simulation) -> str:
    rows = [
        [_NAMES[name], percent(getattr(result.truth, name)), interval(rate.lower, rate.upper)]
        for name in RATES
        if (rate := getattr(result.monitor.rates, name, None))
    ]
    return table("Rates, at the end of that run", ["", "Truth", "Certified"], rows)


def _misses(result: Simulation, experiment: Experiment) -> str:
    allowed = f"at most {chance(result.monitor.delta)}"
    rows = [
        [
            name,
            f"{result.misses[figure]:,}",
            percent(result.misses[figure] / result.runs),
            "none" if figure in _UNCERTIFIED else allowed,
        ]
        for figure, name in _NAMES.items()
        if figure in result.misses
    ]
    title = f"Runs that ever missed the truth, of {result.runs:,}"
    title += f" with {counted(len(experiment.stops), 'look')} each"
    return table(title, ["", "Runs", "Share", "Promise"], rows)


def _notes(result: Simulation, experiment: Experiment) -> list[str]:
    notes = list(result.monitor.notes)
    if "labelled_only" in result.misses:
        notes.append(
            "The labelled-only figure counts as a miss when the truth lies outside the interval "
            "that its sampling error alone would give."
        )
    rate0, rate1 = experiment.behaviour.volunteer_rates
    if rate0 > rate1:
        notes.append(
            "Label 0 is volunteered more often than label 1. That breaks an assumption of the "
            "bounds, so their promise does not apply."
        )
    elif excess := _excess_misses(result):
        notes.append(excess)
    if result.invalid:
        notes.append(f"An assumption check failed in {counted(result.invalid, 'run')}.")
    return notes


def _excess_misses(result: Simulation) -> str | None:
    delta, certified = result.monitor.delta, result.misses.keys() - _UNCERTIFIED
    most = max((result.misses[figure] for figure in certified), default=0)
    if most <= delta * result.runs:
        return None
    chance = float(bdtrc(most - 1, result.runs, delta))
    return (
        f"A bound that just keeps its promise misses in {most:,} or more of "
        f"{counted(result.runs, 'run')} with a chance of {percent(chance)}. More --runs tell bad "
        "luck from a broken promise."
    )


def table(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    if not rows:
        return ""
    first, *widths = (max(map(len, column)) for column in zip(header, *rows, strict=True))
    lines = (
        "   ".join([name.ljust(first), *map(str.rjust, cells, widths)]).rstrip()
        for name, *cells in (header, *rows)
    )
    return "\n  ".join([title, *lines])
