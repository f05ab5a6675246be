import pytest

from cfstream.stream.kafka.settings import KafkaSourceSettings
from tests.support.running.kafka import CLIENTS, kafka, unique  # noqa: F401 - a fixture
from tests.support.running.kafka_reading import Reading


@pytest.fixture(params=CLIENTS)
def client(request):
    return request.param


@pytest.fixture
def read(kafka, client):  # noqa: F811
    """Open a source on the broker. A test that uses this runs once with each client."""
    opened = []

    def open_source(*topics, positions=None, attributes=frozenset(), **given):
        defaults = {"bootstrap_servers": kafka.address, "group_id": unique("group")}
        settings = KafkaSourceSettings(name="k", topics=topics, client=client, **defaults | given)
        opened.append(Reading(settings, positions, attributes))
        return opened[-1]

    yield open_source
    for reading in opened:
        reading.source.close()
