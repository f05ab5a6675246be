"""Every name that a program may rely on is listed in surface.txt, which only ever gains lines."""

import importlib
import inspect
import re
from pathlib import Path

import click
from msgspec import inspect as types

from cfstream import Snapshot
from cfstream.cli import main
from cfstream.config import load, tables
from cfstream.monitor.settings import Settings
from cfstream.planning import Plan
from cfstream.stream.formats import InputFormat
from cfstream.stream.kafka.settings import KafkaSinkSettings

LISTED = Path(__file__).with_name("surface.txt")
DOCS = Path(__file__).parents[2] / "docs"
RECORDS = [
    ("snapshot", Snapshot),
    ("plan", Plan),
    ("config monitor", Settings),
    ("config monitor", load._BesideSettings),
    ("config input", InputFormat),
    ("config server", tables.ServerSettings),
    ("config state", tables.StateSettings),
    ("config webhook", tables.WebhookSettings),
    ("config kafka_output", KafkaSinkSettings),
    *((f"config source[{kind}]", table) for kind, table in load._SOURCE_KINDS.items()),
]


def fields(kind, path, seen):
    """A kind of record is spelled out where it first occurs."""
    if isinstance(kind, types.StructType) and kind.cls not in seen:
        seen.add(kind.cls)
        yield f"{path}: {' '.join(field.encode_name for field in kind.fields)}"
        for field in kind.fields:
            yield from fields(field.type, f"{path}.{field.encode_name}", seen)
    inner = [getattr(kind, name, None) for name in ("item_type", "value_type")]
    for each in filter(None, [*inner, *getattr(kind, "types", ())]):
        yield from fields(each, path, seen)


def python_names():
    for name in ("cfstream", "cfstream.bounds", "cfstream.planning", "cfstream.river"):
        module = importlib.import_module(name)
        yield f"{name}: {' '.join(module.__all__)}"
        for public in module.__all__:
            thing = getattr(module, public)
            members = vars(thing).items() if inspect.isclass(thing) else [("", thing)]
            for member, value in members:
                if inspect.isfunction(value) and (member == "__init__" or member[:1] != "_"):
                    arguments = [a for a in inspect.signature(value).parameters if a != "self"]
                    yield f"{name}.{public}.{member}".rstrip(".") + f": () {' '.join(arguments)}"


def surface():
    yield from python_names()
    context, seen = click.Context(main), set()
    for name in main.list_commands(context):
        options = [o for p in main.get_command(context, name).params for o in p.opts if "-" in o]
        yield f"cfstream {name}: {' '.join(options)}"
    for path, record in RECORDS:
        yield from fields(types.type_info(record), path, seen)
    # Another test holds this page to the metrics that exist.
    for name in re.findall(r"^\| `(cfstream_\w+)`", (DOCS / "metrics.md").read_text("utf-8"), re.M):
        yield f"metric: {name}"


def names(lines):
    pairs = (line.partition(": ") for line in lines)
    return {f"{owner}: {name}" for owner, _, listed in pairs for name in listed.split()}


def test_nothing_is_removed_and_nothing_is_added_by_accident():
    listed, present = names(LISTED.read_text("utf-8").splitlines()), names(surface())
    assert sorted(listed - present) == [], "programs rely on these"
    assert sorted(present - listed) == [], "if these are meant to be public, list them"
