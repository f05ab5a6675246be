"""A phishing filter that keeps learning, and learns only from the sites that it lets through.

    python examples/river_phishing.py

The data comes with river. A blocked site never reveals whether it was phishing, so the filter lets
a random share of them through. Label 1 is the bad outcome here, hence accept="below".
"""

from river import datasets, linear_model, metrics, preprocessing

from cfstream import Policy
from cfstream.river import MonitoredClassifier

for epsilon in (0.0, 0.3):
    learner = preprocessing.StandardScaler() | linear_model.LogisticRegression()
    model = MonitoredClassifier(
        learner, Policy(threshold=0.6, epsilon=epsilon, accept="below", salt="example")
    )
    accuracy = metrics.Accuracy()
    for site, (features, is_phishing) in enumerate(datasets.Phishing()):
        accuracy.update(is_phishing, model.predict_one(features))  # production cannot know this
        if model.decide_one(features, id=site).accepted:
            model.learn_one(features, is_phishing, id=site)

    error = model.report().error_rate
    print(f"Letting {epsilon:.0%} of the blocked sites through")
    print(f"  the true error rate of its decisions was {1 - accuracy.get():.1%}")
    print(f"  labelled cases alone say {error.labelled_only:.1%}")
    print(f"  certified: {error.lower:.1%} to {error.upper:.1%}")
