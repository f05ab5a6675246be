import gzip
import json
import zipfile
from datetime import date

import pytest
import xlsxwriter

from cfstream.errors import CfstreamError
from cfstream.events.ids import digest_ids
from cfstream.stream.containers import json_arrays, sheet_xml
from cfstream.stream.files import read_events
from cfstream.stream.following.backfill import Backfill
from cfstream.stream.formats import FieldNames, InputFormat


def read(path, attributes=(), **spelling):
    batches = list(read_events(path, InputFormat(**spelling), attributes))
    scores = [score for batch in batches for score in batch.score.tolist()]
    return scores, [str(one) for batch in batches for one in batch.rejections], batches


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yyyy"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for row, cells in rows.items():
                for column, cell in enumerate(cells, 1):
                    if cell == "#DIV/0!":
                        sheet.write_formula(row - 1, column, "=1/0", None, cell)
                    else:
                        sheet.write(row - 1, column, cell)
    return path


def test_a_folder_is_read_in_order_with_its_partitions_and_without_its_litter(tmp_path):
    folder = write(
        tmp_path / "loans [old]",
        {
            "month=202610/area=a%2Fb/part-10.csv": "score\n0.3\nx\n",
            "month=202610/area=a%2Fb/part-9": '{"score": 0.2, "area": "own"}\n',
            "month=202602/area=__HIVE_DEFAULT_PARTITION__/0.csv": "score\n0.1\n",
            "month=202602/empty.csv": "",
            **dict.fromkeys(["_SUCCESS", ".0.csv.crc", "README.md", "_tmp/0.csv"], "score\n9"),
        },
    )
    (folder / "month=202602" / "loop").symlink_to(folder)
    scores, rejections, batches = read(folder, ["area"], fields=FieldNames(time="month"))
    assert scores == [0.1, 0.2, 0.3]
    assert [list(batch.attributes["area"].names) for batch in batches] == [[], ["own"], ["a/b"]]
    assert batches[0].time.tolist() == [1769904000]
    assert rejections[0].startswith(f"{folder}/month=202610/area=a%2Fb/part-10.csv line 3")
    assert read(folder / "*" / "*" / "*.csv")[0] == [0.1, 0.3]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("none", "holds no data file"),
        ("*.csv", "no data file matches"),
        ("delta", "Delta Lake table"),
        ("*/*.csv", "Delta Lake table"),
        ("delta/0.csv#Loans", "only a workbook has sheets"),
    ],
)
def test_a_path_that_gives_no_events_says_why(tmp_path, name, message):
    write(tmp_path, {"none/_SUCCESS": "", "delta/_delta_log/0.json": "{}", "delta/0.csv": "score"})
    with pytest.raises(CfstreamError, match=message):
        read(tmp_path / name)


def test_a_backfill_of_a_folder_resumes_within_it_and_notices_a_change(tmp_path):
    write(
        tmp_path, {"1.csv": "score\n0.1\n0.2\nx\n", "2.csv": "score\ny\n0.3\n", "3.csv": "score\n1"}
    )
    position, batches = None, []
    while not (position and position["finished"]):
        reader = Backfill("history", tmp_path, InputFormat(), ())
        reader.open(position)
        while not (deliveries := reader.read()):
            pass
        reader.close()
        position, unfinished = deliveries[0].position, position
        batches.append(deliveries[0].batch)
    assert [score for batch in batches for score in batch.score] == [0.1, 0.2, 0.3, 1]
    assert sum(len(batch.rejections) for batch in batches) == 2
    write(tmp_path, {"0.csv": "score\n0.9\n"})
    with pytest.raises(CfstreamError, match="has changed"):
        Backfill("history", tmp_path, InputFormat(), ()).open(unfinished)


@pytest.mark.parametrize("spelling", [{}, {"decimal": ",", "separator": ";", "encoding": "cp1252"}])
def test_a_sheet_is_read_by_its_own_rows_and_types(tmp_path, spelling):
    day = date(2026, 3, 4)
    rows = {
        2: ["Loans of March"],
        4: ["id", "Score\n", "time", "label"],
        5: [42, 1.234, day, True],
        6: ["é\t", "0.5" if not spelling else "0,5", day, 0],
        8: [43, "#DIV/0!", day, 1],
        9: [1234567890123450000, 0.5, day, 1],
        10: ["Total", 2.234],
    }
    path = workbook(tmp_path / "book.xlsx", Empty={}, Loans=rows)
    scores, rejections, (batch,) = read(path, **spelling)
    assert (scores, batch.label.tolist()) == ([1.234, 0.5], [1, 0])
    assert batch.digest.tolist() == digest_ids(["42", "é"]).tolist()
    assert batch.time.tolist() == [1772582400] * 2
    assert rejections[0] == f'{path} row 8: score "#DIV/0!" is not a number'
    assert rejections[1].startswith(f"{path} row 9: id was rounded") and len(rejections) == 2


def test_a_sheet_is_chosen_and_never_guessed(tmp_path, caplog):
    path = workbook(tmp_path / "#1.xlsx", A={1: ["score"], 2: [0.1]}, B={1: ["score"], 2: [0.2]})
    assert read(f"{path}#b")[0] == [0.2]
    with pytest.raises(CfstreamError, match=r'sheets "A", "B"; choose one .* "#1.xlsx#A"'):
        read(path)
    with pytest.raises(CfstreamError, match='no sheet "C"; the sheets are "A", "B"'):
        read(f"{path}#C")
    path = workbook(tmp_path / "noted.xlsx", Notes={1: ["From May"]}, B={1: ["score"], 2: [0.2]})
    assert read(path)[0] == [0.2] and 'only "B" is read' in caplog.text


def test_a_workbook_past_a_limit_or_damaged_is_refused(tmp_path, monkeypatch):
    far = workbook(tmp_path / "far.xlsx", A={1: ["score"], 1_000_000: [None] * 16_000 + [1]})
    with pytest.raises(CfstreamError, match="spans 1,000,000 rows of 16,002 columns"):
        read(far)
    (tmp_path / "cut.xlsx").write_bytes(far.read_bytes()[:-99])
    with pytest.raises(CfstreamError, match="damaged or cut short"):
        read(tmp_path / "cut.xlsx")
    with zipfile.ZipFile(tmp_path / "loans.zip", "w") as archive:
        archive.writestr("loans.csv", "score\n0.5\n")
    with pytest.raises(CfstreamError, match="unpack it"):
        read(tmp_path / "loans.zip")
    monkeypatch.setattr(sheet_xml, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(CfstreamError, match="unpacks to"):
        read(far)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("indent", [None, 2])
def test_a_bad_item_of_an_array_costs_only_itself(tmp_path, encoding, indent):
    items = [{"score": 0.1, "note": "a\nb]"}, 7, {"score": float("nan")}, {"score": 0.2}]
    path = tmp_path / "events.json.gz"
    path.write_bytes(gzip.compress(json.dumps(items, indent=indent).encode(encoding)))
    scores, rejections, _ = read(path)
    assert scores == [0.1, 0.2]
    assert [text.partition(":")[0] for text in rejections] == [f"{path} item {n}" for n in (2, 3)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[{"score": 0.1},\n {"score": }]', "broken at line 2, character 12"),
        ('[{"score": 0.1},', "cut short"),
        ('[{"a": ' + "[" * 99_000, "nested"),
        ('[{"score": 0.1}' + " " * 100_000 + "]", "limit of 1 GiB; convert it"),
    ],
    ids=["broken", "short", "deep", "large"],
)
def test_an_array_that_cannot_be_read_says_where_and_why(tmp_path, monkeypatch, text, message):
    monkeypatch.setattr(json_arrays, "MAX_BYTES", 100_000)
    with pytest.raises(CfstreamError, match=message):
        read(write(tmp_path, {"events.json": text}) / "events.json")
