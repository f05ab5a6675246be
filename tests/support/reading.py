"""Batches as plain values that compare with ==."""

import math

from cfstream.stream.files import read_events
from cfstream.stream.formats import InputFormat

_COLUMNS = ("score", "label", "digest", "time", "explored", "accepted", "propensity", "amount")


def events_of(batches, *, places=False):
    """A dict for each event, without what it leaves out."""
    events = []
    for batch in batches:
        columns = {name: getattr(batch, name).tolist() for name in _COLUMNS}
        named = dict(batch.attributes) | ({"monitor": batch.monitor} if batch.monitor else {})
        for row in range(len(batch)):
            event = {
                name: column[row]
                for name, column in columns.items()
                if not _is_absent(name, column[row])
            }
            event |= {
                name: column.names[column.codes[row]]
                for name, column in named.items()
                if column.codes[row] >= 0
            }
            event |= {} if batch.eligible[row] else {"eligible": False}
            events.append(event | ({"place": int(batch.place[row])} if places else {}))
    return events


def _is_absent(name, value):
    if isinstance(value, float):
        return math.isnan(value)
    return value == (0 if name == "digest" else -1)


def rejections_of(batches):
    return [str(rejection) for batch in batches for rejection in batch.rejections]


def read_content(folder, content, input_format=None, attributes=()):
    """The events and rejections of a file with this content, whose path is left out of them."""
    path = folder / "events"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    batches = list(read_events(path, input_format or InputFormat(), attributes))
    return events_of(batches), [text.removeprefix(f"{path} ") for text in rejections_of(batches)]
