"""What `cfstream check` finds. Nothing here writes, locks, listens, commits or notifies."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import Final, Literal, NamedTuple

import numpy as np

from cfstream.config import Config
from cfstream.config.tables import HttpSourceSettings, StateSettings
from cfstream.convert import quoted
from cfstream.daemon.standalone.reader import POLL_SECONDS, Assignment
from cfstream.daemon.startup import Startup
from cfstream.errors import CfstreamError, placed
from cfstream.events.batch import ABSENT, Batch, Rejection
from cfstream.monitor.engine import Engine, MonitorSpec
from cfstream.storage.checkpoint import read_checkpoint
from cfstream.stream.source import StreamStatus

SAMPLE_EVENTS: Final = 1000
_SHOWN_REJECTIONS: Final = 3


class CheckResult(NamedTuple):
    level: Literal["ok", "warning", "error"]
    text: str


@dataclass(slots=True)
class _Sample:
    read: int = 0
    decisions: int = 0
    outcomes: int = 0
    labelled: int = 0
    attributes: set[str] = field(default_factory=set)
    rejections: list[Rejection] = field(default_factory=list)
    statuses: Sequence[StreamStatus] = ()

    def add(self, batch: Batch, rejections: Sequence[Rejection]) -> None:
        is_decision = ~np.isnan(batch.score)
        self.read += len(batch) + len(batch.rejections)
        self.decisions += int(is_decision.sum())
        self.outcomes += int((~is_decision).sum())
        self.labelled += int((is_decision & (batch.label != ABSENT)).sum())
        self.attributes |= {
            name for name, column in batch.attributes.items() if (column.codes != ABSENT).any()
        }
        self.rejections += rejections

    @property
    def is_enough(self) -> bool:
        return (
            self.read >= SAMPLE_EVENTS
            or any(status.problem for status in self.statuses)
            or all(status.caught_up or status.finished for status in self.statuses)
        )


def diagnose(config: Config, seconds: float) -> Iterator[CheckResult]:
    """Raises CfstreamError where a mistake leaves nothing else to try."""
    specs = Startup.of(config).specs
    engine = Engine(specs)
    yield from map(_monitor, specs)
    yield from (CheckResult("warning", warning) for warning in engine.warnings)
    if exposure := config.server.exposure():
        yield CheckResult("warning", exposure)
    if not config.sources:
        yield CheckResult(
            "warning", "there is no [[source]]: enough for replay and plan, not for run"
        )
    elif config.state is None and not config.scales_out:
        yield CheckResult("warning", "there is no [state], so nothing survives a restart")
    if config.state is not None:
        yield _state(config.state, specs)
    for index, settings in enumerate(config.sources):
        assignment = Assignment(settings, engine.attributes, index)
        if isinstance(settings, HttpSourceSettings):
            yield CheckResult(
                "ok", f"{assignment.place}: will take posts on {config.server.listen}"
            )
            continue
        try:
            with placed(assignment.place):
                yield from _judge(assignment, _sample(assignment, engine, seconds))
        except CfstreamError as error:
            yield CheckResult("error", str(error))


def _monitor(spec: MonitorSpec) -> CheckResult:
    place = f"[[monitor]] {quoted(spec.settings.name)}"
    if spec.baseline is None:
        return CheckResult("ok", f"{place}: no baseline")
    labels = spec.baseline.label
    return CheckResult(
        "ok", f"{place}: a baseline of {len(labels):,} cases, {(labels == 1).sum():,} with label 1"
    )


def _state(settings: StateSettings, specs: Sequence[MonitorSpec]) -> CheckResult:
    directory = settings.directory
    try:
        with placed("[state]"):
            nearest = next(path for path in (directory, *directory.parents) if path.exists())
            if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
                raise CfstreamError(f"{nearest} is not a directory that this user can write to")
            id_key, checkpoint = settings.id_key(), read_checkpoint(directory)
            if checkpoint is None:
                return CheckResult("ok", f"[state]: nothing is saved in {directory} yet")
            id_key.require(checkpoint.id_key)
            Engine.restore(specs, checkpoint.engine, (), adopt=True)
    except CfstreamError as error:
        return CheckResult("error", str(error))
    try:
        Engine.restore(specs, checkpoint.engine, ())
    except CfstreamError as conflict:
        return CheckResult("warning", f"[state]: fit for a reload, but not for a start: {conflict}")
    return CheckResult("ok", f"[state]: the checkpoint in {directory} fits this config")


def _sample(assignment: Assignment, engine: Engine, seconds: float) -> _Sample:
    sample = _Sample()
    deadline = time.monotonic() + seconds
    with closing(assignment.source()) as source:
        source.open({})
        while True:
            for delivery in source.poll(POLL_SECONDS):
                sample.add(
                    delivery.batch, engine.ingest(delivery.batch, delivery.stream).rejections
                )
            sample.statuses = source.status()
            if sample.is_enough or time.monotonic() > deadline:
                return sample


def _judge(assignment: Assignment, sample: _Sample) -> Iterator[CheckResult]:
    place, rejected = assignment.place, len(sample.rejections)
    for status in sample.statuses:
        if not (status.connected or status.finished):
            raise CfstreamError(status.problem or "it gave no answer in time")
    if not sample.read:
        yield CheckResult("warning", f"{place}: it can be read, but holds no event yet")
        return
    if rejected == sample.read:
        raise CfstreamError(f"none of {rejected:,} events can be used: {sample.rejections[0]}")
    yield CheckResult(
        "ok",
        f"{place}: read {sample.decisions:,} decisions ({sample.labelled:,} with a label) "
        f"and {sample.outcomes:,} outcomes",
    )
    if rejected:
        examples = "; ".join(map(str, sample.rejections[:_SHOWN_REJECTIONS]))
        yield CheckResult(
            "warning", f"{place}: rejected {rejected:,} of {sample.read:,}: {examples}"
        )
    for name in sorted(assignment.attributes - sample.attributes) if sample.decisions else ():
        yield CheckResult("warning", f"{place}: no event has {quoted(name)}, the segment_by field")
