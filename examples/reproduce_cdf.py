"""Figures 1 to 4 and 7 of the censored-feedback paper: estimates of a CDF, and their bounds."""

from itertools import count, pairwise

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure
from scipy.special import ndtr, ndtri

from cfstream import bounds

X = np.linspace(3.5, 10.5, 1401)
TRUTH = ndtr(X - 7)
DELTA = 0.015
EPSILONS = np.linspace(0, 1, 101)


def figure1() -> Figure:
    return _regions({7: 24}, ["G (censored)", "K (disclosed)"])


def figure2() -> Figure:
    return _regions({6: 7, 7: 27}, ["G (censored)", "E (exploration)", "K (disclosed)"])


def _regions(below: dict[int, int], names: list[str]) -> Figure:
    """`below` holds the paper's count under each cut, which the first seed that fits reproduces."""
    samples = (np.sort(np.random.default_rng(seed).normal(7, 1, 50)) for seed in count())
    scores = next(s for s in samples if s.searchsorted([*below]).tolist() == [*below.values()])
    figure, axes = plt.subplots(figsize=(6.5, 4), layout="constrained")
    spans = [(-np.inf, np.inf), *pairwise([-np.inf, *below, np.inf])]
    for name, (start, stop) in zip(["F (whole)", *names], spans, strict=True):
        inside, x = scores[(scores >= start) & (scores < stop)], X[(start <= X) & (stop >= X)]
        first, last = ndtr(start - 7), ndtr(stop - 7)
        (line,) = axes.step(x, _empirical(inside, x), where="post", label=name)
        axes.plot(x, (ndtr(x - 7) - first) / (last - first), "--", color=line.get_color())
        print(f"  {name}: {len(inside)} cases")
    axes.set(xlabel="x", ylabel="CDF", title="Each region's CDF: empirical (solid), true (dashed)")
    axes.legend()
    return figure


def figure3(seeds: int) -> Figure:
    """N(7, 3), 8,000 in the baseline, 40,000 arrivals, θ = 8, LB = 6, η = 0.015."""
    runs = [_bounds_by_epsilon(np.random.default_rng(seed)) for seed in range(5 * seeds)]
    at_threshold, at_limit, exploring = (np.array(part) for part in zip(*runs, strict=True))
    quantiles = 7 + 3 * ndtri(np.linspace(0, 1, 100_001)[1:-1])
    cost = EPSILONS * bounds.exploration_cost(quantiles, threshold=8, tiers=[(6, 1)], c=5)
    for averaged, name in ((1, "single runs"), (5, "means of 5 runs")):
        gain = (at_threshold[:, None] - exploring).reshape(-1, averaged, len(EPSILONS)).mean(axis=1)
        pays_from_here_on = np.logical_and.accumulate(gain[:, ::-1] > 0, axis=1).sum(axis=1)
        pays = EPSILONS[np.minimum(len(EPSILONS) - pays_from_here_on, len(EPSILONS) - 1)]
        best = EPSILONS[(gain - cost).argmax(axis=1)]
        print(f"  {name}: exploration pays from ε = {_spread(pays)}; best ε = {_spread(best)}")

    figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
    left.axhline(bounds.dkw(0.015, 8000), color="C0", label="DKW on the baseline")
    left.axhline(np.median(at_threshold), color="C1", label="B(θ)")
    left.axhline(np.median(at_limit), color="C2", label="B(LB)")
    left.plot(EPSILONS, np.median(exploring, axis=0), color="C3", label="Bᵉ(LB, θ, ε)")
    quartiles = np.percentile(exploring, [25, 75], axis=0)
    left.fill_between(EPSILONS, *quartiles, color="C3", alpha=0.15, label="its quartiles")
    left.set_ylim(0, 0.3)
    left.set(xlabel="ε", ylabel="bound on P(error ≥ 0.015)", title=f"Medians of {len(runs)} runs")
    left.legend()
    names = ["from which exploration pays (1: never)", "best by Equation 1"]
    right.hist([pays, best], np.linspace(0, 1, 21), label=names)
    right.axvline(0.10, color="C0", linestyle="--", label="the paper's 10%")
    right.axvline(0.1175, color="C1", linestyle="--", label="the paper's 11.75%")
    right.set(xlabel="ε", ylabel="experiments", title="Means of 5 runs vary strongly with the seed")
    right.legend()
    return figure


def _bounds_by_epsilon(rng: np.random.Generator) -> tuple[float, float, list[float]]:
    n, eta, beta, alpha = 8000, 0.015, ndtr(-1 / 3), ndtr(1 / 3)
    masses = [beta, alpha - beta, 1 - alpha]
    under_limit, m, _ = rng.multinomial(n, masses).cumsum()
    _, between, k2 = rng.multinomial(40_000, masses)
    k1s = np.sort(rng.random(between)).searchsorted(EPSILONS)
    counts = (
        bounds.RegionCounts(n, under_limit, m, k1, k2, epsilon)
        for k1, epsilon in zip(k1s, EPSILONS, strict=True)
    )
    return (
        bounds.theorem2(eta, n=n, m=m, k=k2, alpha=alpha).probability,
        bounds.theorem2(eta, n=n, m=under_limit, k=between + k2, alpha=beta).probability,
        [bounds.theorem3(eta, each, alpha=alpha, beta=beta).probability for each in counts],
    )


def figure4(seeds: int) -> Figure:
    """N(7, 1), 50 in the baseline, 200 arrivals, θ = 7, LB = 6."""
    figure, panels = plt.subplots(1, 3, figsize=(11, 3.6), sharey=True, layout="constrained")
    for axes, epsilon in zip(panels, (0, 0.5, 1), strict=True):
        runs = [_censored_run(seed, epsilon, arrivals=200) for seed in range(seeds)]
        estimate, eta, _ = runs[0]
        _draw_band(axes, estimate, eta, "C0", "reassembled")
        axes.plot(X, TRUTH, "k", linewidth=1, label="true")
        axes.set(xlabel="x", title=f"ε = {epsilon}: η = {eta:.3f}")
        misses = sum(_misses(estimate, eta) for estimate, eta, _ in runs)
        etas = _spread([eta for _, eta, _ in runs])
        print(f"  ε = {epsilon}: η = {etas}; missed in {misses} of {seeds}")
    panels[0].set(ylabel=f"CDF, with the bound for δ = {DELTA} dotted")
    panels[0].legend()
    return figure


def figure7(seeds: int) -> Figure:
    """As Figure 4 without exploration, against IID bounds around the CDF of all labelled cases."""
    figure, panels = plt.subplots(1, 2, figsize=(10, 4), sharey=True, layout="constrained")
    for axes, arrivals in zip(panels, (200, 50_000), strict=True):
        bands = {"Theorem 2, reassembled": [], "VC, pooled": [], "DKW, pooled": []}
        for seed in range(seeds):
            estimate, eta, scores = _censored_run(seed, 0, arrivals)
            pooled, others = _empirical(scores, X), bounds.comparison_bounds(DELTA, len(scores))
            drawn = [
                (estimate, eta),
                (pooled, others.glivenko_cantelli),
                (pooled, others.hoeffding),
            ]
            for runs, band in zip(bands.values(), drawn, strict=True):
                runs.append(band)
        for colour, (name, runs) in zip(("C3", "C0", "C2"), bands.items(), strict=True):
            estimates, etas = zip(*runs[:5], strict=True)
            _draw_band(axes, np.mean(estimates, axis=0), np.mean(etas), colour, name)
            eta, misses = np.median([eta for _, eta in runs]), sum(_misses(*run) for run in runs)
            print(f"  {arrivals:,} arrivals, {name}: η = {eta:.3f}; missed in {misses} of {seeds}")
        axes.plot(X, TRUTH, "k", linewidth=1, label="true")
        axes.set(xlabel="x", title=f"{arrivals:,} arrivals, mean of 5 runs")
    panels[0].set(ylabel=f"CDF, with the bounds for δ = {DELTA} dotted")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure


def _censored_run(seed: int, epsilon: float, arrivals: int) -> tuple[np.ndarray, float, np.ndarray]:
    """The reassembled estimate at X, its η with the true α and β, and all labelled scores."""
    rng = np.random.default_rng(seed)
    baseline, stream = rng.normal(7, 1, 50), rng.normal(7, 1, arrivals)
    stream = stream[(stream >= 7) | ((stream >= 6) & (rng.random(arrivals) < epsilon))]
    limit = 6 if epsilon else 7
    estimate = bounds.ReassembledCdf(
        baseline, stream, threshold=7, explore_limit=limit, epsilon=epsilon
    )
    eta = true_eta(estimate.counts, alpha=0.5, beta=ndtr(limit - 7), delta=DELTA)
    return estimate(X), eta, np.sort(np.concatenate([baseline, stream]))


def true_eta(counts: bounds.RegionCounts, alpha: float, beta: float, delta: float) -> float:
    """Theorem 3, which without exploration is Theorem 2, solved for η."""
    return bounds.least_eta(
        lambda eta: bounds.theorem3(eta, counts, alpha=alpha, beta=beta).probability, delta
    )


def _draw_band(axes: plt.Axes, estimate: np.ndarray, eta: float, colour: str, name: str) -> None:
    axes.plot(X, estimate, color=colour, label=name)
    for limit in (estimate - eta, estimate + eta):
        axes.plot(X, limit.clip(0, 1), ":", color=colour)


def _empirical(scores: np.ndarray, x: np.ndarray) -> np.ndarray:
    return scores.searchsorted(x, "right") / len(scores)


def _misses(estimate: np.ndarray, eta: float) -> bool:
    return bool(np.abs(estimate - TRUTH).max() >= eta)


def _spread(values: list[float] | np.ndarray) -> str:
    low, median, high = np.percentile(values, [10, 50, 90])
    return f"{median:.3f} (10–90%: {low:.3f}–{high:.3f})"
