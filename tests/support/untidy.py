"""Events with every field and every irregularity, and settings to count them under."""

import numpy as np

from cfstream.events.batch import Batch, Categories
from cfstream.events.ids import digest_ids
from tests.support.cases import DAY, START

SETTINGS = [
    {},
    {"accept": "below", "segment_by": "group", "max_segments": 3, "challenger_threshold": 0.4},
    {"maturity": "5d", "window": "20d", "retention": "15d", "cohort": "week"},
    {"restart": "2023-12-01", "policy": [{"from": "2023-12-15", "threshold": 0.3}], "sample": 0.8},
    {"feedback": "self-selected", "segment_by": "group"},
    {"cohort": "none"},
]


def batches(seed, cases):
    """Mostly a decision and a later outcome, among repeats, early outcomes and missing fields."""
    rng, count = np.random.default_rng(seed), 2 * cases
    case, is_decision = rng.integers(cases, size=count), rng.random(count) < 0.5
    day = 60 * case / cases + ~is_decision * rng.uniform(-1, 9, count)

    def some(values, share, absent=np.nan):
        return np.where(rng.random(count) < share, values, absent)

    def answers(share):
        return some(rng.integers(2, size=count), share, -1).astype(np.int8)

    named = ~is_decision | (rng.random(count) < 0.95)
    events = Batch.of(
        some(rng.random(count).round(3), is_decision),
        digest=digest_ids(case.tolist()) * named,
        time=some(START + DAY * day, 0.95),
        dated=some(1, 0.1, 0).astype(np.uint8),
        label=answers(np.where(is_decision, 0.1, 1)),
        explored=answers(0.7),
        accepted=answers(0.3),
        eligible=rng.random(count) < 0.97,
        propensity=some(rng.random(count), seed % 2 * 0.7),
        amount=some(rng.uniform(-9, 900, count), (day > 9) * 0.9),
        net_loss=some(rng.uniform(0, 90, count), (day > 20) * 0.5),
        challenger=some(rng.random(count), 0.9),
        attributes={"group": Categories.of(rng.choice([*"abcd", None], count))},
    )
    return [events[at] for at in np.split(np.argsort(day), np.sort(rng.integers(count, size=15)))]
