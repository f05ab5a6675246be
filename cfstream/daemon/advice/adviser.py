"""Keeps a recommendation ready for each monitor whose target is blocked, or that has a budget."""

import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Final

from msgspec.structs import replace

from cfstream.config import Config
from cfstream.daemon.advice.steering import Steering
from cfstream.daemon.backend import Backend
from cfstream.daemon.runtime import logs
from cfstream.planning.results import Advice, Plan
from cfstream.planning.start import PlanStart
from cfstream.snapshot import MonitorReport, is_whole

_REFRESH_SECONDS: Final = 3600.0
_RETRY_SECONDS: Final = 300.0
_LONGEST_PLAN_SECONDS: Final = 300.0
_UNDER_WAY: Final = "A plan is being worked out. Load this page again in a minute."
_FAILED: Final = "No plan could be made, and the log says why. `cfstream plan` tries again."


@dataclass(frozen=True, slots=True)
class _Consultation:
    advice: Advice | None
    """None where the planner failed."""
    report: MonitorReport
    time: float

    def is_stale(self, report: MonitorReport) -> bool:
        then, now = self.report.arrivals.total, report.arrivals.total
        if now >= 2 * then + 1000:
            return True
        age = time.monotonic() - self.time
        return (
            age > _RETRY_SECONDS if self.advice is None else age > _REFRESH_SECONDS and now != then
        )


class Adviser:
    """A plan takes seconds of pure computing, so a child process makes it."""

    def __init__(self, backend: Backend, config: Config) -> None:
        self.reports: Sequence[MonitorReport] = ()
        """Set by whoever takes snapshots anyway."""
        self.steering = Steering(lambda question: self._ask(pickle.dumps(question)))
        self._backend = backend
        self._config = config
        self._consulted: dict[str, _Consultation] = {}
        self._last_plans: dict[str, Plan] = {}
        self._mutex = threading.Lock()
        self._child: subprocess.Popen[bytes] | None = None
        self._stopped = False

    def advice(self, reports: Sequence[MonitorReport]) -> Mapping[str, Advice]:
        """For each blocked monitor its plan, or word of why it has none yet."""
        return {name: self._advice_for(report) for name, report in _blocked(reports).items()}

    def _advice_for(self, report: MonitorReport) -> Advice:
        last = self._consulted.get(report.name)
        if last is not None and last.report.policy == report.policy:
            return last.advice or Advice(None, _FAILED, None)
        earlier = self._last_plans.get(report.name)
        if earlier is None:
            return Advice(None, _UNDER_WAY, None)
        summary = f"{_UNDER_WAY} Until then, this is the one before it: {earlier.summary}"
        plan = replace(earlier, summary=summary, config=None, recommended=None)
        return Advice(None, _UNDER_WAY, plan)

    def has_considered(self, monitor: str) -> bool:
        """Whether all the advice that its alerts will carry is there."""
        reports = [one for one in self.reports if one.name == monitor and is_whole(one)]
        alerts = [alert for report in reports for alert in report.alerts]
        own = [one.settings for one in self._config.monitors if one.settings.name == monitor]
        needs_eta = not reports or reports[0].status == "blocked"
        return (monitor in self._consulted or not needs_eta) and all(
            self.steering.has_considered(settings, alerts) for settings in own
        )

    def reload(self, config: Config) -> None:
        with self._backend.engine():
            self._config, self._consulted, self.reports = config, {}, ()

    def review(self) -> None:
        blocked, consulted = _blocked(self.reports), self._consulted
        for name, one in consulted.copy().items():
            if name not in blocked or one.report.policy != blocked[name].policy:
                del consulted[name]
        for name, report in blocked.items():
            last = self._consulted.get(name)
            if last is None or last.is_stale(report):
                self._consult(name, report)
        self._steer()

    def stop(self) -> None:
        with self._mutex:
            self._stopped = True
            if self._child is not None:
                self._child.kill()

    def _steer(self) -> None:
        alerts = {report.name: report.alerts for report in self.reports if is_whole(report)}
        steered = [m for m in self._config.monitors if m.settings.name in alerts]
        steered = [m for m in steered if m.settings.target or m.settings.cohort_budget is not None]
        if not steered or self._backend.backfilling:
            return
        with self._backend.engine() as engine:
            sources = {one.settings.name: one for one in engine.cohort_sources()} if engine else {}
        for monitor in steered:
            if (name := monitor.settings.name) in sources and not self._stopped:
                self.steering.review(sources[name], monitor.plan, alerts[name])

    def _consult(self, name: str, report: MonitorReport) -> None:
        with self._backend.engine() as engine:
            config = self._config
            plans = {monitor.settings.name: monitor.plan for monitor in config.monitors}
            specs = {spec.settings.name: spec for spec in engine.specs} if engine else {}
            if engine is None or name not in specs or name not in plans:
                return
            question = PlanStart.of(engine, name, time.time()), plans[name]
        answer = self._ask(pickle.dumps(question))
        with self._backend.engine() as engine:
            if self._stopped or config is not self._config or engine is None:
                return
            if isinstance(answer, str):
                logs.warning("advice_failed", f"No plan for {name}: {answer}", monitor=name)
                self._consulted[name] = _Consultation(None, report, time.monotonic())
            elif any(spec is specs[name] for spec in engine.specs) and (
                engine.report(name).policy == report.policy
            ):
                engine.advise(name, answer.recommendation, answer.sentence)
                self._consulted[name] = _Consultation(answer, report, time.monotonic())
                if answer.plan is not None:
                    self._last_plans[name] = answer.plan
                logs.info("advice", answer.sentence, monitor=name)

    def _ask(self, question: bytes) -> Any:
        """The advice or the plan, or why there is none."""
        with self._mutex:
            if self._stopped:
                return "stopped"
            try:
                child = self._child = subprocess.Popen(
                    [sys.executable, "-P", "-m", "cfstream.daemon.advice.process"],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE,
                    start_new_session=True,
                )
            except OSError as error:
                return f"the planner could not be started: {error.strerror}"
        with child:
            try:
                output, errors = child.communicate(question, timeout=_LONGEST_PLAN_SECONDS)
            except subprocess.TimeoutExpired:
                child.kill()
                return f"the planner took over {_LONGEST_PLAN_SECONDS:.0f} s"
        if child.returncode:
            last_line = errors.decode(errors="replace").strip().rpartition("\n")[2]
            return last_line or f"the planner ended with status {child.returncode}"
        return pickle.loads(output)


def _blocked(reports: Sequence[MonitorReport]) -> dict[str, MonitorReport]:
    return {one.name: one for one in reports if one.status == "blocked" and is_whole(one)}
