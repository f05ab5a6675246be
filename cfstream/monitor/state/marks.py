"""What a monitor keeps beside its counts. The four parts are saved as one flat table."""

import math

import msgspec

from cfstream.snapshot import Voided


class TimeMarks(msgspec.Struct):
    """How far a monitor has got. Times are seconds since 1970."""

    baseline: str | None
    """The fingerprint of the baseline in use."""
    as_of: float = -math.inf
    since: float = -math.inf
    """Cases decided before a restart are not counted."""
    earliest: float = math.inf
    latest: float = -math.inf
    """The range of the counted decisions' credible times."""
    closed_until: float = -math.inf
    """Retention has closed every case up to this time."""
    latest_closed: float = -math.inf
    """The latest case that is not in the table: it was closed, or had no id."""
    has_untimed: bool = False
    """A counted case has no time."""
    window_since: float = -math.inf
    segments_since: dict[int, float] = {}
    """Segments that a change of settings started late. A field's key stands for its others."""


class Numbering(msgspec.Struct, rename={"seeds": "salts"}):
    untimed_events: int = 0
    positions: dict[str, int] = {}
    """The cases without an id that each stream has brought."""
    seeds: dict[str, int] = {}
    """Each such stream keeps its first seed, which no other has, however sources are reordered."""


class JoinProblems(msgspec.Struct):
    unmatched: int = 0
    conflicting_scores: int = 0
    conflicting_labels: int = 0


class Latched(msgspec.Struct):
    """What the checks have settled."""

    splits: dict[int, float] = {}
    """Where each policy period's exploration region is halved for its check."""
    failures: dict[int, dict[str, str]] = {}
    """The message of each failed check, by segment's key."""
    voided: dict[str, Voided] = {}
    """The date of each of the whole's failures."""
