"""The whole config, checked and typed."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Final, TypeVar

import msgspec

from cfstream.config.addressed import delivered
from cfstream.config.document import read_document
from cfstream.config.policy_file import POLICY_FILE, with_policy_files
from cfstream.config.tables import (
    HttpSourceSettings,
    ServerSettings,
    StateSettings,
    WebhookSettings,
)
from cfstream.convert import convert, not_a_choice, quoted, unknown_key
from cfstream.errors import CfstreamError
from cfstream.errors import placed as placed
from cfstream.monitor.engine import MonitorSpec
from cfstream.monitor.setup.settings import Settings
from cfstream.planning.settings import PlanSettings
from cfstream.stream.baseline import read_baseline
from cfstream.stream.follow import FileSourceSettings
from cfstream.stream.formats import UNDECIDED, InputFormat
from cfstream.stream.kafka.settings import KafkaSinkSettings, KafkaSourceSettings
from cfstream.stream.source import SourceSettings
from cfstream.stream.sql.query import Query, QuerySettings
from cfstream.stream.sql.settings import SqlSourceSettings
from cfstream.times import duration_of

_Table = TypeVar("_Table")

_TABLES: Final = ("monitor", "source", "input", "server", "state", "webhook", "kafka_output")
_SOURCE_KINDS: Final[dict[str, type[SourceSettings]]] = {
    "http": HttpSourceSettings,
    "file": FileSourceSettings,
    "kafka": KafkaSourceSettings,
    "sql": SqlSourceSettings,
}


class _BesideSettings(msgspec.Struct, frozen=True):
    """The keys of a [[monitor]] table that the monitor itself never sees."""

    baseline: Path | None = None
    baseline_sql: QuerySettings | None = None
    baseline_input: InputFormat = msgspec.field(default_factory=InputFormat)
    plan: PlanSettings = msgspec.field(default_factory=PlanSettings)


@dataclass(frozen=True, slots=True)
class MonitorConfig:
    settings: Settings
    baseline: Path | Query | None
    baseline_input: InputFormat
    """Already merged with the top-level [input]."""
    plan: PlanSettings

    def spec(self) -> MonitorSpec:
        """Reads the baseline."""
        if self.baseline is None:
            return MonitorSpec(self.settings, None)
        with placed(f"monitor {quoted(self.settings.name)}"):
            attributes = frozenset(self.settings.segment_fields)
            return MonitorSpec(
                self.settings, read_baseline(self.baseline, self.baseline_input, attributes)
            )


@dataclass(frozen=True, slots=True)
class Config:
    path: Path
    monitors: tuple[MonitorConfig, ...]
    sources: tuple[SourceSettings, ...]
    input: InputFormat
    server: ServerSettings
    state: StateSettings | None
    webhook: WebhookSettings | None
    kafka_output: KafkaSinkSettings | None

    @property
    def scales_out(self) -> bool:
        return any(isinstance(one, KafkaSourceSettings) and one.scale_out for one in self.sources)

    def specs(self) -> list[MonitorSpec]:
        """Reads the baselines."""
        return [monitor.spec() for monitor in self.monitors]


def load_config(path: Path | str) -> Config:
    """Read no file but the config itself. Raises CfstreamError at the first mistake."""
    path = Path(path)
    document = read_document(path)
    with placed(str(path)):
        return _Reader(path, document).config()


class _Reader:
    def __init__(self, path: Path, document: Mapping[str, Any]) -> None:
        self._path = path
        # Not resolved: a mounted config is often a link into a folder that comes and goes.
        self._folder = path.absolute().parent
        self._document = document

    def config(self) -> Config:
        self._check_top_level()
        if undecided := list(_undecided(self._document)):
            raise CfstreamError(f'still "{UNDECIDED}": {", ".join(undecided)}')
        input_format = self._table("input", InputFormat) or InputFormat()
        if input_format.file_label is not None:
            raise CfstreamError(
                "[input]: file_label belongs to one [[source]], as input.file_label"
            )
        written = list(self._repeated("monitor"))
        tables = delivered([table for _, table in written])
        monitors = [
            self._monitor(at, table) for (at, _), table in zip(written, tables, strict=True)
        ]
        if not monitors:
            raise CfstreamError("there is no [[monitor]] table; one with a threshold is needed")
        _check_unique("monitor", [monitor.settings.name for monitor in monitors])
        sources = [self._source(*placed_table) for placed_table in self._repeated("source")]
        return Config(
            path=self._path,
            monitors=tuple(monitors),
            sources=_named(sources),
            input=input_format,
            server=self._table("server", ServerSettings) or ServerSettings(),
            state=self._table("state", StateSettings),
            webhook=self._table("webhook", WebhookSettings),
            kafka_output=self._table("kafka_output", KafkaSinkSettings),
        )

    def _check_top_level(self) -> None:
        for key in self._document:
            if key in _TABLES:
                continue
            if key in (*Settings.__struct_encode_fields__, *_BesideSettings.__struct_fields__):
                raise CfstreamError(f"{key} belongs in a [[monitor]] table, not at the top level")
            raise CfstreamError(unknown_key(key, _TABLES))

    def _table(self, name: str, kind: type[_Table]) -> _Table | None:
        if name not in self._document:
            return None
        return convert(self._document[name], kind, f"[{name}]", self._folder)

    def _repeated(self, name: str) -> Iterator[tuple[str, dict[str, Any]]]:
        """Each table of an array, after the words that point to it."""
        tables = self._document.get(name, [])
        if not isinstance(tables, list) or not all(isinstance(one, dict) for one in tables):
            raise CfstreamError(f"write [[{name}]], with double brackets, above each {name}")
        for number, table in enumerate(tables, start=1):
            which = quoted(table["name"]) if "name" in table else f"number {number}"
            yield f"[[{name}]] {which}", table

    def _monitor(self, place: str, table: dict[str, Any]) -> MonitorConfig:
        for key in ("policy", "target"):
            if isinstance(table.get(key), dict):
                raise CfstreamError(f"{place}: write [[monitor.{key}]], with double brackets")
        with placed(place):
            table = with_policy_files(table, self._folder)
        other_keys = _BesideSettings.__struct_fields__
        own = {key: value for key, value in table.items() if key not in other_keys}
        other = {key: value for key, value in table.items() if key in other_keys}
        settings = convert(own, Settings, place, self._folder, also=(*other_keys, POLICY_FILE))
        other["baseline_input"] = self._over_input(other.get("baseline_input", {}))
        beside = convert(other, _BesideSettings, place, self._folder)
        if beside.baseline and beside.baseline_sql:
            raise CfstreamError(f"{place}: give baseline or baseline_sql, not both")
        query = beside.baseline_sql and Query("query", beside.baseline_sql, self._folder)
        return MonitorConfig(settings, query or beside.baseline, beside.baseline_input, beside.plan)

    def _source(self, place: str, table: dict[str, Any]) -> SourceSettings:
        kind = table.get("kind")
        if kind is None:
            raise CfstreamError(f'{place}: kind is required: "http", "file", "kafka" or "sql"')
        if not isinstance(kind, str) or kind not in _SOURCE_KINDS:
            raise CfstreamError(f"{place}: {not_a_choice('kind', kind, _SOURCE_KINDS)}")
        table = table | {"input": self._over_input(table.get("input", {}))}
        table = {"folder": "."} | table if kind == "sql" else table
        source = convert(table, _SOURCE_KINDS[kind], place, self._folder)
        with placed(place):
            duration_of("idle_after", source.idle_after)
            if "/" in source.name or not source.name.isprintable():
                raise CfstreamError("name must not hold a slash or a control character")
        return source

    def _over_input(self, override: object) -> object:
        """Merged as tables, so that an override can also set a key back to its default."""
        if not isinstance(override, dict):
            return override
        base = self._document.get("input", {})
        merged = base | override
        if isinstance(override.get("fields"), dict):
            merged["fields"] = base.get("fields", {}) | override["fields"]
        return merged


def _undecided(value: object, key: str = "") -> Iterator[str]:
    """The keys at which `init` left a question."""
    if isinstance(value, Mapping):
        for name, item in value.items():
            if name == UNDECIDED:
                yield key
            else:
                yield from _undecided(item, f"{key}.{name}" if key else name)
    elif isinstance(value, list):
        for item in value:
            yield from _undecided(item, key)
    elif value == UNDECIDED:
        yield key


def _named(sources: Sequence[SourceSettings]) -> tuple[SourceSettings, ...]:
    """A position is saved under its source's name, so a default must not depend on order."""
    if sum(isinstance(source, HttpSourceSettings) for source in sources) > 1:
        raise CfstreamError('only one [[source]] can have kind = "http"')
    named = [
        source if source.name else msgspec.structs.replace(source, name=_default_name(source))
        for source in sources
    ]
    _check_unique("source", [source.name for source in named])
    return tuple(named)


def _default_name(source: SourceSettings) -> str:
    if isinstance(source, FileSourceSettings):
        return f"file-{source.path.name}"
    return str(source.__struct_config__.tag)


def _check_unique(table: str, names: Sequence[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise CfstreamError(
                f"two [[{table}]] tables are named {quoted(name)}: give each a name of its own"
            )
