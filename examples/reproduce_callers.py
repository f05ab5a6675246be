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
    rows.append(["---"] * len(rows[0]))
    for t in (0, 0.2, 0.4, 0.6, 0.8):
        population = _population(positive, t)
        figures = []
        for loss, trained in _trained_losses(x, population).items():
            best, biased, _ = bounds.minimiser_risks(population, loss)
            corrected = bounds.oracle_bound(population, loss)
            printed = best + (corrected - best) / population.penalty
            figures += [printed, corrected, best, biased, trained]
        rows.append([f"{t:.1f}", *(f"{figure:.2f}" for figure in figures)])
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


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
