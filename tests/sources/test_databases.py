"""PostgreSQL, JDBC and Spark's catalog give the same rows."""

from pathlib import Path

import pyarrow.parquet as pq
import pytest

from cohortml.runtime.errors import DataError, UnavailableError
from cohortml.sources.postgres import PostgresSource

pytestmark = pytest.mark.slow

DRIVER = Path("/usr/share/java/postgresql.jar")
TABLES = {
    "patients": """SELECT CAST(9007199254740993 AS BIGINT) AS patient_id,
        DATE '1985-03-25' AS Birth_Date UNION ALL SELECT 2, NULL""",
    "encounters": """SELECT CAST(10 AS DECIMAL(9, 1)) AS encounter_id, 2 AS patient_id,
        TIMESTAMP '2020-03-25 14:30:00.5' AS started_at, '25/03/2020' AS ended_at, true AS died""",
    "codes": "SELECT 2 AS patient_id, CAST('745.5' AS CHAR(8)) AS code",
    "notes": """SELECT 'n1' AS note_id, ' 2' AS patient_id, 'Café' AS text
        UNION ALL SELECT 'n2', '9007199254740993', 'Not needed'""",
}
EXPECTED = {
    "patients": [["2"], ["9007199254740993", "1985-03-25"]],
    "encounters": [["10", "2", "2020-03-25 14:30:00", "2020-03-25", "true"]],
    "codes": [["2", "745.5"]],
    "notes": [["n1", "2", "Café"]],
}


def filled_cells(landed):
    return {
        name: sorted(
            [cell for cell in row.values() if cell]
            for row in pq.read_table(table.path, columns=table.columns).to_pylist()
        )
        for name, table in landed.tables.items()
        if table.path
    }


@pytest.fixture
def url(postgres):
    url = postgres.new_database()
    with postgres.connect(url) as connection:
        connection.execute("CREATE SCHEMA ehr")
        for name, select in TABLES.items():
            connection.execute(f"CREATE TABLE ehr.{name} AS {select}")
    return url


@pytest.fixture
def options(postgres):
    return {"password": postgres.password, "note_codes": ["7455"]}


def test_postgres(url, landed, options):
    assert filled_cells(landed(url, options, schemas=["ehr"])) == EXPECTED
    assert landed(url, options | {"note_codes": ["Q21"]}, schemas=["ehr"]).tables["notes"].rows == 0
    with pytest.raises(DataError, match=r"required table patients is missing.*schemas"):
        landed(url, options)


def test_the_server_sends_a_needed_note_however_its_id_is_spelled(url, landed, options, postgres):
    spellings = ["100000", "100000.00", "1e+05", " 1e+05\u00a0", "\ufeff100000\x1a", "100000\u200b"]
    with postgres.connect(url) as connection:
        connection.execute("TRUNCATE ehr.notes; UPDATE ehr.codes SET patient_id = 100000")
        for patient in [*spellings, "2e+05", "1000000", " "]:
            connection.execute("INSERT INTO ehr.notes VALUES ('n', $1, 'ASD')", [patient])
    notes = filled_cells(landed(url, options, schemas=["ehr"]))["notes"]
    assert notes == [["n", "100000", "ASD"]] * len(spellings)


def test_postgres_is_read_as_one_snapshot(url, landed, options, postgres, monkeypatch):
    parts = PostgresSource.parts

    def parts_after_a_change(source, name, *rest):
        with postgres.connect(url) as other:
            other.execute("INSERT INTO ehr.codes VALUES (3, 'I10')")
        return parts(source, name, *rest)

    monkeypatch.setattr(PostgresSource, "parts", parts_after_a_change)
    assert filled_cells(landed(url, options, schemas=["ehr"])) == EXPECTED


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ("ALTER TABLE ehr.codes ALTER code TYPE numeric USING 1", DataError, "stored as numbers"),
        (
            "DROP TABLE ehr.codes; CREATE VIEW ehr.codes AS SELECT 1 AS patient_id, "
            "(CASE WHEN n > 90000 THEN 'MARKER' || n ELSE '1' END)::int::text AS code "
            "FROM generate_series(1, 100000) n",
            UnavailableError,
            "Cannot read",
        ),
    ],
)
def test_a_fault_in_postgres_quotes_no_value(
    url, landed, options, postgres, change, error, message
):
    with postgres.connect(url) as connection:
        connection.execute(change)
    with pytest.raises(error, match=message) as caught:
        landed(url, options, schemas=["ehr"])
    assert "MARKER" not in str(caught.value)


@pytest.mark.skipif(not DRIVER.exists(), reason="needs Debian's libpostgresql-jdbc-java")
def test_jdbc(url, landed, options, spark):
    location = "jdbc:" + url.replace("cohortml@", "") + "?user=cohortml"
    settings = {"driver_jar": str(DRIVER), "schemas": ["ehr"]}
    options |= {"spark": lambda: spark}
    assert filled_cells(landed(location, options, **settings)) == EXPECTED
    with pytest.raises(UnavailableError, match="Cannot read jdbc:"):
        landed(location.replace("/test_", "/absent_"), options, **settings)
    with pytest.raises(UnavailableError, match="Cannot read jdbc:") as caught:
        landed(location, options | {"password": "wrong MARKER"}, **settings)
    assert "MARKER" not in str(caught.value)


def test_catalog(landed, spark, tmp_path):
    options = {"spark": lambda: spark, "note_codes": ["7455"]}
    spark.sql(f"CREATE DATABASE ehr LOCATION '{tmp_path / 'ehr'}'")
    try:
        for name, select in TABLES.items():
            spark.sql(f"CREATE TABLE ehr.{name} USING parquet AS {select}")
        assert filled_cells(landed("catalog:ehr", options)) == EXPECTED
    finally:
        spark.sql("DROP DATABASE ehr CASCADE")
    with pytest.raises(UnavailableError, match="SCHEMA_NOT_FOUND"):
        landed("catalog:ehr", options)
