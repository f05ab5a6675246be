"""`cfstream demo`"""

import contextlib
import signal
import tempfile
import time
from pathlib import Path

import click
from rich.console import Console

from cfstream.cli.demo_lender import Lender
from cfstream.daemon import Daemon
from cfstream.errors import CfstreamError
from cfstream.policy import Policy
from cfstream.snapshot import MonitorReport
from cfstream.words import bound, interval, percent

_THRESHOLD = 0.5
_TARGET = 0.08
_EPSILON = 0.2
_BASELINE = 1000
_ROUND = 10_000
_MOST_ROUNDS = 20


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
        self._lender = Lender(Policy(_THRESHOLD))
        self._lender.write_baseline(folder / "baseline.csv", _BASELINE)
        self._configure()

    def tell(self, daemon: Daemon) -> None:
        truth = percent(self._lender.true_error_rate())
        self.say(
            f"A simulated lender approves scores from {_THRESHOLD} up, and learns who repays only "
            f"among those. The daemon at {daemon.url} gets its events and a baseline of "
            f"{_BASELINE:,} fully labelled cases. We want to know each label's scores to within "
            f"η = {_TARGET}."
        )

        self.say("1. The labelled cases mislead", "bold")
        error = self._send(daemon).error_rate
        self.say(
            f"An ordinary monitor would report {percent(error.labelled_only)} error. The truth, "
            f"which only a simulation knows, is {truth}. cfstream counts the cases that it never "
            f"sees, and certifies {interval(error.lower, error.upper)}."
        )

        self.say("2. The target is blocked, and waiting does not help", "bold")
        self._table_head()
        for _ in range(3):
            report = self._send(daemon)
            self._row(report)
        self._console.print()
        for alert in report.alerts:
            self.say(f"{alert.name}: {alert.message}", "red")

        self.say("3. Exploration unblocks it", "bold")
        self.say(
            f"The lender now approves a random {percent(_EPSILON)} of those it would decline, and "
            "the daemon reloads its config with that policy."
        )
        self._lender.policy = Policy(_THRESHOLD, epsilon=_EPSILON)
        self._configure(f'[[monitor.policy]]\nfrom = "{self._lender.now}"\nepsilon = {_EPSILON}')
        if not daemon.reload():
            raise CfstreamError("the daemon refused the demo's new config")
        self._table_head()
        for _ in range(_MOST_ROUNDS):
            self._row(report := self._send(daemon))
            if report.status != "pending":
                break
        self._console.print()
        self.say(report.verdict, "bold green" if report.status == "met" else "bold")

        self.say("4. Each month has figures of its own", "bold")
        self.say(
            "These describe the cases decided in the month. They need no baseline, and drift does "
            "not void them. They are wide where nothing was explored."
        )
        self._cohort_table(daemon)

    def carry_on(self, daemon: Daemon) -> None:
        self.say(
            f"The review page is at {daemon.url}/, the metrics at /metrics and the cohorts at "
            "/api/v1/cohorts. Ctrl-C ends it."
        )
        while not daemon.has_failed:
            self._lender.send(daemon.url, 100)
            time.sleep(1)

    def say(self, text: str, style: str = "") -> None:
        if not self._console.encoding.startswith("utf"):
            text = text.replace("η", "eta").replace("ε", "epsilon")
            text = text.encode("ascii", "replace").decode()
        self._console.print(text, style=style, end="\n\n")

    def _send(self, daemon: Daemon) -> MonitorReport:
        self._lender.send(daemon.url, _ROUND)
        return daemon.snapshot().monitors[0]

    def _cohort_table(self, daemon: Daemon) -> None:
        line = "{:<7}  {:>7}  {:>15}  {}".format
        self._console.print(line("month", "cases", "error rate", "state"), style="dim")
        for cohort in daemon.cohorts().monitors[0].cohorts:
            error = cohort.figures["error_rate"]
            limits = "" if error is None else interval(error.lower, error.upper)
            self._console.print(line(cohort.name, f"{cohort.cases.all:,}", limits, cohort.state))
        self._console.print()

    def _table_head(self) -> None:
        self._line("arrivals", "bound", "floor", "error rate", "status", style="dim")

    def _row(self, report: MonitorReport) -> None:
        bounds = [label.certified for label in report.labels.values() if label.certified]
        self._line(
            f"{report.arrivals.total:,}",
            bound(max(each.eta for each in bounds), _TARGET),
            bound(max(each.floor for each in bounds), _TARGET),
            interval(report.error_rate.lower, report.error_rate.upper),
            str(report.status),
        )

    def _line(self, *cells: str, style: str = "") -> None:
        self._console.print("{:>10}  {:>6}  {:>6}  {:>15}  {}".format(*cells), style=style)

    def _configure(self, change: str = "") -> None:
        listen = self._listen.replace("\\", "").replace('"', "")
        self.config.write_text(
            f'[[monitor]]\nname = "loans"\nbaseline = "baseline.csv"\nthreshold = {_THRESHOLD}\n'
            f'target_eta = {_TARGET}\nretention = "30d"\n{change}\n\n'
            f'[[source]]\nkind = "http"\n\n[server]\nlisten = "{listen}"\n\n'
            '[state]\ndirectory = "state"\n',
            encoding="utf-8",
        )
