"""Monitoring for river's online classifiers. docs/guides/python.md says what is guaranteed.

A model that keeps learning has no one score distribution. What is certified is then the error rate
averaged over the models that made the decisions so far: not the error rate of the latest one.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import wraps
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from river import base
from river.metrics.base import ClassificationMetric, Metrics

from cfstream.api import Monitor
from cfstream.bounds.certified import certify_error_rate
from cfstream.bounds.evidence import Cumulative, Evidence, Guarantee, Period, Sample
from cfstream.bounds.ranges import require_delta
from cfstream.bounds.results import Interval
from cfstream.errors import CfstreamError
from cfstream.monitor.joining.case_kinds import UNKNOWN, Region, regions
from cfstream.monitor.setup.oriented_policy import OrientedPolicy, facing_label, facing_scores
from cfstream.policy import Decision, Policy, all_tiers
from cfstream.snapshot import MonitorReport

__all__ = ["ErrorBound", "MonitoredClassifier"]

Features: TypeAlias = dict[Any, Any]
Prediction: TypeAlias = float | Mapping[Any, float]

_BATCH = 256


class MonitoredClassifier(base.Wrapper[base.Classifier], base.Classifier):
    """A binary classifier under a policy, with a monitor. Its score is its chance of `True`.

    In production, call `decide_one` for each case, and `learn_one` with the same `id` when its
    outcome comes. Without an `id`, `learn_one` plays both parts, for trials on labelled data: it
    decides, and hides a declined case's label from the model and the monitor alike.

    With `retrained=False` the model no longer learns, so the monitor also bounds each label's
    scores, and takes a `baseline`. Other `settings` are those of `cfstream.Monitor`.

    >>> from river import datasets, linear_model, preprocessing
    >>> learner = preprocessing.StandardScaler() | linear_model.LogisticRegression()
    >>> model = MonitoredClassifier(learner, Policy(threshold=0.5, epsilon=0.3))
    >>> for x, y in datasets.Phishing():
    ...     model.learn_one(x, y)
    >>> error = model.report().error_rate
    >>> 0.03 < error.lower < 0.12 < error.upper < 0.3
    True
    """

    def __init__(
        self, classifier: base.Classifier, policy: Policy, retrained: bool = True, **settings: Any
    ) -> None:
        if settings.get("feedback", "censored") != "censored":
            raise CfstreamError("MonitoredClassifier is for censored feedback")
        self.classifier = classifier
        self.policy = policy
        self.retrained = retrained
        self.settings = settings
        self._monitor = Monitor(policy, retrained=retrained, **settings)
        self._events: list[dict[str, Any]] = []
        self._trials = 0

    def predict_proba_one(self, x: Features, **kwargs: Any) -> dict[Any, float]:
        return self.classifier.predict_proba_one(x, **kwargs)

    def predict_one(self, x: Features, **kwargs: Any) -> bool:
        """Whether the score reaches the threshold. It neither explores nor records."""
        return _score(self.predict_proba_one(x, **kwargs)) >= self.policy.threshold

    def decide_one(self, x: Features, id: str | int, **fields: Any) -> Decision:
        """Decide on a case and record it. `fields` are more of the event's, such as `time`."""
        score = _score(self.predict_proba_one(x))
        decision = self.policy.decide(id, score)
        self._record({**fields, **decision, "id": id, "score": score})
        return decision

    def learn_one(self, x: Features, y: Any, id: str | int | None = None, **kwargs: Any) -> None:
        """Take the outcome of the case with this `id`, or without one, a whole labelled case."""
        label = _label(y)
        if id is not None:
            self._record({"id": id, "label": label})
        else:
            self._trials += 1
            score = _score(self.predict_proba_one(x))
            decision = self.policy.decide(self._trials, score)
            label = label if decision.accepted else None
            self._record({**decision, "score": score, "label": label})
        if self.retrained and label is not None:
            self.classifier.learn_one(x, bool(label), **kwargs)

    def report(self) -> MonitorReport:
        """The monitor's figures for all cases so far."""
        self._flush()
        return self._monitor.report()

    @property
    def _wrapped_model(self) -> base.Classifier:
        return self.classifier

    @property
    def _multiclass(self) -> bool:
        return False

    @classmethod
    def _unit_test_params(cls) -> Iterator[dict[str, Any]]:
        from river.linear_model import LogisticRegression

        yield {"classifier": LogisticRegression(), "policy": Policy(0.5, epsilon=0.5)}

    def _record(self, event: dict[str, Any]) -> None:
        # The monitor takes a batch in about the time that it takes one event.
        self._events.append(event)
        # By the count of all events, so that a report's flush does not move the checks.
        if (count := self._monitor._feed.count + len(self._events)) % _BATCH == 0:
            self._flush()
            self._monitor._check_if_due(count)

    def _flush(self) -> None:
        events, self._events = self._events, []
        if problems := self._monitor._take(events, checks=False):
            raise CfstreamError(f"the monitor rejected {len(problems):,} events; {problems[0]}")


class _Case(NamedTuple):
    region: Region
    label: int
    """Facing the rule's way, or UNKNOWN."""
    explored: bool | None


class ErrorBound(ClassificationMetric):
    """A certified upper limit on the average error rate so far, as a river metric.

    Update it for every case, with `y_true=None` where there is no label, and say whether the coin
    chose a declined case with `explored`. A labelled case without `explored` is a trial: the metric
    tosses the coin itself, and uses only the labels that the policy would reveal.

    >>> from river import datasets, evaluate, linear_model, preprocessing
    >>> model = preprocessing.StandardScaler() | linear_model.LogisticRegression()
    >>> metric = ErrorBound(Policy(threshold=0.5, epsilon=0.3))
    >>> metric = evaluate.progressive_val_score(datasets.Phishing(), model, metric)
    >>> metric.interval.lower < 0.107 < metric.get() < 0.3
    True
    """

    def __init__(self, policy: Policy, delta: float = 0.05) -> None:
        require_delta(delta)
        if len(all_tiers(policy)) > 1:
            raise CfstreamError("ErrorBound takes no tiers; MonitoredClassifier does")
        self.policy = policy
        self.delta = delta
        self._rule = OrientedPolicy.of(policy)
        self._cases: Counter[_Case] = Counter()
        self._won_trials: Counter[int] = Counter()

    def update(
        self, y_true: Any, y_pred: Prediction, w: float = 1.0, *, explored: bool | None = None
    ) -> None:
        case = self._case(y_true, y_pred, w, explored)
        self._cases[case] += 1
        self._won_trials[case.label] += self._wins_trial(case, y_pred)

    def revert(
        self, y_true: Any, y_pred: Prediction, w: float = 1.0, *, explored: bool | None = None
    ) -> None:
        case = self._case(y_true, y_pred, w, explored)
        if not self._cases[case]:
            raise CfstreamError("the metric holds no such case to revert")
        self._won_trials[case.label] -= self._wins_trial(case, y_pred)
        self._cases[case] -= 1

    def get(self) -> float:
        return self.interval.upper

    @property
    def interval(self) -> Interval:
        """Both limits: `lower` and `upper`."""
        bound = certify_error_rate(self._evidence(), Guarantee(self.delta, retrained=True))
        assert bound is not None
        return bound.interval

    @property
    def bigger_is_better(self) -> bool:
        return False

    @property
    def requires_labels(self) -> bool:
        return False

    @property
    def works_with_weights(self) -> bool:
        return False

    def _case(self, y_true: Any, y_pred: Prediction, w: float, explored: bool | None) -> _Case:
        if w != 1:
            raise CfstreamError("ErrorBound counts cases, so it takes no weights")
        accept, label = self.policy.accept, _label(y_true)
        region = Region(regions(facing_scores(np.array([_score(y_pred)]), accept), self._rule)[0])
        return _Case(
            region,
            UNKNOWN if label is None else facing_label(label, accept),
            bool(explored) if explored is not None and region == Region.EXPLORATION else None,
        )

    def _wins_trial(self, case: _Case, y_pred: Prediction) -> bool:
        """The j-th trial with a label always gets the same coin, so `revert` works in any order."""
        if case.region != Region.EXPLORATION or case.explored is not None or case.label == UNKNOWN:
            return False
        return self.policy.decide(f"{case.label}/{self._cases[case]}", _score(y_pred)).explored

    def _evidence(self) -> Evidence:
        rule = self._rule
        arrivals, seen = np.zeros(len(Region)), np.zeros((len(Region), 3))
        for (region, label, explored), count in self._cases.items():
            arrivals[region] += count
            # With no label and no word on the coin, a case may have been explored.
            if region == Region.DISCLOSED or explored or (explored is None and label == UNKNOWN):
                seen[region, label] += count
        seen[Region.EXPLORATION, :UNKNOWN] += self._won_trials[0], self._won_trials[1]
        ends = np.append(np.nextafter([rule.edge, rule.threshold], -np.inf), np.inf)
        kept = [rule.edge > -np.inf, rule.edge < rule.threshold, True]

        def sample(region: Region) -> Sample:
            rises = np.arange(len(Region)) >= region
            bad, good, unknown = (Cumulative.exact(count * rises[kept]) for count in seen[region])
            return Sample((bad, good), unknown)

        disclosed = sample(Region.DISCLOSED)
        period = Period(
            rule.threshold,
            rule.edge,
            rule.epsilon,
            arrivals=Cumulative.exact(arrivals.cumsum()[kept]),
            explored=sample(Region.EXPLORATION),
            disclosed=disclosed,
            disclosed_fair=disclosed.changed(lambda counts: counts * (rule.epsilon or 1)),
        )
        return Evidence(ends[kept], None, (period,))


class _WithCoin(Metrics):
    """Several metrics, of which each ErrorBound hears of the coin, and the rest of labels only."""

    def update(
        self, y_true: Any, y_pred: Prediction, w: float = 1.0, *, explored: bool | None = None
    ) -> None:
        self._each("update", y_true, y_pred, w, explored)

    def revert(
        self, y_true: Any, y_pred: Prediction, w: float = 1.0, *, explored: bool | None = None
    ) -> None:
        self._each("revert", y_true, y_pred, w, explored)

    def _each(
        self, verb: str, y_true: Any, y_pred: Prediction, w: float, explored: bool | None
    ) -> None:
        if not isinstance(y_pred, Mapping):
            y_pred = {False: 1 - y_pred, True: y_pred}
        for metric in self:
            if isinstance(metric, ErrorBound):
                getattr(metric, verb)(y_true, y_pred, w, explored=explored)
            elif y_true is not None and y_pred:
                guess = max(y_pred, key=y_pred.__getitem__) if metric.requires_labels else y_pred
                getattr(metric, verb)(y_true, guess, w)


def _passing_the_coin(add: Callable[[Any, Any], Metrics]) -> Callable[[Any, Any], Metrics]:
    @wraps(add)
    def added(left: Any, right: Any) -> Metrics:
        total = add(left, right)
        has_bound = any(isinstance(metric, ErrorBound) for metric in total)
        if has_bound and not isinstance(total, _WithCoin):
            return _WithCoin(total, total.str_sep)  # type: ignore[no-untyped-call]
        return total

    return added


# River's `+` never asks its right side, and makes a sum that takes no `explored`.
for _kind in (ClassificationMetric, Metrics):
    _kind.__add__ = _passing_the_coin(_kind.__add__)  # type: ignore[method-assign]


def _score(prediction: Prediction) -> float:
    if isinstance(prediction, Mapping):
        if not prediction.keys() <= {False, True}:
            raise CfstreamError(f"the classes must be False and True, not {list(prediction)}")
        # Some classifiers answer with nothing until they have learned.
        return _score(prediction.get(True, 0.0) if prediction else 0.5)
    if not math.isfinite(prediction):
        raise CfstreamError(f"score must be a finite number, not {prediction}")
    return float(prediction)


def _label(y: Any) -> int | None:
    if y not in (None, 0, 1):
        raise CfstreamError(f"a label must be False, True or None, not {y!r}")
    return None if y is None else int(y)
