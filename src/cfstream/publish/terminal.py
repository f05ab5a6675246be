"""The report that `replay` and `demo` print."""

from collections.abc import Iterable, Sequence

from rich.cells import cell_len
from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.table import Table as Grid
from rich.text import Text

from cfstream.monitor.snapshot import Alert, MonitorReport, Snapshot
from cfstream.publish import tables, wording
from cfstream.publish.figures import printable

_MOST_SEGMENTS = 12
_MOST_SEGMENT_ALERTS = 3
_WIDEST = 100
_NAME_WIDTH = 20
"""A row's name is folded to this width before its table gives up its columns."""
_GAP = 2
_COLOURS = {
    "met": "green",
    "pending": "cyan",
    "stalled": "yellow",
    "blocked": "red",
    "invalid": "magenta",
}
_SPELT = {"η": "eta", "ε": "epsilon", "δ": "delta", "θ": "theta", "α": "alpha", "β": "beta"}
_SPELT |= {"≤": "<=", "≥": ">=", "±": "+/-", "−": "-", "–": "-", "—": "-", "…": "...", "×": "x"}


def print_report(snapshot: Snapshot, console: Console) -> None:
    """Print each monitor's verdict and figures, to fit the console's width and encoding."""
    out = _Printer(console)
    for group in tables.groups(snapshot):
        _print_monitor(out, group)
        console.line()
    if snapshot.alerts:
        out.alerts(snapshot.alerts, "Alerts about the sources")
        console.line()
    out.paragraph(wording.events(snapshot), "dim")


def _print_monitor(out: "_Printer", group: tables.Group) -> None:
    report = group.whole
    out.verdict(report)
    out.paragraph(wording.policy(report))
    out.paragraph(wording.guarantee(report), "dim" if report.valid else "bold magenta")
    out.table(tables.error_rate(report))
    out.section("What is unknown", filter(None, [wording.without_baseline(report)]))
    out.table(tables.bounds(report))
    out.alerts(report.alerts, "Alerts")
    out.section("Forecast (no guarantee)", wording.forecasts(report))
    out.section("Notes", report.notes)
    out.table(tables.arrivals(report))
    out.table(tables.outcomes(report))
    out.table(tables.rates(report))
    out.table(tables.windows(group))
    out.table(tables.segments(group, _MOST_SEGMENTS))
    out.alerts(tables.segment_alerts(group, _MOST_SEGMENT_ALERTS), "Alerts about segments")
    out.section("Assumptions", _assumptions(report))


def _assumptions(report: MonitorReport) -> Iterable[str]:
    for state, heading in (("failed", "Failed"), ("passing", "Passing"), ("unchecked", "Not run")):
        if names := [check.name for check in report.checks if check.state == state]:
            yield f"{heading}: {', '.join(names)}"


class _Printer:
    """All text goes through `_text`, so none of it is ever read as markup or a control code."""

    def __init__(self, console: Console) -> None:
        self._console = console
        self._width = min(console.width, _WIDEST)

    def verdict(self, report: MonitorReport) -> None:
        colour = _COLOURS.get(report.status or "", "default")
        status = self._text(wording.status(report).upper(), f"bold {colour}")
        self._print(Text.assemble(self._text(report.name, "bold"), ": ", status))
        self.paragraph(report.verdict, "bold")

    def paragraph(self, text: str, style: str = "") -> None:
        self._print(self._text(text, style))

    def section(self, title: str, paragraphs: Iterable[str]) -> None:
        self._block(title, [self._text(paragraph) for paragraph in paragraphs])

    def alerts(self, alerts: Sequence[Alert], title: str) -> None:
        lines = [
            Text.assemble(self._text(alert.name, "bold red"), ": ", self._text(alert.message))
            for alert in alerts
        ]
        self._block(title, lines)

    def table(self, table: tables.Table) -> None:
        if not table.rows:
            return
        header = [self._text(cell, "dim") for cell in table.header]
        rows = [
            [self._text(row[0]), *(self._text(cell, _COLOURS.get(cell, "")) for cell in row[1:])]
            for row in table.rows
        ]
        lines = [header, *rows] if header else rows
        widths = [max(cell_len(cell.plain) for cell in cells) for cells in zip(*lines, strict=True)]
        room = self._width - _GAP - sum(width + _GAP for width in widths[1:])
        body: list[RenderableType]
        if room >= min(widths[0], _NAME_WIDTH):
            body = [_columns(lines, [min(widths[0], room), *widths[1:]])]
        else:
            body = [part for row in rows for part in _stacked(header, row)]
        if table.caption:
            body.append(self._text(table.caption, "dim"))
        self._block(table.title, body)

    def _block(self, title: str, body: Sequence[RenderableType]) -> None:
        if body:
            self._console.line()
            self.paragraph(title, "bold")
        for part in body:
            self._print(_indented(part))

    def _print(self, renderable: RenderableType) -> None:
        # Rich pads lines to a common width; trailing spaces are a nuisance in a log or a ticket.
        options = self._console.options.update(width=self._width, overflow="fold")
        for segments in self._console.render_lines(renderable, options, pad=False):
            line = Text.assemble(*((segment.text, segment.style or "") for segment in segments))
            line.rstrip()
            self._console.print(line, soft_wrap=True)

    def _text(self, text: str, style: str = "") -> Text:
        encoding = self._console.encoding
        spelt = "".join(
            character if character.encode(encoding, "ignore") else _SPELT.get(character, character)
            for character in printable(text)
        )
        return Text(spelt.encode(encoding, "backslashreplace").decode(encoding), style)


def _indented(renderable: RenderableType) -> Padding:
    return Padding(renderable, (0, 0, 0, _GAP), expand=False)


def _columns(lines: Sequence[Sequence[Text]], widths: Sequence[int]) -> Grid:
    grid = Grid.grid()
    grid.add_column(width=widths[0], overflow="fold")
    for width in widths[1:]:
        grid.add_column(width=width + _GAP, justify="right", overflow="fold")
    for line in lines:
        grid.add_row(*line)
    return grid


def _stacked(header: Sequence[Text], row: Sequence[Text]) -> list[RenderableType]:
    """A row as its name with its figures beneath, for a terminal too narrow for columns."""
    names = header[1:] or [Text()] * len(row[1:])
    cells = [
        Text(" ").join(part for part in pair if part)
        for pair in zip(names, row[1:], strict=True)
        if pair[1]
    ]
    return [row[0], _indented(Text(", ").join(cells))]
