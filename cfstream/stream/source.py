"""What the daemon asks of a source."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeAlias

import msgspec

from cfstream.events.batch import Batch
from cfstream.stream.formats import InputFormat

Position: TypeAlias = Mapping[str, int | str]
"""Where to resume one stream. It is saved in the same step as the counts."""


class SourceSettings(
    msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, tag_field="kind"
):
    """What every [[source]] table has. A subclass gives its `tag`, and repeats `frozen, kw_only`.

    By the time a source sees them, the config has filled in `name`, merged `input` with the
    top-level [input], and resolved each field of type `Path` against the config's folder.
    """

    name: str = ""
    """Unique in a config. Each of the source's streams is named this, or this + "/" + more."""
    idle_after: str = "10s"
    """How long a stream with nothing more to read still holds the clock."""
    input: InputFormat = msgspec.field(default_factory=InputFormat)


@dataclass(frozen=True, slots=True)
class Delivery:
    """Consecutive events of one stream: a file, a Kafka partition or the HTTP journal."""

    stream: str
    """Unique among all sources, and the same after a restart."""
    batch: Batch
    position: Position
    """Just past these events."""


@dataclass(frozen=True, slots=True)
class StreamStatus:
    stream: str
    connected: bool
    caught_up: bool
    """All that the stream holds has been returned by `poll`. False while that is unknown."""
    lag: int | None = None
    finished: bool = False
    lost: int = 0
    problem: str | None = None
    """Why it is not connected."""
    may_have_lost_more: bool = False
    """`lost` is no upper limit, since nothing tells how many records were there."""


class Source(Protocol):
    """One thread makes all the calls on a source."""

    def open(self, positions: Mapping[str, Position]) -> None:
        """Resume from the saved positions of all streams, of which some are other sources'."""

    def poll(self, timeout: float) -> Sequence[Delivery]:
        """Wait up to `timeout` seconds for events.

        A passing fault is retried with back-off across calls, and shows in `status`. One that
        retrying cannot mend raises CfstreamError.
        """

    def status(self) -> Sequence[StreamStatus]:
        """At least one entry, even before the source knows its streams."""

    def commit(self, positions: Mapping[str, Position]) -> None:
        """Learn that a checkpoint with these positions is on disk."""

    def close(self) -> None: ...
