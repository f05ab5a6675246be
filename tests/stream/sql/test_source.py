"""The daemon's source."""

import json
import random
import time
from collections import Counter
from contextlib import closing
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pytest
from click.testing import CliRunner

from cfstream.cli import main
from cfstream.errors import CfstreamError
from cfstream.stream.sql.database import connected
from cfstream.stream.sql.overlap import Overlap
from cfstream.stream.sql.polling import Poller
from cfstream.stream.sql.settings import SqlSourceSettings
from tests.support.dated import write
from tests.support.running.daemon import RunningDaemon, wait_for, write_config
from tests.support.running.databases import PASSWORD, insert


class Reading:
    """Each pass is made by a new poller, from the position that the last one left."""

    def __init__(self, database, **keys):
        keys = {"name": "t", "query": "SELECT * FROM t", "rising": "N"} | keys
        self.settings, self.position = SqlSourceSettings(url=database.url, **keys), {}

    def scores(self):
        poller, scores = Poller(self.settings, (), json.loads(json.dumps(self.position))), []
        with connected(self.settings.as_query()) as database:
            for delivery in poller.read(database):
                scores += delivery.batch.score.tolist()
                self.position = delivery.position
        return scores


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        ("bigint", lambda n: 2**60 + n),
        ("numeric(9, 2)", lambda n: str(Decimal(n) / 4)),
        ("real", lambda n: n / 10),
        ("date", lambda n: str(date(2025, 1, n))),
        ("timestamptz", lambda n: str(datetime(2025, 1, 1, tzinfo=UTC) + n * timedelta(0, 0, 1))),
        ("text", lambda n: f"{n}'; --"),
    ],
)
def test_late_rows_and_equal_rows_are_each_read_once(database, kind, value):
    def add(*numbers):
        database.insert("t", [{"n": value(n), "score": n} for n in numbers])

    database.create("t", f"n {kind}, score real")
    reading = Reading(database, overlap_rows=3)
    assert reading.scores() == []
    add(1, 2, 7, 9, 9)
    assert reading.scores() == [1, 2, 7, 9, 9]
    add(8, 9, 7)
    assert (reading.scores(), reading.scores()) == ([7, 8, 9], [])


def test_a_changed_row_is_read_again_and_rows_out_of_reach_are_reported(database, caplog):
    database.create("t", "n integer, score real", [{"n": n, "score": n} for n in (2, 3, 4)])
    reading = Reading(database, overlap_rows=1)
    reading.scores()
    database.run("UPDATE t SET n = 5 WHERE n = 4")
    assert (reading.scores(), caplog.text) == ([4], "")
    database.run("INSERT INTO t VALUES (1, 1), (NULL, 0)")
    assert reading.scores() == []
    assert "1 rows came too late" in caplog.text and "1 rows are not read" in caplog.text
    database.run("DELETE FROM t WHERE n = 1")
    assert (reading.scores(), reading.position["lost"]) == ([], 1)


def test_a_wrong_rising_column_is_refused(sqlite):
    sqlite.create("t", "n, score", [{"n": 1, "score": 1}, {"n": "x", "score": 1}])
    with pytest.raises(CfstreamError, match="only numbers or only times"):
        Reading(sqlite).scores()
    with pytest.raises(CfstreamError, match='no column "m"; it has "n", "score"'):
        Reading(sqlite, rising="m").scores()
    with pytest.raises(CfstreamError, match="has changed since the state was saved"):
        Poller(Reading(sqlite).settings, (), {"rising": "m"})


@pytest.mark.parametrize("seed", range(30))
def test_any_order_of_commits_and_crashes_counts_each_row_once(seed):
    rng = random.Random(seed)
    # A value is given out at its own time, and commits up to 10 s later.
    rows = [(at // 3, rng.randrange(2), at + rng.uniform(0, 10)) for at in range(200)]
    counted, saved = Counter(), ({}, Counter())
    overlap = Overlap(13, 1000, {})
    for now in range(300):
        overlap.begin(now)
        floor = overlap.floor or 0
        visible = [row[:2] for row in rows if row[2] <= now and row[0] >= floor]
        visible.sort(key=lambda row: (row[0], rng.random()))
        for part in (visible[at : at + 4] for at in range(0, len(visible), 4)):
            new = overlap.new_among([row[0] for row in part], [2 * a + b for a, b in part])
            counted.update(part[row] for row in new)
            if rng.random() < 0.3:
                saved = overlap.position(), counted.copy()
            if now < 230 and rng.random() < 0.1:
                if rng.random() < 0.5:
                    overlap, counted = Overlap(13, 1000, saved[0]), saved[1].copy()
                break
        else:
            overlap.end(now)
    assert counted == Counter(row[:2] for row in rows)
    assert overlap.floor == rows[-1][0] and len(overlap.position()["rows"]) < 40


def source(url, table):
    keys = f'name = "{table}"\nquery = "SELECT * FROM {table}"\nrising = "n"\npoll_every = "0.05s"'
    return f'kind = "sql"\nurl = "{url}"\n{keys}'


@pytest.mark.slow
def test_a_row_out_of_reach_raises_an_alert_that_outlasts_a_restart(sqlite, tmp_path):
    sqlite.create("t", "n integer, score real", [{"n": n, "score": n} for n in (2, 3, 4)])
    keys = source(sqlite.url, "t") + '\noverlap_rows = 1\noverlap = "1s"'
    with RunningDaemon(write_config(tmp_path, source=keys)) as daemon:
        daemon.wait_until_read(3)
        sqlite.run("INSERT INTO t VALUES (1, 1)")
        wait_for(lambda: daemon.snapshot()["streams"][0]["lost"] == 1)
        assert daemon.stop() == 0
        sqlite.run("DELETE FROM t WHERE n = 1")
        daemon.start()
        alerts = wait_for(lambda: daemon.snapshot()["alerts"])
        assert [alert["name"] for alert in alerts] == ["RecordsLost"]


def test_check_tries_the_query_from_the_folder_of_the_config(database, tmp_path, monkeypatch):
    def check(table):
        config = write_config(tmp_path, source=source(url, table))
        return CliRunner().invoke(main, ["check", "--config", str(config)])

    url = database.url.replace(f"{tmp_path}/", "")
    monkeypatch.chdir(tmp_path.parent)
    database.create("t", "n integer, score real", [{"n": 1, "score": 0.7}])
    assert "read 1 decisions" in check("t").output
    result = check("absent")
    assert result.exit_code == 1 and "absent" in result.output and PASSWORD not in result.output


@pytest.mark.slow
def test_twenty_kills_and_a_restart_of_the_database_lose_and_double_nothing(postgres, tmp_path):
    rng, events = random.Random(0), []

    def more():
        """Without ids, so that the join cannot hide a row that came twice."""
        rows = [{"score": rng.randrange(50, 60) / 100, "label": at % 2} for at in range(60)]
        events.extend(rows)
        return rows

    postgres.create("t", "n bigserial, score real, label integer")
    config = write_config(tmp_path, source=source(postgres.url, "t") + "\noverlap_rows = 300")
    with RunningDaemon(config) as daemon:
        for kill in range(20):
            with closing(postgres.engine.connect()) as late:
                insert(late, "t", more())
                postgres.insert("t", more())
                daemon.wait_until_read(len(events) - 60)
                if kill % 2:
                    late.commit()
                time.sleep(rng.uniform(0, 0.3))
                daemon.kill()
                late.commit()
            daemon.start()
        daemon.wait_until_read(len(events))
        postgres.stop()
        try:
            daemon.wait_for_log("stream_down")
        finally:
            postgres.start()
        postgres.insert("t", more())
        daemon.wait_until_read(len(events))
        wait_for(lambda: daemon.snapshot()["streams"][0]["connected"])
        time.sleep(0.3)
        found = daemon.snapshot()
    replay = ["replay", write("all.csv", events), "--config", str(config), "--json"]
    expected = json.loads(CliRunner().invoke(main, replay).stdout)
    assert found["events"] == expected["events"]
    assert found["monitors"][0]["labels"] == expected["monitors"][0]["labels"]
    assert not any(PASSWORD in log.read_text() for log in tmp_path.glob("*.log"))
