"""A real Kafka broker for the tests, and a producer's view of it.

A test module sets `pytestmark = ONE_BROKER`, and its conftest imports the `kafka` fixture.
"""

import contextlib
import json
import uuid
import zlib

import pytest
import trustme
from confluent_kafka import (
    Consumer,
    Producer,
    TopicPartition,
)
from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    AdminClient,
    NewPartitions,
    NewTopic,
    ResourcePatternType,
    ResourceType,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)
from cryptography.hazmat.primitives import serialization
from kafka import KafkaAdminClient, KafkaProducer
from kafka.errors import KafkaError

from scripts.kafka.broker import Broker, BrokerUnavailableError
from tests.support.needs import unavailable
from tests.support.running.daemon import wait_for

ONE_BROKER = pytest.mark.xdist_group("kafka")
CLIENTS = ["kafka-python", "confluent-kafka"]
USER, PASSWORD, KEY_PASSWORD = "monitor", "correct horse, battery", "key-secret"
PATIENCE = 90

_RUNNING = pytest.StashKey()


@pytest.fixture
def kafka(request, tmp_path_factory):
    """The session's one broker, started when a test first asks for it."""
    stash = request.config.stash
    if _RUNNING not in stash:
        folder = tmp_path_factory.mktemp("kafka")
        try:
            broker = Broker(folder, secure=_SECURE, properties=_security(folder))
        except BrokerUnavailableError as error:
            unavailable(str(error))
        request.config.add_cleanup(broker.stop)
        broker.start()
        stash[_RUNNING] = Kafka(broker, folder)
    return stash[_RUNNING]


class Kafka:
    def __init__(self, broker, folder):
        self.broker, self.folder, self.address = broker, folder, broker.address()
        self._options = {"bootstrap.servers": self.address, "log_level": 0}
        self._options["reconnect.backoff.max.ms"] = 500
        self.admin = AdminClient(self._options)
        # A new producer waits half a second for its id.
        self._producer = self.producer()

    def topic(self, partitions=1, name=None, **config):
        name = name or unique("topic")
        config = {key.replace("_", "."): value for key, value in config.items()}
        _results(self.admin.create_topics([NewTopic(name, partitions, config=config)]))
        with KafkaAdminClient(bootstrap_servers=self.address) as admin:
            admin.wait_for_topics([name], PATIENCE * 1000)
        return name

    def delete_topic(self, name):
        _results(self.admin.delete_topics([name]))
        self._forget_topics()

    def grow_topic(self, name, partitions):
        _results(self.admin.create_partitions([NewPartitions(name, partitions)]))
        self._forget_topics()

    def remove_before(self, topic, offset, partition=0):
        """As retention does."""
        _results(self.admin.delete_records([TopicPartition(topic, partition, offset)]))

    def committed(self, group):
        def ask():
            # A new broker refuses until it has made and loaded its topic of offsets.
            # confluent-kafka can crash the process on that refusal.
            with (
                contextlib.suppress(KafkaError),
                KafkaAdminClient(bootstrap_servers=self.address) as admin,
            ):
                return [admin.list_group_offsets(group)[group]]

        [offsets] = wait_for(ask, "the group's offsets")
        return {tuple(partition): one.offset for partition, one in offsets.items()}

    def producer(self, **options):
        options = {key.replace("_", "."): value for key, value in options.items()}
        return Producer(self._options | {"enable.idempotence": True} | options)

    def member(self, topic, group, client_id):
        """Another program's consumer, once it has joined the group."""
        options = {"group.id": group, "client.id": client_id, "enable.auto.commit": False}
        consumer = Consumer(self._options | options | {"heartbeat.interval.ms": 200})
        consumer.subscribe([topic])
        wait_for(lambda: consumer.poll(0) or consumer.assignment(), "an assignment")
        return consumer

    def send(self, topic, values, partition=0, key=None, producer=None, headers=None):
        """Values are events, bytes, or None for a tombstone."""
        self._send(producer, [(topic, value, key, partition) for value in values], headers)

    def send_with_a_header_not_in_utf_8(self, topic, value, *headers):
        class Name(str):
            def encode(self, *_):
                return b"\xff\xfe"

        with contextlib.closing(KafkaProducer(bootstrap_servers=self.address)) as producer:
            producer.send(topic, value, headers=[(Name("xx"), b"x"), *headers]).get(PATIENCE)

    def send_by_id(self, topic, events, partitions):
        records = [(topic, event, None, partition_of(event, partitions)) for event in events]
        self._send(None, records)

    def _forget_topics(self):
        self._producer = self.producer()

    def _send(self, producer, records, headers=None):
        producer = self._producer if producer is None else producer
        faults = []
        for topic, value, key, partition in records:
            encoded = json.dumps(value) if isinstance(value, dict) else value
            producer.produce(
                topic,
                encoded,
                key,
                partition,
                lambda fault, _: faults.append(fault),
                headers=headers,
            )
        assert producer.flush(PATIENCE) == 0
        assert not any(faults)

    def add_scram_user(self):
        for mechanism in (ScramMechanism.SCRAM_SHA_256, ScramMechanism.SCRAM_SHA_512):
            credential = ScramCredentialInfo(mechanism, 4096)
            change = UserScramCredentialUpsertion(USER, credential, PASSWORD.encode())
            _results(self.admin.alter_user_scram_credentials([change]))

    def allow(self, kind, prefix, *operations):
        """Let USER do these to the resources whose names start with `prefix`."""
        resource = (ResourceType[kind], prefix, ResourcePatternType.PREFIXED)
        bindings = [
            AclBinding(*resource, f"User:{USER}", "*", AclOperation[name], AclPermissionType.ALLOW)
            for name in operations
        ]
        _results(self.admin.create_acls(bindings))


def unique(kind):
    return f"{kind}-{uuid.uuid4().hex[:10]}"


def partition_of(event, partitions):
    return zlib.crc32(str(event["id"]).encode()) % partitions


def _results(futures):
    return [future.result(PATIENCE) for future in futures.values()]


_SECURE = ("SSL", "SASL_PLAINTEXT", "SASL_SSL")


def _security(folder):
    """Broker properties for the secure listeners. The clients' files go in `folder`."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    trustme.CA().cert_pem.write_to_path(folder / "other-ca.pem")
    server = authority.issue_cert("127.0.0.1")
    (folder / "server.pem").write_bytes(
        _private_key(server, serialization.NoEncryption()) + server.cert_chain_pems[0].bytes()
    )
    client = authority.issue_cert("monitor.test", common_name=USER)
    client.cert_chain_pems[0].write_to_path(folder / "client.pem")
    encryption = serialization.BestAvailableEncryption(KEY_PASSWORD.encode())
    (folder / "client.key").write_bytes(_private_key(client, encryption))
    properties = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": folder / "server.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": folder / "ca.pem",
        "listener.name.ssl.ssl.client.auth": "required",
        "ssl.principal.mapping.rules": "RULE:^.*CN=([a-z]+).*$/$1/,DEFAULT",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS",
    }
    plain = f'plain.PlainLoginModule required user_{USER}="{PASSWORD}";'
    scram = "scram.ScramLoginModule required;"
    # It takes unsigned tokens, and checks their subject and times.
    oauth = 'oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker";'
    logins = {"plain": plain, "scram-sha-256": scram, "scram-sha-512": scram, "oauthbearer": oauth}
    for listener in ("sasl_plaintext", "sasl_ssl"):
        for name, login in logins.items():
            key = f"listener.name.{listener}.{name}.sasl.jaas.config"
            properties[key] = f"org.apache.kafka.common.security.{login}"
    return properties


def _private_key(certificate, encryption):
    """In PKCS #8, the one form that Java reads."""
    key = serialization.load_pem_private_key(certificate.private_key_pem.bytes(), None)
    pem, form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    return key.private_bytes(pem, form, encryption)
