"""Saving the engine while the daemon runs."""

import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass, field

from cfstream.daemon.runtime.engine_lock import EngineLock
from cfstream.daemon.runtime.health import Health
from cfstream.daemon.standalone.engine_driver import EngineDriver
from cfstream.errors import CfstreamError
from cfstream.storage.journal import Journal
from cfstream.storage.store import Store
from cfstream.stream.source import Position


@dataclass(eq=False)
class Checkpoints:
    _store: Store
    _journal: Journal
    _driver: EngineDriver
    _engine_lock: EngineLock
    _health: Health
    committed: Mapping[str, Position] = field(default_factory=dict)
    """The positions on disk, which sources may now commit."""
    _mutex: threading.Lock = field(default_factory=threading.Lock)
    _saved_version: int = -1

    def save(self, rewrite: bool = False) -> None:
        """The order of a commit. Ingest waits only for the first step."""
        driver = self._driver
        with self._mutex:
            start = time.monotonic()
            try:
                with self._engine_lock.change():
                    if not driver.is_sound:
                        return
                    if rewrite:
                        self._store.rewrite_next_time()
                    version = driver.version
                    checkpoint = self._store.capture(
                        driver.engine,
                        driver.positions,
                        driver.journalled,
                        self._engine_lock.let_queries_through,
                    )
                self._store.commit(checkpoint)
                self._journal.release(checkpoint.journal)
                self._health.state_bytes = self._store.size
            except OSError as error:
                raise CfstreamError(
                    f"State cannot be saved in {self._store.directory}: {error.strerror}. The last "
                    "checkpoint and the journal are intact, and a restart resumes from them"
                ) from error
            self.committed = checkpoint.positions
            self._saved_version = version
            self._health.checkpoint_seconds = time.monotonic() - start
            self._health.checkpoint_saved()

    def save_if_changed(self, rewrite: bool = False) -> None:
        """A failure raises an alert, and the daemon carries on from memory."""
        if self._saved_version == self._driver.version and not rewrite and self._store.is_whole:
            self._health.checkpoint_saved()
            return
        try:
            self.save(rewrite)
        except CfstreamError as error:
            self._health.checkpoint_failed(str(error))
