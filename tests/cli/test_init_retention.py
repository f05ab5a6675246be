from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from cfstream.cli import main
from cfstream.config import load_config


@pytest.mark.parametrize(
    ("left_out", "flags", "proposal"),
    [
        ([], [], "198d"),
        ([], ["--maturity", "150d"], "300d"),
        (["time"], [], "2y"),
    ],
)
def test_init_proposes_a_retention_that_loads(tmp_path, monkeypatch, left_out, flags, proposal):
    monkeypatch.chdir(tmp_path)
    rng, ids = np.random.default_rng(0), np.arange(400)
    times, scores = 1_700_000_000 + 3600 * ids, rng.random(400).round(3)
    decisions = pd.DataFrame({"id": ids, "score": scores, "time": times})
    labels = (rng.random(400) < scores).astype(int)
    outcomes = pd.DataFrame({"id": ids, "label": labels, "time": times + ids % 100 * 86_400})
    for name, frame in (("decisions.csv", decisions), ("outcomes.csv", outcomes)):
        frame.drop(columns=left_out).to_csv(name, index=False)
    given = ["--threshold", "0.5", "--accept", "above", "--epsilon", "0", *flags]
    result = CliRunner().invoke(main, ["init", "decisions.csv", "outcomes.csv", *given])
    assert f'retention = "{proposal}"' in result.output
    config = Path("cfstream.toml")
    assert load_config(config).monitors[0].settings.retention is None
    config.write_text(config.read_text().replace("# retention =", "retention ="))
    assert load_config(config).monitors[0].settings.retention == proposal
