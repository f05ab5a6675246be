import subprocess
import sys

import numpy as np
import pytest

from tests.support.cases import engine_of, normal
from tests.support.untidy import SETTINGS, batches

pytestmark = pytest.mark.slow


def cohorts_and_totals(settings, events, *, cohorts_only):
    baseline = None if "feedback" in settings else normal().baseline(np.random.default_rng(0))
    engine = engine_of(baseline, epsilon=0.2, **settings)
    if cohorts_only:
        engine.keep_cohorts_only()
    for batch in events:
        engine.ingest(batch)
        engine.advance()
    engine.check()
    (source,) = engine.cohort_sources()
    tables = source.counts and {number: one.digest for number, one in source.counts.tables.items()}
    totals = engine.scope("default").totals.tolist()
    return tables, source.backlog_from, totals, engine.stream_warnings("default")


@pytest.mark.parametrize("settings", SETTINGS)
@pytest.mark.parametrize("seed", range(2))
def test_cohorts_and_warnings_are_those_of_a_whole_engine(settings, seed):
    events = batches(seed, 3000)
    whole = cohorts_and_totals(settings, events, cohorts_only=False)
    assert cohorts_and_totals(settings, events, cohorts_only=True) == whole


def test_the_command_reads_parquet_without_river_or_pandas(tmp_path):
    pa, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    numbers = np.arange(300_000)
    events = {"id": numbers, "score": numbers % 100 / 100, "time": numbers + 1_700_000_000}
    parquet.write_table(pa.table(events), path := tmp_path / "events.parquet")
    command = ["-X", "importtime", "-m", "cfstream", "cohorts", path, "--threshold", "0.5"]
    done = subprocess.run([sys.executable, *command], capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "numpy" in imported
    assert not imported & {"river", "pandas"}
