"""The Kafka tables of the config."""

import re
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

import msgspec

from cfstream.errors import CfstreamError
from cfstream.stream.secrets import read_secret
from cfstream.stream.source import SourceSettings
from cfstream.times import parse_duration

_TOPIC_NAME = re.compile(r"(?!\.\.?$)[A-Za-z0-9._-]{1,249}")
_SERVER = re.compile(r"(?P<host>[\w.-]+|\[[0-9A-Fa-f:.]+\])(:(?P<port>[0-9]{1,5}))?")
_DEFAULT_PORT = 9092


class _Table(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class _WithPassword(_Table, frozen=True, kw_only=True):
    """The config says where a password is, and never holds it."""

    password_env: str | None = None
    password_file: Path | None = None

    def __post_init__(self) -> None:
        if self.password_env is not None and self.password_file is not None:
            raise CfstreamError("give password_env or password_file, not both")

    @property
    def has_password(self) -> bool:
        return self.password_env is not None or self.password_file is not None

    def password(self) -> str | None:
        return read_secret("password", self.password_env, self.password_file, keep_spaces=True)


class TlsSettings(_WithPassword, frozen=True, kw_only=True):
    """An empty table trusts the system's authorities. The password is the key's."""

    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.cert_file is None) != (self.key_file is None):
            raise CfstreamError("cert_file and key_file go together")


class SaslSettings(_WithPassword, frozen=True, kw_only=True):
    """With OAUTHBEARER the password is the client's secret, or without `token_url` the token."""

    mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"]
    username: str = ""
    token_url: str | None = None
    scope: str | None = None
    extensions: dict[str, str] = msgspec.field(default_factory=dict)

    def __post_init__(self) -> None:
        super().__post_init__()
        is_oauth = self.mechanism == "OAUTHBEARER"
        if not self.has_password:
            raise CfstreamError("sasl needs password_env or password_file")
        if not self.username and (self.token_url is not None or not is_oauth):
            raise CfstreamError("sasl needs a username")
        if not is_oauth and (self.token_url is not None or self.extensions):
            raise CfstreamError('token_url and extensions need mechanism = "OAUTHBEARER"')
        if self.token_url is not None:
            _check_url("token_url", self.token_url, "https://host/oauth2/token")
        elif self.scope is not None:
            raise CfstreamError("scope needs token_url")


class RegistrySettings(_WithPassword, frozen=True, kw_only=True):
    url: str
    username: str | None = None
    tls: TlsSettings | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_url("the schema registry's url", self.url, "https://host:8081")
        if (self.username is not None) != self.has_password:
            raise CfstreamError("username and a password (password_env, password_file) go together")


class Brokers(_Table, frozen=True, kw_only=True):
    """How to reach a Kafka cluster."""

    bootstrap_servers: str | tuple[str, ...]
    tls: TlsSettings | None = None
    sasl: SaslSettings | None = None

    def __post_init__(self) -> None:
        self.addresses()

    def addresses(self) -> list[tuple[str, int]]:
        given = self.bootstrap_servers
        servers = given.split(",") if isinstance(given, str) else given
        if not servers:
            raise CfstreamError("bootstrap_servers is empty")
        return [_address(server.strip()) for server in servers]

    @property
    def servers(self) -> str:
        return ",".join(f"{host}:{port}" for host, port in self.addresses())

    @property
    def protocol(self) -> str:
        return ("SASL_" if self.sasl else "") + ("SSL" if self.tls else "PLAINTEXT")


class SkippedOffsets(_Table, frozen=True, kw_only=True):
    """Offsets that the operator gives up, from `first` to `last`, both included."""

    topic: str
    partition: int
    first: int
    last: int

    def __post_init__(self) -> None:
        if self.partition < 0 or not 0 <= self.first <= self.last:
            raise CfstreamError("skip needs a partition of 0 or more, and 0 <= first <= last")


class KafkaSourceSettings(SourceSettings, tag="kafka", frozen=True, kw_only=True):
    bootstrap_servers: str | tuple[str, ...]
    topics: tuple[str, ...]
    group_id: str
    client: Literal["kafka-python", "confluent-kafka"] = "kafka-python"
    tls: TlsSettings | None = None
    sasl: SaslSettings | None = None
    schema_registry: RegistrySettings | None = None
    skip: tuple[SkippedOffsets, ...] = ()
    scale_out: bool = False
    session_timeout: str = "30s"
    """With `scale_out`, how long a silent worker keeps its partitions."""

    def __post_init__(self) -> None:
        self.brokers.addresses()
        if not self.topics:
            raise CfstreamError("topics is empty")
        for topic in self.topics:
            _check_topic(topic)
            if self.topics.count(topic) > 1:
                raise CfstreamError(f'topics lists "{topic}" twice')
        for skipped in self.skip:
            if skipped.topic not in self.topics:
                raise CfstreamError(f'skip names "{skipped.topic}", which is not among the topics')
        if not self.group_id:
            raise CfstreamError("group_id is empty")
        if self.scale_out and not _TOPIC_NAME.fullmatch(self.summary_topic):
            raise CfstreamError(
                "with scale_out, group_id starts the names of topics, so it may hold "
                "only letters, digits, dots, dashes and underscores"
            )
        if not 1 <= parse_duration(self.session_timeout) <= 300:
            raise CfstreamError("session_timeout must lie between 1s and 300s")

    @property
    def brokers(self) -> Brokers:
        return Brokers(bootstrap_servers=self.bootstrap_servers, tls=self.tls, sasl=self.sasl)

    @property
    def state_topic(self) -> str:
        return f"{self.group_id}.cases"

    @property
    def summary_topic(self) -> str:
        return f"{self.group_id}.summaries"


class KafkaSinkSettings(Brokers, frozen=True, kw_only=True):
    """The [kafka_output] table."""

    snapshot_topic: str | None = None
    alert_topic: str | None = None
    cohort_topic: str | None = None
    snapshot_every: str = "60s"

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.topics:
            raise CfstreamError("give at least one of snapshot_topic, alert_topic and cohort_topic")
        for topic in self.topics:
            _check_topic(topic)
        parse_duration(self.snapshot_every)

    @property
    def topics(self) -> list[str]:
        topics = self.snapshot_topic, self.alert_topic, self.cohort_topic
        return [topic for topic in topics if topic is not None]


def _check_url(name: str, url: str, example: str) -> None:
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise CfstreamError(f"{name} must be like {example}")
    if "@" in parts.netloc:
        raise CfstreamError(
            f"{name} must not hold a password: give username, and password_env or password_file"
        )


def _address(server: str) -> tuple[str, int]:
    match = _SERVER.fullmatch(server)
    port = int(match["port"] or _DEFAULT_PORT) if match else 0
    if not match or not 0 < port < 65536:
        shown = server.rpartition("@")[2]
        raise CfstreamError(f'bootstrap_servers: "{shown}" is not a plain host:port')
    return match["host"], port


def _check_topic(topic: str) -> None:
    if not _TOPIC_NAME.fullmatch(topic):
        raise CfstreamError(
            f'"{topic}" is not a topic name: use letters, digits, dots, dashes and underscores'
        )
