"""Every ordinary way to save events, a baseline or a config reads like the clean file, or is
refused with its cause."""

import bz2
import gzip
import io
import json
import lzma
import re

import pandas as pd
import pytest

from cfstream.cli.flags import FLAGS
from cfstream.config import load_config
from cfstream.errors import CfstreamError
from cfstream.interfaces import using
from cfstream.stream.baseline import read_baseline
from cfstream.stream.formats import FieldNames, InputFormat, LabelValues
from tests.support.reading import read_content

CLEAN = """\
id,time,score,label,region
1,2026-03-04,0.25,0,Köln
2,2026-03-05,0.7,1,Zürich
3,2026-03-21,1.125,1,Köln
"""
UNLABELLED = "4,2026-03-22,0.125,,Köln\n"


def frame(text):
    return pd.read_csv(io.StringIO(text))


def labels(one, zero):
    return lambda text: re.sub(
        r"(\.\d+),([01]),", lambda m: f"{m[1]},{(zero, one)[int(m[2])]},", text
    )


def dates(template):
    return lambda text: re.sub(r"(2026)-(\d\d)-(\d\d)", template, text)


def separated(mark):
    return lambda text: text.replace(",", mark)


def encoded(encoding):
    return lambda text: text.encode(encoding)


def null(mark):
    return lambda text: text.replace(",,", f",{mark},")


def european(text):
    return text.replace(",", ";").replace(".", ",")


def json_lines(text, **options):
    return "".join(json.dumps(row, **options) + "\n" for row in frame(text).to_dict("records"))


def psql(text):
    header, rows = text.replace(",", " | ").split("\n", 1)
    return f" {header}\n----+------+-------+-------+------\n{rows}"


def parquet(text, **types):
    table = frame(text).astype(types)
    return table.assign(
        time=pd.to_datetime(table.time, utc=True).dt.tz_convert("Asia/Tokyo")
    ).to_parquet()


SAME = {
    "semicolons": separated(";"),
    "tabs": separated("\t"),
    "pipes": separated("|"),
    "padding": separated(" , "),
    "decimal commas": european,
    "quoted decimal commas": lambda text: re.sub(r"(\d)\.(\d+)", r'"\1,\2"', text),
    "BOM": encoded("utf-8-sig"),
    "UTF-16": encoded("utf-16"),
    "UTF-16 with no BOM": encoded("utf-16-le"),
    "UTF-32": encoded("utf-32"),
    "Windows-1252": encoded("cp1252"),
    "Excel's Unicode text": lambda t: t.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR CR LF": lambda text: text.replace("\n", "\r\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "no last line end": str.rstrip,
    "letter case": lambda text: text.replace("id,time,score,label", "ID,Time,SCORE,Label"),
    "empty rows": lambda text: text.replace("\n", "\n\n,,,,\n"),
    "empty columns": lambda text: text.replace("\n", ",,\n"),
    "title": lambda text: "Score and label export\nMarch 2026,,,,\n\n" + text,
    "title like a header": lambda text: "Columns: id, score, label\n" + text,
    "sep= line": lambda text: "sep=;\n" + european(text),
    "header again": lambda text: text + text.split("\n")[0],
    "numpy": lambda text: "# " + text,
    "pandas": lambda text: frame(text).astype({"id": float}).to_csv(),
    "R": lambda text: frame(text).to_csv(quoting=2, na_rep="NA"),
    "psql": psql,
    "percent": lambda text: text.replace("0.25", "25%").replace("0.7", "70.0%"),
    **{f"null as {mark}": null(mark) for mark in ("NA", "NULL", "\\N", "nan", "#N/A", '""')},
    **{
        f"labels {one}": labels(one, zero)
        for one, zero in [
            ("1.0", "0.0"),
            ('"1"', '"0"'),
            ("TRUE", "FALSE"),
            ("yes", "No"),
            ("t", "f"),
        ]
    },
    "zoned times": dates(r"\1-\2-\3 01:00:00+01"),
    "day first": dates(r"\3/\2/\1"),
    "month first": dates(r"\2/\3/\1"),
    "month names": dates(r"\3 Mar \1"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "bzip2": lambda text: bz2.compress(text.encode()),
    "xz": lambda text: lzma.compress(text.encode()),
    "JSON Lines with NaN": json_lines,
    "JSON Lines from pandas": lambda text: frame(text).to_json(orient="records", lines=True),
    "JSON Lines from PowerShell": lambda t: json_lines(t).replace("\n", "\r\n").encode("utf-16"),
    "JSON Lines of text": lambda text: re.sub(r": ([\d.]+)", r': "\1"', json_lines(text)),
    "JSON Lines in capitals": lambda text: json_lines(text).replace('"label', '"Label'),
    "JSON Lines in gzip": lambda text: gzip.compress(json_lines(text).encode("utf-8-sig")),
    "Parquet": parquet,
    "Parquet of float32": lambda text: parquet(text, score="float32", region="category"),
}

# The spelling, the words of its refusal, and the settings that then make it read.
NEEDS_A_SETTING = {
    "foreign names": (
        lambda text: text.replace("score", "Risk").replace("label", "Paid"),
        'no column is named "score".*"Risk".*--field',
        {"fields": FieldNames(score="risk", label="paid")},
    ),
    "foreign labels": (
        labels("Fully Paid", "Charged Off"),
        '"Charged Off" is not a known label.*--label-value',
        {"labels": LabelValues(one="fully paid", zero="charged off")},
    ),
    "spaces": (
        lambda t: t.replace(",,", ",NA,").replace(",", " "),
        "separator",
        {"separator": "space"},
    ),
    "JSON Lines in Latin-1": (
        lambda text: json_lines(text, ensure_ascii=False).encode("latin-1"),
        "UTF-8.*encoding",
        {"encoding": "latin-1"},
    ),
}
TIMES_NEED_A_SETTING = {
    "compact dates": (dates(r"\1\2\3"), "time_format", {"time_format": "%Y%m%d"}),
    "two-digit years": (dates(r"\3/\2/26"), "date_order", {"date_order": "dmy"}),
    "no zone": (dates(r"\1-\2-\3 01:00"), "time_zone", {"time_zone": "Europe/Berlin"}),
    "day numbers": (
        dates(lambda m: str(46081 + int(m[3]))),
        "time_format",
        {"time_format": "excel"},
    ),
}
REFUSED = {
    "no header": (lambda text: text.split("\n", 1)[1], "there is no header"),
    "two score columns": (lambda text: text.replace("region", "score"), "both named"),
    "unquoted decimal commas": (lambda text: text.replace(".", ","), "needs quotes"),
    "cut JSON array": (lambda text: frame(text).to_json(orient="records")[:-1], "cut short"),
    "workbook": (lambda text: b"PK\x03\x04" + text.encode(), "save the sheet as CSV"),
    "cut gzip": (lambda text: gzip.compress(text.encode())[:-12], "cut short"),
    "cut Parquet": (lambda text: parquet(text)[:-12], "cut short"),
    "binary": (lambda text: bytes(range(256)), "not a text file"),
}


def events(folder, spell, **settings):
    content = spell(CLEAN + UNLABELLED)
    found, rejections = read_content(folder, content, InputFormat(**settings), ["region"])
    if rejections:
        raise CfstreamError(rejections[0])
    assert len(found) == 4
    return found


def baseline(folder, spell, **settings):
    content, path = spell(CLEAN), folder / "baseline"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    found = read_baseline(path, InputFormat(**settings), ["region"])
    region = found.attributes["region"]
    return found.score.tolist(), found.label.tolist(), [region.names[at] for at in region.codes]


def test_the_clean_file_is_read_as_written(tmp_path):
    assert baseline(tmp_path, str) == ([0.25, 0.7, 1.125], [0, 1, 1], ["Köln", "Zürich", "Köln"])
    last = events(tmp_path, str)[-1]
    assert last.pop("digest")
    assert last == {"score": 0.125, "time": 1774137600, "region": "Köln"}


@pytest.mark.slow
@pytest.mark.parametrize("read", [events, baseline])
@pytest.mark.parametrize("name", SAME)
def test_an_ordinary_spelling_reads_like_the_clean_file(tmp_path, read, name):
    assert read(tmp_path, SAME[name]) == read(tmp_path, str)


@pytest.mark.parametrize(
    ("read", "name"),
    [(read, name) for read in (events, baseline) for name in NEEDS_A_SETTING]
    + [(events, name) for name in TIMES_NEED_A_SETTING],
)
@using(FLAGS)
def test_a_message_names_the_setting_that_makes_it_read(tmp_path, read, name):
    spell, message, settings = (NEEDS_A_SETTING | TIMES_NEED_A_SETTING)[name]
    with pytest.raises(CfstreamError, match=message):
        read(tmp_path, spell)
    assert read(tmp_path, spell, **settings) == read(tmp_path, str)


@pytest.mark.parametrize("read", [events, baseline])
@pytest.mark.parametrize("name", REFUSED)
def test_what_cannot_be_read_is_refused_by_name(tmp_path, read, name):
    spell, message = REFUSED[name]
    with pytest.raises(CfstreamError, match=message):
        read(tmp_path, spell)


@pytest.mark.parametrize(
    ("content", "setting"),
    [
        ("score,time\n1,03/04/2026\n", "date_order"),
        ("score,time\n1,13/04/2026\n1,04/13/2026\n", "date_order"),
        ("score;label\n1,234;1\n", "decimal"),
        ("score;label\n1.234;1\n", "decimal"),
        ("score,id\n1,1.23457E+15\n", "lost digits"),
    ],
)
def test_what_the_file_does_not_settle_is_not_guessed(tmp_path, content, setting):
    found, rejections = read_content(tmp_path, content)
    assert not found
    assert setting in rejections[0]


CONFIG = """\
[[monitor]]
name = "Köln"
threshold = 620.0
restart = "2026-03-04"

[input]
separator = ";"

[input.labels]
1 = ["Fully Paid"]
0 = ["Charged Off"]
"""


def replaced(old, new):
    return lambda text: text.replace(old, new)


def config(folder, spell):
    content, path = spell(CONFIG), folder / "cfstream.toml"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return load_config(path)


@pytest.mark.parametrize(
    "spell",
    [
        *(SAME[name] for name in ("BOM", "UTF-16", "UTF-16 with no BOM", "CRLF", "CR")),
        str.rstrip,
        replaced('"', "'"),
        replaced(" = ", "\t=\t"),
        replaced("\n", "  # a note\n  "),
        replaced("620.0", "620"),
        replaced('"2026-03-04"', "2026-03-04"),
        replaced("1 = ", '"1" = '),
    ],
)
def test_an_ordinary_spelling_of_a_config_reads_like_the_clean_one(tmp_path, spell):
    assert config(tmp_path, spell) == config(tmp_path, str)


@pytest.mark.parametrize(
    ("spell", "message"),
    [
        (encoded("cp1252"), "save the file as UTF-8"),
        (replaced('"Köln"', "“Köln”"), "straight quotes"),
        (replaced("620.0", "620,0"), "with a point"),
        (replaced("620.0", '"620"'), "threshold must be a number"),
        (replaced("threshold", "Threshold"), "threshold"),
        (replaced("[[monitor]]", "[monitor]"), "double brackets"),
        (replaced("2026-03-04", "04/03/2026"), "restart.*not a date"),
        (replaced('";"', '";;"'), "separator.*one character"),
        (replaced('separator = ";"', 'time_zone = "Berlin"'), "time_zone.*not known"),
        (replaced('separator = ";"', 'encoding = "rot13"'), "encoding.*not known"),
        (replaced('separator = ";"', 'time_format = "YYYYMMDD"'), "time_format.*pattern"),
        (replaced('separator = ";"', 'fields = {id = "a", time = "A"}'), "both id and time"),
        (replaced("Charged Off", "fully paid"), "two meanings"),
        (replaced('0 = ["Charged Off"]', ""), "both label 1 and label 0"),
    ],
)
def test_a_mistake_in_a_config_is_named(tmp_path, spell, message):
    with pytest.raises(CfstreamError, match=message):
        config(tmp_path, spell)
