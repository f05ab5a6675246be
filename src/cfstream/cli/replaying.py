"""Event files through an engine, for the commands that read them."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import click
from rich.console import Console
from rich.progress import DownloadColumn, Progress

from cfstream.cli.options import Setup
from cfstream.errors import CfstreamError
from cfstream.monitor.batch import Batch, Rejection
from cfstream.monitor.durations import parse_moment
from cfstream.monitor.engine import Detail, Engine
from cfstream.monitor.report import unmatched_warning
from cfstream.stream.files import read_events

_REJECTIONS_SHOWN = 20
_WORRYING_SHARE = 0.01
_HISTORY_GROWTH = 1.08
_FIRST_POINT = 200


def _moment(_context: object, _option: object, text: str | None) -> float | None:
    try:
        return None if text is None else parse_moment(text)
    except CfstreamError as error:
        raise click.BadParameter(str(error)) from None


as_of_option = click.option(
    "--as-of",
    metavar="TIME",
    callback=_moment,
    help="The moment at which to judge maturity and windows.  [default: the latest event]",
)


def replay_files(
    setup: Setup, files: Sequence[str], as_of: float | None = None, *, with_history: bool = False
) -> Engine:
    """Read every file, and return the engine with its clock set and its checks run."""
    console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
    engine = Engine(setup.specs())
    for warning in engine.warnings:
        _warn(console, warning)
    if as_of is not None and as_of > time.time():
        _warn(console, "--as-of lies in the future, so the present is used")
    ceiling = math.inf if as_of is None else as_of

    first_rejection: Rejection | None = None
    next_point = _FIRST_POINT
    with _progress(console, files) as progress:
        for index, batch, unfinished in _batches(engine, setup, files, progress):
            for part in _parts(batch, engine.events.read) if with_history else (batch,):
                shown = engine.events.rejected
                rejections = engine.ingest(part, str(index), index).rejections
                for rejection in rejections[: max(0, _REJECTIONS_SHOWN - shown)]:
                    _warn(console, str(rejection))
                first_rejection = first_rejection or next(iter(rejections), None)
                engine.advance_to(min(engine.clock_reading(unfinished), ceiling))
                if with_history and engine.events.read >= next_point:
                    engine.record_history()
                    next_point = math.ceil(engine.events.read * _HISTORY_GROWTH)

    if (unshown := engine.events.rejected - _REJECTIONS_SHOWN) > 0:
        _warn(console, f"{unshown:,} more events were rejected")
    engine.advance_to(engine.clock_reading(()) if as_of is None else as_of)
    engine.check()
    _require_cases(engine, files, first_rejection)
    if engine.events.rejected > _WORRYING_SHARE * engine.events.read:
        _warn(
            console,
            f"{engine.events.rejected / engine.events.read:.0%} of the events were rejected. If "
            "that has anything to do with their scores or labels, the bounds are wrong",
        )
    for spec in engine.specs:
        outcomes = engine.outcomes(spec.settings.name)
        if unmatched := unmatched_warning(spec.settings, outcomes):
            _warn(console, unmatched)
    if with_history:
        engine.record_history()
    return engine


def advise_blocked(engine: Engine, setup: Setup) -> None:
    """Give each blocked monitor's alert the planner's recommendation."""
    plans = {monitor.settings.name: monitor.plan for monitor in setup.monitors}
    for report in engine.snapshot(Detail.METRICS).monitors:
        if report.status == "blocked" and report.segment is None and report.window is None:
            from cfstream.planning.advice import advise
            from cfstream.planning.situation import Situation

            advice = advise(Situation.of(engine, report.name), plans[report.name])
            engine.advise(report.name, advice.recommendation, advice.sentence)


def _batches(
    engine: Engine, setup: Setup, files: Sequence[str], progress: Callable[[int], object]
) -> Iterator[tuple[int, Batch, list[str]]]:
    """Each batch, after its file's index and before the streams that hold the clock back.

    Where retention closes cases, the file that is furthest behind in time goes next, so that
    outcomes meet their decisions while those are open. Otherwise no order loses anything.
    """
    closes_cases = any(spec.settings.retention for spec in engine.specs)

    def turn(index: int) -> tuple[float, int]:
        return engine.latest.get(str(index), -math.inf) if closes_cases else 0.0, index

    with ExitStack() as stack:
        readers = {
            index: stack.enter_context(
                closing(read_events(file, setup.input_format, engine.attributes, progress))
            )
            for index, file in enumerate(files)
        }
        while readers:
            index = min(readers, key=turn)
            if (batch := next(readers[index], None)) is None:
                del readers[index]
            else:
                yield index, batch, [str(other) for other in readers] if closes_cases else []


def _parts(batch: Batch, read: int) -> Iterator[Batch]:
    """The batch in pieces small enough for a history to show how the bounds narrowed."""
    yield Batch.of(batch.score[:0], rejections=batch.rejections)
    done = 0
    while done < len(batch):
        size = max(_FIRST_POINT, math.ceil((read + done) * (_HISTORY_GROWTH - 1)))
        yield batch[done : done + size]
        done += size


def _require_cases(engine: Engine, files: Sequence[str], first: Rejection | None) -> None:
    """A report on nothing would look like a clean one."""
    if engine.has_cases:
        return
    where = ", ".join("standard input" if file == "-" else file for file in files)
    events = engine.events
    if first is not None:
        raise CfstreamError(
            f"no usable decision in {where}: {events.rejected:,} of {events.read:,} events were "
            f"rejected. The first: {first}"
        )
    if events.skipped:
        why = "every one is ineligible, outside the sample or from before the restart"
    else:
        why = "there are only outcomes, and no event has a score" if events.read else "no events"
    raise CfstreamError(f"no usable decision in {where}: {why}")


@contextmanager
def _progress(console: Console, files: Sequence[str]) -> Iterator[Callable[[int], object]]:
    sizes = [None if file == "-" else Path(file).stat().st_size for file in files]
    total = sum(size for size in sizes if size) if all(sizes) else None
    columns = (*Progress.get_default_columns(), DownloadColumn())
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("Reading", total=total)
        yield lambda consumed: bar.advance(task, consumed)


def _warn(console: Console, text: str) -> None:
    printable = "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
    console.print(f"Warning: {printable}")
