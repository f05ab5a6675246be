"""Rows that are no cases: the totals and footers that reports and SQL clients add."""

import math
import re
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import takewhile
from typing import Final

from cfstream.stream.decoding.numbers import read_numbers
from cfstream.stream.decoding.table import is_blank

LAST_ROWS: Final = 8
"""How many rows at the end of a table may sum it up."""

_TOTAL = r"(?:grand |sub[- ]?)?totals?|totale|totaal|total g[eé]n[eé]ral|gesamt(?:summe|ergebnis)?"
_SUMMARY = re.compile(
    rf"(?:{_TOTAL}|sum|summe|somme|suma|ergebnis|average|avg|mean|median|mittelwert|durchschnitt"
    r"|moyenne|promedio|count|anzahl|min|max|minimum|maximum|std|stdev|overall|all)\s*:?",
    re.IGNORECASE,
)
_GROUP_TOTAL = re.compile(rf"(?:.{{1,60}} )?(?:{_TOTAL})(?:[ :].{{0,60}})?", re.IGNORECASE)
_FOOTER = re.compile(
    r"[(\[]?[\d,.]+ (?:rows?|row\(s\)|records?|record\(s\)|zeilen?|lignes?|filas?)\b.{0,60}"
    r"|(?:completion time|elapsed|time taken|time|rows|row count|records|generated(?: on| by)?): .*"
    r"|(?:\*+ ?)?end of (?:report|file|data)(?: ?\*+)?",
    re.IGNORECASE,
)


def is_summary_word(cell: object) -> bool:
    return isinstance(cell, str) and bool(_SUMMARY.fullmatch(cell.strip()))


def is_footer(cells: Sequence[str]) -> bool:
    """For a line that is no event: "(4 rows affected)", or a total with too few cells."""
    filled = [cell.strip() for cell in cells if cell.strip()]
    if len(filled) == 1 and (_FOOTER.fullmatch(filled[0]) or _GROUP_TOTAL.fullmatch(filled[0])):
        return True
    return bool(filled) and bool(_FOOTER.fullmatch(",".join(cells)) or is_summary_word(filled[0]))


def summary_rows(
    cells: list[str], width: int, positions: Mapping[str, Sequence[int]], text: str
) -> list[int]:
    """The rows that sum up others. `cells` holds the rows of `text` end to end."""
    id_at, score_at = (next(iter(positions.get(key, ())), None) for key in ("id", "score"))
    count = len(cells) // width

    def first_filled(row: int) -> tuple[int, str]:
        own = map(str.strip, cells[row * width : (row + 1) * width])
        return next((pair for pair in enumerate(own) if pair[1]), (0, ""))

    def may_end_the_table(row: int) -> bool:
        word = first_filled(row)[1]
        return not word or _names_a_summary(word) or is_footer([word])

    @cache
    def has_ids() -> bool:
        return id_at is not None and sum(map(is_blank, cells[id_at::width])) * 2 < count

    @cache
    def holds_numbers(at: int) -> bool:
        above = [cell for cell in cells[at : 20 * width : width] if not _names_a_summary(cell)]
        return sum(bool(re.search(r"\d", cell)) for cell in above) * 2 > len(above)

    last = range(count)[-LAST_ROWS:]
    ending = list(takewhile(may_end_the_table, reversed(last)))

    def is_summary(row: int) -> bool:
        has_id = id_at is not None and not is_blank(cells[row * width + id_at])
        at, word = first_filled(row)
        if id_at is not None and has_id:
            at, word = id_at, cells[row * width + id_at].strip()
        if not _names_a_summary(word):
            return row == count - 1 and not has_id and has_ids() and _is_sum(cells, width, score_at)
        # Among other words, "Average" may be a grade, "Total" a merchant and "Max" a customer.
        return (
            holds_numbers(at)
            or (not has_id and has_ids())
            or (row > 1 and row in ending and cells[at::width].count(cells[row * width + at]) == 1)
        )

    rows = set(last)
    # Subtotals lie anywhere, but a search of the text spares most files a look at each row.
    if ("l" in text and "otal" in text) or ("L" in text and "OTAL" in text):
        for column in (cells[at::width] for at in {0, id_at or 0}):
            if named := {
                cell for cell in set(column) if cell[-1:] > "9" and _names_a_summary(cell)
            }:
                rows.update(row for row, cell in enumerate(column) if cell in named)
    return [row for row in sorted(rows) if is_summary(row)]


def _names_a_summary(cell: str) -> bool:
    return is_summary_word(cell) or bool(_GROUP_TOTAL.fullmatch(cell.strip()))


def _is_sum(cells: list[str], width: int, score_at: int | None) -> bool:
    """Whether the last row's score is the sum of those above it, which shows a total unnamed."""
    if score_at is None:
        return False
    *others, last = read_numbers(cells[score_at::width], None)[0].tolist()
    others = [score for score in others if score > 0]
    return len(others) > 2 and math.isclose(sum(others), last, rel_tol=1e-6)
