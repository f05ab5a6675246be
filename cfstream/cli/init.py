"""`cfstream init`: write a commented config from sample files."""

import shlex
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from cfstream.cli.flags import PATH
from cfstream.cli.guessing.config_text import config_text, toml_key, toml_value
from cfstream.cli.guessing.draft import draft
from cfstream.cli.guessing.findings import Findings
from cfstream.cli.guessing.sample import SAMPLE_ROWS, read_sample
from cfstream.cli.input_options import NUMBER, input_options
from cfstream.cli.inputs import source_options, take_sources, with_file_label
from cfstream.cli.outputs import is_among
from cfstream.cli.progress import reading
from cfstream.config import load_config
from cfstream.errors import CfstreamError
from cfstream.monitor.setup.settings import Settings
from cfstream.stream.files import read_events
from cfstream.stream.formats import UNDECIDED, InputFormat
from cfstream.stream.sql.database import has_password
from cfstream.stream.sql.query import URL_VARIABLE, Query

_EVENTS_TRIED = 10 * SAMPLE_ROWS


@click.command("init")
@click.argument("files", nargs=-1, type=PATH, metavar="SAMPLE...")
@click.option("--baseline", type=PATH, help="A fully labelled random sample, if you have one.")
@click.option("--name", help="The monitor's name.")
@click.option("--threshold", type=NUMBER, help="The cut-off.")
@click.option("--accept", type=click.Choice(["above", "below"]), help="Which side is accepted.")
@click.option("--target-eta", type=NUMBER, help="The error bound that you need.")
@click.option("--epsilon", type=NUMBER, help="The chance that a declined case is let through.")
@click.option("--explore-limit", type=NUMBER, help="The score that exploration reaches to.")
@click.option("--maturity", help="How long an outcome takes, such as 90d.")
@click.option("--missing-label", type=click.IntRange(0, 1), help="What silence means.")
@click.option(
    "--segment-by",
    multiple=True,
    callback=lambda _context, _option, given: given[0] if len(given) == 1 else list(given) or None,
    help="A field whose values are also monitored separately. Repeat for more.",
)
@click.option("--gain", type=NUMBER, help="What a good case earns, for each unit of amount.")
@click.option("--loss", type=NUMBER, help="What a bad case costs.")
@source_options
@input_options
@click.option(
    "-o", "--output", type=PATH, default="cfstream.toml", show_default=True, help="The config."
)
@click.option("--force", is_flag=True, help="Replace the config if it exists.")
def command(input_format: InputFormat, output: Path, force: bool, **flags: Any) -> None:
    """Write a commented config from sample files of decisions and outcomes.

    It says what it worked out, and why. What the samples leave in doubt is marked "TO DECIDE",
    and the exit status is then 1: answer in the file, or run it again with the flags it names.
    """
    labels = take_sources(flags)
    files = [each if isinstance(each, Query) else Path(each) for each in flags.pop("files")]
    settings = {key: value for key, value in flags.items() if value is not None}
    inputs = [*files, *filter(None, [settings.get("baseline")])]
    if not inputs:
        raise click.UsageError("give at least one sample file, --query or --baseline")
    _check_paths(inputs, output, force)
    formats = {file: with_file_label(input_format, file, labels) for file in files}
    with reading():
        samples = [
            replace(read_sample(file, own), label=own.file_label) for file, own in formats.items()
        ]
        given = settings.get("baseline")
        baseline = read_sample(given, input_format) if given else None

    findings = draft(samples, baseline, input_format, settings)
    if findings.is_complete:
        values = {key: one.value for key, one in findings.monitor.items() if key != "baseline"}
        Settings(**values)  # Refuses a bad flag before anything is written.
    output.write_text(config_text(findings, samples, output.parent), encoding="utf-8")
    _tell(findings, output.parent)
    if not findings.is_complete:
        raise CfstreamError(
            f'{output} is written but unfinished. Replace each "{UNDECIDED}" in it, or run init '
            "again with --force and the flags named above."
        )
    with reading():
        _try_out(output, files, labels, given)
    click.echo(f"Wrote {output}. Check the guesses above, and then:")
    queries = [each for each in inputs if isinstance(each, Query)]
    is_secret = any(has_password(query.url()) for query in queries)
    step: list[object] = ["replay" if files else "check", "--config", output]
    for file in files:
        step += ["--query", file.text] if isinstance(file, Query) else [file]
    if "--query" in step and not is_secret:
        step += ["--sql", queries[0].url()]
    if is_secret:
        click.echo(
            f"  export {URL_VARIABLE}=URL  # It holds a password, so it is not written down."
        )
    click.echo("  cfstream " + shlex.join(map(str, step)))


def _check_paths(inputs: Sequence[Path | Query], output: Path, force: bool) -> None:
    if any(str(path) == "-" for path in (*inputs, output)):
        raise click.UsageError("init reads and writes files, not standard input or output")
    if output.exists():
        if is_among(output, inputs):
            raise click.UsageError(f"--output {output} is one of the samples")
        if not force:
            raise CfstreamError(f"{output} exists; replace it with --force, or choose an --output")


def _tell(findings: Findings, folder: Path) -> None:
    for heading, asked in (("Worked out from the samples:", False), ("For you to decide:", True)):
        entries = [
            (title, key, finding)
            for title, table in findings.tables().items()
            for key, finding in table.items()
            if finding.reason and finding.is_question == asked
        ]
        if entries:
            click.secho(heading, bold=True, err=True)
        for title, key, finding in entries:
            click.echo(f"  {title} {toml_key(key)} = {toml_value(finding.value, folder)}", err=True)
            click.echo(_wrapped(finding.reason, "      "), err=True)
    for key, proposal in findings.proposals.items():
        text = f"Proposed, as a comment: {key} = {toml_value(proposal.value, folder)}."
        click.echo(_wrapped(f"{text} {proposal.reason}", ""), err=True)
    for note in findings.notes:
        click.echo(_wrapped(f"Note: {note}", ""), err=True)


def _try_out(
    output: Path,
    files: Sequence[Path | Query],
    labels: Mapping[Path, int],
    baseline: Path | Query | None,
) -> None:
    """Read the baseline and the samples just as `replay` will."""
    config = load_config(output)
    (monitor,) = config.monitors
    (replace(monitor, baseline=baseline) if isinstance(baseline, Query) else monitor).spec()
    for path in files:
        taken, rejected, first = 0, 0, ""
        for batch in read_events(path, with_file_label(config.input, path, labels)):
            taken, rejected = taken + len(batch), rejected + len(batch.rejections)
            first = first or str(next(iter(batch.rejections), ""))
            if taken + rejected >= _EVENTS_TRIED:
                break
        if not taken:
            raise CfstreamError(f"with {output} as written, {path} has no usable event. {first}")
        click.echo(f"{path}: {taken:,} events read, {rejected:,} rejected", err=True)
        if rejected:
            click.echo(f"  The first is {first}", err=True)


def _wrapped(text: str, indent: str) -> str:
    return textwrap.fill(
        text, 100, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False
    )
