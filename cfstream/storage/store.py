"""The writing side of the state directory, which one daemon holds at a time."""

import contextlib
import fcntl
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from cfstream.errors import CfstreamError
from cfstream.monitor.engine import Engine, MonitorSpec
from cfstream.storage.case_log import CaseLog, Chunk
from cfstream.storage.checkpoint import (
    Checkpoint,
    digest_of,
    has_checkpoint,
    policies_of,
    read_checkpoint,
    write_checkpoint,
)
from cfstream.storage.frames import private, sync
from cfstream.storage.id_key import IdKey
from cfstream.stream.source import Position


class Store:
    """Saving has two steps: `capture` needs the engine to stand still, and `commit` does not."""

    def __init__(self, directory: Path, id_key: IdKey | None = None) -> None:
        self.directory = directory
        self.id_key = id_key or IdKey()
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._lock = _lock(directory)
        try:
            self.saved = read_checkpoint(directory)
            if self.saved is not None:
                self.id_key.require(self.saved.id_key)
        except BaseException:
            self.close()
            raise
        self._log = self.saved.cases if self.saved else CaseLog()
        self._log_is_behind = False
        self._last_generation = self._log.generation

    def restore(self, specs: Sequence[MonitorSpec], adopt: bool) -> Engine:
        if self.saved is None:
            return Engine(specs)
        engine = Engine.restore(specs, self.saved.engine, self._log.read(self.directory), adopt)
        if self.saved.specs != digest_of(specs):
            self.rewrite_next_time()
        return engine

    @property
    def is_whole(self) -> bool:
        """False once a file of the last checkpoint has been deleted or cut short."""
        try:
            return has_checkpoint(self.directory) and self._log.is_whole(self.directory)
        except OSError:
            return False

    def rewrite_next_time(self) -> None:
        """The engine's cases have changed in a way that its changed marks may not show."""
        self._log_is_behind = True

    def capture(
        self,
        engine: Engine,
        positions: Mapping[str, Position],
        journal: int,
        between_chunks: Callable[[], None] = lambda: None,
    ) -> Checkpoint:
        """Write the cases that changed, or all of them to a new log when that is due."""
        rewrite = self._log_is_behind or self._log.has_outgrown(engine.open_cases)
        rewrite |= not self._log.is_whole(self.directory)
        log = self._log
        if rewrite:
            self._last_generation += 1
            log = CaseLog(self._last_generation)
        # Reading the cases clears their marks, so after any failure only a rewrite is complete.
        self._log_is_behind = True

        def chunks() -> Iterator[Chunk]:
            for chunk in engine.cases(changed_only=not rewrite):
                yield chunk
                between_chunks()

        # The first checkpoint precedes every event, and every other file of the directory.
        if self.saved is not None:
            try:
                log = log.extended(self.directory, chunks())
            except OSError:
                self._give_back_space(log)
                raise
        return Checkpoint(
            engine=engine.dump(),
            specs=digest_of(engine.specs),
            policies=policies_of(engine.specs),
            cases=log,
            positions={stream: dict(position) for stream, position in positions.items()},
            journal=journal,
            id_key=self.id_key.fingerprint,
        )

    def commit(self, checkpoint: Checkpoint) -> None:
        """Make a capture the saved state, in one atomic step."""
        log_path = checkpoint.cases.path(self.directory)
        try:
            if checkpoint.cases.size:
                sync(log_path)
                sync(self.directory)
            write_checkpoint(self.directory, checkpoint)
        except OSError:
            self._remove_unused_logs()
            raise
        self.saved, self._log, self._log_is_behind = checkpoint, checkpoint.cases, False
        self._remove_logs_except({log_path})

    @property
    def size(self) -> int:
        """Bytes in the directory."""
        total = 0
        for path in self.directory.iterdir():
            with contextlib.suppress(FileNotFoundError):
                total += path.stat().st_size
        return total

    def close(self) -> None:
        os.close(self._lock)

    def _give_back_space(self, log: CaseLog) -> None:
        with contextlib.suppress(OSError):
            os.truncate(log.path(self.directory), log.size)
        self._remove_unused_logs()

    def _remove_unused_logs(self) -> None:
        """A failed commit may or may not have replaced the checkpoint, so ask the disk."""
        with contextlib.suppress(OSError):
            if on_disk := read_checkpoint(self.directory):
                self._remove_logs_except(
                    {log.path(self.directory) for log in (self._log, on_disk.cases)}
                )

    def _remove_logs_except(self, kept: set[Path]) -> None:
        for path in set(self.directory.glob("cases-*.log")) - kept:
            with contextlib.suppress(OSError):
                path.unlink()


def _lock(directory: Path) -> int:
    """The kernel drops the lock with the process, so a crash leaves nothing to clean up."""
    descriptor = private(str(directory / "lock"), os.O_RDWR | os.O_CREAT)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        raise CfstreamError(
            f"{directory} is in use by another cfstream daemon. Stop that one, or give this one "
            "a [state] directory of its own"
        ) from None
    return descriptor
