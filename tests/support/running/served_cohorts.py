"""The cohorts that a daemon must arrive at."""

import json
import tomllib

from cfstream import Monitor
from tests.support.running.daemon import wait_for


def undisturbed(folder, events, monitor, **limits):
    """The JSON of `Monitor.cohorts()`, for the text of a [[monitor]] whose baseline is there."""
    settings = tomllib.loads(monitor)
    if "baseline" in settings:
        settings["baseline"] = folder / settings["baseline"]
    alone = Monitor(name="loans", **settings)
    assert alone.update_many(events) == []
    return json.loads(alone.cohorts(**limits).to_json())


def caught_up(client):
    """A daemon's cohorts, once no source is behind."""

    def report():
        found = client.cohorts()
        return None if "is behind" in str(found["monitors"][0]["notes"]) else found

    return wait_for(report, "the sources to catch up")
