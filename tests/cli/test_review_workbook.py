import json
import sys
import zipfile
from datetime import date
from importlib.metadata import version

import pytest
from click.testing import CliRunner
from python_calamine import CalamineWorkbook

from cfstream.cli import main
from tests.support.lender import Lender
from tests.support.running.daemon import json_lines

TEXTS = {"North": "=1+1", "South": "007", "Coast": "<r>&</r>", "Islands": "http://a.example"}
FLAGS = "events.jsonl --threshold 0.5 --epsilon 0.3 --segment-by region --gain 1 --loss 3"
NUMBERS = ("estimate", "lower", "upper", "floor", "labelled_only")


def run(line):
    return CliRunner().invoke(main, line.split(), catch_exceptions=False)


def sheets(path):
    book = CalamineWorkbook.from_path(path)
    tables = {name: book.get_sheet_by_name(name).to_python() for name in book.sheet_names}
    return {
        name: [dict(zip(header, row, strict=True)) for row in rows]
        for name, (header, *rows) in tables.items()
    }


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    events = Lender().events(600, days=(0, 50), epsilon=0.3)
    lines = json_lines(each | {"region": TEXTS[each["region"]]} for each in events)
    (tmp_path / "events.jsonl").write_bytes(lines)


@pytest.mark.slow
def test_the_workbook_agrees_with_the_json_and_keeps_text_as_text():
    flags = f"{FLAGS} --cohort-zone Asia/Tokyo"
    assert run(f"review {flags} -o pack.XLSX").exit_code == 0
    book = sheets("pack.XLSX")
    (monitor,) = json.loads(run(f"cohorts {flags} --json").stdout)["monitors"]
    expected = {
        (cohort["name"], subject.get("segment", {}).get("region", ""), name, key): figure[key]
        for cohort in (*monitor["cohorts"], monitor["overall"])
        for subject in (cohort, *cohort["segments"])
        for name, figure in subject["figures"].items()
        for key in NUMBERS
        if figure and figure[key] is not None
    }
    written = {
        (row["cohort"], row["segment"], row["figure"], key): row[key]
        for row in book["Figures"]
        for key in NUMBERS
        if row[key] != ""
    }
    assert written == pytest.approx(expected, rel=1e-14)
    assert {segment for _, segment, *_ in written} == {"", *TEXTS.values()}
    first = book["Figures"][0]
    assert (first["start"], first["end"]) == (date(2025, 1, 1), date(2025, 2, 1))
    assert first["valid"] is True

    error = json.loads(run(f"replay {flags} --json").stdout)["monitors"][0]["error_rate"]
    assert [book["Long run"][0][key] for key in ("lower", "upper")] == pytest.approx(
        [error["lower"], error["upper"]], rel=1e-14
    )
    method = {row["item"]: row["value"] for row in book["Method"]}
    assert (method["Period from"], method["Period until"]) == (date(2025, 1, 1), date(2025, 3, 1))
    assert (method["Data"], method["Version"]) == (
        "events.jsonl",
        f"cfstream {version('cfstream')}",
    )
    assert "explores 30%" in method["Policy"] and "a bad one costs 3" in method["Assumption"]
    assert book["Summary"][1]["value"].startswith("Of 59 cases accepted in January 2025")
    with zipfile.ZipFile("pack.XLSX") as package:
        cells = b"".join(package.read(n) for n in package.namelist() if "worksheets/" in n)
    assert b"<f>" not in cells and b"<hyperlink" not in cells


def test_without_the_extra_it_says_what_to_install_and_writes_nothing(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "xlsxwriter", None)
    result = run(f"review {FLAGS} -o pack.xlsx")
    assert (result.exit_code, "cfstream[excel]" in result.stderr) == (1, True)
    assert not (tmp_path / "pack.xlsx").exists()
