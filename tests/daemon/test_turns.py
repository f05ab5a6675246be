import threading
from concurrent.futures import ThreadPoolExecutor

from cfstream.daemon import turns as module
from cfstream.daemon.turns import Turns
from tests.support.daemon import wait_for


def visit(turn, name, order):
    with turn():
        order.append(name)


def test_a_query_gets_through_a_long_change_and_another_change_does_not():
    turns, order = Turns(), []
    with ThreadPoolExecutor(2) as pool, turns.change():
        pool.submit(visit, turns.change, "other change", order)
        pool.submit(visit, turns.query, "query", order)
        wait_for(lambda: turns.let_queries_through() or order)
        order.append("long change")
    assert order == ["query", "long change", "other change"]


def test_endless_queries_cannot_stop_changes(monkeypatch):
    monkeypatch.setattr(module, "_LONGEST_PAUSE", 0.01)
    turns, order = Turns(), []
    with turns.urgently():
        changing = threading.Thread(target=visit, args=(turns.change, "change", order))
        changing.start()
        changing.join(60)
        assert order == ["change"]
