"""A monitor's settings as flags, or a config in their place."""

import functools
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import click

from cfstream.cli.flags import BESIDE_CONFIG, PATH, flag, parsed, together
from cfstream.cli.input_options import NUMBER, input_options
from cfstream.cli.inputs import (
    NO_LIMITS,
    Inputs,
    Limits,
    limit_options,
    source_options,
    take_sources,
    with_file_label,
)
from cfstream.config import Config, MonitorConfig, load_config
from cfstream.config.policy_file import POLICY_FILE, with_policy_files
from cfstream.convert import convert
from cfstream.errors import CfstreamError
from cfstream.interfaces import using
from cfstream.monitor.cohorts.source import CohortSource
from cfstream.monitor.engine import Engine, MonitorSpec
from cfstream.monitor.setup.settings import Settings
from cfstream.planning.settings import PlanSettings
from cfstream.stream.follow import FileSourceSettings
from cfstream.stream.formats import InputFormat
from cfstream.stream.sql.query import Query
from cfstream.times import parse_moment


@dataclass(frozen=True, slots=True)
class Setup:
    monitors: Sequence[MonitorConfig]
    input_format: InputFormat
    config: Config | None
    file_labels: Mapping[Path, int] = field(default_factory=dict)
    limits: Limits = NO_LIMITS
    files: Inputs = ()
    """With the queries."""
    as_of: float | None = None

    def format_of(self, file: str | Path | Query) -> InputFormat:
        return with_file_label(self.input_format, file, self.file_labels)

    def specs(self) -> list[MonitorSpec]:
        """Reads the baselines."""
        return [monitor.spec() for monitor in self.monitors]

    @property
    def names(self) -> set[str]:
        return {monitor.settings.name for monitor in self.monitors}

    @property
    def other_names(self) -> set[str]:
        """Those of the config that --name leaves out."""
        every = self.config.monitors if self.config else ()
        return {one.settings.name for one in every} - self.names

    def sources(self, engine: Engine) -> list[CohortSource]:
        return [one for one in engine.cohort_sources() if one.settings.name in self.names]


def _tiers(given: Sequence[str]) -> list[dict[str, float]]:
    pairs = [text.rpartition(":")[::2] for text in given]
    return [{"epsilon": float(e)} | ({"limit": float(at)} if at else {}) for at, e in pairs]


def _policies(given: Sequence[str]) -> list[dict[str, object]]:
    tables = [dict(pair.strip().split("=") for pair in text.split(",")) for text in given]
    texts = ("from", "policy-file", POLICY_FILE)
    return [
        {key.replace("-", "_"): v if key in texts else float(v) for key, v in table.items()}
        for table in tables
    ]


def _target(text: str) -> dict[str, object]:
    def typed(key: str, text: str) -> object:
        if key in ("at_most", "at_least", "within"):
            return float(text)
        if key == "all_cohorts":
            return {"true": True, "false": False}.get(text, text)
        return int(text) if key == "over" else text

    # A comma in a segment's name is not followed by a key.
    pairs = [pair.split("=", 1) for pair in re.split(r",(?=\s*[\w-]+\s*=)", text)]
    table = {key.strip().replace("-", "_"): value.strip() for key, value in pairs}
    if len(table) < len(pairs):
        raise CfstreamError("a key is repeated. Give each target a --target of its own")
    return {key: typed(key, value) for key, value in table.items()}


def _reference_groups(given: Sequence[str]) -> dict[str, str] | None:
    groups = dict(each.split("=", 1) for each in given)
    if len(groups) < len(given):
        raise CfstreamError("give one group for each field")
    return groups or None


def _number_or_word(given: str) -> float | str:
    try:
        return float(given)
    except ValueError:
        return given


_bands = parsed(lambda given: [float(edge) for edge in given.split(",")], "0.2,0.4")


def _flag(name: str, text: str) -> Callable[..., Any]:
    return click.option(name, is_flag=True, default=None, help=text)


def _duration(name: str, text: str) -> Callable[..., Any]:
    return click.option(name, metavar="DURATION", help=text)


cohort_option = click.option(
    "--cohort",
    type=click.Choice(["day", "week", "month", "quarter", "year", "none"]),
    help="The length of a cohort.  [default: month]",
)
_OPTIONS = together(
    click.argument("files", nargs=-1, metavar="[FILE]..."),
    click.option(
        "--as-of",
        metavar="TIME",
        callback=parsed(parse_moment),
        help="The moment at which to judge maturity and windows.  [default: the latest event]",
    ),
    click.option("--config", type=PATH, help="Take the monitors and their settings from here."),
    click.option("--threshold", type=NUMBER, help="The cut-off θ. Required without --config."),
    click.option("--baseline", type=PATH, help="A fully labelled, held-out random sample."),
    click.option("--target-eta", type=NUMBER, help="The widest error bound that you can accept."),
    click.option(
        "--target",
        multiple=True,
        metavar="figure=NAME,at_most=X",
        callback=parsed(lambda given: list(map(_target, given)), "figure=recall,at_least=0.4"),
        help="A target on a cohort's figure, with at_most, at_least or within. Repeat for more.",
    ),
    click.option("--epsilon", type=NUMBER, help="The chance that a declined case is explored."),
    click.option("--explore-limit", type=NUMBER, help="The score at which exploration stops."),
    click.option(
        "--tier",
        "tiers",
        multiple=True,
        metavar="LIMIT:EPSILON",
        callback=parsed(_tiers, "0.3:0.5, or 0.05 for no limit"),
        help="A tier of exploration, from the threshold outward. Repeat for more.",
    ),
    click.option(
        "--policy",
        multiple=True,
        metavar="from=DATE,KEY=VALUE",
        callback=parsed(_policies, "from=2026-03-01,epsilon=0.2"),
        help="A dated change of threshold, epsilon or explore_limit. Repeat for more.",
    ),
    click.option("--policy-file", metavar="PATH", help="A policy as JSON, such as a plan's."),
    click.option(
        "--max-exposure", type=NUMBER, help="Serving stops exploring a cohort at this amount lent."
    ),
    click.option("--accept", type=click.Choice(["above", "below"]), help="below for risk scores."),
    click.option("--delta", type=NUMBER, help="The chance that a bound fails.  [default: 0.05]"),
    click.option(
        "--method", type=click.Choice(["certified", "theorem"]), help="What sets the status."
    ),
    click.option(
        "--feedback", type=click.Choice(["censored", "self-selected"]), help="How labels come."
    ),
    _flag("--single-look", "Narrower bounds, valid for one reading only."),
    _flag("--fixed-cutoffs", "Narrower bounds, if the cut-offs were not chosen from the baseline."),
    _flag("--monotone", "Declare that label 1's rate rises with the score."),
    _flag("--retrained", "The model changes over time; bound the deployed average."),
    _flag("--stratified-baseline", "Each label of the baseline was sampled separately."),
    click.option("--prevalence", type=NUMBER, help="The share of label 1, where data cannot say."),
    click.option(
        "--drift-tolerance", type=NUMBER, help="The drift to allow in any CDF or label mass."
    ),
    _flag("--labels-complete", "Every explored case comes with its label."),
    click.option("--missing-label", type=click.IntRange(0, 1), help="What silence means."),
    _duration("--maturity", "How old a decision must be to count, such as 90d."),
    _duration("--window", "Also bound the cases of this last stretch of time."),
    _duration("--retention", "How long a case stays open for outcomes and repeats."),
    click.option("--restart", metavar="DATE", help="Count only the cases decided from then on."),
    click.option(
        "--segment-by",
        multiple=True,
        metavar="FIELD",
        callback=parsed(list),
        help="Also monitor each value of this field. Repeat for more.",
    ),
    click.option(
        "--reference-group",
        multiple=True,
        metavar="FIELD=VALUE",
        callback=parsed(_reference_groups, "marital=married"),
        help="Compare a field's segments with this one.  [default: with all other cases]",
    ),
    click.option("--max-segments", type=int, help="The most segments.  [default: 1000]"),
    _flag("--segment-alerts", "Raise alerts for segments too."),
    click.option("--sample", type=NUMBER, help="Keep only this share of the cases."),
    cohort_option,
    click.option("--cohort-zone", metavar="ZONE", help="The cohorts' time zone.  [default: UTC]"),
    click.option(
        "--bands", metavar="SCORES", callback=_bands, help="The band table's edges, as 0.2,0.4."
    ),
    _flag("--reactive", "One case's exploration can change other cases of its cohort."),
    click.option("--good-name", metavar="WORD", help="The review's word for a good outcome."),
    click.option("--bad-name", metavar="WORD", help="Its word for a bad one, such as defaulted."),
    click.option("--currency", metavar="WORD", help="Its word for money, such as EUR."),
    click.option("--gain", type=float, help="What accepting a good case earns."),
    click.option("--loss", type=float, help="What accepting a bad case costs."),
    click.option(
        "--per-amount/--per-case",
        default=None,
        help="What gain and loss are for.  [default: each unit of amount, where there are amounts]",
    ),
    click.option("--audit-price", type=float, help="What a label costs if nothing is lent for it."),
    click.option("--cohort-budget", type=float, help="The most that exploring a cohort may cost."),
    click.option(
        "--challenger-threshold",
        metavar="SCORE|same-rate",
        callback=parsed(_number_or_word),
        help='Compare with the score in the field "challenger", cut here.',
    ),
    click.option(
        "--review-band", metavar="FROM,TO", callback=_bands, help="The scores that people review."
    ),
    click.option(
        "--verdict-labels",
        type=click.Choice(["none", "sent", "declines"]),
        help="What stands as the label of a case that a person declined.  [default: none]",
    ),
    click.option(
        "--censored-odds",
        metavar="LOW,HIGH",
        callback=_bands,
        help="Assume that censored cases' odds of being bad are so many times the nearest band's.",
    ),
    click.option("--name", help="The monitor's name; with --config, the only monitor to use."),
)


def monitor_options(command: Callable[..., Any]) -> Any:
    """Add the files, and the flags for settings and input, which the command gets as `setup`."""

    @functools.wraps(command)
    def with_setup(config: Path | None, input_format: InputFormat, **options: Any) -> Any:
        labels, baseline = take_sources(options), options.pop("baseline")
        limits = options.pop("first"), options.pop("last")
        flags = {key: options.pop(key) for key in (*Settings.__struct_fields__, POLICY_FILE)}
        given = {key: value for key, value in flags.items() if value not in (None, [])}
        if config is None:
            setup = _from_flags(given, baseline, input_format)
        else:
            click.get_current_context().with_resource(using(BESIDE_CONFIG))
            given |= {"baseline": baseline} if baseline else {}
            setup = _from_config(config, given, input_format)
        setup = replace(setup, file_labels={**setup.file_labels, **labels}, limits=limits)
        setup = replace(setup, files=options.pop("files"), as_of=options.pop("as_of"))
        return command(setup=setup, **options)

    return together(_OPTIONS, source_options, limit_options, input_options)(with_setup)


def require_a_target(setup: Setup) -> None:
    """Or a gate that was given no target would pass in silence."""
    if not any(monitor.settings.target for monitor in setup.monitors):
        raise click.UsageError(
            "--fail-on needs a target here: give --target or [[monitor.target]]."
        )


def _from_flags(
    given: dict[str, Any], baseline: Path | Query | None, input_format: InputFormat
) -> Setup:
    given = with_policy_files(given, Path())
    if "threshold" not in given:
        raise click.UsageError("Give --threshold, or --config.")
    try:
        settings = convert(given, Settings, "", Path())
    except CfstreamError as error:
        raise click.UsageError(str(error)) from None
    monitor = MonitorConfig(settings, baseline, input_format, PlanSettings())
    return Setup([monitor], input_format, None)


def _from_config(path: Path, given: dict[str, Any], input_format: InputFormat) -> Setup:
    name = given.pop("name", None)
    if given:
        key = next(iter(given))
        raise click.UsageError(f"{flag(key)} cannot be combined with --config: set {key} there.")
    config = load_config(path)
    monitors = [
        replace(monitor, baseline_input=monitor.baseline_input.merged(input_format))
        for monitor in config.monitors
        if name in (None, monitor.settings.name)
    ]
    if not monitors:
        raise CfstreamError(f'{path} has no monitor named "{name}"')
    labels = {
        source.path.resolve(): int(source.input.file_label)
        for source in config.sources
        if isinstance(source, FileSourceSettings) and source.input.file_label is not None
    }
    return Setup(monitors, config.input.merged(input_format), config, labels)
