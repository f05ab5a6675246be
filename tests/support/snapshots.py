"""Snapshots written out by hand, for tests of what publishes them."""

from msgspec.structs import replace

from cfstream import snapshot as s
from cfstream.planning.results import Advice, Forecast, Milestone, Plan, Remedy


def label_report(eta=0.104, floor=0.1, **changes):
    band = s.Band(
        score=[0.0, 0.2, 0.5, 1.0],
        estimate=[None, 0.2, 0.4, 1.0],
        lower=[0.0, 0.1, 0.3, 0.95],
        upper=[0.05, 0.3, 0.5, 1.0],
    )
    report = s.LabelReport(
        n=240,
        l=30,
        m=100,
        k1=7,
        k2=6000,
        alpha=0.4,
        beta=0.125,
        theorem=s.TheoremReport(0.06, 0.05, True, s.RegionTerms(0.01, 0.002, 0.0)),
        certified=s.CertifiedReport(eta, floor, floor),
        band=band,
        blocked=floor > 0.08,
    )
    return replace(report, **changes)


def report(**changes):
    """A blocked monitor in which every figure of a censored monitor is defined."""
    rate = s.Rate(0.73, 0.71234, 0.74321)
    whole = s.MonitorReport(
        name="loans",
        target_eta=0.08,
        delta=0.05,
        method="certified",
        feedback="censored",
        single_look=False,
        policy=s.PolicyReport(0.5, 0.2, 0.1, "above"),
        status="blocked",
        verdict="The target of 0.08 is blocked.",
        valid=True,
        alerts=(s.Alert("TargetBlocked", "Waiting will not help."),),
        notes=("The baseline is small.",),
        checks=(
            s.Check("BaselineStale", "Arrivals are like the baseline", "passing", True),
            s.Check("OutcomeDrift", "Labels depend on scores as they did", "unchecked", True),
            s.Check("ScoreDrift", "The stream is steady", "failed", False),
        ),
        arrivals=s.Arrivals(30000, 6000, 9000),
        outcomes=s.Outcomes(9500, 40, 60, 3, 2, 1),
        open_cases=100,
        labels={"0": label_report(0.0591, 0.0581), "1": label_report()},
        error_rate=s.ErrorRate(
            0.149, 0.11099, 0.18801, 0.268, theorem=s.NominalErrorRate(0.15, 0.055, 0.245)
        ),
        rates=s.Rates(rate, rate, rate, rate, None, s.Rate(None, 0.0, 1.0), rate),
        recommendation=s.Recommendation(0.05, 0.2, 0.071, 1234.5, 45000),
        since="2026-01-05T00:00:00Z",
        limits="agree",
    )
    return replace(whole, **changes)


def segment(value, **changes):
    return report(**{"segment": {"region": value}, "alerts": (), "checks": (), **changes})


def window(**changes):
    return report(window="30d", single_look=True, alerts=(), checks=(), **changes)


def _bare_labels(**changes):
    nothing = {"n": 0, "l": 0, "m": 0, "alpha": None, "beta": None, "theorem": None}
    return {label: label_report(0.47, 0.46, **nothing, **changes) for label in "01"}


def no_baseline(**changes):
    return report(
        policy=s.PolicyReport(0.5, None, 0.0, "above"),
        arrivals=s.Arrivals(36000, 0, 9000),
        labels=_bare_labels(),
        error_rate=s.ErrorRate(None, 0.049, 0.862, 0.268, upper_if_monotone=0.527),
        **changes,
    )


def retrained(**changes):
    return report(
        labels=_bare_labels(certified=None, band=None, blocked=None),
        error_rate=s.ErrorRate(0.4, 0.3, 0.58, 0.25, certified=s.CertifiedReport(0.14, 0.12, 0.12)),
        rates=None,
        **changes,
    )


def self_selected(**changes):
    return retrained(
        feedback="self-selected", self_selection=s.SelfSelection(5000, 200, 0.71), **changes
    )


def empty(**changes):
    """Null wherever a null is allowed."""
    return report(
        target_eta=None,
        status=None,
        verdict="Nothing has arrived yet.",
        policy=s.PolicyReport(0.5, None, 0.0, "above"),
        alerts=(),
        notes=(),
        checks=(),
        arrivals=s.Arrivals(0, 0, 0),
        outcomes=s.Outcomes(0, 0, 0, 0, 0, 0),
        open_cases=None,
        labels=_bare_labels(k1=0, k2=0, certified=None, band=None, blocked=None),
        error_rate=s.ErrorRate(None, None, None, None),
        rates=None,
        recommendation=None,
        since=None,
        **changes,
    )


def snapshot(*reports, **changes):
    made = s.Snapshot(
        as_of="2026-03-01T00:00:00Z", events=s.EventCounts(45010, 4, 5, 1), monitors=reports
    )
    return replace(made, **changes)


def everything():
    """One snapshot that defines every figure somewhere."""
    tiers = (s.TierReport(0.3, 0.2), s.TierReport(None, 0.05))
    alert = s.Alert("TargetBlocked", "Too few cases.")
    return snapshot(
        report(),
        segment("north", alerts=(alert,)),
        segment("south"),
        window(),
        no_baseline(name="fraud", voided=s.Voided("2026-02-02T00:00:00Z", 9000)),
        retrained(name="weekly"),
        self_selected(name="calls"),
        empty(name="new"),
        report(
            name="tiered",
            policy=s.PolicyReport(0.5, None, 0.05, "above", tiers, "2026-01-01"),
            status="pending",
            arrivals_to_target=12000,
        ),
        streams=(s.StreamReport("kafka", "decisions/0", True, 12, 3),),
        alerts=(s.Alert("RecordsLost", "Retention removed 3 records."),),
    )


def history(points=30, **changes):
    made = []
    for step in range(1, points + 1):
        noise = 0.1 / step**0.5
        point = s.HistoryPoint(
            time=1_767_225_600.0 + step * 86400,
            arrivals=step * 1500,
            status="blocked",
            eta=(0.05 + noise, 0.1 + noise),
            floor=(0.05, 0.1),
            error_lower=0.12 - noise,
            error_upper=0.17 + noise,
            labelled_only=0.268,
        )
        made.append(replace(point, **changes))
    return made


def advice(**changes):
    frontier = tuple(
        Forecast(
            explore_limit=limit,
            epsilon=epsilon,
            expected_eta=eta - 0.005,
            cautious_eta=eta,
            expected_cost=cost,
            expected_explored=cost * 1.2,
            expected_bad=cost,
        )
        for limit, epsilon, eta, cost in [
            (None, 0.0, 0.11, 0.0),
            (0.2, 0.1, 0.095, 400.0),
            (0.05, 0.2, 0.076, 1234.5),
            (None, 0.3, 0.05, 6000.0),
        ]
    )
    plan = Plan(
        summary="Explore a fifth of the cases down to 0.05.",
        feasible=True,
        target_eta=0.08,
        method="certified",
        cost_unit="bad acceptances",
        deadline=Milestone(arrivals=45000),
        recommended=frontier[2],
        current=frontier[0],
        frontier=frontier,
        remedies=(Remedy(change="arrivals", value=9e4, forecast=None, message="Wait longer."),),
        config="epsilon = 0.2\nexplore_limit = 0.05",
    )
    return Advice(None, plan.summary, replace(plan, **changes))
