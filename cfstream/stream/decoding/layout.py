"""Telling from its first lines what kind of text file this is, and how to read it."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Final

import msgspec

from cfstream.errors import CfstreamError
from cfstream.interfaces import spelt
from cfstream.stream.decoding.csv_header import SEPARATORS, Header, split_line
from cfstream.stream.decoding.lines import Text, lenient_text
from cfstream.stream.decoding.numbers import readings
from cfstream.stream.decoding.table import MAX_LINE_BYTES, listing, shown, wanted_names
from cfstream.stream.formats import InputFormat

HEAD_BYTES: Final = 2 * MAX_LINE_BYTES
"""How much of a file's start decides how it is read."""
MAX_TITLE_LINES: Final = 50

_FOREIGN = {
    b"PK\x03\x04": "a zip archive or a workbook; set backfill = true, or save the sheet as CSV",
    b"\xd0\xcf\x11\xe0": "a workbook; set backfill = true, or save the sheet as CSV",
    b"\x28\xb5\x2f\xfd": "compressed with zstd; pipe it in with `zstd -dc`",
    b"SQLite format 3": "a SQLite database; read it with a query, as sqlite:///FILE",
    b"ARROW1": "an Arrow file; save it as Parquet or CSV",
    b"Obj\x01": "an Avro file; save it as Parquet or JSON Lines",
    b"%PDF": "a PDF; export the data as CSV",
    b"\x1f\x8b": "compressed, so it cannot be followed; set backfill = true to read it once",
    b"PAR1": "Parquet, so it cannot be followed; set backfill = true to read it once",
}
_ONE_DOCUMENT = re.compile(r"\s*(\[\s*(\{.*|\]\s*)?|\{\s*)", re.DOTALL)
_TABLE_START = re.compile(
    r'\s*\{\s*"(columns"\s*:\s*\[.*"data"|schema"\s*:\s*\{\s*"fields".*"pandas_version")'
)
_NUMBERED_START = re.compile(r'\s*\{\s*("[^"]*"\s*:\s*\{\s*"\d+"|"\d+"\s*:\s*\{)')
_WRAPPED_LIST = re.compile(
    r'\s*\{\s*"(data|records|rows|results|items|value)"\s*:\s*\[\s*\{[^\]]*\]\s*\}\s*'
)
_HAS_A_NUMBER = re.compile(r'(^|[,;\t|])"?[-\d.]+"?([,;\t|]|$)')
_MAX_HEADER_LINES = 30


@dataclass(frozen=True, slots=True)
class Layout:
    text: Text
    header: Header | None
    """None for JSON Lines."""
    offset: int
    """Where the events start."""
    line: int

    @classmethod
    def of(
        cls, head: bytes, input_format: InputFormat, attributes: Collection[str], final: bool
    ) -> "Layout | None":
        """None if the file is blank, or has not got as far as a header or an event."""
        refuse_foreign(head)
        text = Text.of(head, input_format.encoding)
        wanted = wanted_names(input_format, attributes)
        full = len(head) >= HEAD_BYTES
        top = top_lines(head, text, final or full)
        lines = [line for _, _, line in top]
        refuse_one_document(lines)
        no_more = final or full or len(top) == MAX_TITLE_LINES
        found = cls._among(top, text, wanted, input_format.delimiter, no_more)
        # Where an over-long line hides the rest, only JSON Lines could still be read.
        hidden = full and any(len(line) == MAX_LINE_BYTES and "\0" not in line for line in lines)
        if found is None and no_more and lines and not hidden:
            raise CfstreamError(_no_header(lines, wanted, input_format.delimiter))
        return found or (cls(text, None, text.start, 1) if full else None)

    @classmethod
    def _among(
        cls,
        lines: Sequence[tuple[int, int, str]],
        text: Text,
        wanted: Mapping[str, Sequence[str]],
        separator: str | None,
        no_more: bool,
    ) -> "Layout | None":
        """A title can look like a header, so the header is the last before a row that fits it."""
        found, header = None, None
        for index, (number, end, line) in enumerate(lines):
            if header is None and line.lstrip().startswith("{"):
                return cls(text, None, text.start, 1)
            if later := Header.find(line, wanted, separator):
                names = with_row_names(later, line, [row for _, _, row in lines[index + 1 :]])
                later = Header.of(later.separator, names, wanted)
                found, header = cls(text, later, end, number + 1), later
            elif header and len(split_line(line, header.separator)) == len(header.names):
                return found
        return found if no_more else None


def refuse_foreign(head: bytes) -> None:
    for magic, what in _FOREIGN.items():
        if head.startswith(magic):
            raise CfstreamError(f"this file is {what}")


def refuse_one_document(lines: Sequence[str]) -> None:
    has_event = any(line.startswith("{") and line.rstrip().endswith("}") for line in lines[1:2])
    if lines and _ONE_DOCUMENT.fullmatch(lines[0]) and not has_event:
        raise CfstreamError(
            "this is JSON, but not JSON Lines, which has one event on each line; "
            "convert it with `jq -c '.[]'` if it is a list, or else `jq -c .`"
        )
    if len(lines) == 1 and _is_a_whole_table(lines[0]):
        raise CfstreamError(
            "this is a whole table as one JSON object, as pandas writes by default; "
            'save it with to_json(orient="records", lines=True), or as CSV'
        )
    if len(lines) == 1 and (wrapped := _WRAPPED_LIST.fullmatch(lines[0])):
        raise CfstreamError(
            f'the events seem to be a list within one JSON object, under "{wrapped[1]}"; '
            f"take them out with `jq -c '.{wrapped[1]}[]'`"
        )


def _is_a_whole_table(line: str) -> bool:
    if _TABLE_START.match(line):
        return True
    if not _NUMBERED_START.match(line):
        return False
    try:
        return len(msgspec.json.decode(line, type=dict[str, dict[str, msgspec.Raw]])) > 1
    except (msgspec.DecodeError, RecursionError):
        return len(line) == MAX_LINE_BYTES


def with_row_names(header: Header, line: str, rows: Sequence[str]) -> list[str]:
    """The header's names, after a blank one if R has numbered the rows in a column without."""
    names, split = list(header.names), [split_line(row, header.separator) for row in rows]
    if not rows or any(len(cells) != len(names) + 1 for cells in split[: max(1, len(rows) - 1)]):
        return names
    if len({cells[0] for cells in split if cells and cells[0].isdigit()}) < len(rows):
        return names
    # An empty last cell is a separator too many, and a comma may be a number's decimal mark.
    is_quoted = all(text.startswith('"') for text in (line, *rows))
    scores = {
        cell for at in header.positions.get("score", ()) for c in split for cell in c[at : at + 1]
    }
    is_sure = header.separator != "," or (is_quoted and scores != {"0"})
    return ["", *names] if is_sure and any(cells[-1] for cells in split) else names


def top_lines(head: bytes, text: Text, final: bool) -> list[tuple[int, int, str]]:
    """The first lines, among which a header with line breaks in its cells counts as one."""
    top = list(islice(first_lines(head, text, final), MAX_TITLE_LINES + _MAX_HEADER_LINES))
    for start, (_, _, line) in enumerate(top):
        if line.lstrip().startswith("{") or _HAS_A_NUMBER.search(line):
            break
        if line.count('"') % 2:
            for stop in range(start + 1, min(len(top), start + _MAX_HEADER_LINES)):
                line += " " + top[stop][2]
                if line.count('"') % 2 == 0:
                    if not _HAS_A_NUMBER.search(line):
                        top[start : stop + 1] = [(*top[stop][:2], line)]
                    break
            break
    return top[:MAX_TITLE_LINES]


def is_like_data(names: Sequence[str]) -> bool:
    """Whether a line is a row and no header. It may then hold what must not be in a log."""
    return not any(names) or any(readings(name) or re.search(r"\d{5}|@", name) for name in names)


def first_lines(head: bytes, text: Text, final: bool) -> Iterator[tuple[int, int, str]]:
    """The number, the end and the text of each line that is not blank."""
    start, number = text.start, 1
    while start < len(head) and (end := text.first_end(head, start) or final * len(head)):
        line = lenient_text(text.to_utf8(head[start:end])).rstrip("\r\n")
        if line.strip():
            yield number, end, line[:MAX_LINE_BYTES]
        start, number = end, number + 1


def likeliest_header(lines: Sequence[str], separator: str | None) -> tuple[int, str, list[str]]:
    """The index, separator and names of the first of the fullest lines, whatever it names."""

    def merit(candidate: tuple[int, str, list[str]]) -> tuple[int, int]:
        index, _, names = candidate
        return sum(bool(name) and not readings(name) for name in names), -index

    def agreement(mark: str) -> tuple[int, int]:
        widths = [len(split_line(line, mark)) for line in lines]
        usual = max(set(widths), key=lambda width: (widths.count(width), width))
        return (widths.count(usual), usual) if usual > 1 else (0, 0)

    mark = separator or max(SEPARATORS, key=agreement)
    return max(
        ((index, mark, split_line(line, mark)) for index, line in enumerate(lines)), key=merit
    )


def _no_header(lines: list[str], wanted: Mapping[str, Sequence[str]], separator: str | None) -> str:
    if any("\0" in line for line in lines):
        return "this is not a text file; save it as CSV, JSON Lines or Parquet"
    names = likeliest_header(lines, separator)[2]
    if not separator and len(names) == 1 and Header.find(names[0], wanted, " "):
        return 'the columns seem to be set apart by spaces; if so, set separator to "space"'
    looked_for = " or ".join(map(shown, wanted.get("score", wanted["id"])))
    if is_like_data(names):
        return f"there is no header; add a first line that names the columns, such as {looked_for}"
    found = listing(names)
    if "score" not in wanted:
        return (
            f"no column is named {looked_for}, only {found}: name the id ({spelt('field', 'id')})"
        )
    only_ids = ""
    if any(Header.of(",", [name], wanted).positions.get("id") for name in names):
        only_ids = f". If it lists only bad cases, such as chargebacks, {spelt('file_label')}"
    return (
        f"no column is named {looked_for}; the header seems to be {found}. Name your columns "
        f"with {spelt('field', 'score')}, or let `cfstream init` find them{only_ids}"
    )
