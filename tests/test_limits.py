"""Each stated limit at ten times its size, in a process whose memory and CPU time are capped."""

import gzip
import json
import resource
import select
import socket
import sqlite3
import subprocess
import sys
import zipfile
from collections import Counter, deque
from contextlib import ExitStack, closing, suppress
from urllib.parse import urlsplit

import pytest
import xlsxwriter

from tests.support.needs import ROOT, unavailable
from tests.support.running.daemon import RunningDaemon, json_lines, wait_for, write_config
from tests.support.running.kafka import CLIENTS, ONE_BROKER, kafka  # noqa: F401 - a fixture
from tests.support.running.kafka_daemons import kafka_source

pytestmark = pytest.mark.slow

MIB, GIB = 2**20, 2**30
CAPS = {resource.RLIMIT_DATA: 2 * GIB, resource.RLIMIT_CPU: 60}
CLIENT_FILES = 11_000
GOOD = b'{"score": 0.7, "label": 1}\n'
HEADER, ROW = b"score,label,note\n", b"0.7,1,x\n"


def cap(process, more=()):
    if not hasattr(resource, "prlimit"):
        unavailable("prlimit is needed to cap a process")
    for kind, most in (CAPS | dict(more)).items():
        resource.prlimit(process.pid, kind, (most, most))


def run(folder, *arguments, module="cfstream"):
    command = [sys.executable, "-m", module, *arguments]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, cwd=folder, text=True, **pipes) as process:
        cap(process)
        output, errors = process.communicate()
    assert "Traceback" not in errors and len(errors) < 5000
    return process.returncode, output, " ".join(errors.split())


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("long.jsonl", lambda: b'{"score": 1, "a": "%s"}\n' % (b"x" * 10 * MIB), "1 MiB"),
        ("deep.jsonl", lambda: b'{"score": 1, "a": %s%s}\n' % (b"[" * 2560, b"]" * 2560), "nest"),
        ("name.jsonl", lambda: b'{"score": 1, "group": "%s"}\n' % (b"x" * 2000), "200"),
        ("monitor.jsonl", lambda: b'{"score": 1, "monitor": "%s"}\n' % (b"x" * 2000), "200"),
        ("large.jsonl", lambda: b'{"score": 1e101}\n', "1e"),
        ("long.csv", lambda: b"0.7,1,%s\n" % (b"x" * 10 * MIB), "1 MiB"),
        ("cell.csv", lambda: b'0.7,1,"%s"\n' % (b'x"",' * 330_000), "1 MiB"),
        ("lines.csv", lambda: b'0.7,1,"%s"\n' % (b"x\n" * 1000), "quote"),
    ],
)
def test_an_event_is_rejected_and_its_neighbours_are_kept(tmp_path, name, content, cause):
    first, good = (HEADER, ROW) if name.endswith("csv") else (b"", GOOD)
    (tmp_path / name).write_bytes(first + good + content() + good)
    flags = "--threshold=0.5", "--json", *["--segment-by=group"] * (name == "name.jsonl")
    _, output, errors = run(tmp_path, "replay", name, *flags)
    assert json.loads(output)["monitors"][0]["arrivals"]["disclosed"] == 2
    assert f"{name} line" in errors and cause in errors


def sparse(start, size):
    def write(path):
        with path.open("wb") as file:
            file.write(start)
            file.truncate(size)

    return write


def zipped_array(path):
    member = gzip.compress(b'{"score": 0.7},' * (2**26 // 15))
    path.write_bytes(gzip.compress(b"[") + member * 160)


def wide_sheet(path):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["score", "label"])
        sheet.write_row(1, 0, [0.7, 1])
        sheet.write(1_000_000, 500, 1)


def swelling_workbook(path):
    wide_sheet(path)
    with zipfile.ZipFile(path, "a") as package:
        package.writestr("xl/worksheets/sheet2.xml", "")
        package.filelist[-1].file_size = 20 * GIB


@pytest.mark.parametrize(
    ("name", "write", "cause"),
    [
        ("titles.csv", lambda path: path.write_bytes(b"title\n" * 490 + HEADER + ROW), "score"),
        ("array.json", sparse(b'[{"score": 0.7},', 10 * GIB), "1 GiB"),
        ("array.json.gz", zipped_array, "1 GiB"),
        ("old.xls", sparse(b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", 5 * GIB), "512 MiB"),
        ("swelling.xlsx", swelling_workbook, "2 GiB"),
        ("wide.xlsx", wide_sheet, "cells"),
    ],
)
def test_a_file_is_refused_by_name(tmp_path, name, write, cause):
    write(tmp_path / name)
    status, _, errors = run(tmp_path, "replay", name, "--threshold=0.5")
    assert status == 1 and name in errors and cause in errors


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (lambda: "# " + "x" * 10 * MIB, "1 MiB"),
        (lambda: f"segment_by = {[f'field{n}' for n in range(160)]}", "16"),
        (lambda: "max_segments = 100_000", "max_segments"),
        (lambda: f"bands = {list(range(1000))}", "100"),
        (lambda: "bands = " + "[" * 160 + "]" * 160, "16 levels"),
        (lambda: '[[monitor.target]]\nfigure = "auc"\nwithin = 0.1\nover = 4000', "400"),
        (
            lambda: "".join(
                f'[[monitor.target]]\nfigure = "auc"\nwithin = {n / 1000}\n' for n in range(1, 501)
            ),
            "50",
        ),
    ],
)
def test_a_config_is_refused_by_name(tmp_path, lines, cause):
    write_config(tmp_path, monitor=f"threshold = 0.5\n{lines()}")
    status, _, errors = run(tmp_path, "check", "--config", "cfstream.toml")
    assert status != 0 and "cfstream.toml" in errors and cause in errors


def test_a_policy_file_is_refused_by_name(tmp_path):
    sparse(b'{"threshold": 0.5', 10 * MIB)(tmp_path / "policy.json")
    write_config(tmp_path, monitor='policy_file = "policy.json"')
    status, _, errors = run(tmp_path, "check", "--config", "cfstream.toml")
    assert status != 0 and "policy.json is larger than the limit of 1 MiB" in errors


def test_what_is_sent_out_is_cut_to_size():
    """These reach their limits without a daemon, which would need minutes to fill them."""
    tests = [
        "tests/daemon/notify/test_notifier.py"
        "::test_of_ten_thousand_unsent_messages_the_newest_thousand_are_kept",
        "tests/daemon/test_cohorts.py::test_a_cohort_of_ten_times_a_records_size_is_shortened_to_fit",
    ]
    status, output, _ = run(ROOT, "-q", "-p", "no:cacheprovider", *tests, module="pytest")
    assert status == 0 and "2 passed" in output


def test_values_past_the_cap_on_segments_count_in_the_whole(tmp_path):
    events = ({"score": 0.7, "label": n % 2, "shop": f"s{n}"} for n in range(10_000))
    (tmp_path / "shops.jsonl").write_bytes(json_lines(events))
    flags = "--threshold=0.5", "--json", "--segment-by=shop"
    whole, *segments = json.loads(run(tmp_path, "replay", "shops.jsonl", *flags)[1])["monitors"]
    assert (whole["arrivals"]["disclosed"], len(segments)) == (10_000, 1000)


@pytest.mark.parametrize(("files", "rows"), [(1, 1_000_000), (240, 100)])
def test_init_learns_from_a_part_of_a_large_export(tmp_path, files, rows):
    (folder := tmp_path / "export").mkdir()
    hundred = b"".join(b"0.%02d,%d,%s\n" % (n, n % 3 > (n < 50), b"x" * 80) for n in range(100))
    for number in range(files):
        (folder / f"part-{number:03}.csv").write_bytes(HEADER + hundred * (rows // 100))
    status, _, errors = run(
        tmp_path, "init", "export", "--threshold=0.5", "--accept=above", "--epsilon=1"
    )
    assert status == 0, errors
    assert "export" in (tmp_path / "cfstream.toml").read_text()


@pytest.fixture
def files():
    """The daemon may open so many, which is the least that gives it 2,048 connections."""
    return 4096


@pytest.fixture
def daemon(tmp_path, files):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= hard < CLIENT_FILES:
        unavailable(f"{CLIENT_FILES:,} open files are needed")
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, CLIENT_FILES), hard))
    running = RunningDaemon(write_config(tmp_path))
    with ExitStack() as stack:
        stack.callback(running.kill)
        cap(running.launch().process, {resource.RLIMIT_NOFILE: files})
        running.url = running.wait_for_log("ready")["url"]
        yield running
        assert running.request("/-/healthy").status == 200
        assert wait_for(lambda: running.post(GOOD).status == 200)
        assert running.stop() == 0 and len(running.stderr) < 50_000


def dial(stack, daemon, sending):
    address = "127.0.0.1", urlsplit(daemon.url).port
    connection = stack.enter_context(socket.create_connection(address, timeout=60))
    with suppress(ConnectionError):
        connection.sendall(sending)
    return connection


def upload(length):
    return b"POST /api/v1/events HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n" % length


ZIPPED_CHUNKS = upload(0).replace(
    b"Content-Length: 0", b"Content-Encoding: gzip\r\nTransfer-Encoding: chunked"
)


def test_a_post_is_refused(daemon):
    with ExitStack() as stack:
        assert b" 413 " in dial(stack, daemon, upload(160 * MIB) + GOOD).recv(100)
        # Five million gzip members take 100 MB. In chunks, no length gives that away.
        members = gzip.compress(b"") * 50_000
        chunks = b"%x\r\n%s\r\n" % (len(members), members) * 100
        assert b" 413 " in dial(stack, daemon, ZIPPED_CHUNKS + chunks).recv(100)
    zipped = {"Content-Encoding": "gzip"}
    assert daemon.post(gzip.compress(b" " * MIB) * 160, zipped).status == 413
    assert daemon.post(b"1\n" * 5_000_000).status == 413
    assert daemon.post(gzip.compress(b"") * 800_000, zipped).status == 413
    answer = daemon.post(GOOD + b"x" * 10 * MIB + b"\n" + GOOD).json()
    assert (answer["taken"], answer["rejected"]) == (2, 1)


def test_rejected_events_fill_neither_the_answer_nor_the_disk_nor_the_log(daemon, tmp_path):
    """The dead letters of these would take over 50 MiB, and a file holds 5."""
    wrong = json_lines([dict.fromkeys(("score", "label", "time", "amount"), "é" * 40)])
    for _ in range(5):
        answer = daemon.post(wrong * 10_000).json()
        assert (answer["rejected"], len(answer["errors"])) == (10_000, 20)
    sizes = [path.stat().st_size for path in (tmp_path / "state").glob("dead-letters*")]
    assert len(sizes) == 2 and 4 * MIB < max(sizes) <= 5 * MIB
    letter = (tmp_path / "state" / "dead-letters.jsonl").read_bytes().partition(b"\n")[0]
    assert len(letter) * 50_000 > 50 * MIB
    assert len(daemon.logs("rejected")) <= 40


def assert_serves_and_saves(daemon):
    saved = daemon.config.parent / "state" / "checkpoint"
    before = saved.read_bytes()
    assert daemon.request("/-/healthy").status == 200
    assert wait_for(lambda: daemon.post(GOOD).status == 200)
    wait_for(lambda: saved.read_bytes() != before, "a checkpoint")
    assert daemon.metric("cfstream_checkpoint_failures_total") == 0
    assert "Too many open files" not in daemon.stderr


@pytest.mark.parametrize(
    ("files", "clients", "sending"),
    [
        (256, 1280, lambda: b""),
        (256, 640, lambda: b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n"),
        (4096, 640, lambda: b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n"),
        (256, 64, lambda: upload(16 * MIB) + b" " * 10 * MIB),
    ],
    ids=["idle", "unread pages and few files", "unread pages", "unfinished uploads"],
)
def test_a_crowd_of_clients_leaves_room_for_a_probe(daemon, clients, sending):
    with ExitStack() as stack:
        for _ in range(clients):
            dial(stack, daemon, sending())
        assert_serves_and_saves(daemon)


def test_idle_connections_past_the_cap_are_closed(daemon):
    with ExitStack() as stack:
        kept = deque()
        for _ in range(20_480):
            kept.append(dial(stack, daemon, b""))
            # This process has a limit on its files too.
            if len(kept) > 4096:
                with kept.popleft() as oldest:
                    assert oldest.recv(1) == b""
        assert_serves_and_saves(daemon)
    assert "2,048 connections are open" in daemon.stderr


def status_of(connection):
    """None if the daemon has closed it."""
    with suppress(ConnectionError):
        return connection.recv(12)[9:] or None
    return None


def test_of_posts_past_the_cap_those_count_that_are_answered_with_200(daemon):
    with ExitStack() as stack:
        waiting = [dial(stack, daemon, upload(len(GOOD)) + GOOD[:5]) for _ in range(10_240)]
        assert daemon.request("/-/healthy").status == 200
        for connection in waiting:
            with suppress(ConnectionError):
                connection.sendall(GOOD[5:])
        statuses = Counter(map(status_of, waiting))
    assert {b"200", b"429"} <= statuses.keys() <= {b"200", b"408", b"429", None}
    assert daemon.snapshot()["events"]["read"] == statuses[b"200"] <= 1024


def test_clients_that_would_take_ten_times_too_long_are_not_waited_for(daemon):
    """One stops in its headers and one in its body. The third sends a byte a second, of 600."""
    with ExitStack() as stack:
        headers, body, slow = (
            dial(stack, daemon, start) for start in (b"GET / HT", upload(600) + b" ", upload(600))
        )
        for _ in range(599):
            if select.select([slow], [], [], 1)[0]:
                break
            slow.sendall(b" ")
        assert status_of(slow) == b"408"
        assert len(select.select([headers, body], [], [], 0)[0]) == 2
        assert (status_of(headers), status_of(body)) == (None, b"408")


def test_a_page_keeps_the_segments_of_its_latest_cohorts(tmp_path):
    """There are 6,000 in all cohorts together."""
    monitor = 'threshold = 0.5\nsegment_by = "shop"'
    with RunningDaemon(write_config(tmp_path, monitor=monitor)) as running:
        cap(running.process)
        days = [f"{year}-{month:02}-05" for year in range(2020, 2025) for month in range(1, 13)]
        running.post(
            {"time": day, "score": 0.7, "label": 1, "shop": f"s{n}"}
            for day in days
            for n in range(100)
        )
        running.wait_until_read(6000)
        assert b"Only the latest 6 cohorts have segments" in running.request("/").body


@ONE_BROKER
@pytest.mark.parametrize("client", CLIENTS)
def test_a_kafka_value_is_rejected_and_its_neighbours_are_kept(tmp_path, kafka, client):  # noqa: F811
    """A value may have 1 MiB, and a record of over 16 MiB is not even unpacked."""
    topic = kafka.topic()
    with RunningDaemon(
        write_config(tmp_path, source=kafka_source(kafka, topic, client=client))
    ) as running:
        cap(running.process)
        packer = kafka.producer(compression_type="zstd", message_max_bytes=10**9)
        large = [GOOD[:-2] + b" " * size + b"}" for size in (10 * MIB, 160 * MIB)]
        kafka.send(topic, [GOOD, *large, GOOD], producer=packer)
        snapshot = running.wait_until_read(4)
        assert (snapshot["events"]["rejected"], running.stop()) == (2, 0)
    assert snapshot["monitors"][0]["arrivals"]["disclosed"] == 2
    first, second = (entry["cause"] for entry in running.logs("rejected"))
    assert {"16 MiB" in first, "16 MiB" in second} == {True, False}


def test_a_table_whose_rising_column_does_not_rise_is_named(tmp_path):
    with closing(sqlite3.connect(tmp_path / "t.db")) as database:
        database.execute(
            "create view t as with recursive c(i) as (select 1 union all select i + 1 from c "
            "where i < 10000000) select i as id, 1 as n, 0.7 as score from c"
        )
    keys = 'name = "t"\nurl = "sqlite:///t.db"\nquery = "SELECT * FROM t"\nrising = "n"'
    config = write_config(tmp_path, source=f'kind = "sql"\n{keys}', state=False)
    with RunningDaemon(config) as running:
        cap(running.process, {resource.RLIMIT_CPU: 120})
        wait_for(lambda: "share one value" in running.stderr, deadline=240)
        assert [stream["connected"] for stream in running.snapshot()["streams"]] == [False]
        assert running.stop() == 0
