"""`cfstream demo`"""

import contextlib
import math
import signal
import tempfile
import time
from functools import partial
from pathlib import Path

import click
from rich.console import Console

from cfstream.bounds.cohort.figure import Figure
from cfstream.cli.demo_lender import GAIN, LOOSER, LOSS, THRESHOLD, DemoTruth, Lender, month_starts
from cfstream.daemon import Daemon
from cfstream.errors import CfstreamError
from cfstream.monitor.cohorts.records import Cohort
from cfstream.planning.cohorts.planner import plan_cohorts
from cfstream.planning.cohorts.question import CohortQuestion
from cfstream.planning.cohorts.wording import action
from cfstream.policy import Policy
from cfstream.publish.cohorts.wording import limits
from cfstream.times import format_moment
from cfstream.words import amount, chance, percent

_CASES = 20_000
_NEWCOMERS = (0, 0, 0.2, 0.4)
"""Their share in each month before exploration starts."""
_FIGURE, _WITHIN = "good_turned_away", 0.025
_BUDGET = 50_000
_share = partial(limits, "bad_rate")


@click.command("demo")
@click.option("--stay", is_flag=True, help="Keep serving, and keep the stream going, until Ctrl-C.")
@click.option(
    "--listen",
    metavar="HOST:PORT",
    default="127.0.0.1:0",
    help="Where the daemon listens.  [default: a free port on 127.0.0.1]",
)
def command(stay: bool, listen: str) -> None:
    """Run the daemon on a built-in stream and tell its story."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory() as folder, contextlib.suppress(KeyboardInterrupt):
        story = _Story(Path(folder), listen)
        with Daemon(story.config) as daemon:
            story.tell(daemon)
            if stay:
                story.carry_on(daemon)
            else:
                story.say("Run `cfstream demo --stay` to browse the review page and /metrics.")


class _Story:
    def __init__(self, folder: Path, listen: str) -> None:
        self.config = folder / "cfstream.toml"
        self._listen = listen
        self._console = Console(markup=False, highlight=False, width=min(Console().width, 100))
        self._lender = Lender()
        self._starts = month_starts(len(_NEWCOMERS) + 1)
        self._truths: list[DemoTruth] = []
        self._configure()

    def tell(self, daemon: Daemon) -> None:
        self.say(
            f"A simulated lender sees {_CASES:,} applicants a month, approves scores from "
            f"{THRESHOLD} up, and learns who repays only among those. A repaid loan earns {GAIN} "
            f"and a default costs {LOSS}. The figures come from the daemon at {daemon.url}, "
            "except the truth, which only a simulation knows."
        )
        for self._lender.newcomers in _NEWCOMERS:
            self._send_month(daemon)
        months = self._months(daemon)
        self._drift(months)
        self._ordinary_monitor(months)
        self._blocked(months[-1])
        self._explore(daemon)
        self._send_month(daemon)
        # The daemon goes by its events' times, so it takes later cases to end the month.
        self._lender.send(daemon.url, 100, self._starts[-1], time.time())
        latest = self._months(daemon)[-1]
        self._unblocked(latest)
        self._cut_off(latest)

    def carry_on(self, daemon: Daemon) -> None:
        self.say(
            f"The review page is at {daemon.url}/, the metrics at /metrics and the cohorts at "
            "/api/v1/cohorts. Ctrl-C ends it."
        )
        while not daemon.has_failed:
            self._lender.send(daemon.url, 100, time.time() - 1, time.time())
            time.sleep(1)

    def say(self, text: str, style: str = "") -> None:
        self._console.print(text, style=style, end="\n\n")

    def _drift(self, months: list[Cohort]) -> None:
        first, last = (
            _share(month.figures["acceptance_rate"]) for month in (months[0], months[-1])
        )
        self.say("1. The applicants change", "bold")
        self.say(
            "Newcomers with short credit histories start to apply. The model scores them too low. "
            f"The share approved goes from {first} in {months[0].name} to {last} in "
            f"{months[-1].name}."
        )

    def _ordinary_monitor(self, months: list[Cohort]) -> None:
        self.say("2. An ordinary monitor is wrong", "bold")
        self.say(
            "It counts wrong decisions only among approved loans, and so misses every good "
            "applicant who was declined. cfstream gives a range that counts the declined too, "
            "and that holds the truth at least 19 times in 20."
        )
        line = "{:<15}  {:>16}  {:>6}  {:>14}".format
        head = line("wrong decisions", "ordinary monitor", "truth", "cfstream")
        self._console.print(head, style="dim")
        for month, truth in zip(months, self._truths, strict=True):
            error = month.figures["error_rate"]
            ordinary = percent(error.labelled_only if error else None)
            self._console.print(
                line(month.name, ordinary, percent(truth.error_rate), _share(error))
            )
        self._console.print()

    def _blocked(self, month: Cohort) -> None:
        (target,) = month.targets
        self.say("3. A target is blocked", "bold")
        self.say(
            "The lender wants to know what share of good applicants it turns away, to within "
            f"{_WITHIN * 100:g} points. For {month.name} that could be {_share(target.value)}."
        )
        self.say(f"The target is {target.status}. {target.next_step}", "red")

    def _explore(self, daemon: Daemon) -> None:
        (source,) = daemon.cohort_sources()
        start = self._starts[len(self._truths)]
        question = CohortQuestion(source.settings.target[0], budget=_BUDGET, start=start)
        forecast = plan_cohorts(source, question).recommended
        if forecast is None:
            raise CfstreamError("the planner found no policy for the demo's budget")
        policy = forecast.policy.policy()
        self.say("4. A small budget unblocks it", "bold")
        self.say(
            "To explore is to approve a few declined applicants at random. Given at most "
            f"{_BUDGET:,} a month, the planner recommends {action(policy).removesuffix(',')}, "
            f"and forecasts a cost of {amount(round(forecast.expected_cost, -3))}. That is a "
            "guess, since no declined applicant has had a loan. "
            "The lender serves that policy, and the daemon reloads its config."
        )
        self._lender.policy = Policy.from_json(policy.to_json(), salt="demo")
        self.config.with_name("policy.json").write_text(policy.to_json(), encoding="utf-8")
        self._configure(
            f'[[monitor.policy]]\nfrom = "{format_moment(start)}"\npolicy_file = "policy.json"'
        )
        if not daemon.reload():
            raise CfstreamError("the daemon refused the demo's new config")

    def _unblocked(self, month: Cohort) -> None:
        (target,) = month.targets
        cost = month.exploration.cost if month.exploration else None
        result = f"cost {_money(cost)}"
        if cost is not None and cost.upper < 0:
            result = f"even earn {math.floor(-cost.upper):,}"
        self.say(
            f"In {month.name} it explores {month.cases.explored:,} applicants. Those loans "
            f"{result}, beside a profit of "
            f"{_money(month.figures['profit'])} on the other loans."
        )
        self.say(
            f"The target is {target.status}. The lender turns away {_share(target.value)} of good "
            f"applicants (truth: {percent(self._truths[-1].good_turned_away)}).",
            "green",
        )

    def _cut_off(self, month: Cohort) -> None:
        self.say("5. A lower cut-off is shown to pay", "bold")
        line = "{:<7}  {:>8}  {:>24}  {}".format
        self._console.print(line("cut-off", "approved", "change in profit", "verdict"), style="dim")
        for row in month.cutoffs:
            verdict = "in force" if row.threshold == THRESHOLD else row.verdict
            share = chance(row.accepted / month.cases.all)
            self._console.print(line(row.threshold, share, _money(row.profit_change), verdict))
        self._console.print()
        (looser,) = (row for row in month.cutoffs if row.threshold == LOOSER)
        self.say(
            f"Approving from {LOOSER} up would have changed the profit of {month.name} by "
            f"{_money(looser.profit_change)} (truth: {amount(self._truths[-1].looser_gain)}).",
            "green",
        )

    def _send_month(self, daemon: Daemon) -> None:
        start, end = self._starts[len(self._truths) :][:2]
        self._truths.append(self._lender.send(daemon.url, _CASES, start, end))

    def _months(self, daemon: Daemon) -> list[Cohort]:
        return list(daemon.cohorts().monitors[0].cohorts[: len(self._truths)])

    def _configure(self, change: str = "") -> None:
        listen = self._listen.replace("\\", "").replace('"', "")
        self.config.write_text(
            f'[[monitor]]\nname = "loans"\nthreshold = {THRESHOLD}\ngain = {GAIN}\nloss = {LOSS}\n'
            f'bands = [0.4, {LOOSER}, 0.8]\ngood_name = "repaid"\nbad_name = "defaulted"\n'
            f'retention = "30d"\n\n[[monitor.target]]\nfigure = "{_FIGURE}"\nwithin = {_WITHIN}\n\n'
            f'{change}\n\n[[source]]\nkind = "http"\n\n[server]\nlisten = "{listen}"\n\n'
            '[state]\ndirectory = "state"\n',
            encoding="utf-8",
        )


def _money(total: Figure | None) -> str:
    if total is None:
        return "unknown"
    ends = math.floor(total.lower), math.ceil(total.upper)
    return " to ".join(f"{end:,}" for end in dict.fromkeys(ends))
