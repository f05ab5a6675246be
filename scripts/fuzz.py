"""Feed damaged input to the hand-written parsers, and fail on any traceback.

    python scripts/fuzz.py [--seconds 30] [--seed 0]

Each case has a seed of its own. A failure prints it, and `--seed N --seconds 0` runs it alone.
"""

import argparse
import io
import logging
import random
import sys
import tempfile
import time
import traceback
import warnings
import zipfile
from contextlib import suppress
from datetime import date
from functools import cache
from pathlib import Path

import xlsxwriter

from cfstream.cli.guessing.config_text import config_text
from cfstream.cli.guessing.draft import draft
from cfstream.cli.guessing.sample import read_sample
from cfstream.errors import CfstreamError
from cfstream.monitor.engine import Engine, MonitorSpec
from cfstream.monitor.setup.settings import Settings
from cfstream.stream.baseline import read_baseline
from cfstream.stream.files import read_events
from cfstream.stream.formats import InputFormat
from cfstream.times import parse_moment

ROWS = {
    "id,score,label,time": "{n},0.{n},{bit},2025-03-{n}T10:00:00Z",
    "loan_id;score;default;date;time": "{n}.0;0,{n};{bit};{n}.03.25;9:{n}",
    '"score","approved","outcome","time"': '"{n}",{n}0,{bit},Fully Paid,457{n}',
    'id\t"amount\n(net)"\tscore\ttime\tarea': "1.{n}e+02\t$1,0{n}\t{n}%\t2025{n}\tNorth",
    "id,application_id,label": "{n},A{n},{bit}",
    "": '{{"id":{n},"score":0.{n},"label":{bit},"time":17000000{n},"area":{{"0":[1]}}}}',
}
PIECES = [
    *'",;\t|\n\r\0 -+.:/%eE{}[]\\09é²٣\ufeff',
    *("", "Total", "Average", "(4 rows affected)", "NaN", "null", "1e999", "1e308", "-1", "9999"),
    *("9" * 30, "9" * 5000, "1.5E+99", "Dec-2015", "00/00/00", "24:00", "\\ud800", "true", "0"),
]
FORMATS = [
    *[InputFormat()] * 4,
    InputFormat(decimal=",", date_order="dmy", time_zone="Europe/Berlin"),
    InputFormat(time_format="excel", no_score=9999),
    InputFormat(time_format="%Y%m%d", encoding="utf-16"),
]


def damaged(rng: random.Random, text: str) -> str:
    for _ in range(rng.randrange(6)):
        at, piece = rng.randrange(len(text) + 1), rng.choice(PIECES)
        way = rng.random()
        if way < 0.15:
            text = text.replace(text[at : at + rng.randint(1, 3)] or "0", piece[:30])
        elif way < 0.25:
            text = text[:at]
        else:
            text = text[:at] + piece + text[at + rng.randrange(5) :]
    return text


@cache
def workbook_parts() -> dict[str, str]:
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"default_date_format": "dd/mm/yy"}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(1, 1, ["id", "score", "label", "time"])
        for row in range(2, 6):
            sheet.write_row(row, 1, [row, row / 10, row % 2 == 0, date(2025, 3, row)])
        sheet.write_formula(4, 2, "=1/0", None, "#DIV/0!")
    with zipfile.ZipFile(file) as package:
        return {name: package.read(name).decode() for name in package.namelist()}


def write_damaged_workbook(rng: random.Random, path: Path) -> None:
    parts = workbook_parts()
    chosen = rng.choice([*parts, *["xl/worksheets/sheet1.xml"] * 9])
    with zipfile.ZipFile(path, "w") as package:
        for name, text in parts.items():
            package.writestr(name, damaged(rng, text) if name == chosen else text)


def run_case(seed: int, folder: Path) -> None:
    rng = random.Random(seed)
    input_format, paths = rng.choice(FORMATS), [folder / "a", folder / "b"][: rng.randint(1, 2)]
    engine = Engine([MonitorSpec(Settings(threshold=0.2, segment_by="area"))])
    for path in paths:
        header, row = rng.choice(list(ROWS.items()))
        lines = [row.format(n=n + 10, bit=rng.randrange(2)) for n in range(rng.choice([1, 4, 40]))]
        text = damaged(rng, "\n".join([header, *lines, ""]))
        form = rng.random()
        if not header and form < 0.5:
            text = damaged(rng, "[" + ",\n".join(lines) + "]")
        path.write_bytes(text.encode(rng.choice(["utf-8"] * 6 + ["utf-16", "cp1252"]), "replace"))
        if form > 0.8:
            write_damaged_workbook(rng, path)
        with suppress(CfstreamError):
            for batch in read_events(path, input_format, ["area"]):
                engine.ingest(batch)
        with suppress(CfstreamError):
            read_baseline(path, input_format)
    with suppress(CfstreamError):
        samples = [read_sample(path, input_format) for path in paths]
        given = rng.choice([{}, {"threshold": 0.2, "accept": "below", "missing_label": 0}])
        config_text(draft(samples, None, input_format, given), samples, folder)
    with suppress(CfstreamError):
        parse_moment(damaged(rng, "2025-03-04T10:00:00+01:00"))
    with suppress(CfstreamError):
        Settings(threshold=0.5, maturity=damaged(rng, "90d"))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=30)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    logging.disable()
    warnings.simplefilter("error")
    seed, deadline, failures = options.seed, time.monotonic() + options.seconds, set()
    with tempfile.TemporaryDirectory() as folder:
        while seed == options.seed or time.monotonic() < deadline:
            try:
                run_case(seed, Path(folder))
            except Exception as error:
                place = traceback.extract_tb(error.__traceback__)[-1][:2]
                if place not in failures:
                    print(f"seed {seed}:\n{traceback.format_exc(-3)}")
                failures.add(place)
            seed += 1
    print(f"{seed - options.seed:,} cases, {len(failures)} kinds of failure")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
