import pytest
from click.testing import CliRunner

from cfstream.cli import main
from cfstream.daemon import Daemon
from tests.support.applicants import decisions, write_baseline
from tests.support.running.daemon import Client, json_lines, write_config

FILE = 'kind = "file"\npath = "events.jsonl"'


@pytest.fixture
def check(tmp_path):
    def check(*parts, events=None, **named_parts):
        if events is not None:
            (tmp_path / "events.jsonl").write_bytes(json_lines(events))
        config = write_config(tmp_path, *parts, **named_parts)
        result = CliRunner().invoke(main, ["check", "--config", config], catch_exceptions=False)
        return result.exit_code, result.output

    return check


def test_a_sound_config_is_described_and_nothing_is_created(check, tmp_path):
    write_baseline(tmp_path)
    events = [{"score": 0.7, "label": 1}, {"id": 1, "score": 0.8}, {"id": 1, "label": 0}]
    status, output = check('threshold = 0.5\nbaseline = "baseline.csv"', FILE, events=events)
    assert status == 0
    assert "a baseline of 400 cases" in output
    assert "read 2 decisions (1 with a label) and 1 outcomes" in output
    assert {line.split()[0] for line in output.splitlines()} == {"ok"}
    assert not (tmp_path / "state").exists()


@pytest.mark.parametrize(
    ("monitor", "events", "status", "words"),
    [
        ("", None, 1, "events.jsonl"),
        ("", [], 0, "holds no event yet"),
        ("", [{"risk": 0.7}], 1, "none of 1 events can be used"),
        ("", [{"score": 0.7}, {"score": "\x1b[2J"}], 0, "rejected 1 of 2"),
        ('maturity = "9d"', [{"score": 0.7}], 1, "maturity"),
        ('segment_by = "branch"', decisions(5), 0, 'no event has "branch"'),
        ("target = 0.1", [], 1, 'did you mean "target_eta"'),
        ('baseline = "gone.csv"', [], 1, "gone.csv"),
    ],
)
def test_each_problem_is_named(check, monitor, events, status, words):
    result = check(f"threshold = 0.5\n{monitor}", FILE, events=events)
    assert (result[0], words in result[1], "\x1b" in result[1]) == (status, True, False), result


def test_one_bad_source_does_not_hide_the_next(check):
    sources = f'kind = "file"\npath = "gone.csv"\nbackfill = true\n[[source]]\n{FILE}'
    status, output = check(source=sources, events=decisions(5))
    assert (status, "gone.csv" in output, "read 5 decisions" in output) == (1, True, True)


def test_it_warns_of_exposure_and_of_no_state_without_listening(tmp_path):
    config = write_config(tmp_path, state=False)
    config.write_text(config.read_text().replace("127.0.0.1", "0.0.0.0"))
    result = CliRunner().invoke(main, ["check", "--config", config])
    assert result.exit_code == 0
    assert "without TLS or a token" in result.output
    assert "nothing survives a restart" in result.output


def test_a_missing_secret_and_an_unusable_state_directory_are_errors(check, tmp_path):
    assert "[webhook]: the environment variable" in check(more='[webhook]\nurl_env = "UNSET"')[1]
    (tmp_path / "state").write_text("")
    status, output = check()
    assert (status, "is not a directory" in output) == (1, True)


def test_a_config_is_tried_against_the_state_of_a_running_daemon(check, tmp_path):
    with Daemon(write_config(tmp_path)) as daemon:
        Client(daemon.url).post(decisions(20))
        daemon.reload()
        assert "fits this config" in check()[1]
        status, output = check("threshold = 0.6")
        assert (status, "fit for a reload, but not for a start" in output) == (0, True)
        status, output = check('threshold = 0.5\naccept = "below"')
        assert (status, "contradicts" in output) == (1, True)
