"""Train a classifier on the Adult census data, put it under censoring, and monitor it.

    python examples/adult.py FOLDER

Think of label 1 as "repays": only the accepted reveal it. Every label is in fact known, so the
truth can stand beside the bounds. It needs `pip install "cfstream[examples]"`.
"""

import argparse
import textwrap
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from adult_data import classifier, read_adult

from cfstream import Monitor, Policy

TARGET_ETA = 0.08
POLICIES = {
    "No exploration": Policy(threshold=0.5),
    "Accepting a random 20% of the declined": Policy(threshold=0.5, epsilon=0.2, salt="example"),
}


def events(policy: Policy, scores: np.ndarray, labels: np.ndarray) -> Iterator[dict]:
    """What production would log: every decision, and an outcome for the accepted only."""
    for case, (score, label) in enumerate(zip(scores.tolist(), labels.tolist(), strict=True)):
        decision = policy.decide(case, score)
        yield {"id": case, "score": score, **decision}
        if decision.accepted:
            yield {"id": case, "label": label}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="holds adult.data, and adult.test if you have it")
    people, labels = read_adult(parser.parse_args().folder)

    # The baseline must not be the training set: the model fits that better than it fits arrivals.
    rng = np.random.default_rng(0)
    training, rest = np.split(rng.permutation(len(labels)), [len(labels) // 5])
    model = classifier().fit(people.iloc[training], labels[training])
    scores, labels = model.predict_proba(people.iloc[rest])[:, 1], labels[rest]
    baseline, arrivals = rng.choice(len(rest), 1000), rng.choice(len(rest), 45_000)
    truth = np.mean((scores >= 0.5) != labels)
    print(f"Trained on {len(training):,} people. The true error rate is {truth:.1%}.")

    for name, policy in POLICIES.items():
        monitor = Monitor(
            policy, baseline=(scores[baseline], labels[baseline]), target_eta=TARGET_ETA
        )
        monitor.update_many(events(policy, scores[arrivals], labels[arrivals]))
        report = monitor.report()
        error = report.error_rate
        print(f"\n{name}: {report.status}")
        print(f"  labelled cases alone say {error.labelled_only:.1%}")
        print(f"  certified: {error.lower:.1%} to {error.upper:.1%}")
        for message in [f"{a.message} {a.detail}" for a in report.alerts] or [report.verdict]:
            print(textwrap.indent(textwrap.fill(message, 96), "  "))


if __name__ == "__main__":
    main()
