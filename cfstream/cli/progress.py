"""A line that shows how far a long read has got. It is drawn only on a terminal."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import click
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from cfstream.stream.containers.folders import size_of
from cfstream.stream.decoding.table import escaped


class ReadingBar:
    def __init__(self, bar: Progress, title: str, total: int | None) -> None:
        self._bar, self._events = bar, 0
        self._task = bar.add_task(title, total=total, events="")

    def add_bytes(self, count: int) -> None:
        self._bar.advance(self._task, count)

    def add_events(self, count: int) -> None:
        self._events += count
        self._bar.update(self._task, events=f"{self._events:,} events")


@contextmanager
def reading(title: str = "Reading", inputs: Sequence[object] = ()) -> Iterator[ReadingBar]:
    """With a share done where the size of every input is known."""
    sizes = [_size(each) for each in inputs]
    total = sum(sizes) if sizes and all(sizes) else None
    console = Console(stderr=True, soft_wrap=True)
    columns = [TextColumn("{task.description}"), BarColumn(), TaskProgressColumn()]
    columns += [TextColumn("{task.fields[events]}"), TimeElapsedColumn()]
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        yield ReadingBar(bar, title, total)


def _size(file: object) -> int:
    return size_of(file) if isinstance(file, str) and file != "-" else 0


def warn(text: str) -> None:
    click.echo(f"Warning: {escaped(text)}", err=True)
