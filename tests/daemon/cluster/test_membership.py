"""A place in the consumer group, on a real broker."""

import threading
from functools import partial

import pytest

from cfstream.daemon.cluster import membership
from cfstream.stream.kafka.settings import KafkaSourceSettings
from tests.support.running.daemon import wait_for
from tests.support.running.kafka import ONE_BROKER, unique

pytestmark = [pytest.mark.slow, ONE_BROKER]


def test_a_rejoin_that_new_metadata_causes_is_finished_though_it_outlasts_a_poll(
    kafka, monkeypatch
):
    """This is why the listener calls into kafka-python's coordinator."""
    monkeypatch.setattr(membership, "_POLL_MS", 1)
    monkeypatch.setattr(membership, "connect", partial(membership.connect, metadata_max_age_ms=200))
    settings = KafkaSourceSettings(
        name="k", bootstrap_servers=kafka.address, topics=(kafka.topic(),), group_id=unique("group")
    )
    kafka.topic(name=settings.summary_topic)
    member = membership.Membership(settings, stopping := threading.Event())
    thread = threading.Thread(target=member.run)
    thread.start()
    try:
        for count in (1, 2, 3):
            # Well within the four sessions after which it would join afresh.
            wait_for(lambda n=count: member.numbers == set(range(n)), "the partitions", deadline=60)
            kafka.grow_topic(settings.summary_topic, count + 1)
    finally:
        stopping.set()
        thread.join()
