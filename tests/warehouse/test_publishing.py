"""One suite for both back ends."""

import subprocess
import sys
from dataclasses import replace
from datetime import UTC, date, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from cohortml.runtime.errors import SettingsError, UnavailableError
from cohortml.warehouse.connect import Result, open_warehouse
from cohortml.warehouse.releases import Release
from cohortml.warehouse.schema import Column, Table, declared_tables
from cohortml.warehouse.settings import WarehouseSettings


def cohort(subject, *patients):
    ids = pa.array(patients, pa.string())
    return Result(
        "cohort", subject, pa.table({"phenotype": [subject] * len(ids), "patient_id": ids})
    )


def run(status):
    return Result("runs", "", pa.table({"status": [status]}))


def rows(warehouse, sql, *parameters):
    return [tuple(row.values()) for row in warehouse.query(sql, parameters).read_all().to_pylist()]


def patients(warehouse, table="cohort"):
    return rows(warehouse, f"SELECT run_id, patient_id FROM {table} ORDER BY 1, 2")


def test_every_declared_table_exists_after_the_first_run(warehouse):
    assert not warehouse.has_results()
    with pytest.raises(UnavailableError, match="no results yet"):
        patients(warehouse)
    warehouse.publish("r1", "surveillance", [])
    assert warehouse.has_results()
    for table in declared_tables().values():
        schema = warehouse.query(f"SELECT * FROM {table.name}").schema
        assert schema.names == ["run_id", "flow", *table.arrow_schema.names]
        assert schema.types[2:] == table.arrow_schema.types


def test_a_flow_replaces_only_its_own_rows_about_the_same_subject(warehouse):
    warehouse.publish("r1", "surveillance", [cohort("asd", "a"), cohort("epilepsy", "b")])
    warehouse.publish("r2", "evaluate", [cohort("asd", "c")])
    warehouse.publish("r3", "surveillance", [cohort("asd", "d"), cohort("asd", "e")])
    assert patients(warehouse) == [("r1", "b"), ("r2", "c"), ("r3", "d"), ("r3", "e")]
    assert patients(warehouse, "cohort_history") == [("r1", "a"), *patients(warehouse)]
    warehouse.publish("r4", "surveillance", [cohort("asd")])
    assert patients(warehouse) == [("r1", "b"), ("r2", "c")]


def test_an_as_of_run_goes_to_history_but_shows_in_the_log(warehouse):
    warehouse.publish("r1", "surveillance", [cohort("asd", "a"), run("completed")])
    warehouse.publish(
        "r2", "surveillance", [cohort("asd", "b"), run("completed")], current=False, listed=[]
    )
    assert patients(warehouse) == [("r1", "a")]
    assert patients(warehouse, "cohort_history") == [("r1", "a"), ("r2", "b")]
    assert rows(warehouse, "SELECT run_id FROM runs ORDER BY 1") == [("r1",), ("r2",)]


def test_a_retried_run_shows_once(warehouse):
    warehouse.publish("r1", "surveillance", [cohort("asd", "a"), run("failed")])
    warehouse.publish("r1", "surveillance", [cohort("asd", "b"), run("completed")])
    assert patients(warehouse, "cohort_history") == [("r1", "b")]
    assert rows(warehouse, "SELECT status FROM runs") == [("completed",)]


def test_subjects_no_longer_listed_are_retired(warehouse):
    quality = Result("data_quality", "", pa.table({"rule": ["x"]}))
    warehouse.publish("r1", "surveillance", [cohort("asd", "a"), cohort("epilepsy", "b"), quality])
    warehouse.publish("r2", "evaluate", [cohort("epilepsy", "c")])
    warehouse.publish("r3", "surveillance", [], listed=["asd"])
    assert patients(warehouse) == [("r1", "a"), ("r2", "c")]
    assert rows(warehouse, "SELECT rule FROM data_quality") == [("x",)]


def test_retention_deletes_history_and_keeps_current_rows_and_the_log(url, tmp_path):
    warehouse = open_warehouse(WarehouseSettings(url=url, history_days=0), tmp_path)
    warehouse.publish("r1", "surveillance", [cohort("asd", "a"), cohort("eeg", "b"), run("failed")])
    warehouse.publish("r2", "surveillance", [cohort("asd", "c"), run("completed")])
    assert rows(warehouse, "SELECT patient_id FROM cohortml_store.cohort ORDER BY 1") == [
        ("b",),
        ("c",),
    ]
    assert rows(warehouse, "SELECT count(*) FROM runs") == [(2,)]


def test_values_arrive_alike_from_a_parquet_folder(warehouse, tmp_path):
    folder = tmp_path / "staged"
    folder.mkdir()
    (folder / "_SUCCESS").touch()
    staged = {
        "patient_id": pa.array(["é'\0;--"]).dictionary_encode(),
        "probability": pa.array([float("nan")], pa.float32()),
        "note_count": pa.array([3], pa.int32()),
        "index_date": [date(9999, 12, 31)],
        "isolated": [True],
    }
    pq.write_table(pa.table(staged), folder / "part-0.parquet")
    started = Result("runs", "", pa.table({"started_at": [datetime(2024, 1, 2, 3, tzinfo=UTC)]}))
    warehouse.publish("r'1", "surveillance", [Result("cohort", "o'x", folder), started])
    assert rows(
        warehouse, f"SELECT {', '.join(staged)}, site FROM cohort WHERE run_id = $1", "r'1"
    ) == [("é' ;--", None, 3, date(9999, 12, 31), True, None)]
    assert rows(warehouse, "SELECT started_at FROM runs") == [(datetime(2024, 1, 2, 3),)]
    assert rows(
        warehouse, "SELECT sum(note_count) AS a, avg(note_count) / 2 AS b FROM cohort;"
    ) == [(3, 1.5)]


def test_a_result_that_does_not_fit_publishes_nothing_and_quotes_no_value(warehouse, tmp_path):
    warehouse.publish("r1", "surveillance", [cohort("asd", "a")])
    marker = "marker".upper()
    for misfit, message in [
        (Result("cohorts", "asd", pa.table({})), "no warehouse table"),
        (Result("attrition", "asd", pa.table({"people": [1]})), "no column people"),
        (Result("attrition", "asd", pa.table({"patients": [marker]})), "attrition.patients"),
        (Result("attrition", "asd", tmp_path / "absent"), "absent"),
    ]:
        with pytest.raises(Exception, match=message) as caught:
            warehouse.publish("r2", "surveillance", [cohort("asd", "b"), misfit])
        assert marker not in str(caught.value)
    assert patients(warehouse, "cohort_history") == [("r1", "a")]


def test_a_connected_analyst_neither_blocks_a_run_nor_sees_it(warehouse, analyst):
    warehouse.publish("r1", "surveillance", [cohort("asd", "a")])
    warehouse.write_release({"counts": pa.table({"n": [15]})}, Release("n1", "r1"))
    both = "SELECT patient_id, n FROM cohort, release.counts"
    with analyst() as read:
        assert read(both) == [{"patient_id": "a", "n": 15}]
        warehouse.publish("r2", "surveillance", [cohort("asd", "b")])
        warehouse.write_release({"counts": pa.table({"n": [20]})}, Release("n2", "r1"))
        assert rows(warehouse, both) == [("b", 20)]
        assert read(both) == [{"patient_id": "a", "n": 15}]
    with analyst() as read:
        assert read(both) == [{"patient_id": "b", "n": 20}]


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM cohortml_store.cohort",
        "COMMIT; DELETE FROM cohortml_store.cohort",
        "EXPLAIN ANALYZE DELETE FROM cohortml_store.cohort",
        "SELECT nothing FROM cohort",
        "",
    ],
)
def test_a_query_that_is_wrong_or_writes_is_refused(warehouse, sql):
    warehouse.publish("r1", "surveillance", [cohort("asd", "a")])
    with pytest.raises(SettingsError):
        warehouse.query(sql)
    assert patients(warehouse) == [("r1", "a")]


@pytest.mark.parametrize("kind", ["integer", "date"])
def test_a_failed_query_quotes_no_cell(warehouse, kind):
    warehouse.publish("r1", "surveillance", [cohort("asd", "Secret")])
    with pytest.raises(SettingsError, match="does not suit") as raised:
        warehouse.query(f"SELECT cast(patient_id AS {kind}) FROM cohort")
    assert "Secret" not in str(raised.value)


def test_a_release_replaces_the_whole_schema(warehouse):
    warehouse.write_release(
        {"a": pa.table({"n": [1]}), "b": pa.table({"n": [2]})}, Release("n3", "r1")
    )
    warehouse.write_release({"a": pa.table({"n": [3], "empty": [None]})}, Release("n4", "r1"))
    warehouse.publish("r1", "surveillance", [])
    assert rows(warehouse, "SELECT * FROM release.a") == [(3, None)]
    with pytest.raises(SettingsError):
        warehouse.query("SELECT * FROM release.b")


def test_a_later_version_adds_tables_and_columns(warehouse, monkeypatch):
    warehouse.publish("r1", "surveillance", [cohort("asd", "a")])
    added, tables = Column("added", "integer"), declared_tables()
    wider = replace(tables["cohort"], columns=(added, *tables["cohort"].columns))
    monkeypatch.setitem(tables, "cohort", wider)
    monkeypatch.setitem(tables, "novel", Table("novel", (added,)))
    warehouse.publish("r2", "surveillance", [Result("cohort", "x", pa.table({"added": [7]}))])
    assert rows(warehouse, "SELECT patient_id, added FROM cohort ORDER BY run_id") == [
        ("a", None),
        (None, 7),
    ]
    assert rows(warehouse, "SELECT added FROM novel_history") == []


def test_another_format_is_left_alone(warehouse, monkeypatch):
    with monkeypatch.context() as later:
        later.setattr("cohortml.warehouse.store.MIGRATIONS", (lambda transaction: None,))
        warehouse.publish("r1", "surveillance", [])
    with pytest.raises(UnavailableError, match="format 2"):
        warehouse.publish("r2", "surveillance", [])


def test_a_query_loads_no_heavy_library(warehouse, url, tmp_path):
    warehouse.publish("r1", "surveillance", [cohort("asd", "a")])
    script = f"""
import pathlib, sys
from cohortml.warehouse.connect import open_warehouse
from cohortml.warehouse.settings import WarehouseSettings
warehouse = open_warehouse(WarehouseSettings(url={url!r}), pathlib.Path({str(tmp_path)!r}))
print(warehouse.query("SELECT patient_id, 1.5 AS x FROM cohort").read_all()[0].to_pylist())
print(sorted({{"pandas", "pyspark"}} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "['a']\n[]\n"
