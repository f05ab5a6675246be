"""Every name that a program may rely on is listed in surface.txt, which only ever gains names.

A line is `owner: name name`, and an owner may have several lines. An argument is `2:name` if it
can be given second, and ends in `=default` if it has one. The names are read from the code.
"""

import dataclasses
import importlib
import inspect
import json
import re
from pathlib import Path

import click
from click.testing import CliRunner
from msgspec import inspect as types
from prometheus_client.parser import text_string_to_metric_families

from cfstream import CohortReport, Monitor, Snapshot
from cfstream.cli import main
from cfstream.config import load, tables
from cfstream.daemon.http.routes import Routes
from cfstream.daemon.runtime.health import Health
from cfstream.monitor.cohorts.targets.standing import CohortResult, Standing
from cfstream.monitor.setup.settings import Settings
from cfstream.monitor.setup.target import Target
from cfstream.planning import Plan
from cfstream.planning.cohorts.results import CohortPlan
from cfstream.publish.metrics import CohortCollector, render_metrics
from cfstream.publish.webhook import Message
from cfstream.simulation.runs import Simulation
from cfstream.stream.formats import InputFormat
from cfstream.stream.kafka.settings import KafkaSinkSettings
from tests.support import snapshots

LISTED = Path(__file__).with_name("surface.txt")
DEPLOY = Path(__file__).parents[2] / "deploy"
MODULES = ["cfstream", "cfstream.bounds", "cfstream.planning", "cfstream.river"]
RECORDS = [
    ("snapshot", Snapshot),
    ("config monitor", Settings),
    ("config monitor", load._BesideSettings),
    ("config input", InputFormat),
    ("config server", tables.ServerSettings),
    ("config state", tables.StateSettings),
    ("config webhook", tables.WebhookSettings),
    ("config kafka_output", KafkaSinkSettings),
    *((f"config source[{kind}]", table) for kind, table in load._SOURCE_KINDS.items()),
    ("webhook", Message),
    ("cohorts", CohortReport),
    ("simulation", Simulation),
    ("plan", Plan),
    ("cohort plan", CohortPlan),
]


def fields(kind, path, seen):
    """A kind of record is spelled out where it first occurs."""
    if isinstance(kind, types.StructType) and kind.cls not in seen:
        seen.add(kind.cls)
        yield path, [field.encode_name for field in kind.fields]
        for field in kind.fields:
            yield from fields(field.type, f"{path}.{field.encode_name}", seen)
    if isinstance(kind, types.LiteralType):
        yield f"{path} is", [str(value).replace(" ", "_") for value in kind.values]
    inner = [getattr(kind, name, None) for name in ("item_type", "value_type")]
    for each in filter(None, [*inner, *getattr(kind, "types", ())]):
        yield from fields(each, path, seen)


def arguments(function):
    parameters = inspect.signature(function).parameters.values()
    yield "()"
    for place, one in enumerate((one for one in parameters if one.name != "self"), 1):
        if one.kind in (one.VAR_POSITIONAL, one.VAR_KEYWORD):
            yield "*" if one.kind == one.VAR_POSITIONAL else "**"
            continue
        position = "" if one.kind == one.KEYWORD_ONLY else f"{place}:"
        name = "_" if one.kind == one.POSITIONAL_ONLY else one.name
        default = "" if one.default is one.empty else f"={one.default!r}".replace(" ", "")
        yield position + name + default


def members(kind, path):
    ours = [base for base in kind.__mro__ if base.__module__.startswith("cfstream")]
    declared = {name for base in ours for name in (*vars(base), *inspect.get_annotations(base))}
    public = sorted(name for name in declared if name[0] != "_")
    yield path, public
    if not issubclass(kind, dict | Exception):
        yield f"{path}.__init__", arguments(kind)
    for name in public:
        if inspect.isfunction(value := getattr(kind, name, None)) or inspect.ismethod(value):
            yield f"{path}.{name}", arguments(value)


def python_names():
    for name in MODULES:
        module = importlib.import_module(name)
        yield name, module.__all__
        for public in module.__all__:
            thing = getattr(module, public)
            if inspect.isclass(thing):
                yield from members(thing, f"{name}.{public}")
            elif callable(thing):
                yield f"{name}.{public}", arguments(thing)


def commands():
    context = click.Context(main)
    for name in main.list_commands(context):
        parameters = main.get_command(context, name).params
        yield f"cfstream {name}", [flag for one in parameters for flag in one.opts if "-" in flag]
        given = [one.name for one in parameters if isinstance(one, click.Argument)]
        yield f"cfstream {name}", [f"{place}:argument" for place, _ in enumerate(given, 1)]
    # This command's JSON has no record type.
    printed = CliRunner().invoke(main, "bound --n 50 --m 24 --k2 100 --delta 0.05 --json")
    assert printed.exit_code == 0, printed.output
    yield from keys(json.loads(printed.stdout), "bound")


def keys(value, path):
    if isinstance(value, dict):
        yield path, list(value)
        for key, item in value.items():
            yield from keys(item, f"{path}.{key}")


def routes():
    unwired = Routes(**dict.fromkeys(inspect.signature(Routes).parameters))
    for route in unwired.application().router.routes():
        yield f"route {route.resource.canonical}", [route.method]


def a_cohort(**settings):
    monitor = Monitor(threshold=0.5, challenger_threshold=0.5, segment_by="shop", **settings)
    monitor.update(score=0.9, label=1, time="2024-03-04", amount=1, challenger=0.9, shop="a")
    return monitor.cohorts().monitors[0].cohorts[0]


def figures():
    """Their names are keys, which no record type lists."""
    cohort = a_cohort()
    yield "cohort figures", list(cohort.figures)
    yield "cohort gaps", list(cohort.segments[0].gaps)


def metrics():
    """Each metric that /metrics can serve, with its type and its labels."""
    unset = [
        field.name
        for field in dataclasses.fields(Health)
        if field.type in (float | None, int | None)
    ]
    health = Health(**dict.fromkeys(unset, 1), failed_notifications={"webhook": 1})
    target = Target(figure="bad_rate", at_most=0.1)
    cohort = a_cohort(target=[target])
    standing = Standing(target, {"met": CohortResult(cohort.name, 0, cohort.targets[0])}, False)
    cohorts = CohortCollector({"loans": {"open": cohort}}, {"loans": [standing]})
    text = render_metrics(snapshots.everything(), cohorts, health).decode()
    for family in text_string_to_metric_families(text):
        if not family.name.startswith("process_"):
            labels = sorted({label for sample in family.samples for label in sample.labels})
            yield f"metric {family.samples[0].name}", [f"({family.type})", *labels]


def alerts():
    """tests/deploy/test_rules.py holds that each alert of the source has a rule of its name."""
    for rules in DEPLOY.glob("prometheus/*.y*ml"):
        for name in re.findall(r"^\s*- alert: (\w+)", rules.read_text("utf-8"), re.M):
            yield "alert", [name]


def surface():
    yield from python_names()
    yield from commands()
    seen = set()
    for path, record in RECORDS:
        yield from fields(types.type_info(record), path, seen)
    yield from figures()
    yield from routes()
    yield from alerts()
    yield from metrics()


def lines(pairs):
    by_owner = {}
    for owner, name in pairs:
        by_owner.setdefault(owner, []).append(name)
    return "".join(f"{owner}: {' '.join(names)}\n" for owner, names in by_owner.items())


def test_nothing_is_removed_and_nothing_is_added_by_accident():
    rows = (line.partition(": ") for line in LISTED.read_text("utf-8").splitlines())
    listed = dict.fromkeys((owner, name) for owner, _, names in rows for name in names.split())
    present = dict.fromkeys((owner, name) for owner, names in surface() for name in names)
    gone = lines(pair for pair in listed if pair not in present)
    assert not gone, f"Programs rely on these, which are gone or changed:\n{gone}"
    new = lines(pair for pair in present if pair not in listed)
    assert not new, f"If these are meant to be public, add them to surface.txt:\n{new}"
