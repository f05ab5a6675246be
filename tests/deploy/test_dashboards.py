import json
import subprocess
import sys

import pytest

from tests.support.needs import ROOT

GRAFANA = ROOT / "deploy" / "grafana"


def contents(folder):
    return {path.name: path.read_text("utf-8") for path in folder.iterdir()}


def test_the_committed_dashboards_are_what_the_generator_writes(tmp_path):
    subprocess.run([sys.executable, "-B", GRAFANA / "generate.py", tmp_path], check=True)
    assert contents(tmp_path) == contents(GRAFANA / "dashboards"), "run deploy/grafana/generate.py"


@pytest.fixture(params=["fleet", "monitor", "cohorts"])
def feed(request):
    return json.loads((GRAFANA / "dashboards" / f"{request.param}.json").read_text("utf-8"))


def test_each_panel_is_described_and_follows_the_variables(feed):
    variables = [variable["name"] for variable in feed["templating"]["list"]]
    assert variables[:3] == ["datasource", "job", "instance"]
    for panel in (panel for panel in feed["panels"] if panel["type"] != "row"):
        assert panel["title"] and panel["description"] and panel["fieldConfig"]["defaults"]["unit"]
        assert panel["datasource"]["uid"] == "${datasource}"
        for query in (target["expr"] for target in panel["targets"]):
            assert all(f'"${name}"' in query for name in variables[1:])
            slopes = query.count("rate(") + query.count("deriv(")
            assert slopes == query.count("[$__rate_interval]")
            assert "rate(cfstream_" not in query, "these counters can step back"


def test_panels_fill_the_grid_without_overlap(feed):
    cells = [
        (place["x"] + across, place["y"] + down)
        for place in (panel["gridPos"] for panel in feed["panels"])
        for across in range(place["w"])
        for down in range(place["h"])
    ]
    height = 1 + max(y for _, y in cells)
    assert sorted(cells) == [(x, y) for x in range(24) for y in range(height)]
