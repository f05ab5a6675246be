"""The column of ids."""

import re

import numpy as np

from cfstream.arrays import Digests
from cfstream.errors import CfstreamError
from cfstream.monitor.batch import NO_ID
from cfstream.monitor.ids import digest_ids, id_text
from cfstream.stream.decoding.table import BLANKS, Cells, Faults

_BLANK_DIGESTS = digest_ids(
    {spelling for mark in BLANKS for spelling in (mark, mark.upper(), mark.title())} | {"NaN"}
)
# pandas writes whole numbers as floats once their column has a gap.
_WHOLE_FLOAT = re.compile(r"(0|-?[1-9][0-9]{0,14})[.,]0")
_ROUNDED = re.compile(r"[0-9](?:[.,][0-9]+)?[eE]\+[0-9]{2}")


def read_ids(cells: Cells, untyped: bool) -> tuple[Digests, Faults]:
    """Digests, with NO_ID where a cell is blank. A fault's text never holds the id."""
    if untyped:
        return _read_text(cells)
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


def _read_text(cells: Cells) -> tuple[Digests, Faults]:
    texts, faults = list(map(str.strip, cells)), {}
    joined = "".join(texts)
    if "." in joined or "," in joined or "+" in joined:
        for row, text in enumerate(texts):
            if whole := _WHOLE_FLOAT.fullmatch(text):
                texts[row] = whole[1]
            elif _ROUNDED.fullmatch(text):
                faults[row] = (
                    "id was rounded to scientific notation and has lost digits; "
                    "export the column as text"
                )
    digests = digest_ids(texts)
    digests[np.isin(digests, _BLANK_DIGESTS)] = NO_ID
    return digests, faults
