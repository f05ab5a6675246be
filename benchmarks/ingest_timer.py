"""Times ingest for against_release.py, with whichever cfstream is first on the path."""

import json
import sys
import time
from itertools import islice
from pathlib import Path

import msgspec

from cfstream.monitor.engine import Engine
from cfstream.monitor.spec import MonitorSpec, Settings
from cfstream.stream.decoding import JsonDecoder
from cfstream.stream.formats import InputFormat


def seconds(path, size, settings):
    with Path(path).open("rb") as lines:
        chunks = list(iter(lambda: b"".join(islice(lines, size)), b""))
    given = {"threshold": 0.5, "epsilon": 0.05} | settings
    engine = Engine([MonitorSpec(msgspec.convert(given, Settings))])
    decoder, start = JsonDecoder(InputFormat(), engine.attributes), time.process_time()
    for chunk in chunks:
        engine.ingest(decoder.lines(chunk, "line"))
        engine.advance()
    engine.dump()
    return time.process_time() - start


if __name__ == "__main__":
    for job in sys.stdin:
        print(seconds(*json.loads(job)), flush=True)
