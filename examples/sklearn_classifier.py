"""Monitor a scikit-learn classifier, and ask whether another threshold would be better.

    python examples/sklearn_classifier.py

It needs `pip install "cfstream[examples]"`, and no data.
"""

import numpy as np
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression

from cfstream import Monitor, Policy
from cfstream.bounds import best_threshold

features, labels = make_classification(120_000, n_informative=6, flip_y=0.05, random_state=1)
training, held_out, stream = slice(5000), slice(5000, 7000), slice(7000, None)
model = LogisticRegression().fit(features[training], labels[training])
all_scores = model.predict_proba(features)[:, 1]
baseline = all_scores[held_out], labels[held_out]
scores, labels = all_scores[stream], labels[stream]

# A cautious lender, who explores a little below the threshold.
policy = Policy(threshold=0.8, epsilon=0.2, explore_limit=0.3, salt="example")
decisions = [policy.decide(case, score) for case, score in enumerate(scores)]
seen = [
    int(y) if decision.accepted else None for y, decision in zip(labels, decisions, strict=True)
]

monitor = Monitor(policy, baseline=baseline)
monitor.update_many(
    {"score": score, "label": label, **decision}
    for score, label, decision in zip(scores.tolist(), seen, decisions, strict=True)
)
error = monitor.report().error_rate
truth = np.mean((scores >= policy.threshold) != labels)
print(f"The true error rate is {truth:.1%}")
print(f"  labelled cases alone say {error.labelled_only:.1%}")
print(f"  certified: {error.lower:.1%} to {error.upper:.1%}")

best = best_threshold(
    scores,
    seen,
    threshold=policy.threshold,
    explored=[decision.explored for decision in decisions],
    epsilon=policy.epsilon,
    explore_limit=policy.explore_limit,
    baseline=baseline,
)
gain = truth - np.mean((scores >= best.threshold) != labels)
print(f"At a threshold of {best.threshold:.3f} it would truly fall by {gain:.1%}")
print(f"  certified: {best.gain.lower:.1%} to {best.gain.upper:.1%}")
