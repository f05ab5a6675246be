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
_MANY_ROWS = 20

_TOTAL = (
    r"(?:grand |sub[- ]?|sous[- ])?totals?|total[et]|(?:eind|sub)?totaal|total g[eé]n[eé]ral"
    r"|gesamt(?:summe|ergebnis)?|zwischensumme|razem|celkem|toplam|итого|合計|合计"
)
_SUMMARY = re.compile(
    rf"(?:{_TOTAL}|sum|summe|somme|suma|ergebnis|average|avg|mean|median|mittelwert|durchschnitt"
    r"|moyenne|promedio|gemiddelde|summa|count|anzahl|min|max|minimum|maximum|std|stdev|std dev"
    r"|overall|all)\.?\s*:?",
    re.IGNORECASE,
)
_GROUP_TOTAL = re.compile(
    rf"(?:.{{1,60}} )?(?:{_TOTAL})(?:[ :].{{0,60}})?"
    r"|.{1,60} (?:ergebnis|summe|mittelwert)|(?:sum|average|count) of .{1,60}",
    re.IGNORECASE,
)
_GROUP_AVERAGE = re.compile(r".{1,60} average|average .{1,60}", re.IGNORECASE)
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
    id_at, score_at, time_at = (
        next(iter(positions.get(key, ())), None) for key in ("id", "score", "time")
    )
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

    def is_unnamed_summary(id: str) -> bool:
        """Whether the last row sums up, going by its cells, as it must in any other language."""
        if score_at is None or re.search(r"\d", id):
            return False
        if id_at is None:
            return count > _MANY_ROWS and _sums_up(cells[score_at::width], sum_only=True)
        if not has_ids() or (id and not holds_numbers(id_at)):
            return False
        times = [] if time_at is None else cells[time_at::width]
        if id and len(times) > _MANY_ROWS and not times[-1].strip() and all(times[:-LAST_ROWS]):
            return not is_blank(cells[score_at - width])
        return _sums_up(cells[score_at::width], sum_only=count <= _MANY_ROWS)

    def is_summary(row: int) -> bool:
        has_id = id_at is not None and not is_blank(cells[row * width + id_at])
        at, word = first_filled(row)
        if id_at is not None and has_id:
            at, word = id_at, cells[row * width + id_at].strip()
        if not _names_a_summary(word):
            if has_id and _GROUP_AVERAGE.fullmatch(word):
                return holds_numbers(at)
            return row == count - 1 and is_unnamed_summary(word if has_id else "")
        # Among other words, "Average" may be a grade, "Total" a merchant and "Max" a customer.
        return (
            holds_numbers(at)
            or (not has_id and has_ids())
            or (row > 1 and row in ending and cells[at::width].count(cells[row * width + at]) == 1)
        )

    rows = {row for row in (*range(count)[:1], *last) if is_summary(row)}
    # Subtotals lie anywhere, but a search of the text spares most files a look at each row.
    if rows or ("l" in text and "otal" in text) or ("L" in text and "OTAL" in text):
        for column in (cells[at::width] for at in {0, id_at or 0}):
            if named := {
                cell
                for cell in set(column)
                if cell[-1:] > "9" and (_names_a_summary(cell) or _GROUP_AVERAGE.fullmatch(cell))
            }:
                rows.update(row for row, cell in enumerate(column) if cell in named)
    return [row for row in sorted(rows) if is_summary(row)]


def _names_a_summary(cell: str) -> bool:
    return is_summary_word(cell) or bool(_GROUP_TOTAL.fullmatch(cell.strip()))


def _sums_up(scores: list[str], sum_only: bool) -> bool:
    """Whether the last score is the sum or the mean of those above it."""
    *first, last = read_numbers([*scores[:-1][:_MANY_ROWS], scores[-1]], None)[0].tolist()
    if sum_only and not last * 1.001 >= sum(score for score in first if score > 0):
        return False
    others = [score for score in read_numbers(scores[:-1], None)[0].tolist() if score >= 0]
    if len(others) - others.count(0) <= 2:
        return False
    is_mean = math.isclose(sum(others) / len(others), last, rel_tol=2e-4) and last not in others
    return math.isclose(sum(others), last, rel_tol=1e-6) or (is_mean and not sum_only)
