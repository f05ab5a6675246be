"""What each cohort's exploration has cost, as a table."""

from collections.abc import Sequence

from cfstream.monitor.cohorts.records import Cohort
from cfstream.publish.tables import DisplayTable

_SUMS = {
    "realised_cost": "Cost so far",
    "pending_exposure": "Lent, no outcome",
    "expected_cost": "Expected cost",
}


def spend_table(cohorts: Sequence[Cohort]) -> DisplayTable:
    """Empty without exploration, or without money to count it in."""
    spent = {c.name: c.exploration for c in cohorts if c.exploration and c.exploration.cases}
    shown = [name for name in _SUMS if any(getattr(one, name) for one in spent.values())]
    budgeted = any(one.budget_share is not None for one in spent.values())
    rows = [
        [
            name,
            f"{one.cases:,}",
            *("" if (value := getattr(one, key)) is None else f"{value:,.0f}" for key in shown),
            *["" if one.budget_share is None else f"{one.budget_share:.0%}"] * budgeted,
        ]
        for name, one in spent.items()
    ]
    header = ["", "Explored", *map(_SUMS.__getitem__, shown), *["Of budget"] * budgeted]
    caption = "A cost is losses less gains. The expected one is a forecast." * budgeted
    return DisplayTable("What exploration has cost", header, rows if shown else [], caption)
