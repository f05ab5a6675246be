"""What a chart of the review page is made of: plotly.js traces, with colours left to the theme."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

Json: TypeAlias = dict[str, Any]
Position: TypeAlias = float | str
"""A number, or a moment in ISO 8601."""

DASHED = {"dash": "5px,4px", "width": 1.5}


@dataclass(frozen=True, slots=True)
class Key:
    """An entry of the legend, which is HTML so that it wraps on a phone."""

    swatch: str
    """Classes of the style sheet."""
    text: str


@dataclass(frozen=True, slots=True)
class ChartValue:
    """What a point says under the pointer, and when the arrow keys reach it.

    Plotly reads markup in these lines, so they hold figures and our own words, never users' text.
    """

    x: Position
    y: float
    lines: Sequence[str]


@dataclass(frozen=True, slots=True)
class Chart:
    title: str
    traces: Sequence[Json]
    layout: Json
    legend: Sequence[Key]
    readings: Sequence[ChartValue]
    shared_legend: Sequence[Key] = ()
    """Shown once for charts that stand side by side."""

    def figure(self) -> Json:
        """The page's script expects the readings' trace to come last."""
        readings = {
            "x": [reading.x for reading in self.readings],
            "y": [reading.y for reading in self.readings],
            "text": ["<br>".join(reading.lines) for reading in self.readings],
            "mode": "markers",
            "marker": {"opacity": 0},
            "hoverinfo": "text",
        }
        quiet = [{"hoverinfo": "skip", **trace} for trace in self.traces]
        return {"data": [*quiet, readings], "layout": self.layout}


def colour(name: str) -> str:
    """A variable of the style sheet, which the script looks up each time the theme changes."""
    return f"--{name}"


def line(x: Sequence[Position], y: Sequence[float | None], tone: str, **style: object) -> Json:
    """A line that breaks where a value is None."""
    return {"x": x, "y": y, "mode": "lines", "line": {"color": colour(tone), "width": 2, **style}}


def marks(x: Sequence[Position], y: Sequence[float | None], tone: str, **style: object) -> Json:
    return {"x": x, "y": y, "mode": "markers", "marker": {"color": colour(tone), **style}}


def filled(lower: Json, upper: Json, tone: str) -> list[Json]:
    """Two lines and the area between them."""
    return [lower, {**upper, "fill": "tonexty", "fillcolor": colour(f"{tone}-wash")}]


def shade(start: Position, end: Position, tone: str) -> Json:
    return {
        "type": "rect",
        "layer": "below",
        "x0": start,
        "x1": end,
        "yref": "paper",
        "y0": 0,
        "y1": 1,
        "fillcolor": colour(tone),
        "line": {"width": 0},
    }


def target_line(target: float) -> Json:
    return {
        "type": "line",
        "xref": "paper",
        "x0": 0,
        "x1": 1,
        "y0": target,
        "y1": target,
        "line": {"color": colour("ink"), "width": 1.5, "dash": "dot"},
    }


def axis(title: str, **options: object) -> Json:
    return {"title": {"text": title}, **options}
