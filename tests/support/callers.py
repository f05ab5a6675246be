"""The experiment of Rome and Kreisel as exact chances, and streams of counts drawn from it."""

from functools import cache

import numpy as np

from cfstream.bounds import SelfSelectedCounts

BASE_RATE = 0.2


@cache
def positive_chances():
    """p(y=1 | x) for a sample of x, scaled as though the greatest x·w were 4.1."""
    x = np.random.default_rng(0).uniform(-1, 1, (100_000, 20))
    return np.clip((x @ np.repeat([0.5, -0.25], 10) / 4.1 + 1) / 2, 0, 1)


def call_chances(positive, t):
    """p(s=1 | x, y=1), and p(y=1 | x, s=1), which is the score of f^s."""
    call = np.minimum(1, BASE_RATE + np.maximum(0, positive - t))
    return call, positive * call / (positive * call + (1 - positive) * BASE_RATE)


def experiment(t):
    """P(f, Y, s) for the classifier f^s."""
    positive = positive_chances()
    call, score = call_chances(positive, t)
    cells = np.array(
        [
            [(1 - positive) * (1 - BASE_RATE), (1 - positive) * BASE_RATE],
            [positive * (1 - call), positive * call],
        ]
    )
    return np.array([(cells * ((score >= 0.5) == f)).mean(axis=2) for f in (0, 1)])


def table(joint, call_if_negative, call_if_positive):
    """P(f, Y, s) from P(f, Y), with one call rate for each prediction's positives."""
    call = np.column_stack([[call_if_negative] * 2, call_if_positive])
    return np.stack([joint * (1 - call), joint * call], axis=2)


def true_risk(truth):
    return truth[0, 1].sum() + truth[1, 0].sum()


def observed_chances(truth, epsilon=0.0, unanswered=((0, 0), (0, 0))):
    """Of each count in `SelfSelectedCounts`. `unanswered` is a chance for each (f, Y)."""
    joint = truth.sum(axis=2)
    return np.concatenate(
        [
            (1 - epsilon) * truth[:, :, 1].ravel(),
            (1 - epsilon) * truth[:, :, 0].sum(axis=1),
            epsilon * (joint * (1 - np.array(unanswered))).ravel(),
            epsilon * (joint * unanswered).sum(axis=1),
        ]
    )


def as_counts(flat):
    flat = np.asarray(flat).tolist()
    return SelfSelectedCounts(
        volunteered=(flat[0:2], flat[2:4]),
        silent=flat[4:6],
        audited=(flat[6:8], flat[8:10]),
        unanswered=flat[10:12],
    )


def watched(rng, chances, looks):
    """The counts of one stream at each of the looks."""
    steps = rng.multinomial(np.diff(looks, prepend=0), chances)
    return [as_counts(flat) for flat in steps.cumsum(axis=0)]
