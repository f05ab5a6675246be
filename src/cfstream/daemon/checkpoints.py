"""Saving the ledger while the daemon runs."""

import threading
import time
from collections.abc import Mapping

from cfstream.daemon.ledger import Ledger
from cfstream.daemon.turns import Turns
from cfstream.daemon.vitals import Vitals
from cfstream.errors import CfstreamError
from cfstream.stream.journal import Journal
from cfstream.stream.source import Position
from cfstream.stream.state.store import Store


class Checkpoints:
    def __init__(
        self, store: Store, journal: Journal, ledger: Ledger, turns: Turns, vitals: Vitals
    ) -> None:
        self.committed: Mapping[str, Position] = {}
        """The positions on disk, which sources may now commit."""
        self._store = store
        self._journal = journal
        self._ledger = ledger
        self._turns = turns
        self._vitals = vitals
        self._mutex = threading.Lock()
        self._saved_version = -1

    def save(self, rewrite: bool = False) -> None:
        """The order of a commit. Ingest waits only for the first step."""
        ledger = self._ledger
        with self._mutex:
            start = time.monotonic()
            try:
                with self._turns.change():
                    if not ledger.is_sound:
                        return
                    if rewrite:
                        self._store.rewrite_next_time()
                    version = ledger.version
                    checkpoint = self._store.capture(
                        ledger.engine,
                        ledger.positions,
                        ledger.journalled,
                        self._turns.let_queries_through,
                    )
                self._store.commit(checkpoint)
                self._journal.release(checkpoint.journal)
                self._vitals.state_bytes = self._store.size
            except OSError as error:
                raise CfstreamError(
                    f"State cannot be saved in {self._store.directory}: {error.strerror}. The last "
                    "checkpoint and the journal are intact, and a restart resumes from them"
                ) from error
            self.committed = checkpoint.positions
            self._saved_version = version
            self._vitals.checkpoint_seconds = time.monotonic() - start
            self._vitals.checkpoint_saved()

    def save_if_changed(self, rewrite: bool = False) -> None:
        """A failure raises an alert, and the daemon carries on from memory."""
        if self._saved_version == self._ledger.version and not rewrite and self._store.is_whole:
            self._vitals.checkpoint_saved()
            return
        try:
            self.save(rewrite)
        except CfstreamError as error:
            self._vitals.checkpoint_failed(str(error))
