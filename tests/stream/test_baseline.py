import pytest

from cfstream.cli.flags import FLAGS
from cfstream.errors import CfstreamError
from cfstream.interfaces import using
from cfstream.stream.baseline import read_baseline
from cfstream.stream.formats import InputFormat


def read(folder, content, attributes=()):
    (folder / "baseline.csv").write_text(content)
    return read_baseline(folder / "baseline.csv", InputFormat(), attributes)


def test_ineligible_rows_are_left_out_even_without_a_score_or_a_label(tmp_path):
    rows = "score,label,eligible,amount\n1,1,yes,10\n2,0,no,20\n3,,no,\n,,no,\n4,0,,40\n"
    baseline = read(tmp_path, rows)
    assert (baseline.score.tolist(), baseline.amount.tolist()) == ([1, 4], [10, 40])


def test_fields_that_a_baseline_has_no_use_for_cannot_spoil_it(tmp_path):
    baseline = read(tmp_path, "score,label,time,id\n1,1,03/04/2026,1E+15\n", ["region"])
    assert (baseline.label.tolist(), baseline.amount, baseline.attributes) == ([1], None, {})


def test_segments_keep_their_names_across_batches(tmp_path):
    rows = "score,label,region\n" + "1,1,north\n" * 40_000 + "1,0,south\n1,0,\n1,0,north\n"
    region = read(tmp_path, rows, ["region"]).attributes["region"]
    assert (list(region.names), region.codes[-4:].tolist()) == (["north", "south"], [0, 1, -1, 0])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("score,label\n1,1\nx,1\n2,7\n", r'line 3: score "x" is not a number \(2 rows in all'),
        ("score,label\n1,1\n2,\n", "line 3: there is no label.*fully labelled"),
        ("score,paid\n1,1\n", 'no row has a label in "label".*--field label=NAME'),
        ("score,label,id\n,1,7\n", 'line 2: there is no score in "score"$'),
        ("score,label,eligible\n1,1,no\n", "no eligible row"),
        ("", "no eligible row"),
    ],
)
@using(FLAGS)
def test_a_bad_baseline_gets_one_clear_message(tmp_path, content, message):
    with pytest.raises(CfstreamError, match=f"^baseline .*baseline.csv.*{message}"):
        read(tmp_path, content)
