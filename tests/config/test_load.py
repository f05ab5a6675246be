import codecs
import os
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cfstream.config import load_config
from cfstream.config.tables import ServerSettings, WebhookSettings
from cfstream.errors import CfstreamError
from cfstream.stream.small_files import MAX_BYTES

MONITOR = "[[monitor]]\nthreshold = 0.5\n"
FULL = """\
# Prêts
[[monitor]]
name = "loans"
baseline = "baseline.csv"
threshold = 0.5
target_eta = 0.08

[[source]]
kind = "file"
path = "logs/events.jsonl"

[state]
directory = "state"
"""


@pytest.fixture
def load(tmp_path):
    def load(content):
        path = tmp_path / "cfstream.toml"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_config(path)

    return load


def test_paths_start_at_the_config_not_at_the_working_directory(load, tmp_path):
    config = load(FULL)
    assert config.monitors[0].baseline == tmp_path / "baseline.csv"
    assert config.sources[0].path == tmp_path / "logs" / "events.jsonl"
    assert config.state.directory == tmp_path / "state"


def test_a_linked_config_finds_its_files_beside_the_link(tmp_path):
    (tmp_path / "revision").mkdir()
    (tmp_path / "revision" / "real.toml").write_text(FULL)
    (tmp_path / "link.toml").symlink_to("revision/real.toml")
    assert load_config(tmp_path / "link.toml").state.directory == tmp_path / "state"


def test_a_monitor_alone_is_a_config(load):
    config = load(MONITOR)
    assert (config.sources, config.state, config.webhook) == ((), None, None)
    assert config.server.address() == ("127.0.0.1", 9817)
    assert config.specs()[0].baseline is None


@pytest.mark.parametrize(
    "saved",
    [
        codecs.BOM_UTF8 + FULL.encode(),
        FULL.encode("utf-16"),
        FULL.encode("utf-16-le"),
        FULL.encode("utf-16-be"),
        codecs.BOM_UTF16_BE + FULL.encode("utf-16-be"),
        FULL.encode("utf-32"),
        FULL.replace("\n", "\r\n").encode("utf-16"),
        FULL.replace("\n", "\r\n").encode(),
        FULL.replace("\n", "\r").encode(),
        FULL.replace("\n", "  \n\t").rstrip().encode(),
    ],
    ids=range(10),
)
def test_every_ordinary_way_of_saving_reads_like_the_clean_file(load, saved):
    assert load(saved) == load(FULL)


def test_toml_dates_become_iso_text(load):
    config = load(
        MONITOR + "restart = 2026-01-02\n"
        "[[monitor.policy]]\nfrom = 2026-03-04T09:00:00+01:00\nepsilon = 0.1\n"
    )
    settings = config.monitors[0].settings
    assert settings.restart == "2026-01-02"
    assert settings.policy[0].start == "2026-03-04T09:00:00+01:00"


def test_sources_and_baselines_override_the_shared_input_key_by_key(load):
    config = load(
        '[input]\ndecimal = ","\nfields = {score = "Risk", id = "Ref"}\n'
        + MONITOR
        + 'baseline_input = {fields = {score = "PD"}}\n'
        '[[source]]\nkind = "http"\ninput = {decimal = "."}\n'
    )
    baseline, source = config.monitors[0].baseline_input, config.sources[0].input
    assert (baseline.fields.score, baseline.fields.id, baseline.decimal) == ("PD", "Ref", ",")
    assert (source.fields.score, source.decimal) == ("Risk", ".")


def test_default_source_names_do_not_depend_on_order(load):
    tables = ['[[source]]\nkind = "http"\n', '[[source]]\nkind = "file"\npath = "a/b.csv"\n']
    for ordered in (tables, tables[::-1]):
        assert {one.name for one in load(MONITOR + "".join(ordered)).sources} == {
            "http",
            "file-b.csv",
        }


MISTAKES = [
    ("", "there is no [[monitor]]"),
    ("[monitor]\nthreshold = 1", "write [[monitor]], with double brackets"),
    ("[[monitors]]\nthreshold = 1", 'unknown key "monitors"; did you mean "monitor"?'),
    (MONITOR + "[monitor.policy]\nfrom = 2026-01-01", "write [[monitor.policy]], with double"),
    (
        '[[monitor]]\nthreshold = "TO DECIDE"\n[input.labels]\n"TO DECIDE" = ["Late"]',
        'still "TO DECIDE": monitor.threshold, input.labels',
    ),
    ("threshold = 1", "threshold belongs in a [[monitor]] table"),
    ('[[monitor]]\nname = "a"', '[[monitor]] "a": threshold is required'),
    (MONITOR + "target-eta = 0.1", 'number 1: unknown key "target-eta"; did you mean "target_eta"'),
    (MONITOR + "Epsilon = 0.1", 'did you mean "epsilon"?'),
    (MONITOR + 'basline = "b.csv"', 'did you mean "baseline"?'),
    (MONITOR + "plan = {los = 1}", 'unknown key "plan.los"; did you mean "plan.loss"?'),
    (MONITOR + "plan = {loss = -1}", "plan: loss must lie between 0 and"),
    (MONITOR + "policy = [{form = 2026-01-01}]", 'did you mean "policy.from"?'),
    (MONITOR + 'epsilon = "0.1"', "epsilon must be a number, not text"),
    (MONITOR + 'single_look = "yes"', "single_look must be true or false, not text"),
    (MONITOR + "maturity = 90", "maturity must be text in quotes, not a number"),
    (MONITOR + "baseline = 3", "baseline: a path in quotes is needed"),
    (MONITOR + 'accept = "under"', 'accept must be "above" or "below", not "under"'),
    (MONITOR + "target_eta = 8", "target_eta must lie between 0 and 1"),
    (MONITOR + "epsilon = 0,1", "Write decimals with a point"),
    (MONITOR + "epsilon = .1", "Write a 0 before the decimal point"),
    (MONITOR + "maturity = 90d", "Put text in quotes"),
    (MONITOR + "monotone = True", "Write true and false in lower case"),
    (MONITOR + "name = “loans”", "Use straight quotes"),
    (MONITOR + 'baseline = "C:\\data\\x.csv"', "'single quotes'"),
    ("monitor: loans", "not YAML"),
    (MONITOR * 2, 'two [[monitor]] tables are named "default"'),
    (MONITOR + "[[source]]\npath = 'x'", "[[source]] number 1: kind is required"),
    (
        MONITOR + "[[source]]\nkind = 'htp'",
        'kind must be "http" or "file" or "kafka" or "sql", not "htp"',
    ),
    (MONITOR + "[[source]]\nkind = 'file'", "path is required"),
    (MONITOR + "[[source]]\nkind = 'http'\nidle_after = 'soon'", 'idle_after: "soon" is not a'),
    (MONITOR + "[[source]]\nkind = 'http'\nname = 'a/b'", "must not hold a slash"),
    (MONITOR + "[[source]]\nkind = 'http'\n" * 2, "only one [[source]]"),
    (MONITOR + "[[source]]\nkind = 'file'\npath = 'x'\n" * 2, "give each a name of its own"),
    (MONITOR + "[input.fields]\nscor = 'x'", '[input]: unknown key "fields.scor"'),
    (MONITOR + "[server]\nlisten = '9817'", "[server]: listen must be a host and a port"),
    (MONITOR + "[server]\nlisten = 'localhost:70000'", "listen must be a host and a port"),
    (MONITOR + "[server]\ntls_key = 'k'", "tls_key needs tls_certificate"),
    (MONITOR + "[state]", "[state]: directory is required"),
    (MONITOR + "[state]\ndirectory = 's'\ncheckpoint_every = '0s'", "at least 0.1s"),
    (MONITOR + "[[state]]", "[state]: it must be a table, not a list"),
    (MONITOR + "[webhook]", "exactly one of url, url_env and url_file"),
    ("# é\n".encode("cp1252"), "line 1 is not UTF-8"),
    ("#" * (MAX_BYTES + 1), "larger than the limit of 1 MiB"),
    ("a = " + "[" * 5000, "nests more than 16 levels"),
    ("a = " + "1" * 5000, "too many digits"),
]


@pytest.mark.parametrize(("content", "message"), MISTAKES, ids=[text for _, text in MISTAKES])
def test_a_mistake_gets_one_line_that_names_it(load, content, message):
    with pytest.raises(CfstreamError) as refusal:
        load(content)
    assert message in str(refusal.value)
    assert "cfstream.toml" in str(refusal.value)
    assert "\n" not in str(refusal.value)


def test_a_missing_baseline_names_the_monitor_and_the_file(load):
    with pytest.raises(CfstreamError, match=r'monitor "loans".*baseline\.csv'):
        load(FULL).specs()


@pytest.mark.parametrize(
    "table",
    [
        "[webhook]\nurl = 'ftp://host/hunter2'",
        "[webhook]\nurl = 'https://host/hunter2",
        "[server]\ntoken = 'hunter2'",
    ],
)
def test_a_secret_stays_out_of_the_message(load, table):
    with pytest.raises(CfstreamError) as refusal:
        load(MONITOR + table)
    assert "hunter2" not in str(refusal.value)


def test_secrets_come_from_the_environment_or_a_file(tmp_path, monkeypatch):
    monkeypatch.setenv("HOOK", "https://example.test/hook\n")
    (tmp_path / "token").write_text("s3cret\r\n", encoding="utf-16")
    assert WebhookSettings(url_env="HOOK").target() == "https://example.test/hook"
    assert ServerSettings(token_file=tmp_path / "token").token() == "s3cret"


def test_an_empty_secret_is_refused_and_does_not_open_the_door(monkeypatch):
    monkeypatch.setenv("TOKEN", " ")
    for settings in (
        ServerSettings(token_env="TOKEN"),
        ServerSettings(token_file=Path(os.devnull)),
    ):
        with pytest.raises(CfstreamError, match=r"not set|is empty"):
            settings.token()


@pytest.mark.parametrize(
    ("settings", "lacking"),
    [
        ({"listen": "127.0.0.1:1"}, None),
        ({"listen": "[::1]:1"}, None),
        ({"listen": "localhost:1"}, None),
        ({"listen": "0.0.0.0:1"}, "without TLS or a token"),
        ({"listen": "[::]:1", "token_env": "T"}, "without TLS."),
        ({"listen": "monitor.test:1", "tls_certificate": Path("c")}, "without a token."),
        ({"listen": "0.0.0.0:1", "tls_certificate": Path("c"), "token_env": "T"}, None),
    ],
)
def test_listening_beyond_loopback_unprotected_draws_a_warning(settings, lacking):
    warning = ServerSettings(**settings).exposure()
    assert warning is None if lacking is None else lacking in warning


VALUES = ["1", "-1", "nan", "inf", "true", "''", "'x'", "[]", "[1]", "[{}]", "{}", "{a = 1}"]
VALUES += ["2026-01-01", "07:00:00", "1" + "0" * 400, '"\\u0000"', "'~nobody-here/x'"]
KEYS = {
    "": "monitor source input server state webhook kafka_output",
    "[[monitor]]\nthreshold = 1": "name baseline baseline_input plan policy tiers restart epsilon",
    "[[source]]\nkind = 'file'": "path name input idle_after backfill",
    "[[source]]\nkind = 'http'": "name input.fields input.labels",
    "[[source]]": "kind",
    "[input]": "fields labels separator time_zone encoding",
    "[server]": "listen token_env token_file tls_certificate",
    "[webhook]": "url url_file",
}


@pytest.mark.slow
@given(st.data())
def test_any_value_under_any_key_loads_or_is_refused_by_name(tmp_path_factory, data):
    table = data.draw(st.sampled_from(list(KEYS)))
    key = data.draw(st.sampled_from(KEYS[table].split()))
    path = tmp_path_factory.getbasetemp() / "any.toml"
    for value in VALUES:
        path.write_text(f"{table}\n{key} = {value}\n{MONITOR}name = 'other'")
        try:
            assert load_config(path).monitors
        except CfstreamError as error:
            assert "any.toml" in str(error)
