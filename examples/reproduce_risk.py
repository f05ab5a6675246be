"""Figures 5 and 6 of the censored-feedback paper: Theorem 4 against the generalisation error."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import matplotlib.pyplot as plt
import numpy as np
from adult_data import classifier, read_adult
from matplotlib.figure import Figure
from reproduce_cdf import true_eta
from scipy.special import expit, ndtr

from cfstream import bounds

DELTA = 0.05
RUNS = 5


class Cases(NamedTuple):
    score: np.ndarray
    label: np.ndarray

    def where(self, rows: np.ndarray | slice) -> "Cases":
        return Cases(self.score[rows], self.label[rows])

    def of(self, label: int) -> np.ndarray:
        return self.score[self.label == label]

    def risk(self, threshold: float) -> float:
        return float(np.mean((self.score >= threshold) != self.label))


class Population(NamedTuple):
    name: str
    scored: Callable[[np.random.Generator], Cases]
    """Trains a model, and scores the cases that it was not trained on."""


def adult(folder: Path) -> Population:
    people, labels = read_adult(folder)

    def scored(rng: np.random.Generator) -> Cases:
        train, rest = np.split(rng.permutation(len(labels)), [1000])
        model = classifier().fit(people.iloc[train], labels[train])
        return Cases(model.predict_proba(people.iloc[rest])[:, 1], labels[rest])

    return Population("Adult", scored)


def stand_in() -> Population:
    def scored(rng: np.random.Generator) -> Cases:
        score = expit(rng.normal(-2, 2.2, 48_000))
        return Cases(score, (rng.random(len(score)) < score).astype(int))

    return Population("A synthetic stand-in for Adult (see --adult)", scored)


def figure5(population: Population) -> Figure:
    """1,000 in the baseline, 45,000 arrivals, pure exploration, θ refitted every 5,000 or never."""
    looks = np.arange(0, 45_001, 5000)
    scored = [population.scored(np.random.default_rng(run)) for run in range(RUNS)]
    figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
    print(f"  {population.name}")
    for adaptive in (False, True):
        for epsilon in (0.5, 1):
            runs = np.array(
                [_online_run(c, r, epsilon, adaptive, looks) for r, c in enumerate(scored)]
            )
            risk, error, bound = runs.mean(axis=0).T
            name = f"{'refitted' if adaptive else 'fixed'} θ, ε = {epsilon}"
            (line,) = left.plot(looks, risk, marker="o" if epsilon < 1 else "x", label=name)
            right.plot(looks, error, color=line.get_color())
            right.plot(looks, bound, ":", color=line.get_color(), linewidth=1.5 if adaptive else 4)
            misses = np.sum(runs[..., 1] > runs[..., 2])
            print(
                f"  {name}: risk {risk[-1]:.4f}, generalisation error {error[-1]:.4f}, bound "
                f"{bound[0]:.3f} → {bound[-1]:.3f}; missed {misses} times"
            )
    left.set(xlabel="arrivals", title="True error rate")
    left.legend()
    right.set(xlabel="arrivals", title="|R − R_emp| (solid) and Theorem 4 (dotted)", ylim=0)
    figure.suptitle(f"{population.name}: mean of {RUNS} runs")
    return figure


def _online_run(
    everyone: Cases, seed: int, epsilon: float, adaptive: bool, looks: np.ndarray
) -> list[tuple[float, float, float]]:
    rng = np.random.default_rng(100 + seed)
    baseline, stream = (
        everyone.where(rng.choice(len(everyone.score), n)) for n in (1000, looks[-1])
    )
    coin = rng.random(looks[-1]) < epsilon
    threshold = highest = _least_risk_threshold(baseline)
    results = []
    for look in looks:
        # Every case above the highest θ so far has a label, and below it those that the coin chose.
        seen = stream.where(np.flatnonzero(((stream.score >= highest) | coin)[:look]))
        policy = {"threshold": highest, "epsilon": epsilon}
        cdfs = [bounds.ReassembledCdf(baseline.of(y), seen.of(y), **policy) for y in (0, 1)]
        alphas = [float(np.mean(everyone.of(y) < highest)) for y in (0, 1)]
        etas = [true_eta(cdfs[y].counts, alphas[y], 0, DELTA) for y in (0, 1)]
        if adaptive and look:
            candidates = np.unique(seen.score)
            threshold = candidates[_empirical_risk(cdfs, candidates).argmin()]
            highest = max(highest, threshold)
        risk = everyone.risk(threshold)
        error = abs(risk - _empirical_risk(cdfs, threshold))
        results.append((risk, error, _theorem4(cdfs, etas, p0=1 - everyone.label.mean())))
    return results


def figure6() -> Figure:
    """N(9, 1) and N(10, 1), 50 of each in the baseline, 50,000 arrivals, no exploration."""
    looks = np.unique(np.geomspace(100, 50_000, 25).round().astype(int))
    runs = np.array([_comparison_run(np.random.default_rng(run), looks) for run in range(RUNS)])
    styles = {
        "error of the pooled estimate": "k-",
        "error of the reassembled estimate": "k--",
        "Theorems 4 and 2": "C2-",
        "Hoeffding + Azuma": "C3:",
        "Glivenko–Cantelli": "C4:",
        "VC + binomial": "C0:",
        "VC + polynomial": "C7:",
    }
    figure, axes = plt.subplots(figsize=(8.5, 4.5), layout="constrained")
    for (name, style), values in zip(styles.items(), runs.transpose(2, 0, 1), strict=True):
        (line,) = axes.plot(looks, values.mean(axis=0), style, label=name)
        axes.fill_between(looks, values.min(0), values.max(0), color=line.get_color(), alpha=0.1)
        print(f"  after 50,000 arrivals, {name}: {values[:, -1].mean():.3f}")
    axes.set(xscale="log", ylim=(0, 0.8), xlabel="arrivals", ylabel="|R − R_emp|, and its bounds")
    axes.set_title(f"Mean and range of {RUNS} runs")
    figure.legend(loc="outside right upper")
    return figure


def _comparison_run(rng: np.random.Generator, looks: np.ndarray) -> list[list[float]]:
    labels = np.repeat([0, 1], 50), rng.integers(2, size=looks[-1])
    baseline, stream = (Cases(rng.normal(9 + y), y) for y in labels)
    threshold = _least_risk_threshold(baseline)
    alphas = ndtr(threshold - np.array([9, 10]))
    risk = (1 - alphas[0] + alphas[1]) / 2
    results = []
    for look in looks:
        seen = stream.where(np.flatnonzero(stream.score[:look] >= threshold))
        cdfs = [
            bounds.ReassembledCdf(baseline.of(y), seen.of(y), threshold=threshold) for y in (0, 1)
        ]
        etas = [true_eta(cdfs[y].counts, alphas[y], alphas[y], DELTA) for y in (0, 1)]
        pooled0, pooled1 = (cdf.counts.m / (cdf.counts.n + cdf.counts.k2) for cdf in cdfs)
        results.append(
            [
                abs(risk - (1 - pooled0 + pooled1) / 2),
                abs(risk - _empirical_risk(cdfs, threshold)),
                _theorem4(cdfs, etas, p0=0.5),
                *bounds.comparison_bounds(DELTA, 100 + len(seen.score)),
            ]
        )
    return results


def _least_risk_threshold(cases: Cases) -> float:
    return float(min(cases.score, key=cases.risk))


def _empirical_risk(cdfs: list[bounds.ReassembledCdf], threshold: float | np.ndarray) -> np.ndarray:
    n0, n1 = (cdf.counts.n for cdf in cdfs)
    under = np.nextafter(threshold, -np.inf)
    return (n1 * cdfs[1](under) + n0 * (1 - cdfs[0](under))) / (n0 + n1)


def _theorem4(cdfs: list[bounds.ReassembledCdf], etas: list[float], p0: float) -> float:
    n0, n1 = (cdf.counts.n for cdf in cdfs)
    return bounds.theorem4(n0=n0, n1=n1, eta0=etas[0], eta1=etas[1], p0=p0)
