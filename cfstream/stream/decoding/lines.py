"""Cutting bytes in any encoding into whole lines of UTF-8, while counting the raw bytes."""

import codecs
from dataclasses import dataclass

from cfstream.stream.decoding.table import MAX_LINE_BYTES

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)


@dataclass(frozen=True, slots=True)
class Text:
    """How a file writes its characters and ends its lines."""

    encoding: str
    newline: bytes
    start: int
    """The length of the byte order mark."""

    @classmethod
    def of(cls, head: bytes, encoding: str | None) -> "Text":
        mark, found = next((pair for pair in _MARKS if head.startswith(pair[0])), (b"", None))
        if found is None and len(head) >= 4 and head[:4].count(0) == 2:
            found = "utf-16-le" if head[1] == head[3] == 0 else None
            found = "utf-16-be" if head[0] == head[2] == 0 else found
        name = found or codecs.lookup(encoding or "utf-8").name
        name = {"utf-8-sig": "utf-8", "utf-16": "utf-16-le", "utf-32": "utf-32-le"}.get(name, name)
        sample = head[:MAX_LINE_BYTES].decode(name, "replace")
        # Excel for Mac ended lines with a carriage return alone.
        old_mac = "\n" not in sample and "\r" in sample.rstrip("\r\ufffd")
        return cls(name, ("\r" if old_mac else "\n").encode(name), len(mark))

    def first_end(self, data: bytes, start: int = 0) -> int:
        """Just past the first line end from `start`, or 0."""
        at = data.find(self.newline, start)
        while at > 0 and at % len(self.newline):
            at = data.find(self.newline, at + 1)
        return 0 if at < 0 else at + len(self.newline)

    def last_end(self, data: bytes, stop: int) -> int:
        """Just past the last line end before `stop`, or 0."""
        at = data.rfind(self.newline, 0, stop)
        while at > 0 and at % len(self.newline):
            at = data.rfind(self.newline, 0, at + len(self.newline) - 1)
        return 0 if at < 0 else at + len(self.newline)

    def to_utf8(self, lines: bytes) -> bytes:
        """With each line ending in a line feed. Faulty UTF-8 is left for the format to judge."""
        if self.encoding != "utf-8":
            lines = lines.decode(self.encoding, "replace").encode()
        if b"\r" in self.newline:
            lines = lines.replace(b"\n", b" ").replace(b"\r", b"\n")
        return lines if lines.endswith(b"\n") else lines + b"\n"


def lenient_text(lines: bytes) -> str:
    """UTF-8, but Windows-1252 for each line that is not: that is what Excel saves by default."""
    try:
        return lines.decode()
    except UnicodeDecodeError:
        if b"\n" not in lines:
            return lines.decode("cp1252", "replace")
        return "\n".join(map(lenient_text, lines.split(b"\n")))
