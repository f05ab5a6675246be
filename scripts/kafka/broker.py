"""One Kafka node on loopback, for the tests, the benchmarks and trying things out.

python scripts/kafka/broker.py fetch     download the jars with Maven, unless they are cached
python scripts/kafka/broker.py run       serve on 127.0.0.1:9092 until interrupted
"""

import argparse
import base64
import contextlib
import hashlib
import itertools
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

POM = Path(__file__).resolve().with_name("pom.xml")
CACHE = POM.parents[2] / ".cache" / "kafka"
COPY_JARS = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
START_SECONDS = 180

# The quick compiler and the serial collector halve the start-up on two cores.
JAVA = (
    "java",
    "-Xmx512m",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-XX:-UsePerfData",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info",
)
READY = "Kafka Server started"

ONE_SMALL_NODE = {
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAINTEXT",
    "auto.create.topics.enable": "false",
    "offsets.topic.replication.factor": 1,
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "transaction.state.log.num.partitions": 1,
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 1000,
    "num.network.threads": 1,
    "num.io.threads": 2,
    "log.cleaner.dedupe.buffer.size": 4 << 20,
    "log.cleaner.backoff.ms": 500,
    "log.index.size.max.bytes": 1 << 20,
    # After a kill, the node may register again only when its old session has run out.
    "broker.heartbeat.interval.ms": 500,
    "broker.session.timeout.ms": 6000,
}


class BrokerUnavailableError(Exception):
    """Java, Maven or the jars cannot be had."""


def fetch_jars() -> Path:
    """The folder of the broker's jars."""
    if not shutil.which("java"):
        raise BrokerUnavailableError("the Kafka broker needs Java 17 or later")
    jars = CACHE / hashlib.sha256(POM.read_bytes()).hexdigest()[:12]
    if jars.exists():
        return jars
    if not shutil.which("mvn"):
        raise BrokerUnavailableError("fetching the Kafka broker needs Maven")
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        fetched = Path(scratch) / "jars"
        options = ["-DincludeScope=runtime", f"-DoutputDirectory={fetched}"]
        maven = subprocess.run(
            ["mvn", "-q", "-B", "-f", str(POM), COPY_JARS, *options], capture_output=True, text=True
        )
        if maven.returncode:
            output = (maven.stdout + maven.stderr)[-2000:]
            raise BrokerUnavailableError(f"Maven could not fetch the Kafka broker:\n{output}")
        if not jars.exists():
            fetched.rename(jars)
    return jars


def free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as stack:
        servers = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [server.getsockname()[1] for server in servers]


class Broker:
    """A KRaft node that keeps its data in `folder`, and can be stopped and started again.

    `secure` names further listeners by their protocol; `properties` must then set them up. With
    `joins`, it is a further broker in that node's cluster.
    """

    def __init__(
        self,
        folder: Path,
        port: int = 0,
        secure: Sequence[str] = (),
        properties: Mapping[str, object] | None = None,
        joins: "Broker | None" = None,
    ) -> None:
        self._java = [*JAVA, "-cp", f"{fetch_jars()}/*"]
        self._config, self._log = folder / "server.properties", folder / "broker.log"
        self._process: subprocess.Popen[bytes] | None = None
        names = ["CONTROLLER", "PLAINTEXT", *secure]
        self.ports = dict(zip(names, free_ports(len(names)), strict=True))
        if port:
            self.ports["PLAINTEXT"] = port
        self.node: int = next(joins._further_nodes) if joins else 1
        self._further_nodes = itertools.count(2)
        served = names[1:] if joins else names
        listeners = [f"{name}://{self.address(name)}" for name in served]
        protocols = ["CONTROLLER:PLAINTEXT", *(f"{name}:{name}" for name in names[1:])]
        settings = {
            **ONE_SMALL_NODE,
            "node.id": self.node,
            "process.roles": "broker" if joins else "broker,controller",
            "log.dirs": folder / "data",
            "listeners": ",".join(listeners),
            "advertised.listeners": ",".join(listeners),
            "listener.security.protocol.map": ",".join(protocols),
            "controller.quorum.voters": f"1@{(joins or self).address('CONTROLLER')}",
            **(properties or {}),
        }
        self._config.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
        fresh = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        self._cluster: str = joins._cluster if joins else fresh
        storage = ["kafka.tools.StorageTool", "format", f"--cluster-id={self._cluster}"]
        subprocess.run(
            [*self._java, *storage, f"--config={self._config}"],
            check=True,
            stdout=subprocess.DEVNULL,
        )

    def address(self, listener: str = "PLAINTEXT") -> str:
        return f"127.0.0.1:{self.ports[listener]}"

    def start(self) -> None:
        with self._log.open("wb") as log:
            command = [*self._java, "kafka.Kafka", str(self._config)]
            self._process = subprocess.Popen(command, stdout=log, stderr=log)
        deadline = time.monotonic() + START_SECONDS
        while READY not in (output := self._log.read_text(errors="replace")):
            if self._process.poll() is not None or time.monotonic() > deadline:
                self.stop()
                raise RuntimeError(f"the broker did not start:\n{output[-4000:]}")
            time.sleep(0.1)

    def stop(self) -> None:
        """Stop as a crash would."""
        if self._process is not None:
            self._process.kill()
            self._process.wait()

    @contextlib.contextmanager
    def frozen(self) -> Iterator[None]:
        """Its ports take connections meanwhile, and nothing answers."""
        assert self._process is not None
        self._process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._process.send_signal(signal.SIGCONT)

    def __enter__(self) -> "Broker":
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("action", choices=["fetch", "run"])
    parser.add_argument("--port", type=int, default=9092)
    arguments = parser.parse_args()
    try:
        jars = fetch_jars()
    except BrokerUnavailableError as error:
        sys.exit(str(error))
    if arguments.action == "fetch":
        print(jars)
        return
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    creates_topics = {"auto.create.topics.enable": "true", "num.partitions": 3}
    with (
        contextlib.suppress(KeyboardInterrupt),
        tempfile.TemporaryDirectory() as folder,
        Broker(Path(folder), arguments.port, properties=creates_topics) as broker,
    ):
        print(f"Kafka listens on {broker.address()}; its data goes when it stops", flush=True)
        signal.pause()


if __name__ == "__main__":
    main()
