"""Remake review.png. From the repository's root: PYTHONPATH=. python docs/images/review.py"""

import io
import tempfile
from pathlib import Path

from PIL import Image

from tests.support.reviews import engine_in, page_of
from tests.support.running.browser import chromium, visit

FIRST_SCREEN = {"width": 1200, "height": 690}


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        page = Path(scratch, "review.html")
        page.write_text(page_of(engine_in("breached")), encoding="utf-8")
        with visit(browser, page.as_uri(), viewport=FIRST_SCREEN) as seen:
            seen.draw_all()
            shot = seen.page.screenshot()
    small = Image.open(io.BytesIO(shot)).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE)
    small.save(Path(__file__).with_suffix(".png"), optimize=True)


if __name__ == "__main__":
    main()
