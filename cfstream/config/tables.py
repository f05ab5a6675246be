"""The tables that set up the daemon itself."""

import ipaddress
import re
from pathlib import Path
from urllib.parse import urlsplit

import msgspec

from cfstream.convert import quoted
from cfstream.errors import CfstreamError
from cfstream.storage.id_key import IdKey
from cfstream.stream.secrets import read_secret
from cfstream.stream.source import SourceSettings
from cfstream.times import duration_of

_ADDRESS = re.compile(r"(?:(?P<host>[\w.-]+)|\[(?P<ipv6>[\w:.%]+)\]):(?P<port>[0-9]{1,5})")
_HOST = re.compile(r"[\w.-]+|\*", re.ASCII)
_VISIBLE_ASCII = re.compile(r"[!-~]+")


class _Table(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class _WithToken(_Table, frozen=True, kw_only=True):
    """The config says where a bearer token is, and never holds it."""

    token_env: str | None = None
    token_file: Path | None = None

    def __post_init__(self) -> None:
        if self.token_env is not None and self.token_file is not None:
            raise CfstreamError("give token_env or token_file, not both")

    def token(self) -> str | None:
        token = read_secret("token", self.token_env, self.token_file)
        if token is not None and not _VISIBLE_ASCII.fullmatch(token):
            raise CfstreamError("the token must be one word of ASCII letters, digits and signs")
        return token


class HttpSourceSettings(SourceSettings, tag="http", frozen=True, kw_only=True):
    pass


class ServerSettings(_WithToken, frozen=True, kw_only=True):
    listen: str = "127.0.0.1:9817"
    tls_certificate: Path | None = None
    tls_key: Path | None = None
    """Not needed where the certificate's file holds the key too."""
    allowed_hosts: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        self.address()
        if self.tls_key is not None and self.tls_certificate is None:
            raise CfstreamError("tls_key needs tls_certificate")
        for host in self.allowed_hosts:
            if not _HOST.fullmatch(host):
                raise CfstreamError(
                    'allowed_hosts takes names without a scheme or a port, such as "cfstream.'
                    f'example.com", or "*" for any, not {quoted(host)}'
                )

    @property
    def has_token(self) -> bool:
        return self.token_env is not None or self.token_file is not None

    def host_names(self) -> frozenset[str] | None:
        """What a request may call the server, beside an address and localhost. None for any."""
        host = self.address()[0]
        relies_on_loopback = _is_loopback(host) and not self.has_token
        if "*" in self.allowed_hosts or not (self.allowed_hosts or relies_on_loopback):
            return None
        return frozenset(name.lower().rstrip(".") for name in (host, *self.allowed_hosts))

    def address(self) -> tuple[str, int]:
        match = _ADDRESS.fullmatch(self.listen)
        if not match or int(match["port"]) > 65535:
            raise CfstreamError(
                'listen must be a host and a port, such as "127.0.0.1:9817" or "[::1]:9817", '
                f"not {quoted(self.listen)}"
            )
        return match["host"] or match["ipv6"], int(match["port"])

    def exposure(self) -> str | None:
        """A warning, where other machines can reach a server that lacks TLS or a token."""
        has = {"TLS": self.tls_certificate, "a token": self.token_env or self.token_file}
        lacking = [name for name, value in has.items() if not value]
        if not lacking or _is_loopback(self.address()[0]):
            return None
        return (
            f"[server] listens on {self.listen}, beyond loopback, without {' or '.join(lacking)}. "
            "Others on the network may read the figures or post events: set tls_certificate, "
            "and token_env or token_file"
        )


class StateSettings(_Table, frozen=True, kw_only=True):
    directory: Path
    checkpoint_every: str = "10s"
    id_key_env: str | None = None
    id_key_file: Path | None = None

    def id_key(self) -> IdKey:
        return IdKey(read_secret("id_key", self.id_key_env, self.id_key_file))

    def __post_init__(self) -> None:
        if self.id_key_env is not None and self.id_key_file is not None:
            raise CfstreamError("give id_key_env or id_key_file, not both")
        if duration_of("checkpoint_every", self.checkpoint_every) < 0.1:
            raise CfstreamError("checkpoint_every must be at least 0.1s")


class WebhookSettings(_WithToken, frozen=True, kw_only=True):
    url: str | None = None
    url_env: str | None = None
    url_file: Path | None = None
    text_only: bool = False
    """For a receiver that refuses fields that it does not know."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if sum(one is not None for one in (self.url, self.url_env, self.url_file)) != 1:
            raise CfstreamError("give exactly one of url, url_env and url_file")
        if self.url is not None:
            self.target()

    def target(self) -> str:
        """The URL, which is often a secret itself, so no message repeats it."""
        url = read_secret("url", self.url_env, self.url_file) or self.url or ""
        try:
            parts = urlsplit(url)
            usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            usable = False
        if not usable or not _VISIBLE_ASCII.fullmatch(url):
            raise CfstreamError("the url must be like https://host/path, in ASCII without spaces")
        return url


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
