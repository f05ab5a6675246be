"""Planning from a baseline that is held in arrays."""

import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cfstream.arrays import Floats
from cfstream.convert import as_toml, convert
from cfstream.errors import CfstreamError
from cfstream.monitor.engine import Engine
from cfstream.monitor.setup.baseline import Baseline
from cfstream.monitor.setup.settings import Settings
from cfstream.monitor.spec import MonitorSpec
from cfstream.planning.forecast.costs import CostFunction
from cfstream.planning.planner import Question, make_plan
from cfstream.planning.results import Plan
from cfstream.planning.settings import PlanSettings
from cfstream.planning.start import PlanStart


def plan(
    scores: ArrayLike,
    labels: ArrayLike,
    *,
    threshold: float,
    amounts: ArrayLike | None = None,
    budget: float | None = None,
    cost: CostFunction | None = None,
    **settings: Any,
) -> Plan:
    """The cheapest exploration that meets `target_eta`, or the best that a `budget` buys.

    `scores`, `labels` and `amounts` are the baseline. `settings` are the keys of a [[monitor]]
    table and of its [monitor.plan] table. `cost(scores, labels, amounts)` replaces `loss` and
    `gain`: given arrays, it returns what accepting each case costs, negative for a gain.

    >>> import numpy as np
    >>> rng = np.random.default_rng(1)
    >>> scores = rng.random(1000)
    >>> labels = rng.random(1000) < scores
    >>> found = plan(scores, labels, threshold=0.5, target_eta=0.04, arrivals=100_000)
    >>> found.feasible, found.recommended.cautious_eta <= 0.04 < found.current.expected_eta
    (True, True)
    """
    given, keys = as_toml({"threshold": threshold, **settings}), PlanSettings.__struct_fields__
    own = {key: given.pop(key) for key in keys if key in given}
    # Not strict, so that a whole number may be written as 1e5.
    question = Question(convert(own, PlanSettings, "plan", Path(), strict=False), budget, cost)
    monitor = convert(given, Settings, "plan", Path(), also=keys, strict=False)
    amount = None if amounts is None else _column("amounts", amounts)
    score, label = _column("scores", scores), _column("labels", labels)
    if amount is not None and (len(amount) != len(score) or np.isnan(amount).all()):
        raise CfstreamError("amounts must hold a number for each score")
    engine = Engine([MonitorSpec(monitor, replace(Baseline.of((score, label)), amount=amount))])
    engine.advance_to(now := time.time())
    return make_plan(PlanStart.of(engine, monitor.name, now), question)


def _column(name: str, values: ArrayLike) -> Floats:
    try:
        column = np.asarray(values, np.float64)
    except (TypeError, ValueError):
        raise CfstreamError(f"{name} must be numbers") from None
    if column.ndim != 1:
        raise CfstreamError(f"{name} must be a flat sequence, not of shape {column.shape}")
    return column
