import click
import pytest
from click.testing import CliRunner

from cfstream.cli.input_options import input_options
from cfstream.stream.formats import FieldNames, InputFormat, LabelValues


def parse(*flags):
    @click.command()
    @input_options
    def command(input_format):
        parsed.append(input_format)

    parsed = []
    result = CliRunner().invoke(command, flags)
    return parsed[0] if parsed else result


def test_no_flags_set_nothing():
    assert parse() == InputFormat()


def test_flags_override_a_config_one_field_at_a_time():
    config = InputFormat(fields=FieldNames(score="a", id="b"), decimal=",", separator=";")
    flags = parse(
        *("--field", "id=x=y", "--field", "ID=z", "--separator", "tab"),
        *("--label-value", "1=Paid", "--label-value", "0=Lost"),
    )
    assert config.merged(flags) == InputFormat(
        fields=FieldNames(score="a", id=("x=y", "z")),
        labels=LabelValues(one=("Paid",), zero=("Lost",)),
        decimal=",",
        separator="tab",
    )


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--field", "risk"], "write it like"),
        (["--field", "scor=risk"], "one of score, label"),
        (["--label-value", "1=Paid"], "both label 1 and label 0"),
        (["--time-zone", "../x"], "is not known"),
    ],
)
def test_a_wrong_flag_is_a_usage_error(flags, message):
    result = parse(*flags)
    assert result.exit_code == 2
    assert message in result.stderr
