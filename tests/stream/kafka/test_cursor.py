import pytest

from cfstream.stream.kafka.cursor import Cursor, Extent
from cfstream.stream.kafka.records import Partition

PARTITION = Partition("loans", 0)


@pytest.mark.parametrize(
    ("topic_id", "extent", "offset", "lost"),
    [
        pytest.param("a", Extent("a", 10, 10), 10, 0, id="all read, then removed"),
        pytest.param("a", Extent("a", 14, 20), 14, 4, id="retention"),
        pytest.param("a", Extent("a", 0, 7), 7, 3, id="cut back by an unclean election"),
        pytest.param("a", Extent("b", 0, 20), 0, 0, id="recreated"),
        pytest.param("a", Extent("b", 2, 20), 2, 2, id="recreated, then retention"),
        pytest.param("", Extent("", 0, 7), 0, 0, id="recreated on a broker without topic ids"),
        pytest.param("", Extent("a", 0, 20), 10, 0, id="the broker was upgraded"),
    ],
)
def test_a_cursor_moves_to_what_the_partition_holds(topic_id, extent, offset, lost):
    cursor = Cursor(PARTITION, 10, topic_id).reconciled(extent)
    assert cursor.position == {"offset": offset, "topic_id": extent.topic_id, "lost": lost}


def test_the_lag_of_a_deleted_topic_is_lost():
    cursor = Cursor(PARTITION, 10, "a")
    cursor.saw_end(15, now=0)
    assert cursor.reconciled(Extent("b", 0, 0)).lost == 5


@pytest.mark.parametrize(("behind", "caught_up"), [(5, True), (15, False)])
def test_a_busy_partition_is_caught_up_within_a_second_of_its_end(behind, caught_up):
    cursor = Cursor(PARTITION, 0, "a")
    for tenth in range(20, 50):
        cursor.move_to(tenth - behind, now=tenth / 10)
        cursor.saw_end(tenth, now=tenth / 10)
    assert (cursor.lag, cursor.caught_up) == (behind, caught_up)


def test_a_quiet_partition_stops_being_caught_up_as_soon_as_it_has_more():
    cursor = Cursor(PARTITION, 0, "a")
    cursor.move_to(5, now=0)
    cursor.saw_end(5, now=60)
    assert cursor.caught_up
    cursor.saw_end(6, now=60.1)
    assert not cursor.caught_up
