"""Does a plan meet its target, and how near the best policy's cost does it come?

Each baseline is drawn from a known population. Its plan is followed through the real monitor, and
compared with the cheapest policy that a search over simulated runs of that population finds.
"""

import argparse
from dataclasses import astuple
from pathlib import Path

import numpy as np

from tests.support.scenarios import adult, fraud, scorecard, trials, variants


def report(scenario, done):
    met, eta, cost, forecast, best, seconds = np.array([astuple(trial) for trial in done]).T
    # Where the best policy is free, a plan that is free too is as good.
    ratios, accuracy = (cost + 1e-9) / (best + 1e-9), (forecast + 1e-9) / (cost + 1e-9)
    line = (
        f"{scenario.name:<23} met {met.mean():.1%} (worst baseline {met.min():.0%}), "
        f"forecast/true η {eta.min():.2f} to {eta.max():.2f} (mean {eta.mean():.3f}), "
        f"cost {accuracy.min():.2f} to {accuracy.max():.2f}, "
        f"plan {seconds.max():.1f} CPU s at most"
    )
    if (searched := ~np.isnan(best)).any():
        line += (
            f", cost/best {cost[searched].sum() / best[searched].sum():.2f} "
            f"(median {np.nanmedian(ratios):.2f}, worst {np.nanmax(ratios):.2f}, "
            f"{np.sum(ratios > 1.25)} of {searched.sum()} over 1.25)"
        )
    print(line, flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--adult", type=Path, help="a CSV whose first columns are score and label")
    parser.add_argument("--baselines", type=int, default=50)
    parser.add_argument("--runs", type=int, default=30)
    parser.add_argument("--searched", type=int, default=12, help="baselines with a brute search")
    parser.add_argument("--variants", action="store_true", help="other kinds of monitor instead")
    options = parser.parse_args()
    scenarios = [*([adult(options.adult)] if options.adult else []), scorecard(), fraud()]
    searched = 0 if options.variants else options.searched
    if options.variants:
        unseen = [
            each.varied(f"{each.name}, no baseline", baseline_size=0, history=30_000)
            for each in scenarios[1:]
        ]
        scenarios = [*variants(scenarios[0]), *unseen]
    for scenario in scenarios:
        report(scenario, list(trials(scenario, options.baselines, options.runs, searched)))


if __name__ == "__main__":
    main()
