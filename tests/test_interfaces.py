"""A message names a setting as its reader would set it, and leaves the reader's own text alone."""

import ast
import re
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

import cfstream
from cfstream import Monitor
from cfstream.cli import main
from cfstream.cli.flags import BESIDE_CONFIG, FLAGS
from cfstream.interfaces import CONFIG, PYTHON
from cfstream.monitor.engine import Engine
from cfstream.stream.files import read_events
from cfstream.stream.formats import InputFormat
from tests.support.cases import spec_of

ROOT = Path(cfstream.__file__).parent
FLAG = re.compile(r"(?<![\w-])--(?:[a-z][a-z-]*|$)")
WHOLE_COMMANDS = {
    "daemon/service.py": ["--config"],
    "monitor/cohorts/targets/wording.py": ["--config", "--show"],
    "publish/review/sections.py": ["--config", "--name", "--target"],
}
"""Commands to paste into a shell, which read the same from every interface."""
RESCORED = "id,score\n" + "".join(f"{n % 5},0.{n + 10}\n" for n in range(10))


def nodes_outside_cli():
    for file in ROOT.rglob("*.py"):
        if (name := file.relative_to(ROOT)).parts[0] != "cli":
            yield from ((name.as_posix(), node) for node in ast.walk(ast.parse(file.read_text())))


def test_only_the_command_line_names_flags():
    named = {}
    for file, node in nodes_outside_cli():
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            for flag in FLAG.findall(node.value):
                named[file] = sorted([*named.get(file, []), flag])
    assert named == WHOLE_COMMANDS | {"publish/chart.py": ["--"]}  # A style sheet's variable.


def test_every_setting_that_a_message_names_has_a_flag_that_exists():
    named = {
        node.args[0].value
        for _, node in nodes_outside_cli()
        if isinstance(node, ast.Call) and getattr(node.func, "id", None) == "spelt"
        if isinstance(node.args[0], ast.Constant)
    }
    assert {"field", "time_zone"} < named <= FLAGS.keys()
    assert PYTHON.keys() == CONFIG.keys() <= named
    commands = [main.get_command(None, name) for name in main.list_commands(None)]
    real = {flag for c in commands for p in c.params for flag in p.opts + p.secondary_opts}
    assert set(FLAG.findall(" ".join([*FLAGS.values(), *BESIDE_CONFIG.values()]))) <= real


def test_each_interface_spells_a_note_its_own_way(tmp_path):
    (path := tmp_path / "events.csv").write_text(RESCORED)
    printed = CliRunner().invoke(main, ["replay", str(path), "--threshold", "0.5", "--json"])
    assert 'or none (--field id=\\"\\").' in printed.stdout

    monitor = Monitor(threshold=0.5)
    monitor.update_many(path)
    for report in (monitor.report(), monitor.snapshot().monitors[0]):
        assert 'or none (fields={"id": ""}).' in " ".join(report.notes)

    daemons = Engine([spec_of(threshold=0.5)])
    for batch in read_events(path, InputFormat()):
        daemons.ingest(batch)
    assert 'or none (id = "" in [input.fields]).' in " ".join(daemons.report("default").notes)


def test_beside_a_config_no_flag_is_advised_that_it_would_refuse(tmp_path):
    (path := tmp_path / "events.csv").write_text("score,label\n0.2,0\n0.6,0\n0.9,1\n")
    (config := tmp_path / "c.toml").write_text("[[monitor]]\nthreshold = 0.5\nbands = [0.8]\n")
    for given, advice in (
        (["--threshold", "0.5", "--bands", "0.8"], "Give --gain and --loss to see"),
        (["--config", str(config)], "Give gain and loss in the config to see"),
    ):
        printed = CliRunner().invoke(main, ["cohorts", str(path), *given])
        assert advice in " ".join(printed.stdout.split())


@pytest.mark.parametrize("text", ["a (--field id=NAME)", "[input.labels]", "give --as-of"])
def test_a_users_own_text_is_never_rewritten(text):
    with pytest.raises(cfstream.CfstreamError, match=re.escape(f'"{text}" is not a known label')):
        Monitor(threshold=0.5).update(score=0.7, label=text)
    frame = pd.DataFrame({"score": [0.7, 0.8], "label": 1, "shop": [text, "b"]})
    assert text in cfstream.cohorts(frame, threshold=0.5, segment_by="shop")._repr_html_()
