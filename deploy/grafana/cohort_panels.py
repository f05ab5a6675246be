"""The panels about cohorts. A series follows a role, so it steps when the next cohort takes it."""

from panels import About, Column, figure, graph, listing, timeline
from queries import DATE, ONE, VALID, moment, worst

TARGET_STATUS = {
    1: ("met", "green"),
    2: ("undecided", "blue"),
    3: ("blocked", "orange"),
    4: ("breached", "red"),
}
ROLES = {"open": "the open cohort", "final": "the latest final cohort"}
RATES = {
    "bad_rate_accepted": ("Bad rate among the accepted", "Exact once the outcomes are in."),
    "bad_rate_declined": ("Bad rate among the declined", "Only exploration narrows it."),
    "bad_rate": ("Bad rate among all", "Of the accepted and the declined together."),
    "good_turned_away": ("Good cases turned away", "The share that the threshold declines."),
    "error_rate": ("Wrong decisions", "Bad cases accepted and good ones declined."),
}


def summary():
    yield from _tables()
    for role, name in ROLES.items():
        about = About(f"Error rate of {name}", "Certified, for its own cases.", "percentunit")
        yield _interval(about, "error_rate", role)


def targets():
    status = " or ".join(
        f'(cfstream_cohort_target_status{{{ONE}, status="{word}"}} == 1) * {code}'
        for code, (word, _) in TARGET_STATUS.items()
    )
    gravest = f"max by (target) ({status})"
    yield timeline(
        About("Status", "Waiting will not settle a blocked target. Empty without targets."),
        {"{{target}}": gravest},
        TARGET_STATUS,
    )
    by = "target, status"
    yield listing(
        About("The cohorts behind each status", "The latest cohort that had it, and its interval."),
        [
            Column("Cohort from", moment("cohort_target_start", ONE, by), DATE),
            Column("From", worst("cohort_target_lower", ONE, by)),
            Column("To", worst("cohort_target_upper", ONE, by)),
        ],
    )


def figures():
    for name, (title, description) in RATES.items():
        yield _interval(About(title, description, "percentunit", 8), name)
    yield _interval(About("AUC", "How well scores rank the cases. 0.5 is chance.", width=8), "auc")
    yield from _tables()


def spend():
    for role, name in ROLES.items():
        where = f'{ONE}, cohort="{role}"'
        yield figure(
            About(f"Explored in {name}", "Declined cases that the coin chose.", "short"),
            worst("cohort_cases", f'{where}, kind="explored"'),
            absent="no such cohort",
        )
    for role, name in ROLES.items():
        meaning = "Losses less gains on explored cases. Empty without the setting loss."
        about = About(f"Exploration's cost in {name}", meaning, "short", 8)
        yield _interval(about, "exploration_cost", role, signed=True)
    meaning = "Of the cases that the threshold accepts. Empty without the setting loss."
    about = About("Profit of the latest final cohort", meaning, "short", 8)
    yield _interval(about, "profit", signed=True)


def drift():
    for name, about in {
        "psi": About("Shift in scores (PSI)", "Over 0.25 is commonly read as large.", width=8),
        "acceptance_rate": About("Share accepted", "It needs no outcomes.", "percentunit", 8),
    }.items():
        where = f'{ONE}, figure="{name}"'
        yield graph(about, {"{{cohort}}": worst("cohort_estimate", where, "cohort")})
    meaning = "Mean score less the share of label 1, in the latest final cohort. 0 is calibrated."
    about = About("Calibration gap", meaning, "percentunit", 8)
    yield _interval(about, "calibration_gap", signed=True)


def _interval(about: About, name: str, role: str = "final", signed: bool = False):
    where = f'{ONE}, cohort="{role}", figure="{name}"'
    limits = {f"{end} limit": worst(f"cohort_{end}", where) for end in ("upper", "lower")}
    return graph(about, limits, band=tuple(limits), signed=signed)


def _tables():
    yield listing(
        About("Latest cohorts", "The open one, the latest ended and the latest final."),
        [
            Column("Start", moment("cohort_start", ONE, "cohort"), DATE),
            Column("Guarantee", worst("cohort_valid", ONE, "cohort"), words=VALID),
            *(
                Column(name, worst("cohort_cases", f'{ONE}, kind="{kind}"', "cohort"), "short")
                for name, kind in {"Cases": "all", "Awaiting a label": "pending"}.items()
            ),
        ],
    )
    yield listing(
        About("The latest final cohort", "Certified intervals, which drift does not void."),
        [
            Column(name, worst(f"cohort_{end}", f'{ONE}, cohort="final"', "figure"))
            for name, end in {"From": "lower", "To": "upper", "Floor": "floor"}.items()
        ],
    )
