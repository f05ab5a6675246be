"""Both ends of a followed file: its reader with checkpoints, and its writer with rotations."""

import gzip
import os
import shutil

from cfstream.stream.follow import FileSource, FileSourceSettings
from cfstream.stream.formats import InputFormat


class Consumer:
    """Saves scores and positions in one step, as the daemon does."""

    def __init__(self, path, **source_settings):
        self._settings = FileSourceSettings(name="log", path=path, **source_settings)
        self.saved = [], [], {}
        self.source = None
        self.restart()

    def restart(self):
        """As after SIGKILL: all that is not saved is forgotten."""
        if self.source:
            self.source.close()
        self.scores, self.rejections, self.positions = (part.copy() for part in self.saved)
        self.source = FileSource(self._settings, InputFormat(), ())
        self.source.open(self.positions)

    def save(self):
        self.saved = self.scores.copy(), self.rejections.copy(), self.positions.copy()

    def step(self):
        for delivery in self.source.poll(0):
            self.scores += delivery.batch.score.tolist()
            self.rejections += map(str, delivery.batch.rejections)
            self.positions[delivery.stream] = delivery.position

    def drain(self):
        for _ in range(60):
            self.step()
        return self.scores

    @property
    def status(self):
        return self.source.status()[0]


class Writer:
    """Logs the scores 0, 1, 2 and so on, and rotates as logrotate does."""

    def __init__(self, folder, csv=False):
        self.path = folder / "events.log"
        self.header = "score,label\n" if csv else ""
        self.count = 0
        self._held = ""
        self._clock = 1_700_000_000

    def append(self, text):
        with self.path.open("a") as file:
            file.write(text)
        self._touch(self.path)

    def _touch(self, path):
        self._clock += 1
        os.utime(path, (self._clock, self._clock))

    def write(self, lines=1, hold=0):
        """`hold` keeps the last characters back until the next write."""
        template = "{},1\n" if self.header else '{{"score":{}}}\n'
        text = ("" if self.path.exists() else self.header) + self._held
        text += "".join(map(template.format, range(self.count, self.count + lines)))
        self.count += lines
        self._held = text[len(text) - hold :]
        self.append(text[: len(text) - hold])

    def numbered(self, number, suffix=""):
        return self.path.with_name(f"{self.path.name}.{number}{suffix}")

    def rotate(self, copy=False):
        self.write(0)
        for number in range(14, 0, -1):
            for suffix in ("", ".gz"):
                if self.numbered(number, suffix).exists():
                    self.numbered(number, suffix).rename(self.numbered(number + 1, suffix))
        if copy:
            shutil.copyfile(self.path, self.numbered(1))
            self._touch(self.numbered(1))
            os.truncate(self.path, 0)
        else:
            self.path.rename(self.numbered(1))

    def compress(self):
        if self.numbered(1).exists():
            self.numbered(1, ".gz").write_bytes(gzip.compress(self.numbered(1).read_bytes()))
            shutil.copystat(self.numbered(1), self.numbered(1, ".gz"))
            self.numbered(1).unlink()
