"""The recommendation that the TargetBlocked alert carries."""

from cfstream.errors import CfstreamError
from cfstream.planning import wording
from cfstream.planning.planner import Question, make_plan
from cfstream.planning.results import Advice
from cfstream.planning.settings import PlanSettings
from cfstream.planning.start import PlanStart
from cfstream.snapshot import Recommendation

# Fewer than a plan has, for speed. On average, nine in ten still meet the target.
_RUNS = 39
_NO_DEADLINE = "For a deadline of your own, set days or arrivals in [monitor.plan]."


def advise(origin: PlanStart, settings: PlanSettings | None = None) -> Advice:
    """The same arguments always give the same advice."""
    try:
        plan = make_plan(origin, Question(settings or PlanSettings(), runs=_RUNS))
    except CfstreamError as error:
        return Advice(None, f"There is no forecast: {error}.", None)
    if (forecast := plan.recommended) is None:
        messages = [remedy.message for remedy in plan.remedies[:2]]
        return Advice(None, " ".join([plan.summary, *messages]), plan)
    recommendation = Recommendation(
        explore_limit=forecast.explore_limit,
        epsilon=forecast.epsilon,
        expected_eta=forecast.expected_eta,
        expected_cost=forecast.expected_cost,
        arrivals=plan.deadline.arrivals,
    )
    own_deadline = f" {_NO_DEADLINE}" * (wording.NO_DEADLINE in plan.notes)
    return Advice(recommendation, plan.summary + own_deadline, plan)
