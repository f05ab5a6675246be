"""Rows that are no cases: the totals and footers that reports and SQL clients add."""

import re
from collections.abc import Sequence
from typing import Final

from cfstream.stream.decoding.numbers import readings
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


def summary_rows(cells: list[str], width: int, id_at: int | None, text: str) -> list[int]:
    """The rows that sum up others. `cells` holds the rows of `text` end to end."""
    count = len(cells) // width
    last = range(max(0, count - LAST_ROWS), count)
    rows = set(last)
    # Subtotals lie anywhere, but a search of the text spares most files a look at each row.
    if "otal" in text or "OTAL" in text:
        for at in {0, id_at or 0}:
            column = cells[at::width]
            named = {
                cell
                for cell in set(column)
                if cell[-1:] > "9" and (_GROUP_TOTAL.fullmatch(cell) or is_summary_word(cell))
            }
            if named:
                rows.update(row for row, cell in enumerate(column) if cell in named)
    verdicts: dict[tuple[int, str], bool] = {}

    def is_summary(row: int) -> bool:
        own = cells[row * width : (row + 1) * width]
        if id_at is not None and not is_blank(own[id_at]):
            return is_summary_word(own[id_at]) or bool(_GROUP_TOTAL.fullmatch(own[id_at].strip()))
        at = next((at for at, cell in enumerate(own) if cell.strip()), 0)
        word = own[at].strip()
        if not (is_summary_word(word) or _GROUP_TOTAL.fullmatch(word)):
            return False
        # With no id to go by, "Average" may be a grade and "Total" a merchant.
        if (at, word) not in verdicts:
            column = cells[at::width]
            above = [cell for cell in column[: last.start or row][:20] if cell.strip()]
            is_numbered = sum(bool(re.search(r"\d", cell)) for cell in above) * 2 > len(above)
            has_figures = any(readings(cell.strip()) for cell in own)
            is_alone = row in last and row > 1 and column.count(own[at]) == 1 and has_figures
            has_ids = id_at is not None and sum(map(is_blank, cells[id_at::width])) * 2 < count
            verdicts[at, word] = has_ids or is_numbered or is_alone
        return verdicts[at, word]

    return [row for row in sorted(rows) if is_summary(row)]
