"""Times ingest for against_release.py, with whichever cfstream is first on the path."""

import json
import sys
import time
from itertools import islice, pairwise
from pathlib import Path

import msgspec

from cfstream.monitor.engine import Engine
from cfstream.monitor.spec import MonitorSpec, Settings
from cfstream.stream.decoding import JsonDecoder
from cfstream.stream.formats import InputFormat


def seconds(path, size, settings):
    """Of each step."""
    with Path(path).open("rb") as lines:
        chunks = list(iter(lambda: b"".join(islice(lines, size)), b""))
    given = {"threshold": 0.5, "epsilon": 0.05} | settings
    engine = Engine([MonitorSpec(msgspec.convert(given, Settings))])
    decoder, marks = JsonDecoder(InputFormat(), engine.attributes), [time.process_time()]
    for chunk in chunks:
        batch = decoder.lines(chunk, "line")
        marks.append(time.process_time())
        engine.ingest(batch)
        engine.advance()
        marks.append(time.process_time())
    engine.dump()
    return [end - start for start, end in pairwise([*marks, time.process_time()])]


if __name__ == "__main__":
    for job in sys.stdin:
        print(seconds(*json.loads(job)), flush=True)
