"""From bytes to batches.

A format's module cuts bytes into a `Table` of raw cells. `events.Assembler` converts each column
and applies the rules of an event, in the same way for every format.
"""

from cfstream.stream.decoding.json_events import JsonDecoder
from cfstream.stream.decoding.table import MAX_LINE_BYTES, MAX_NESTING

__all__ = ["MAX_LINE_BYTES", "MAX_NESTING", "JsonDecoder"]
