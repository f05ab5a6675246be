"""Findings as a commented TOML config."""

import json
import os
import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from cfstream.cli.guessing.findings import Finding, Findings
from cfstream.cli.guessing.sample import FileSample
from cfstream.stream.formats import UNDECIDED
from cfstream.stream.sql.database import has_password, seen_from
from cfstream.stream.sql.query import URL_VARIABLE, Query

# Each key's meaning, and an example for where it is not set.
_MONITOR: dict[str, tuple[str, Any]] = {
    "name": ("Names this monitor in reports, metrics and alerts.", "loans"),
    "threshold": ("The cut-off. The classifier predicts label 1 at or above it.", 0.5),
    "accept": ('"above" accepts scores at or above the threshold; "below" the rest.', "above"),
    "baseline": (
        "A fully labelled random sample of all arrivals, which the model was not trained on.",
        "baseline.csv",
    ),
    "target_eta": ("The error bound that you need. Without one there is no status.", 0.08),
    "epsilon": ("The chance that a case on the declined side is let through at random.", 0.05),
    "explore_limit": ("How far from the threshold that goes. Unset, it goes all the way.", None),
    "maturity": ("How long after a decision its outcome is due. Younger cases wait.", "90d"),
    "retention": ("How long a case stays open for its outcome and its repeats.", None),
    "missing_label": ("The label of a mature, accepted case of which nothing is heard.", 0),
    "gain": ("What accepting a good case earns, for each unit of its amount.", 0.08),
    "loss": ("What accepting a bad case costs. With gain, it gives profit.", 0.6),
    "segment_by": ("A field whose values are also monitored separately.", "region"),
}
_TABLES = {
    "[monitor.baseline_input.labels]": "The baseline's words for the labels.",
    "[input]": "How the files spell their values.",
    "[input.fields]": "Your name for each field. Dots reach into nested objects.",
    "[input.labels]": "Your words for the labels.",
}


def config_text(findings: Findings, samples: Sequence[FileSample], folder: Path) -> str:
    """Paths are written as seen from `folder`."""
    lines = list(_comment("Written by `cfstream init`. Paths are relative to this file."))
    if not findings.is_complete:
        lines += _comment(f'It will not load until each "{UNDECIDED}" is replaced.')
    lines += ["", "[[monitor]]"]
    for key, (meaning, example) in _MONITOR.items():
        if key in findings.monitor:
            lines += [*_comment(meaning), *_entry(key, findings.monitor[key], folder), ""]
        elif proposal := findings.proposals.get(key):
            lines += _comment(f"{meaning} {proposal.reason}")
            lines += [f"# {key} = {toml_value(proposal.value, folder)}", ""]
        elif example is not None:
            lines += [*_comment(meaning), f"# {key} = {toml_value(example, folder)}", ""]
    for title, table in findings.tables().items():
        if table and title in _TABLES:
            lines += [*_comment(_TABLES[title]), title]
            lines += [line for key, one in table.items() for line in _entry(key, one, folder)]
            lines.append("")
    lines += _sources(samples, findings.source_decimals, folder)
    lines += ["[server]", 'listen = "127.0.0.1:9817"', ""]
    lines += [*_comment("Where the daemon keeps its counts."), "[state]", 'directory = "state"']
    return "\n".join(lines) + "\n"


def toml_value(value: Any, folder: Path) -> str:
    if isinstance(value, Path):
        value = Path(
            os.path.relpath(value.parent.resolve() / value.name, folder.resolve())
        ).as_posix()
    if isinstance(value, Query):
        return "{ " + ", ".join(_query_keys(value, folder)) + " }"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(toml_value(item, folder) for item in value) + "]"
    # TOML's strings are JSON's, but that it forbids more of the control characters.
    return "".join(
        letter if letter.isprintable() else f"\\U{ord(letter):08x}"
        for letter in json.dumps(value, ensure_ascii=False)
    )


def toml_key(key: str) -> str:
    return key if re.fullmatch(r"\w+", key) else f'"{key}"'


def _entry(key: str, finding: Finding, folder: Path) -> Iterator[str]:
    yield from _comment(finding.reason)
    key += "_sql" if isinstance(finding.value, Query) else ""
    yield f"{toml_key(key)} = {toml_value(finding.value, folder)}"


def _query_keys(query: Query, folder: Path) -> Iterator[str]:
    if has_password(query.url()):
        yield f'url_env = "{URL_VARIABLE}"'
    else:
        yield f"url = {toml_value(seen_from(query.url(), folder), folder)}"
    yield f"query = {toml_value(query.text, folder)}"


def _sql_source(query: Query, folder: Path) -> Iterator[str]:
    yield from _comment("To follow this query, name a column that is higher in each new row:")
    keys = ['kind = "sql"', f'name = "{query.name.replace(" ", "-")}"', *_query_keys(query, folder)]
    yield from (f"# {line}" for line in ("[[source]]", *keys, 'rising = "updated_at"'))
    yield ""


def _sources(
    samples: Sequence[FileSample], decimals: Mapping[str, str], folder: Path
) -> Iterator[str]:
    yield from _comment("What `cfstream run` reads. `cfstream replay` reads the files it is given.")
    names = [sample.path.name for sample in samples]
    for number, sample in enumerate(samples, 1):
        if isinstance(sample.path, Query):
            yield from _sql_source(sample.path, folder)
            continue
        yield from ("[[source]]", 'kind = "file"')
        if names.count(sample.path.name) > 1:
            yield f'name = "file-{number}"'
        yield f"path = {toml_value(sample.path, folder)}"
        if str(sample.path) in decimals and sample.is_csv:
            yield f'input.decimal = "{decimals[str(sample.path)]}"'
        if sample.label is not None:
            yield f"input.file_label = {sample.label}"
        if not sample.can_be_followed:
            yield "backfill = true  # Read once, and not followed as it grows."
        yield ""
    hidden = "# " if samples else ""
    yield from _comment("To take events by POST /api/v1/events:")
    yield from (f"{hidden}[[source]]", f'{hidden}kind = "http"', "")


def _comment(text: str) -> Iterator[str]:
    return (f"# {line}" for line in textwrap.wrap(text, 96, break_on_hyphens=False))
