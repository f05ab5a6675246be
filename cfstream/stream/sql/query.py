"""A query and where to run it, as flags or a config give them."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Final

import msgspec

from cfstream.errors import CfstreamError
from cfstream.stream.secrets import read_secret

URL_VARIABLE: Final = "CFSTREAM_SQL"


class QuerySettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The keys that a baseline's table and a source's have in common."""

    query: str
    url: str | None = None
    url_env: str | None = None
    password_env: str | None = None
    password_file: Path | None = None

    def __post_init__(self) -> None:
        if (self.url is None) == (self.url_env is None):
            raise CfstreamError("give either url or url_env")
        if self.password_env is not None and self.password_file is not None:
            raise CfstreamError("give password_env or password_file, not both")
        if not self.query.strip("; \t\r\n"):
            raise CfstreamError("the query is empty")


@dataclass(frozen=True, slots=True)
class Query:
    """An input, as a file is. Messages call it by its name, since the rest may hold secrets."""

    name: str
    settings: QuerySettings = field(repr=False)
    folder: Path = Path()
    """Where the path of a SQLite file starts."""

    def __str__(self) -> str:
        return self.name

    @property
    def text(self) -> str:
        return self.settings.query.strip().rstrip("; \t\r\n")

    def url(self) -> str:
        return read_secret("url", self.settings.url_env, None) or self.settings.url or ""

    def password(self) -> str | None:
        settings = self.settings
        return read_secret("password", settings.password_env, settings.password_file, True)
