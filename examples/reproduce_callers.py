"""Figure 1 and Table 1 of Rome and Kreisel: training on the customers who call."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.metrics import log_loss

from cfstream import bounds

W = np.repeat([0.5, -0.25], 10)
BASE_RATE = 0.2
CASES = 20_000
LEVELS = (0, 0.2, 0.4, 0.6, 0.8)
# The table reproduces with a sample's greatest x·w, which is about this, and not with the true 7.5.
GREATEST = 4.1


def _features() -> tuple[np.ndarray, np.ndarray]:
    """x, and p(y=1 | x)."""
    x = np.random.default_rng(0).uniform(-1, 1, (6 * CASES, len(W)))
    return x, np.clip((x @ W / GREATEST + 1) / 2, 0, 1)


def _population(positive: np.ndarray, t: float) -> bounds.CallerPopulation:
    calls = np.minimum(1, BASE_RATE + np.maximum(0, positive - t))
    return bounds.CallerPopulation(positive, call_if_positive=calls, call_if_negative=BASE_RATE)


def figure1() -> Figure:
    population = _population(_features()[1], t=0.3)
    chances = {
        "p(y=1 | x)": population.positive,
        "p(y=1 | x, s=1)": bounds.labelled_posterior(population),
    }
    figure, axes = plt.subplots(figsize=(6.5, 4), layout="constrained")
    for name, values in chances.items():
        axes.hist(values, np.linspace(0, 1, 51), density=True, alpha=0.6, label=name)
        print(f"  mean of {name}: {values.mean():.3f}")
    axes.set(
        xlabel="chance of label 1", ylabel="density over x", title="Callers look worse (t = 0.3)"
    )
    axes.legend()
    return figure


def table1() -> str:
    x, positive = _features()
    columns = ["bound as printed", "corrected", "f*", "f^s", "f"]
    rows = [["t", *(f"{loss}: {name}" for loss in ("Hinge", "Log") for name in columns)]]
    for t in LEVELS:
        population = _population(positive, t)
        figures = []
        for loss, trained in _trained_losses(x, population).items():
            best, biased, _ = bounds.minimiser_risks(population, loss)
            corrected = bounds.oracle_bound(population, loss)
            printed = best + (corrected - best) / population.penalty
            figures += [printed, corrected, best, biased, trained]
        rows.append([f"{t:.1f}", *(f"{figure:.2f}" for figure in figures)])
    return _markdown(rows)


def intervals(seeds: int) -> str:
    """Not in the paper: cfstream's interval for the 0-1 risk of f^s, over 200,000 arrivals."""
    positive, rng = _features()[1], np.random.default_rng(2)
    steps = np.diff(np.geomspace(30, 200_000, 30).round(), prepend=0).astype(int)
    rows = [["t", "True", "Labelled only", "Median interval", "Outermost ends", "Floor", "Missed"]]
    for t in LEVELS:
        population = _population(positive, t)
        _, truth, labelled_only = bounds.minimiser_risks(population)
        predicted = bounds.labelled_posterior(population) >= 0.5
        called = [(1 - positive) * BASE_RATE, positive * population.call_if_positive]
        kinds = np.array([*called, 1 - population.call])
        chances = np.concatenate([(kinds * (predicted == f)).mean(axis=1) for f in (0, 1)])
        ends, misses = [], 0
        for _ in range(seeds):
            seen = rng.multinomial(steps, chances).cumsum(axis=0).reshape(-1, 2, 3)
            risks = [
                bounds.self_selected_risk(
                    bounds.SelfSelectedCounts(volunteered=c[:, :2], silent=c[:, 2])
                )
                for c in seen
            ]
            misses += not all(r.error_rate.lower <= truth <= r.error_rate.upper for r in risks)
            ends.append((risks[-1].error_rate.lower, risks[-1].error_rate.upper, risks[-1].floor))
        lower, upper, floor = np.median(ends, axis=0)
        rows.append(
            [
                *(f"{t:.1f}", f"{truth:.3f}", f"{labelled_only:.3f}", f"{lower:.3f}–{upper:.3f}"),
                f"{np.min(ends, axis=0)[0]:.3f}–{np.max(ends, axis=0)[1]:.3f}",
                *(f"{floor:.3f}", f"{misses} of {seeds}"),
            ]
        )
    return _markdown(rows)


def _markdown(rows: list[list[str]]) -> str:
    header, *body = rows
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *body))


def _trained_losses(x: np.ndarray, population: bounds.CallerPopulation) -> dict[str, float]:
    """Linear models, trained on callers and tested on everyone."""
    rng = np.random.default_rng(1)
    y = rng.random(len(x)) < population.positive
    called = rng.random(len(x)) < np.where(y, population.call_if_positive, BASE_RATE)
    train, test = np.flatnonzero(called[:-CASES])[:CASES], slice(-CASES, None)
    machine = SGDClassifier(loss="hinge", average=True, random_state=0).fit(x[train], y[train])
    regression = LogisticRegression().fit(x[train], y[train])
    return {
        # Of its answer ±1, as for f* and f^s.
        "hinge": 2 * float(np.mean(machine.predict(x[test]) != y[test])),
        "log": log_loss(y[test], regression.predict_proba(x[test])),
    }
