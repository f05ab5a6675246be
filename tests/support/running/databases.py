"""Databases that a test fills: a SQLite file, and a PostgreSQL of its own on loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy

from tests.support.needs import unavailable

PASSWORD = "s3cret-w0rd"


class Tables:
    def __init__(self, url):
        self.url = url
        own = url.replace("postgresql:", "postgresql+psycopg:")
        self.engine = sqlalchemy.create_engine(own, poolclass=sqlalchemy.NullPool)

    def run(self, *statements):
        with self.engine.begin() as connection:
            for statement in statements:
                connection.exec_driver_sql(statement)

    def create(self, table, columns, rows=()):
        self.run(f"DROP TABLE IF EXISTS {table}", f"CREATE TABLE {table} ({columns})")
        self.insert(table, rows)

    def insert(self, table, rows):
        with self.engine.begin() as connection:
            insert(connection, table, rows)


def insert(connection, table, rows):
    if rows := list(rows):
        values = ", ".join(f":{name}" for name in rows[0])
        statement = f"INSERT INTO {table} ({', '.join(rows[0])}) VALUES ({values})"
        connection.execute(sqlalchemy.text(statement), rows)


class Postgres(Tables):
    def __init__(self, folder):
        debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
        initdb = shutil.which("initdb") or (debian[-1] if debian else None)
        self._programs = Path(initdb or unavailable("PostgreSQL is not installed")).parent
        self._folder = Path(folder)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self._port = probe.getsockname()[1]
        super().__init__(f"postgresql://tester:{PASSWORD}@127.0.0.1:{self._port}/postgres")
        # The server refuses to run as root.
        self._user = "nobody" if os.geteuid() == 0 else None
        (self._folder / "password").write_text(PASSWORD)
        for path in (self._folder, self._folder / "password") if self._user else ():
            shutil.chown(path, self._user)
        login = ["-U", "tester", "--pwfile", "password", "-A", "scram-sha-256"]
        self._call("initdb", *login, "--no-sync", "--no-locale", "-E", "UTF8")

    def start(self):
        options = f"-h 127.0.0.1 -p {self._port} -k '' -c fsync=off -c timezone=Asia/Tokyo"
        self._call("pg_ctl", "start", "--wait", "-l", "log", "-o", options)

    def stop(self):
        self._call("pg_ctl", "stop", "--wait", "-m", "fast")

    def _call(self, name, *arguments):
        command = [self._programs / name, *arguments, "-D", "data"]
        done = subprocess.run(command, cwd=self._folder, user=self._user, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()


@contextmanager
def running_postgres():
    # Not under pytest's folder, which only its owner may enter.
    with tempfile.TemporaryDirectory() as folder:
        server = Postgres(folder)
        server.start()
        try:
            yield server
        finally:
            server.stop()
