"""Events as columns."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cfstream.arrays import Bools, Digests, Floats, Ints, Ternary
from cfstream.events.fields import ABSENT, FIELDS, NO_ID

__all__ = ["ABSENT", "NO_ID", "Admission", "Batch", "Categories", "Rejection"]


@dataclass(frozen=True, slots=True)
class Rejection:
    """An event that was not taken. It holds no personal data beyond the fields that we read."""

    place: str
    cause: str
    fields: Mapping[str, str] = field(default_factory=dict)

    def __str__(self) -> str:
        return f"{self.place}: {self.cause}"


@dataclass(frozen=True, slots=True)
class Admission:
    """What a lone monitor asks of a well-formed event, until its clock next moves."""

    monitors: Sequence[str]
    needs_time: bool
    after: float
    """A decision's time must be later."""


@dataclass(frozen=True, slots=True)
class Categories:
    """A column of text: each code is an index into `names`, or ABSENT."""

    codes: NDArray[np.int32]
    names: Sequence[str]

    @classmethod
    def of(cls, values: Iterable[str | None]) -> "Categories":
        code_of: dict[str | None, int] = defaultdict(count().__next__, {None: ABSENT})
        codes = np.fromiter(map(code_of.__getitem__, values), np.int32)
        return cls(codes, [name for name in code_of if name is not None])

    def __getitem__(self, rows: Any) -> "Categories":
        return Categories(self.codes[rows], self.names)


@dataclass(frozen=True, slots=True)
class Batch:
    """Decoded events in the user's own scores and labels. Columns may be read-only."""

    score: Floats
    """Finite on a decision. NaN on an outcome, which then has an id and a label."""
    label: Ternary
    digest: Digests
    time: Floats
    """Seconds since 1970, or NaN."""
    dated: NDArray[np.uint8]
    """DATE_FLOOR or DATE_CEILING where the time was a bare date, and otherwise 0."""
    explored: Ternary
    accepted: Ternary
    propensity: Floats
    amount: Floats
    challenger: Floats
    net_loss: Floats
    eligible: Bools
    place: Ints
    """Each event's line, row or offset, to follow `origin` in a message."""
    origin: str = "event"
    """Such as "events.csv line" or "topic loans partition 3 offset"."""
    monitor: Categories | None = None
    attributes: Mapping[str, Categories] = field(default_factory=dict)
    """The fields that monitors segment by."""
    rejections: Sequence[Rejection] = ()
    """Events read along with these that could not be decoded."""

    @classmethod
    def of(cls, score: Floats, **given: Any) -> "Batch":
        """A batch whose other columns are absent unless given."""
        columns: dict[str, Any] = {
            name: np.broadcast_to(known.absent, len(score))
            for name, known in FIELDS.items()
            if name not in given and name != "score"
        }
        if "place" not in given:
            columns["place"] = np.arange(1, len(score) + 1)
        return cls(score=score, **(columns | given))

    @property
    def has_decisions(self) -> bool:
        return not np.isnan(self.score).all()

    def __len__(self) -> int:
        return len(self.score)

    def __getitem__(self, rows: Any) -> "Batch":
        """The chosen events, without the rejections."""
        columns = {name: getattr(self, name)[rows] for name in ("place", *FIELDS)}
        return replace(
            self,
            **columns,
            monitor=None if self.monitor is None else self.monitor[rows],
            attributes={name: column[rows] for name, column in self.attributes.items()},
            rejections=(),
        )
