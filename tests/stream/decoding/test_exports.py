"""Files as other programs export them."""

import io
from datetime import date

import numpy as np
import pandas as pd
import pytest

import cfstream
from cfstream.arrays import as_written, one_as_written
from cfstream.cli.flags import FLAGS
from cfstream.errors import CfstreamError
from cfstream.events.ids import digest_ids
from cfstream.interfaces import using
from tests.support.reading import read_content

SCORES = [round(0.1 + row * 0.027, 3) for row in range(30)]
ROWS = [f"{row + 100},2025-03-04,{score}\n" for row, score in enumerate(SCORES)]
HEADER = "id,time,score\n"


def column(folder, content, name="score"):
    events, rejections = read_content(folder, content)
    assert rejections == []
    return [event.get(name) for event in events]


@pytest.mark.parametrize("spelling", ["%.9g", "%.10f", "%.12f", "%.15g", "%.16g", "%.8e"])
def test_a_printed_float32_is_the_number_that_it_stood_for(spelling):
    numbers = (np.arange(1, 1000) / 1000).tolist()
    printed = [float(spelling % np.float32(number)) for number in numbers]
    assert as_written(np.array(printed)).tolist() == numbers
    assert list(map(one_as_written, printed)) == numbers


def test_other_long_numbers_stay_as_they_are():
    near = [np.nextafter(0.5, 0), np.nextafter(0.7, 0), 0.4999999999, 0.6999999999, 0.69999999]
    numbers = np.concatenate([near, np.random.default_rng(0).random(20_000)])
    assert as_written(numbers).tolist() == numbers.tolist()


def test_float32_scores_in_the_json_of_pandas(tmp_path):
    content = pd.DataFrame({"score": np.float32([0.7, 0.41])}).to_json(orient="records")
    assert column(tmp_path, content) == [0.7, 0.41]


@pytest.mark.parametrize("word", ["Eindtotaal", "Yhteensä", "Avg.", "Sum of score", "", "NULL"])
@pytest.mark.parametrize("figure", [sum(SCORES), sum(SCORES) / 30])
def test_a_last_row_that_sums_up_under_any_name(tmp_path, caplog, word, figure):
    assert column(tmp_path, "".join([HEADER, *ROWS, f"{word},,{figure:.4f}\n"])) == SCORES
    assert "line 32 is passed over" in caplog.text


@pytest.mark.parametrize("row", [",,0.9", "test,2025-03-04,0.9", "999,,0.4915"])
def test_an_odd_last_case_is_kept(tmp_path, row):
    assert len(column(tmp_path, "".join([HEADER, *ROWS, row, "\n"]))) == 31


def test_totals_above_and_among_the_cases_or_without_ids(tmp_path):
    among = [*ROWS[:9], "Januar Ergebnis,,2\n", *ROWS[9:15], "May Average,,0.5\n", *ROWS[15:]]
    assert column(tmp_path, "".join([HEADER, "Gesamt,,15\n", *among])) == SCORES
    bare = "score,label\n" + "".join(f"{score},\n" for score in [*SCORES, round(sum(SCORES), 3)])
    assert column(tmp_path, bare) == SCORES


@pytest.mark.parametrize("time", ["2460676.5", "739252", "03.2025", "1250304"])
def test_more_kinds_of_day_and_month_numbers_are_refused(tmp_path, time):
    with pytest.raises(CfstreamError, match="time_format"):
        read_content(tmp_path, f"score,time\n0.5,{time}\n")


def test_a_time_that_a_spreadsheet_rounded_is_rejected(tmp_path):
    assert "lost digits" in read_content(tmp_path, "score,time\n0.5,1.74E+12\n")[1][0]


@pytest.mark.parametrize(
    ("time", "said"),
    [
        ((date.today() - date(1960, 1, 1)).days * 86400, "SAS"),
        (638_712_864_000_000_000, "ticks"),
        (1_741_046_400, None),
        ("2099-01-01", None),
    ],
    ids=["SAS", ".NET", "Unix", "written"],
)
def test_a_count_from_another_epoch_is_doubted(tmp_path, caplog, time, said):
    read_content(tmp_path, f"score,time\n0.5,{time}\n")
    assert [said in message for message in caplog.messages] == [True] * bool(said)


def test_a_number_for_the_time_of_day_does_not_hide_the_date_in_silence(tmp_path, caplog):
    read_content(tmp_path, "score,date,time\n0.5,2025-03-04,0\n0.6,2025-03-04,930\n")
    assert "the date is not read" in caplog.text


def test_an_index_that_pandas_keeps_in_parquets_metadata_is_a_column(tmp_path):
    file = io.BytesIO()
    pd.DataFrame({"score": [0.1, 0.2]}, pd.RangeIndex(7, 11, 2, name="id")).to_parquet(file)
    assert column(tmp_path, file.getvalue(), "digest") == digest_ids([7, 9]).tolist()


@using(FLAGS)
def test_python_is_advised_of_keywords_and_a_file_reader_of_flags(tmp_path, caplog):
    frame = pd.DataFrame({"score": [*SCORES, 9999], "date": "2025-03-04", "time": "10:00"})
    cfstream.cohorts(frame, threshold=0.5)
    assert ["--" in message for message in caplog.messages] == [False, False]
    read_content(tmp_path, frame.to_csv(index=False))
    assert "--no-score" in caplog.text

    (tmp_path / "list.csv").write_text("id\n4\n")
    target = [{"figure": "bad_amount_accepted", "at_most": 3}]
    for outcomes, settings in ((tmp_path / "list.csv", {}), (None, {"target": target})):
        with pytest.raises(CfstreamError) as raised:
            cfstream.cohorts(frame, outcomes, threshold=0.5, **settings)
        assert "--" not in str(raised.value)


def test_a_list_within_an_object_is_named(tmp_path):
    with pytest.raises(CfstreamError, match='under "data"'):
        read_content(tmp_path, '{"data": [{"score": 0.5}, {"score": 0.6}]}')
    assert column(tmp_path, '{"items": [{"sku": 1}], "score": 0.5}') == [0.5]
