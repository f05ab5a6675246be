import gzip
import io
import sys
import tracemalloc
from types import SimpleNamespace

import pandas as pd
import pytest

from cfstream.errors import CfstreamError
from cfstream.stream.files import read_events
from cfstream.stream.formats import FieldNames, InputFormat
from tests.support.reading import events_of, read_content

CSV = b"score,label\n0.5,1\n"
CONTENTS = {
    "csv": CSV,
    "json": b'{"score":0.5,"label":1}',
    "gzip": gzip.compress(CSV),
    "parquet": pd.DataFrame({"score": [0.5], "label": [1]}).to_parquet(),
}


class Pipe(io.BytesIO):
    def seekable(self):
        return False


@pytest.mark.parametrize("kind", CONTENTS)
def test_each_format_is_read_from_a_file_or_a_pipe_and_progress_adds_up(
    kind, tmp_path, monkeypatch
):
    (tmp_path / "events").write_bytes(CONTENTS[kind])
    monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=Pipe(CONTENTS[kind])))
    for path in (tmp_path / "events", "-"):
        steps = []
        batches = read_events(path, InputFormat(), progress=steps.append)
        assert events_of(batches) == [{"score": 0.5, "label": 1}]
        assert sum(steps) == len(CONTENTS[kind])


@pytest.mark.parametrize("content", ["", "\n \n", "\ufeff", "score,label", "score,label\n,\n"])
def test_a_file_without_rows_has_no_events(tmp_path, content):
    assert read_content(tmp_path, content) == ([], [])


@pytest.mark.parametrize("first", ["{", "[{}]", "junk", "x" * 3 * 2**20], ids=len)
def test_a_bad_first_line_does_not_cost_the_file(tmp_path, first):
    events, rejections = read_content(tmp_path, first + '\n{"score":1}\n')
    assert (events, len(rejections)) == ([{"score": 1}], 1)


def test_a_missing_file_or_a_folder_is_named(tmp_path):
    for path, cause in ((tmp_path / "none", "none: No such file"), (tmp_path, "holds no data")):
        with pytest.raises(CfstreamError, match=cause):
            list(read_events(path, InputFormat()))


def test_places_are_the_lines_that_an_editor_shows(tmp_path):
    content = 'Title\n\nscore,note\n1,"two\nlines"\n\nx,\n2\n3,a,b\n'
    assert read_content(tmp_path, content)[1] == [
        'line 7: score "x" is not a number',
        "line 8: the header has 2 cells, but this row has 1",
        "line 9: the header has 2 cells, but this row has 3; "
        "a value with a comma in it needs quotes",
    ]


def test_a_file_without_a_header_does_not_put_its_first_row_in_the_message(tmp_path):
    with pytest.raises(CfstreamError, match="no header") as raised:
        read_content(tmp_path, "Ann Smith,0.5,1\nBo Jones,0.2,0\n")
    assert "Smith" not in str(raised.value)


def test_decisions_and_outcomes_may_share_a_csv_file(tmp_path):
    events, rejections = read_content(tmp_path, "id,score,label\n7,0.5,NA\n7.0,NA,1\nNULL,,1\n")
    assert events[0].pop("digest") == events[1].pop("digest")
    assert events == [{"score": 0.5}, {"label": 1}]
    assert len(rejections) == 1


def test_a_misspelt_field_name_gets_a_warning(tmp_path, caplog):
    read_content(
        tmp_path, "score,holdout\n1,1\n", InputFormat(fields=FieldNames(explored="holdot"))
    )
    assert 'no field is named "holdot", so explored is absent' in caplog.text


def test_nested_parquet_columns_are_found(tmp_path):
    content = pd.DataFrame({"model": [{"p": [0.3, 0.7]}, None]}).to_parquet()
    input_format = InputFormat(fields=FieldNames(score="model.p.1"))
    events, rejections = read_content(tmp_path, content, input_format)
    assert events == [{"score": 0.7}]
    assert rejections[0].startswith("row 2: there is no score")


def test_parquet_without_its_extra_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    with pytest.raises(CfstreamError, match=r"cfstream\[parquet\]"):
        read_content(tmp_path, CONTENTS["parquet"])


def test_a_line_without_end_is_not_held_in_memory(tmp_path):
    with gzip.open(tmp_path / "events", "wb", compresslevel=1) as file:
        file.writelines([CSV, *[b"x" * 2**20] * 64, b"\n0.5,1\n"])
    tracemalloc.start()
    try:
        assert sum(map(len, read_events(tmp_path / "events", InputFormat()))) == 2
        assert tracemalloc.get_traced_memory()[1] < 24 * 2**20
    finally:
        tracemalloc.stop()
