"""Each segment of a field, and the cases that it is compared with."""

from collections.abc import Collection, Iterable, Sequence

import numpy as np

from cfstream.bounds.cohort.cases import Cases
from cfstream.bounds.cohort.coin import coin_mismatch
from cfstream.monitor.cohorts import notes
from cfstream.monitor.cohorts.reading import TablesToRead, read
from cfstream.monitor.counting.cohorts import tables
from cfstream.monitor.counting.cohorts.tables import Cuts, TableName, Tables
from cfstream.monitor.counting.segments import WHOLE

_PURPOSES = (tables.CASES, tables.LIGHT_SHARES, tables.SQUARED_SHARES)
_KIND_AND_STRATUM = (1 << tables.CELL_SHIFT) - 1


class _Kinds:
    """One part's sums by segment, kind and stratum. No gap needs the score cells."""

    def __init__(self, part: TablesToRead, field: str, failed: set[int]) -> None:
        self.declared = part.declared
        self.codes = np.array(sorted({WHOLE, *part.tables.segments(field)}))
        failed |= {code for name, code in part.failed_segments if name == field}
        self.sound = ~np.isin(self.codes, list(failed)) & part.trusted
        by_name = part.tables.by_name
        names = [n for p in _PURPOSES for n in part.tables.names(p) if n.field in ("", field)]
        self.keys = np.unique(np.concatenate([by_name[n][0] & _KIND_AND_STRATUM for n in names]))
        self.sums = np.zeros((len(self.codes), len(_PURPOSES), len(self.keys)), np.int64)
        for name in names:
            keys, sums = by_name[name]
            rows = np.searchsorted(self.codes, keys >> tables.SEGMENT_SHIFT)
            columns = np.searchsorted(self.keys, keys & _KIND_AND_STRATUM)
            np.add.at(self.sums[:, _PURPOSES.index(name.purpose)], (rows, columns), sums)
        # What is left of the whole is the cases that are in no segment.
        self.sums[0] -= self.sums[1:].sum(axis=0)

    def parts(self, code: int, *, others: bool) -> Iterable[TablesToRead]:
        chosen = (self.codes == code) != others
        for trusted in (True, False):
            sums = self.sums[chosen & (self.sound == trusted)].sum(axis=0)
            by_name = {
                TableName(purpose, "", Cuts((), ())): (self.keys[row != 0], row[row != 0])
                for purpose, row in zip(_PURPOSES, sums, strict=True)
                if row.any()
            }
            if by_name:
                yield TablesToRead(Tables(by_name), self.declared, trusted)


class FieldGroups:
    """The code WHOLE stands for the cases that lack the field, or whose value is not tracked."""

    def __init__(
        self, parts: Sequence[TablesToRead], field: str, failed: Collection[int] = ()
    ) -> None:
        """The coins of the `failed` segments are ignored, also where they are among the others."""
        self._kinds = [_Kinds(part, field, set(failed)) for part in parts]

    def cases(self, code: int, *, others: bool = False) -> Cases:
        return read([p for kinds in self._kinds for p in kinds.parts(code, others=others)]).cases


def follows_coin(parts: Sequence[TablesToRead], field: str, false_alarm: float) -> str | None:
    """A note, if the cases with the field or those without it fail the coin's check."""
    having = read([part.segment(field, None, trusted=True) for part in parts]).cases
    for among, cases in (("with", having), ("without", FieldGroups(parts, field).cases(WHOLE))):
        if mismatch := coin_mismatch(cases, false_alarm / 2):
            return notes.field_follows_coin(field, mismatch, among)
    return None
