"""What the HTTP server, the webhook and the planner ask of whatever holds the state."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Protocol

from cfstream.config import Config
from cfstream.daemon.ingest.post_queue import PostQueue
from cfstream.monitor.engine import Engine, MonitorSpec, ReportDetail
from cfstream.snapshot import Snapshot


class Backend(Protocol):
    """Built from `(config, engine_lock, health)`. Any thread may ask, once `start` has returned."""

    @property
    def post_queue(self) -> PostQueue | None:
        """Where posted events go, if there is an HTTP source."""

    @property
    def backfilling(self) -> bool:
        """While history is read, statuses come and go, and nobody is notified of them."""

    def start(self, specs: Sequence[MonitorSpec], adopt: bool) -> None:
        """Restore the state, start reading, and return."""

    def reload(self, config: Config, specs: Sequence[MonitorSpec]) -> None:
        """All or nothing. Of the sources, only `input` may differ from before."""

    def snapshot(self, detail: ReportDetail) -> Snapshot:
        """With its streams and their alerts. It has no monitors where another worker publishes."""

    def engine(self) -> AbstractContextManager[Engine | None]:
        """Sole use of the engine behind the snapshot, for history, cohorts and advice."""

    def stop(self) -> None:
        """Save and let go of everything. It is also called after a `start` that failed."""
