import logging
import socket
import threading
import time

import pytest

from cfstream.errors import CfstreamError
from cfstream.stream.kafka.settings import SaslSettings, TlsSettings
from tests.support.running.kafka import KEY_PASSWORD, ONE_BROKER, PASSWORD, USER, unique
from tests.support.running.kafka_reading import decisions

pytestmark = [pytest.mark.slow, ONE_BROKER]


@pytest.fixture
def topic(kafka):
    """A topic with one record, and the ACLs that the docs ask for."""
    name = kafka.topic()
    kafka.allow("TOPIC", name, "READ")
    kafka.allow("GROUP", "group", "READ")
    kafka.send(name, decisions([1]))
    return name


@pytest.fixture
def password_file(tmp_path):
    path = tmp_path / "password"
    path.write_bytes(f"{PASSWORD}\r\n".encode())
    return path


def test_tls_with_a_client_certificate_whose_key_is_encrypted(kafka, read, topic, monkeypatch):
    monkeypatch.setenv("KEY_PASSWORD", KEY_PASSWORD)
    tls = TlsSettings(
        ca_file=kafka.folder / "ca.pem",
        cert_file=kafka.folder / "client.pem",
        key_file=kafka.folder / "client.key",
        password_env="KEY_PASSWORD",
    )
    reading = read(topic, bootstrap_servers=kafka.broker.address("SSL"), tls=tls)
    assert reading.caught_up(1).scores == [1]


@pytest.mark.parametrize(
    ("listener", "mechanism"),
    [("SASL_SSL", "PLAIN"), ("SASL_PLAINTEXT", "SCRAM-SHA-256"), ("SASL_SSL", "SCRAM-SHA-512")],
)
def test_sasl_reads_and_commits(kafka, read, topic, password_file, listener, mechanism, caplog):
    caplog.set_level(logging.DEBUG)
    group = unique("group")
    kafka.add_scram_user()
    reading = read(
        topic,
        group_id=group,
        bootstrap_servers=kafka.broker.address(listener),
        tls=TlsSettings(ca_file=kafka.folder / "ca.pem") if listener == "SASL_SSL" else None,
        sasl=SaslSettings(mechanism=mechanism, username=USER, password_file=password_file),
    )
    assert reading.caught_up(1).scores == [1]
    reading.source.commit(reading.positions)
    reading.until(lambda: kafka.committed(group) == {(topic, 0): 1})
    assert PASSWORD not in caplog.text


def test_a_wrong_password_is_refused_and_not_shown(kafka, read, topic, monkeypatch):
    monkeypatch.setenv("KAFKA_PASSWORD", "hunter2")
    sasl = SaslSettings(mechanism="PLAIN", username=USER, password_env="KAFKA_PASSWORD")
    threads = threading.active_count()
    reading = read(topic, bootstrap_servers=kafka.broker.address("SASL_PLAINTEXT"), sasl=sasl)
    with pytest.raises(CfstreamError, match="refused the SASL username or password") as refusal:
        reading.caught_up()
    assert "hunter2" not in str(refusal.value)
    assert threading.active_count() <= threads


@pytest.mark.parametrize("client", ["kafka-python"])
def test_a_refusal_is_heard_when_the_broker_has_already_hung_up(kafka, read, monkeypatch):
    receive = socket.socket.recv
    # As on a busy machine, the connection has ended by the time that the answer is read.
    monkeypatch.setattr(socket.socket, "recv", lambda *given: time.sleep(0.2) or receive(*given))
    monkeypatch.setenv("KAFKA_PASSWORD", "hunter2")
    sasl = SaslSettings(mechanism="PLAIN", username=USER, password_env="KAFKA_PASSWORD")
    reading = read("loans", bootstrap_servers=kafka.broker.address("SASL_PLAINTEXT"), sasl=sasl)
    with pytest.raises(CfstreamError, match="refused the SASL username or password"):
        reading.troubled("did not answer as Kafka")


@pytest.mark.parametrize("client", ["kafka-python"])
@pytest.mark.parametrize(
    ("listener", "message"),
    [("SASL_SSL", "refused the SASL username"), ("PLAINTEXT", "do not offer that SASL mechanism")],
)
def test_a_scram_login_that_cannot_work_says_why(kafka, read, monkeypatch, listener, message):
    kafka.add_scram_user()
    monkeypatch.setenv("KAFKA_PASSWORD", "hunter2")
    reading = read(
        "loans",
        bootstrap_servers=kafka.broker.address(listener),
        tls=TlsSettings(ca_file=kafka.folder / "ca.pem") if listener == "SASL_SSL" else None,
        sasl=SaslSettings(mechanism="SCRAM-SHA-512", username=USER, password_env="KAFKA_PASSWORD"),
    )
    with pytest.raises(CfstreamError, match=message):
        reading.troubled("did not answer as Kafka")


def test_a_broker_from_another_authority_is_refused(kafka, read, topic):
    tls = TlsSettings(ca_file=kafka.folder / "other-ca.pem")
    with pytest.raises(CfstreamError, match="untrusted certificate"):
        read(topic, bootstrap_servers=kafka.broker.address("SSL"), tls=tls).caught_up()


def test_a_topic_that_the_acls_forbid_is_named(kafka, read, password_file):
    topic = kafka.topic()
    sasl = SaslSettings(mechanism="PLAIN", username=USER, password_file=password_file)
    reading = read(topic, bootstrap_servers=kafka.broker.address("SASL_PLAINTEXT"), sasl=sasl)
    with pytest.raises(CfstreamError, match=f"ACLs .* topic {topic}"):
        reading.caught_up()


@pytest.mark.parametrize("client", ["kafka-python"])
@pytest.mark.parametrize("logs_in", [False, True])
def test_plain_text_to_a_tls_port_says_what_to_check_and_leaves_no_thread(
    kafka, read, topic, monkeypatch, password_file, logs_in
):
    monkeypatch.setattr("cfstream.stream.kafka.connection.CONNECT_SECONDS", 1)
    sasl = SaslSettings(mechanism="PLAIN", username=USER, password_file=password_file)
    threads = threading.active_count()
    address = kafka.broker.address("SSL")
    reading = read(topic, bootstrap_servers=address, sasl=sasl if logs_in else None)
    assert not reading.troubled("the tls and sasl tables").source.status()[0].connected
    assert threading.active_count() <= threads


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"ca_file": "absent.pem"}, "absent.pem: No such file"),
        ({"ca_file": "client.key"}, "not PEM certificates"),
        ({"cert_file": "client.pem", "key_file": "client.key"}, "password is wrong"),
    ],
)
def test_unusable_tls_files_are_named(kafka, read, files, message):
    tls = TlsSettings(**{key: kafka.folder / name for key, name in files.items()})
    with pytest.raises(CfstreamError, match=message):
        read("loans", tls=tls).caught_up()
