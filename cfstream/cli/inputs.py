"""The flags that name inputs other than files, and that say which of their cases to take."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Final, TypeAlias

import click
from msgspec.structs import replace

from cfstream.cli.flags import parsed, together
from cfstream.monitor.setup.calendar import Calendar, Span
from cfstream.stream.formats import InputFormat
from cfstream.stream.sql.query import URL_VARIABLE, Query, QuerySettings

Inputs: TypeAlias = Sequence[str | Query]
Limits: TypeAlias = tuple[str | None, str | None]
"""--from and --to."""

NO_LIMITS: Final[Limits] = (None, None)


def _period(text: str) -> str:
    Span.of(Calendar("day"), text, None)
    return text


def _file_labels(given: Sequence[str]) -> dict[Path, int]:
    pairs = [text.rpartition("=")[::2] for text in given]
    if any(not file or label not in ("0", "1") for file, label in pairs):
        raise click.BadParameter("write it like chargebacks.csv=1, with 0 or 1 after the =")
    return {Path(file): int(label) for file, label in pairs}


limit_options: Final = together(
    click.option(
        "--from",
        "first",
        metavar="PERIOD",
        callback=parsed(_period),
        help="Take cases decided from this period on, such as 2026-03 or 2026-Q1, or this time.",
    ),
    click.option(
        "--to",
        "last",
        metavar="PERIOD",
        callback=parsed(_period),
        help="The last period, which is included, or the time to stop before.",
    ),
)
source_options: Final = together(
    click.option(
        "--sql",
        metavar="URL",
        envvar=URL_VARIABLE,
        show_envvar=True,
        help="The database for --query, as postgresql://USER@HOST/NAME or sqlite:///FILE.",
    ),
    click.option(
        "--query",
        multiple=True,
        metavar="TEXT",
        help="A SELECT of decisions, outcomes or both, read as a file is. Repeat for more.",
    ),
    click.option("--baseline-query", metavar="TEXT", help="A SELECT in place of --baseline."),
    click.option(
        "--file-label",
        multiple=True,
        metavar="FILE=LABEL",
        callback=parsed(_file_labels),
        help="A list of ids that all have this label, such as chargebacks.csv=1.",
    ),
)


def take_sources(options: dict[str, Any]) -> dict[Path, int]:
    """Fold `source_options` into the options "files" and "baseline". Returns the files' labels."""
    url, texts, baseline, labels = map(
        options.pop, ("sql", "query", "baseline_query", "file_label")
    )
    if (texts or baseline is not None) and not url:
        raise click.UsageError("A query needs --sql URL, to say where the database is.")
    source = click.get_current_context().get_parameter_source("sql")
    if not texts and baseline is None and source == click.core.ParameterSource.COMMANDLINE:
        raise click.UsageError("--sql needs --query TEXT or --baseline-query TEXT.")
    if baseline is not None:
        if options["baseline"]:
            raise click.UsageError("Give --baseline or --baseline-query, not both.")
        options["baseline"] = Query("query", QuerySettings(url=url, query=baseline))
    given = {Path(file).resolve() for file in options["files"]}
    options["files"] = (
        *options["files"],
        *(str(file) for file in labels if file.resolve() not in given),
        *(
            Query(f"query {number}", QuerySettings(url=url, query=text))
            for number, text in enumerate(texts, 1)
        ),
    )
    return {file.resolve(): label for file, label in labels.items()}


def with_file_label(
    input_format: InputFormat, file: str | Path | Query, labels: Mapping[Path, int]
) -> InputFormat:
    label = None if isinstance(file, Query) else labels.get(Path(file).resolve())
    return input_format if label is None else replace(input_format, file_label=label)


def in_words(limits: Limits) -> str:
    return " ".join(f"{word} {at}" for word, at in zip(("from", "to"), limits, strict=True) if at)
