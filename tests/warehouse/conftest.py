from contextlib import contextmanager

import duckdb
import pytest

from cohortml.warehouse.connect import open_warehouse
from cohortml.warehouse.settings import PASSWORD_VARIABLE, WarehouseSettings


@pytest.fixture(params=["duckdb", "postgresql"])
def url(request, monkeypatch):
    if request.param == "duckdb":
        return None
    server = request.getfixturevalue("postgres")
    monkeypatch.setenv(PASSWORD_VARIABLE, server.password)
    return server.new_database()


@pytest.fixture
def warehouse(url, tmp_path):
    return open_warehouse(WarehouseSettings(url=url), tmp_path)


@pytest.fixture
def analyst(request, url, tmp_path):
    """Opens the warehouse as an analyst's own client would, inside a transaction."""

    @contextmanager
    def session():
        if url is None:
            with duckdb.connect(tmp_path / "warehouse.duckdb") as connection:
                connection.execute("BEGIN")
                yield lambda sql: connection.sql(sql).to_arrow_table().to_pylist()
        else:
            with request.getfixturevalue("postgres").connect(url) as connection:
                connection.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
                yield lambda sql: connection.fetch(sql).to_pylist()

    return session
