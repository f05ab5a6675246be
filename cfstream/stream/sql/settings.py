"""The keys of a [[source]] with kind = "sql"."""

from pathlib import Path

from cfstream.errors import CfstreamError
from cfstream.stream.source import SourceSettings
from cfstream.stream.sql.query import Query, QuerySettings
from cfstream.times import duration_of


class SqlSourceSettings(SourceSettings, tag="sql", frozen=True, kw_only=True):
    query: str
    rising: str
    """The column that is higher in each new or changed row."""
    url: str | None = None
    url_env: str | None = None
    password_env: str | None = None
    password_file: Path | None = None
    poll_every: str = "5s"
    overlap: str = "10m"
    """How long after a higher row a lower one may still commit."""
    overlap_rows: int = 100_000
    folder: Path = Path()
    """Where the path of a SQLite file starts. The config fills in its own folder."""

    def __post_init__(self) -> None:
        self.as_query()
        for key in ("poll_every", "overlap"):
            duration_of(key, getattr(self, key))
        if self.overlap_rows < 1:
            raise CfstreamError("overlap_rows must be at least 1")

    def as_query(self) -> Query:
        shared = {key: getattr(self, key) for key in QuerySettings.__struct_fields__}
        return Query(self.name, QuerySettings(**shared), self.folder)
