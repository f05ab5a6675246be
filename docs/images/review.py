"""Remake review.png. From the repository's root: PYTHONPATH=. python docs/images/review.py"""

import io
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image

from tests.support.browser import chromium, visit
from tests.support.lender import Lender

FLAGS = (
    "--name loans --threshold 0.5 --baseline baseline.csv --target-eta 0.08 "
    "--epsilon 0.2 --explore-limit 0.3 --output review.html"
)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        folder, lender = Path(scratch), Lender()
        lender.write_baseline(folder / "baseline.csv")
        lender.write_events(folder / "events.jsonl", 45_000, epsilon=0.2, limit=0.3)
        review = [sys.executable, "-m", "cfstream", "review", "events.jsonl", *FLAGS.split()]
        subprocess.run(review, cwd=folder, check=True)
        size = {"width": 1200, "height": 900}
        with visit(browser, (folder / "review.html").as_uri(), viewport=size) as seen:
            seen.draw_all()
            bands = seen.page.locator(".card").first.bounding_box()
            top = {"x": 0, "y": 0, "width": 1200, "height": bands["y"] + bands["height"] + 15}
            shot = seen.page.screenshot(clip=top, full_page=True)
    small = Image.open(io.BytesIO(shot)).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE)
    small.save(Path(__file__).with_suffix(".png"), optimize=True)


if __name__ == "__main__":
    main()
