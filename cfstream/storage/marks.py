"""A number in a file of its own, which tells a restart how far the daemon had got."""

import contextlib
import os
from pathlib import Path

from cfstream.storage.frames import DamagedStateError, frame, private, read_frames


class Mark:
    """It is never synced, and a failed write passes, so it may lag but never leads."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.value = 0
        with contextlib.suppress(FileNotFoundError, DamagedStateError), path.open("rb") as file:
            self.value = next(read_frames(file, int), 0)

    def set(self, value: int) -> None:
        if value == self.value:
            return
        self.value = value
        with contextlib.suppress(OSError):
            descriptor = private(str(self.path), os.O_WRONLY | os.O_CREAT)
            try:
                os.write(descriptor, frame(value))
            finally:
                os.close(descriptor)
