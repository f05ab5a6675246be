import msgspec
import pytest

from cfstream.errors import CfstreamError
from cfstream.stream.kafka.settings import (
    Brokers,
    KafkaSinkSettings,
    KafkaSourceSettings,
    SaslSettings,
)

SOURCE = {"kind": "kafka", "bootstrap_servers": "a:1", "topics": ["loans"], "group_id": "g"}
SASL = {"mechanism": "PLAIN", "username": "u"}


@pytest.mark.parametrize("given", ["a:1, b,[::1]:3", ("a:1", "b", "[::1]:3")])
def test_servers_are_a_list_or_one_string(given):
    assert Brokers(bootstrap_servers=given).servers == "a:1,b:9092,[::1]:3"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"bootstrap_servers": []}, "bootstrap_servers is empty"),
        ({"bootstrap_servers": "kafka://a:1"}, "not a plain host:port"),
        ({"bootstrap_servers": "a:70000"}, "not a plain host:port"),
        ({"bootstrap_servers": "me:hunter2@a:1"}, "not a plain host:port"),
        ({"topics": []}, "topics is empty"),
        ({"topics": ["a/b"]}, "not a topic name"),
        ({"topics": ["a", "a"]}, '"a" twice'),
        ({"group_id": ""}, "group_id is empty"),
        ({"group_id": "risk team", "scale_out": True}, "starts the names of topics"),
        ({"session_timeout": "1d"}, "between 1s and 300s"),
        ({"tls": {"cert_file": None, "password_env": "A", "ca": "x"}}, "unknown field `ca`"),
        ({"sasl": {"mechanism": "PLAIN", "password_env": "P"}}, "needs a username"),
        ({"sasl": SASL | {"password_env": "P", "token_url": "https://a"}}, "OAUTHBEARER"),
        ({"skip": [{"topic": "other", "partition": 0, "first": 1, "last": 1}]}, "not among"),
        ({"skip": [{"topic": "other", "partition": 0, "first": 2, "last": 1}]}, "first <= last"),
        ({"sasl": SASL}, "needs password_env or password_file"),
        ({"sasl": SASL | {"password": "hunter2"}}, "unknown field `password`"),
        ({"schema_registry": {"url": "registry:8081"}}, "must be like https://"),
        ({"schema_registry": {"url": "https://me:hunter2@r"}}, "must not hold a password"),
        ({"schema_registry": {"url": "https://r", "username": "me"}}, "go together"),
    ],
)
def test_a_mistake_is_named_and_a_secret_is_not(change, message):
    with pytest.raises(msgspec.ValidationError, match=message) as mistake:
        msgspec.convert(SOURCE | change, KafkaSourceSettings)
    assert "hunter2" not in str(mistake.value)


def test_an_output_needs_a_topic():
    with pytest.raises(CfstreamError, match="snapshot_topic, alert_topic and cohort_topic"):
        KafkaSinkSettings(bootstrap_servers="a:1")


def test_a_password_is_read_afresh_however_its_file_was_saved(tmp_path):
    path = tmp_path / "password"
    sasl = SaslSettings(**SASL, password_file=path)
    with pytest.raises(CfstreamError, match="No such file"):
        sasl.password()
    for content, password in [
        (b" one \n", " one "),
        (b"\xef\xbb\xbftwo\r\n", "two"),
        ("thrée\r\n".encode("utf-16"), "thrée"),
    ]:
        path.write_bytes(content)
        assert sasl.password() == password
    for content, message in [
        (b"\n", "is empty"),
        (b"\xff\xfe", "is empty"),
        (b"caf\xe9", "not UTF-8"),
    ]:
        path.write_bytes(content)
        with pytest.raises(CfstreamError, match=message):
            sasl.password()


def test_a_password_put_where_its_variables_name_belongs_is_not_shown():
    with pytest.raises(CfstreamError, match="is not set") as mistake:
        SaslSettings(**SASL, password_env="hunter2").password()
    assert "hunter2" not in str(mistake.value)
