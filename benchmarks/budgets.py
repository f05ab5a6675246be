"""How well plans for the cohorts come true: python benchmarks/budgets.py PART

`widths` compares a plan with one chance for all, at the same spend. `following` follows plans on
steady populations. `years` plans, serves and plans again. `drift` does that on real cases.
"""

import argparse
import sys
import time
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from tests.support import markets
from tests.support.markets import Applicants, Lender, Market, half_width

MONEY = "bad_amount_declined"
STARTS = {
    "a baseline": {"epsilon": 0, "baseline": True},
    "10% explored": {"epsilon": 0.1},
    "neither": {"epsilon": 0},
}


def adult(path):
    score, label = np.loadtxt(path, delimiter=",", skiprows=1, usecols=(0, 1), unpack=True)

    def draw(rng, size):
        rows = rng.integers(len(score), size=size)
        return score[rows], label[rows]

    return Market(draw, {"threshold": 0.5, "gain": 0.1, "loss": 0.6})


def started(market, seed, epsilon, baseline=False):
    lender = Lender(market, np.random.default_rng(seed), baseline=baseline)
    for _ in range(6):
        lender.serve(replace(lender.plain, epsilon=epsilon))
    return lender


def followed(lender, policy, runs):
    figures, costs = zip(*lender.follow(policy, runs, MONEY), strict=True)
    return np.array(list(map(half_width, figures))), np.array(costs)


def lenders(options, chosen):
    found = (options.adult | chosen).items()
    return [(name, market) for name, market in found if name in (options.lender or [name])]


def widths(options):
    print("| Lender | σ | Spend of ε | Width ÷ that of one ε | Cost ÷ its cost |")
    chosen = {
        "Break-even": markets.BREAK_EVEN,
        "Strict": markets.STRICT,
        "Thin margin": markets.THIN_MARGIN,
    }
    for name, usual in lenders(options, chosen):
        for sigma, epsilon in product((1.3, 1.8), (0.1, 0.2)):
            market, found = replace(usual, sigma=sigma), []
            for seed in range(options.histories):
                lender = started(market, seed, epsilon)
                flat = replace(lender.plain, epsilon=epsilon)
                spend = true_cost(lender, flat)
                plan = lender.plan({"figure": MONEY, "within": 0}, budget=spend)
                policy, means = plan.recommended.policy.policy(), []
                for each in (policy, flat):
                    # Both meet the same applicants, whose largest amounts sway a width most.
                    lender.rng = np.random.default_rng([seed, 1])
                    means.append(followed(lender, each, options.runs)[0].mean())
                found.append((means[0] / means[1], true_cost(lender, policy) / spend))
            print(
                "| {} | {} | {} | {:.2f} | {:.2f} |".format(
                    name, sigma, epsilon, *np.mean(found, axis=0)
                )
            )


def true_cost(lender, policy, months=100):
    """Over many months' applicants, without the coins' noise."""
    market = replace(lender.market, size=months * lender.market.size)
    cases = market.applicants(np.random.default_rng(99))
    accepted, chance = markets.chances(policy, cases)
    return float((lender.costs(cases) * chance)[~accepted].sum()) / months


def following(options):
    print("| Lender | Planned with | Met | Forecast ÷ true cost: mean, least, most | Slowest |")
    chosen = {"Credit": markets.CREDIT, "Scorecard": markets.SCORECARD, "Fraud": markets.FRAUD}
    for name, market in lenders(options, chosen):
        lender = started(market, 0, 0)
        goal = float(followed(lender, replace(lender.plain, epsilon=0.3), 20)[0].mean())
        for start, how in STARTS.items():
            met, ratios, slowest = [], [], 0
            for seed in range(options.histories):
                lender, began = started(market, seed, **how), time.process_time()
                forecast = lender.plan({"figure": MONEY, "within": goal}).recommended
                slowest = max(slowest, time.process_time() - began)
                policy = forecast.policy.policy()
                met.append((followed(lender, policy, options.runs)[0] <= goal).mean())
                ratios.append(forecast.expected_cost / true_cost(lender, policy, 40))
            costs = f"{np.mean(ratios):.2f}, {min(ratios):.2f}, {max(ratios):.2f}"
            print(f"| {name} | {start} | {np.mean(met):.0%} | {costs} | {slowest:.1f} s |")


def years(options):
    found = [markets.steered_year(seed, budget=50_000) for seed in range(options.years)]
    costs = np.array([year.costs for year in found])
    print(f"Years within the budget: {(costs.sum(axis=1) <= 600_000).sum()} of {len(found)}")
    print(f"Months within it: {(costs <= 50_000).mean():.1%}; used: {costs.mean() / 50_000:.0%}")
    for name in found[0].misses:
        print(f"{name} missed in {np.mean([year.misses[name] for year in found]):.1%} of months")


def drift(options):
    """The columns are time, score, challenger, amount, any other, and label."""
    rows = np.loadtxt(options.file, str, delimiter=",", skiprows=1)
    months, (score, rival, amount, label) = (
        rows[:, 0].astype("U7"),
        rows[:, [1, 2, 3, 5]].T.astype(float),
    )
    market = Market(None, {"threshold": options.threshold, "gain": 0.1, "loss": 0.1})
    lender, goal = Lender(market, np.random.default_rng(0)), {"figure": "bad_rate", "within": 0.03}
    policy, met, costs, missed = replace(lender.plain, epsilon=0.1), [], [], []
    for place, month in enumerate(np.unique(months)):
        own = months == month
        cases = Applicants(score[own], label[own].astype(np.int8), amount[own], rival[own])
        if place >= 3:
            forecast = lender.plan(goal).recommended
            policy = forecast.policy.policy()
            for _ in range(options.runs):
                alone = replace(lender)
                costs.append((forecast.expected_cost, alone.cost(*alone.serve(policy, cases))))
                figure = alone.figure("bad_rate")
                met.append(half_width(figure) <= goal["within"])
                missed.append(
                    not figure.lower - 1e-9 <= 1 - cases.label.mean() <= figure.upper + 1e-9
                )
        lender.serve(policy, cases)
    forecast, true = np.reshape(costs, (-1, options.runs, 2)).mean(axis=1).T
    print(
        f"{len(true)} months. Met: {np.mean(met):.0%}. Intervals that missed: {np.mean(missed):.1%}"
    )
    print(f"Forecast ÷ true cost, in all: {forecast.sum() / true.sum():.2f}")
    print(f"Months within 15%: {(np.abs(true - forecast) <= 0.15 * np.abs(forecast)).sum()}")


def main():
    parts = {part.__name__: part for part in (widths, following, years, drift)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--adult", type=Path, help="a CSV whose first columns are score and label")
    parser.add_argument("--file", type=Path, help="the cases for drift")
    parser.add_argument("--threshold", type=float, default=0.15, help="for that file")
    parser.add_argument("--lender", action="append", help="only this one; it may repeat")
    parser.add_argument("--histories", type=int, default=6)
    parser.add_argument("--runs", type=int, default=40)
    parser.add_argument("--years", type=int, default=20)
    options = parser.parse_args()
    options.adult = {"Adult": adult(options.adult)} if options.adult else {}
    parts[options.part](options)


if __name__ == "__main__":
    main()
