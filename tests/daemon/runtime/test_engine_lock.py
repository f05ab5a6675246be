import threading
from concurrent.futures import ThreadPoolExecutor

from cfstream.daemon.runtime import engine_lock as module
from cfstream.daemon.runtime.engine_lock import EngineLock
from tests.support.running.daemon import wait_for


def visit(turn, name, order):
    with turn():
        order.append(name)


def test_a_query_gets_through_a_long_change_and_another_change_does_not():
    engine_lock, order = EngineLock(), []
    with ThreadPoolExecutor(2) as pool, engine_lock.change():
        pool.submit(visit, engine_lock.change, "other change", order)
        pool.submit(visit, engine_lock.query, "query", order)
        wait_for(lambda: engine_lock.let_queries_through() or order)
        order.append("long change")
    assert order == ["query", "long change", "other change"]


def test_endless_queries_cannot_stop_changes(monkeypatch):
    monkeypatch.setattr(module, "_LONGEST_PAUSE", 0.01)
    engine_lock, order = EngineLock(), []
    with engine_lock.urgently():
        changing = threading.Thread(target=visit, args=(engine_lock.change, "change", order))
        changing.start()
        changing.join(60)
        assert order == ["change"]
