"""The column of ids."""

import re
from decimal import Decimal

import numpy as np

from cfstream.arrays import Digests
from cfstream.errors import CfstreamError
from cfstream.events.batch import NO_ID
from cfstream.events.ids import digest_ids, id_text
from cfstream.stream.decoding.column import Column, as_list
from cfstream.stream.decoding.table import BLANKS, Cells, Faults

_BLANK_DIGESTS = digest_ids(
    {spelling for mark in BLANKS for spelling in (mark, mark.upper(), mark.title())} | {"NaN"}
)
# By a digest's last 16 bits, which spares nearly all ids a search.
_MAY_BE_BLANK = np.bincount(_BLANK_DIGESTS.astype(np.uint16), minlength=1 << 16) > 0
_SPACES = [chr(code) for code in range(128) if chr(code).isspace()]
# pandas writes whole numbers as floats once their column has a gap, and databases pad decimals.
_WHOLE = re.compile(r"(0|-?[1-9][0-9]*)([.,])(0+)")
# Without a fraction or a plus sign, as in "7e12", it is likelier part of a hash.
_SCIENTIFIC = re.compile(r"(-?[0-9])(?:[.,]([0-9]{1,40})|(?=[eE]\+))([eE])(\+?)([0-9]{1,2})")
_ROUNDED = "id was rounded to scientific notation and has lost digits; export the column as text"


def read_ids(
    cells: Cells | Column, untyped: bool, decimal: str | None = None
) -> tuple[Digests, Faults]:
    """Digests, with NO_ID where a cell is blank. A fault's text never holds the id."""
    if isinstance(cells, Column) and (digests := cells.digests()) is not None:
        return digests, {}
    cells = as_list(cells)
    if untyped:
        return _read_text(cells, decimal or ".")
    try:
        return digest_ids(cells), {}
    except CfstreamError:
        pass
    texts, faults = list(cells), {}
    for row in [row for row, cell in enumerate(cells) if type(cell) is not str]:
        try:
            texts[row] = id_text(cells[row] if cells[row] == cells[row] else None)
        except CfstreamError as fault:
            texts[row], faults[row] = "", str(fault)
    return digest_ids(texts), faults


def _read_text(cells: Cells, decimal: str) -> tuple[Digests, Faults]:
    texts, faults, joined = cells, {}, "".join(cells)
    has_marks = "." in joined or "," in joined or "+" in joined
    if has_marks or not joined.isascii() or any(space in joined for space in _SPACES):
        texts = list(map(str.strip, cells))
    if has_marks:
        for row, text in enumerate(texts):
            if whole := _WHOLE.fullmatch(text):
                may_be_thousands = len(whole[3]) == 3 and len(whole[1].lstrip("-")) <= 3
                if whole[2] == decimal or not may_be_thousands:
                    texts[row] = whole[1]
            elif scientific := _SCIENTIFIC.fullmatch(text):
                if spelled := _spelled_out(scientific):
                    texts[row] = spelled
                else:
                    faults[row] = _ROUNDED
    digests = digest_ids(texts)
    rows = np.flatnonzero(_MAY_BE_BLANK[digests.astype(np.uint16)])
    digests[rows[np.isin(digests[rows], _BLANK_DIGESTS)]] = NO_ID
    return digests, faults


def _spelled_out(found: re.Match[str]) -> str | None:
    """The id's digits, or None if some may have been lost. A fraction stays as it is."""
    first, fraction, letter, plus, exponent = found.groups("")
    if fraction[int(exponent) :].strip("0"):
        return found[0]
    number = int(Decimal(f"{first}.{fraction}e{exponent}"))
    # Spreadsheets and printf round, and both write a plus sign and two digits.
    is_whole = len(fraction) >= int(exponent) or not plus or len(exponent) == 1
    # R writes a round number with an exponent wherever that is shorter.
    is_round = (letter == "e" or not fraction) and len(found[0]) < len(str(number)) <= 11
    return str(number) if (is_whole or is_round) and abs(number) < 2**53 else None
