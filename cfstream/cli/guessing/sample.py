"""Every column of the start of a file, as raw cells."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Final

import msgspec

from cfstream.errors import CfstreamError
from cfstream.stream.containers.folders import files_of, is_one_file, partitions_of
from cfstream.stream.decoding.columnar.parquet import parquet_sample
from cfstream.stream.decoding.csv_header import Header
from cfstream.stream.decoding.csv_rows import CsvRows
from cfstream.stream.decoding.json_rows import quote_constants
from cfstream.stream.decoding.layout import (
    Layout,
    is_like_data,
    likeliest_header,
    refuse_foreign,
    refuse_one_document,
    top_lines,
    with_row_names,
)
from cfstream.stream.decoding.lines import Text, lenient_text
from cfstream.stream.decoding.table import Cells, first_present, wanted_names
from cfstream.stream.files import Input, open_input
from cfstream.stream.formats import InputFormat, name_key
from cfstream.stream.sql.query import Query
from cfstream.stream.sql.rows import first_columns

SAMPLE_BYTES: Final = 8 << 20
SAMPLE_ROWS: Final = 100_000
_MOST_COLUMNS = 500
_DEEPEST = 5
_MOST_FILES = 24


@dataclass(frozen=True, slots=True)
class FileSample:
    path: Path | Query
    columns: Mapping[str, Cells]
    """By name, with dots for nesting."""
    is_csv: bool
    can_be_followed: bool
    label: int | None = None
    """Declared for a list of ids."""

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    def named(self, names: tuple[str, ...]) -> list[str]:
        """The columns that these names find."""
        return [have for name in names for have in self.columns if name_key(have) == name_key(name)]

    def cells(self, names: tuple[str, ...]) -> Cells:
        found = [self.columns[name] for name in self.named(names)]
        return first_present(found) if found else [None] * len(self)


def read_sample(path: Path | Query, input_format: InputFormat) -> FileSample:
    """Of a folder, the starts of files from all over it."""
    if isinstance(path, Query):
        return FileSample(path, first_columns(path, SAMPLE_ROWS), False, False)
    files = files_of(path)
    chosen = files[:: -(-len(files) // _MOST_FILES)]
    parts = [_file_sample(Path(file), input_format, SAMPLE_ROWS // len(chosen)) for file in chosen]
    if not any(map(len, parts)):
        raise CfstreamError(f"{path}: there are no rows to learn from")
    if is_one_file(path):
        return replace(parts[0], path=path)
    names = list(dict.fromkeys(name for part in parts for name in part.columns))[:_MOST_COLUMNS]
    is_csv = all(part.is_csv for part in parts if len(part))
    gap = ["" if is_csv else None]
    columns = {
        name: [cell for part in parts for cell in part.columns.get(name) or gap * len(part)]
        for name in names
    }
    return FileSample(path, columns, is_csv, can_be_followed=False)


def _file_sample(path: Path, input_format: InputFormat, rows: int) -> FileSample:
    with open_input(path) as source:
        if source.is_parquet:
            with source.seekable() as file:
                sample = FileSample(path, parquet_sample(file, rows, _MOST_COLUMNS), False, False)
        else:
            sample = _text_sample(path, source, source.as_lines(input_format), rows)
    given = {
        name: [value or ""] * len(sample)
        for name, value in partitions_of(str(path)).items()
        if not sample.named((name,))
    }
    # A follower reads no columns from the path.
    can_be_followed = sample.can_be_followed and not given
    return FileSample(path, {**sample.columns, **given}, sample.is_csv, can_be_followed)


def _text_sample(path: Path, source: Input, input_format: InputFormat, most: int) -> FileSample:
    head = source.read(SAMPLE_BYTES)
    refuse_foreign(head)
    text = Text.of(head, input_format.encoding)
    whole = len(head) < SAMPLE_BYTES
    # A follower would wait for ever for the end of a last line that has none.
    can_be_followed = not whole or head.endswith(text.newline)
    can_be_followed &= source.unit == "line" and not source.is_compressed
    head = head if whole else head[: text.last_end(head, len(head))]
    top = top_lines(head, text, final=True)
    if not top:
        return FileSample(path, {}, False, False)
    lines = [line for _, _, line in top]
    refuse_one_document(lines)
    if sum(line.lstrip().startswith("{") for line in lines) * 2 >= len(lines):
        documents = text.to_utf8(head[text.start :]).split(b"\n")[:most]
        return FileSample(path, _json_columns(documents), False, can_be_followed)

    start, header = _header(head, top, input_format)
    body = lenient_text(text.to_utf8(head[start:])).split("\n")[:-1][:most]
    table, _ = CsvRows(header).table("\n".join([*body, ""]), 1, final=True)
    rows = [row for row in range(len(table.place)) if not table.is_filler(row)]
    columns = {
        header.names[int(at)]: [cells[row] for row in rows] for at, cells in table.lists.items()
    }
    return FileSample(path, columns, True, can_be_followed)


def _header(
    head: bytes, top: list[tuple[int, int, str]], input_format: InputFormat
) -> tuple[int, Header]:
    """Where the rows start, and a header that wants every column."""
    lines = [line for _, _, line in top]
    index, separator, names = likeliest_header(lines, input_format.delimiter)
    start = top[index][1]
    wanted = wanted_names(input_format, ())
    if any(Header.find(line, wanted, input_format.delimiter) for line in lines):
        layout = Layout.of(head, input_format, (), final=True)
        if layout and layout.header:
            start, separator, names = (
                layout.offset,
                layout.header.separator,
                list(layout.header.names),
            )
    elif is_like_data(names) or any("\0" in line for line in lines):
        raise CfstreamError("there is no header; add a first line that names the columns")
    else:
        names = with_row_names(Header(separator, names, {}), lines[index], lines[index + 1 :])
    named = [at for at, name in enumerate(names) if name][:_MOST_COLUMNS]
    return start, Header(separator, names, {str(at): [at] for at in named})


def _json_columns(documents: list[bytes]) -> dict[str, Cells]:
    rows = []
    for document in documents:
        try:
            row = msgspec.json.decode(quote_constants(document), type=dict[str, Any])
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            continue
        rows.append(dict(_leaves(row, "", _DEEPEST)))
    names = list(dict.fromkeys(name for row in rows for name in row))[:_MOST_COLUMNS]
    return {name: [row.get(name) for row in rows] for name in names}


def _leaves(row: Mapping[str, Any], prefix: str, depth: int) -> Iterator[tuple[str, Any]]:
    for key, value in row.items():
        if isinstance(value, dict):
            if depth:
                yield from _leaves(value, f"{prefix}{key}.", depth - 1)
        elif not isinstance(value, list):
            yield prefix + key, value
