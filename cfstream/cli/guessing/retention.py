"""How long cases should stay open, going by how late the samples' outcomes came."""

import math

import numpy as np

from cfstream.arrays import Floats
from cfstream.cli.guessing.findings import Finding
from cfstream.times import UNITS, parse_duration

_LEAST_DAYS, _MOST_DAYS = 30, 100 * 365
_WITHOUT_EVIDENCE = "2y"
_WHY = "Without it, memory and disk grow for ever. An outcome that comes later is lost."


def proposed_retention(decided: Floats, times: Floats, maturity: str | None) -> Finding:
    """For each row, `decided` is the time of its case's decision and `times` is its own."""
    if np.isnan(decided).all():
        return Finding(_WITHOUT_EVIDENCE, f"It needs a time on every decision. {_WHY}")
    delay = float(np.fmax.reduce(times - decided, initial=0))
    due = parse_duration(maturity) if maturity else 0
    if not (delay or due):
        return Finding(_WITHOUT_EVIDENCE, f"The samples do not show how long outcomes take. {_WHY}")
    days = min(max(math.ceil(2 * max(delay, due) / UNITS["d"]), _LEAST_DAYS), _MOST_DAYS)
    basis = "the longest wait for an outcome in the samples" if delay > due else "the maturity"
    return Finding(f"{days}d", f"This is at least twice {basis}. {_WHY}")
