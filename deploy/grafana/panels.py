"""The kinds of panel that the dashboards are made of."""

from collections.abc import Mapping
from dataclasses import dataclass
from string import ascii_uppercase

from grafana_foundation_sdk.builders import common as options
from grafana_foundation_sdk.builders import dashboard as build
from grafana_foundation_sdk.builders import prometheus, stat, statetimeline, table, timeseries
from grafana_foundation_sdk.models import common, dashboard
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

DATASOURCE = common.DataSourceRef("prometheus", "${datasource}")

Words = Mapping[int, tuple[str, str]]
"""The text and the colour that stand for each value."""


@dataclass(frozen=True)
class About:
    title: str
    description: str
    unit: str = "none"
    width: int = 12
    """Of Grafana's 24 columns."""


def figure(about: About, query: str, words: Words | None = None, absent: str = "unknown"):
    """The latest value, or the word for it."""
    panel = (
        _common(stat.Panel(), about, height=4)
        .with_target(_query(query, 0).instant())
        .reduce_options(options.ReduceDataOptions().calcs(["lastNotNull"]))
        .graph_mode(common.BigValueGraphMode.NONE)
        .color_scheme(_fixed("text"))
        .no_value(absent)
    )
    return panel.mappings(_mappings(words)) if words else panel


def graph(
    about: About,
    queries: Mapping[str, str],
    dashed: str = "",
    band: tuple[str, ...] = (),
    signed: bool = False,
):
    """Queries by their legend. `dashed` matches legends, and `band` names an upper and a lower."""
    panel = (
        _common(timeseries.Panel(), about, height=8)
        .targets(_ranges(queries))
        .line_width(2)
        .legend(options.VizLegendOptions().show_legend(True))
        .tooltip(options.VizTooltipOptions().mode(common.TooltipDisplayMode.MULTI))
    )
    if not signed:
        panel.min(0)
    if dashed:
        style = {"fill": "dash", "dash": [8, 6]}
        panel.override_by_regexp(dashed, _set({"custom.lineStyle": style}))
    if band:
        blue = {"color": _fixed("blue").build()}
        fill = {"custom.fillBelowTo": band[1], "custom.fillOpacity": 20}
        panel.override_by_name(band[0], _set(blue | fill)).override_by_name(band[1], _set(blue))
    return panel


def timeline(about: About, queries: Mapping[str, str], words: Words):
    return (
        _common(statetimeline.Panel(), about, height=8)
        .targets(_ranges(queries))
        .mappings(_mappings(words))
        .color_scheme(_fixed("text"))
        .fill_opacity(70)
        .merge_values(True)
        .legend(options.VizLegendOptions().show_legend(False))
    )


@dataclass(frozen=True)
class Column:
    name: str
    query: str
    unit: str = "none"
    words: Words | None = None


def listing(about: About, columns: list[Column], link: tuple[str, str] | None = None):
    """One row for each set of labels, sorted by the first column. `link` is a label and a URL."""
    panel = _common(table.Panel(), about, height=8)
    names = {}
    for place, column in enumerate(columns):
        panel.with_target(_query(column.query, place).instant().format(PromQueryFormat.TABLE))
        # Grafana names the value after its query only where a panel has several.
        names[f"Value #{ascii_uppercase[place]}" if len(columns) > 1 else "Value"] = column.name
        settings: dict[str, object] = {"unit": column.unit}
        if column.words:
            settings["mappings"] = _mappings(column.words)
            settings["custom.cellOptions"] = {"type": "color-text"}
        panel.override_by_name(column.name, _set(settings))
    if link:
        panel.override_by_name(link[0], _set({"links": [{"title": "Open", "url": link[1]}]}))
    organise = {"excludeByName": {"Time": True}, "renameByName": names}
    return (
        panel.with_transformation(dashboard.DataTransformerConfig("merge", options={}))
        .with_transformation(dashboard.DataTransformerConfig("organize", options=organise))
        .sort_by([options.TableSortByFieldState().display_name(columns[0].name).desc(True)])
    )


def _common(panel, about: About, height: int):
    return (
        panel.title(about.title)
        .description(about.description)
        .unit(about.unit)
        .datasource(DATASOURCE)
        .span(about.width)
        .height(height)
    )


def _query(expression: str, place: int) -> prometheus.Dataquery:
    return (
        prometheus.Dataquery()
        .expr(expression)
        .ref_id(ascii_uppercase[place])
        .datasource(DATASOURCE)
    )


def _ranges(queries: Mapping[str, str]) -> list[prometheus.Dataquery]:
    return [
        _query(expression, place).range().legend_format(legend)
        for place, (legend, expression) in enumerate(queries.items())
    ]


def _mappings(words: Words) -> list[dashboard.ValueMap]:
    results = {str(value): dashboard.ValueMappingResult(*word) for value, word in words.items()}
    return [dashboard.ValueMap(results)]


def _fixed(colour: str) -> build.FieldColor:
    return build.FieldColor().mode(dashboard.FieldColorModeId.FIXED).fixed_color(colour)


def _set(settings: Mapping[str, object]) -> list[dashboard.DynamicConfigValue]:
    return [dashboard.DynamicConfigValue(name, value) for name, value in settings.items()]
