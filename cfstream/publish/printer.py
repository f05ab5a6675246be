"""Headings, paragraphs and tables that fit a terminal's width and encoding."""

from collections.abc import Iterable, Sequence

from rich.cells import cell_len
from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.table import Table as Grid
from rich.text import Text

from cfstream.publish.tables import DisplayTable
from cfstream.snapshot import Alert
from cfstream.words import printable

_WIDEST = 100
_NAME_WIDTH = 20
"""A row's name is folded to this width before its table gives up its columns."""
_GAP = 2
_COLOURS = {
    "met": "green",
    "pending": "cyan",
    "stalled": "yellow",
    "blocked": "red",
    "breached": "red",
    "invalid": "magenta",
}
_SPELT = {"η": "eta", "ε": "epsilon", "δ": "delta", "θ": "theta", "α": "alpha", "β": "beta"}
_SPELT |= {"≤": "<=", "≥": ">=", "±": "+/-", "−": "-", "–": "-", "—": "-", "…": "...", "×": "x"}


class Printer:
    """All text goes through `_text`, so none of it is ever read as markup or a control code."""

    def __init__(self, console: Console) -> None:
        self._console = console
        self.width = min(console.width, _WIDEST)

    def headline(self, name: str, status: str) -> None:
        word = self._text(status.upper(), f"bold {_COLOURS.get(status, 'default')}")
        self._print(Text.assemble(self._text(name, "bold"), ": ", word))

    def paragraph(self, text: str, style: str = "") -> None:
        self._print(self._text(text, style))

    def line(self) -> None:
        self._console.line()

    def section(self, title: str, paragraphs: Iterable[str]) -> None:
        self._block(title, [self._text(paragraph) for paragraph in paragraphs])

    def config(self, lines: Iterable[str]) -> None:
        self.line()
        self.paragraph("Lines for the config", "bold")
        for line in lines:
            # Unwrapped, or a long comment would spill into the TOML.
            self._console.print(f"  {line}", markup=False, highlight=False, soft_wrap=True)

    def alerts(self, alerts: Sequence[Alert], title: str) -> None:
        lines: list[RenderableType] = []
        for alert in alerts:
            name = self._text(alert.name, "bold red")
            lines.append(Text.assemble(name, ": ", self._text(alert.message)))
            lines += [_indented(self._text(alert.detail))] if alert.detail else []
        self._block(title, lines)

    def table(self, table: DisplayTable) -> None:
        if not table.rows:
            return
        header = [self._text(cell, "dim") for cell in table.header]
        rows = [
            [self._text(row[0]), *(self._text(cell, _COLOURS.get(cell, "")) for cell in row[1:])]
            for row in table.rows
        ]
        lines = [header, *rows] if header else rows
        widths = [max(cell_len(cell.plain) for cell in cells) for cells in zip(*lines, strict=True)]
        room = self.width - _GAP - sum(width + _GAP for width in widths[1:])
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
        options = self._console.options.update(width=self.width, overflow="fold")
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
