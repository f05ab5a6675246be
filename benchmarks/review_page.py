"""How long a large review takes to open, beside a small one: python benchmarks/review_page.py

One simulated month's figures stand for all sixty, since only the page is measured.
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import msgspec

from cfstream.monitor.engine import Engine
from cfstream.publish.page import render_page

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from tests.support.cases import spec_of
from tests.support.reviews import FULL, fed, materials
from tests.support.running.browser import chromium, visit

OPENED = "performance.getEntriesByType('navigation')[0].loadEventEnd / 1000"


def page(months, segments):
    regions = [f"region {number}" for number in range(segments)]
    engine = fed(Engine([spec_of(epsilon=0.2, **FULL)]), 1, cases=20_000, regions=regions)
    (material,) = materials(engine)
    names = (f"{2020 + at // 12}-{at % 12 + 1:02}" for at in range(months))
    cohorts = tuple(msgspec.structs.replace(material.monitor.cohorts[0], name=n) for n in names)
    monitor = msgspec.structs.replace(material.monitor, cohorts=cohorts)
    return render_page(engine.snapshot(), {}, {}, [replace(material, monitor=monitor)])


def main():
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        for months, segments in ((3, 2), (60, 100)):
            (path := Path(folder, "review.html")).write_text(page(months, segments), "utf-8")
            seconds = []
            for _ in range(3):
                with visit(browser, path.as_uri()) as seen:
                    seconds.append(seen.page.evaluate(OPENED))
            size = path.stat().st_size / 1e6
            print(f"{months} months, {segments} segments: {size:.1f} MB, {min(seconds):.1f} s")


if __name__ == "__main__":
    main()
