import pytest

from tests.support.running.databases import Tables, running_postgres


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def postgres():
    with running_postgres() as server:
        yield server


@pytest.fixture
def sqlite(tmp_path):
    (tmp_path / "loans.db").touch()
    return Tables(f"sqlite:///{tmp_path}/loans.db")


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
def database(request):
    return request.getfixturevalue(request.param)
