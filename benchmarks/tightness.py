"""How often the certified bounds miss, and how near they come to the least possible width.

    python benchmarks/tightness.py                      # synthetic populations
    python benchmarks/tightness.py --scored scored.csv  # a file of score,label as the population

It exits with 1 if any cell misses more often than δ, beyond sampling error.
"""

import argparse
import sys
import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from cfstream.bounds.certified import (
    certified_eta,
    certify_cdf,
    certify_error_rate,
    clopper_pearson,
    estimate_cdf,
)
from cfstream.bounds.evidence import Guarantee
from tests.support.populations import (
    Policy,
    Population,
    ScoredFile,
    Stream,
    batches,
    covers,
    error_rate,
)

DELTA = 0.05
ARRIVALS = 45_000


@dataclass(frozen=True)
class Cell:
    name: str
    population: Population | ScoredFile
    policy: Policy | None
    """None picks the threshold with the baseline's least error, and does not explore."""
    baseline: int = 1000
    fixed: bool = False
    arrivals: int = ARRIVALS

    def stream(self, seed):
        rng = np.random.default_rng(seed)
        if self.policy:
            return self.population.stream(self.policy, self.baseline, rng)
        baseline = self.population.baseline(self.baseline, rng)
        bad, good = baseline.by_label
        cut = float(np.nextafter(self.population.knots[np.argmin((good - bad)[:-1])], np.inf))
        return Stream(self.population, Policy(cut, cut, 0.0), baseline, rng)

    @property
    def guarantee(self):
        return Guarantee(DELTA, fixed_cutoffs=self.fixed, monotone=not self.baseline)


def misses(cell, runs, looks):
    """In how many runs either band, and the error rate, missed at any look."""
    counts = np.zeros(2, int)
    for seed in range(runs):
        stream, missed = cell.stream(seed), np.zeros(2, bool)
        truth = error_rate(stream.population.regions(stream.policy))
        for size in batches(cell.arrivals, looks):
            evidence = stream.add(size).evidence()
            for y in (0, 1):
                bound = certify_cdf(evidence, y, cell.guarantee)
                missed[0] |= not covers(bound.lower, stream.population.cdf(y), bound.upper)
            interval = certify_error_rate(evidence, cell.guarantee).interval
            missed[1] |= not covers(interval.lower, truth, interval.upper)
        counts += missed
    return counts


def widths(cell, runs):
    """Medians at the last look, and for each label the limit."""
    rows, errors = [], []
    one_look = replace(cell.guarantee, single_look=True)
    for seed in range(runs):
        stream = cell.stream(seed).add(cell.arrivals)
        evidence, row = stream.evidence(), []
        for y in (0, 1):
            bound = certify_cdf(evidence, y, cell.guarantee)
            row += [bound.eta, certified_eta(evidence, y, one_look), bound.floor]
        error = certify_error_rate(evidence, cell.guarantee)
        lower, upper = error.interval.lower, error.interval.upper
        rows.append([*row, (upper - lower) / 2, lower, upper, error.upper_if_monotone or upper])
        distance = [np.abs(estimate_cdf(evidence, y) - stream.population.cdf(y)) for y in (0, 1)]
        errors.append(np.nan_to_num(distance, nan=1).max(axis=1))
    return np.median(rows, axis=0), np.percentile(errors, 97.5, axis=0)


def figures(values, separator=" / ", digits=4):
    return separator.join(f"{value:.{digits}f}".removeprefix("0") for value in values)


def report(cells, arguments):
    """Print a Markdown table, and return whether every cell is valid."""
    print(
        "| Cell | Missed: band / error rate | Label 0 η: all times / one look / floor | Label 1 η"
        " | Limit | One-look η ÷ limit | Error rate |\n" + "|---" * 7 + "|"
    )
    valid = True
    for cell in cells:
        missed = misses(cell, arguments.watched, arguments.looks)
        valid &= bool(np.all(clopper_pearson(missed, arguments.watched, 0.01)[0] <= DELTA))
        median, limit = widths(cell, arguments.runs)
        defined = cell.baseline or cell.policy.edge == -np.inf
        error = f"± {figures(median[6:7])}"
        if not defined:
            error = f"{figures(median[7:9], '–', 3)}; if monotone ≤ {figures(median[9:], '', 3)}"
        columns = [
            cell.name + ", fixed" * cell.fixed,
            " / ".join(f"{count / arguments.watched:.1%}" for count in missed),
            figures(median[:3]),
            figures(median[3:6]),
            figures(limit) if defined else "",
            figures(median[[1, 4]] / limit, digits=2) if defined else "",
            error,
        ]
        print("| " + " | ".join(columns) + " |", flush=True)
    return valid


def synthetic_cells():
    continuous = Population.continuous(cells=500)
    for name, population, baseline, epsilon in (
        ("Continuous", continuous, 1000, 0.2),
        ("Seven scores", Population.tied(), 1000, 0.2),
        ("1% positive", Population.continuous(0.01, cells=500), 1000, 0.2),
        ("Baseline 60", continuous, 60, 0.2),
        ("ε .005", continuous, 1000, 0.005),
    ):
        if epsilon == 0.2:
            yield from both(Cell(f"{name}, none", population, population.policy(), baseline))
        partial, pure = (population.policy(0.7, censored, epsilon) for censored in (0.35, None))
        yield from both(Cell(f"{name}, partial", population, partial, baseline))
        yield Cell(f"{name}, pure", population, pure, baseline)
    yield Cell("Threshold from the baseline", continuous, None)


def scored_cells(path):
    population = ScoredFile(path)
    policies = {
        "None": Policy(0.5, 0.5, 0.0),
        "LB .2": Policy(0.5, 0.2, 0.2),
        "LB .05": Policy(0.5, 0.05, 0.2),
        "Pure": Policy(0.5, -np.inf, 0.2),
    }
    for name, policy in policies.items():
        yield from both(Cell(name, population, policy))
    yield Cell("LB .05, 450,000", population, policies["LB .05"], fixed=True, arrivals=450_000)
    for name, policy in policies.items():
        yield Cell(f"{name}, no baseline", population, policy, baseline=0)


def both(cell):
    return cell, replace(cell, fixed=True)


def milliseconds(evidence, guarantee):
    start = time.process_time()
    certify_cdf(evidence, 0, guarantee)
    certify_cdf(evidence, 1, guarantee)
    certify_error_rate(evidence, guarantee)
    return (time.process_time() - start) * 1000


def speed():
    print("\n| Knots | Arrivals | CPU ms: default / fixed |\n|---|---|---|")
    for cells, arrivals in ((50, 400), (3000, ARRIVALS)):
        population = Population.continuous(cells=cells)
        cell = Cell("", population, population.policy(0.7, 0.35, 0.2))
        evidence = cell.stream(0).add(arrivals).evidence()
        taken = [
            min(milliseconds(evidence, each.guarantee) for _ in range(100)) for each in both(cell)
        ]
        print(f"| {cells:,} | {arrivals:,} | {figures(taken, digits=1)} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--scored", type=Path, help="a CSV of probabilities and labels")
    parser.add_argument("--runs", type=int, default=600, help="for widths and limits")
    parser.add_argument("--watched", type=int, default=200, help="runs for the miss rates")
    parser.add_argument("--looks", type=int, default=15, help="in each watched run")
    arguments = parser.parse_args()
    valid = report(
        scored_cells(arguments.scored) if arguments.scored else synthetic_cells(), arguments
    )
    speed()
    return 0 if valid else 1


if __name__ == "__main__":
    sys.exit(main())
