"""A read-only connection, whose errors hold no password."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Final, TypeAlias
from urllib.parse import quote

from cfstream.errors import CfstreamError
from cfstream.stream.decoding.table import escaped
from cfstream.stream.sql.query import Query

if TYPE_CHECKING:
    from sqlalchemy import URL, Connection

ResultRows: TypeAlias = Sequence[Sequence[Any]]

_BATCH_ROWS: Final = 1 << 14
_SECRET_KEY = re.compile("pass|pwd|secret|token|key|odbc_connect", re.IGNORECASE)
_POSTGRES_WAITS = {"connect_timeout": "10", "keepalives_idle": "30", "keepalives_interval": "10"}
_BAD_URL = (
    "the database URL cannot be read; write it like postgresql://USER@HOST/DATABASE or "
    "sqlite:///FILE, with any @ in a password as %40"
)


class DatabaseError(CfstreamError):
    """The database said no, or did not answer. Another try may work."""


class Database:
    def __init__(self, connection: "Connection") -> None:
        self._connection = connection

    def quoted(self, column: str) -> str:
        return literal(self._connection.dialect.identifier_preparer.quote_identifier(column))

    @contextmanager
    def select(
        self, statement: str, values: Mapping[str, Any] | None = None
    ) -> Iterator[tuple[list[str], Iterator[ResultRows]]]:
        """The names of the columns, and the rows in batches as the server sends them."""
        from sqlalchemy import text

        if values and self._connection.dialect.name == "postgresql":
            # As text, a number takes its column's type. A REAL 0.7 is less than the double 0.7.
            values = {key: repr(one) if type(one) is float else one for key, one in values.items()}
        streaming = {"stream_results": True, "max_row_buffer": _BATCH_ROWS}
        result = self._connection.execute(text(statement), values, execution_options=streaming)
        with result:
            if not result.returns_rows:
                raise CfstreamError("this is no SELECT, and gives no rows")
            yield list(result.keys()), result.partitions(_BATCH_ROWS)

    def end_transaction(self) -> None:
        """So that the next query sees what has been committed since, and nothing stays locked."""
        self._connection.rollback()


def literal(sql: str) -> str:
    """For a part of a statement in which no colon marks a bound value."""
    return sql.replace(":", r"\:")


@contextmanager
def connected(query: Query) -> Iterator[Database]:
    try:
        import sqlalchemy
    except ImportError:
        raise CfstreamError("reading a database needs `pip install 'cfstream[sql]'`") from None
    url = _url(query)
    try:
        engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool, hide_parameters=True)
    except sqlalchemy.exc.NoSuchModuleError:
        raise CfstreamError(
            f'no driver for "{url.drivername}" is installed: add its dialect for SQLAlchemy'
        ) from None
    except ImportError as error:
        raise CfstreamError(f"the database's driver is not installed: {error}") from None
    except (sqlalchemy.exc.ArgumentError, ValueError, TypeError):
        raise CfstreamError(_BAD_URL) from None
    driver_error = engine.dialect.loaded_dbapi.Error
    try:
        connection = engine.connect()
        try:
            if engine.name == "sqlite":
                connection.exec_driver_sql("PRAGMA query_only = ON")
            elif engine.name == "postgresql":
                connection.execution_options(postgresql_readonly=True)
            yield Database(connection)
        finally:
            with suppress(sqlalchemy.exc.SQLAlchemyError):
                connection.close()
    except (sqlalchemy.exc.SQLAlchemyError, driver_error, UnicodeError) as error:
        raise DatabaseError(_cause(error, url)) from None


def has_password(url: str) -> bool:
    parsed = _parsed(url)
    return bool(parsed.password or _secret_keys(parsed))


def seen_from(url: str, folder: Path) -> str:
    """The URL for a config in this folder, where a SQLite file's path starts."""
    parsed = _parsed(url)
    path = Path(parsed.database or "")
    if parsed.get_backend_name() != "sqlite" or "uri" in parsed.query or path.is_absolute():
        return url
    return parsed.set(database=os.path.relpath(path.resolve(), folder.resolve())).render_as_string()


def sqlite_file(query: Query) -> Path | None:
    url = _parsed(query.url())
    if url.get_backend_name() != "sqlite":
        return None
    name = url.database or ""
    return query.folder / (name.removeprefix("file:") if "uri" in url.query else name)


def _parsed(url: str) -> "URL":
    import sqlalchemy

    try:
        parsed = sqlalchemy.make_url(url)
    except (sqlalchemy.exc.ArgumentError, ValueError):
        raise CfstreamError(_BAD_URL) from None
    # The rest of such a password would pass for the host's name, which errors quote.
    is_file = parsed.get_backend_name() == "sqlite"
    if not is_file and "@" in f"{parsed.host}{parsed.database}{''.join(parsed.query)}":
        raise CfstreamError(_BAD_URL)
    return parsed


def _url(query: Query) -> "URL":
    url = _parsed(query.url())
    if (password := query.password()) is not None:
        url = url.set(password=password)
    if url.drivername in ("postgres", "postgresql"):
        url = url.set(drivername="postgresql+psycopg")
    if url.drivername == "postgresql+psycopg":
        return url.set(query=_POSTGRES_WAITS | dict(url.query))
    if "uri" not in url.query and (path := sqlite_file(query)) is not None:
        # SQLite would make an empty one.
        if not path.is_file():
            raise DatabaseError(f"there is no SQLite file {path}")
        return url.set(database=str(path))
    return url


def _secret_keys(url: "URL") -> list[str]:
    return [key for key in url.query if _SECRET_KEY.search(key) and key != "sslkey"]


def _cause(error: Exception, url: "URL") -> str:
    """The driver's first line. The later ones quote the query."""
    text = str(getattr(error, "orig", None) or error).strip()
    secrets = [url.password, *(v for key in _secret_keys(url) for v in url.normalized_query[key])]
    for secret in filter(None, secrets):
        text = text.replace(secret, "***").replace(quote(secret, safe=""), "***")
    return escaped(" ".join(text.partition("\n")[0].split())[:300] or type(error).__name__)
