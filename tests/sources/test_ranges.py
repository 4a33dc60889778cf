"""A large table of a database is landed in ranges, and comes out as it does in one piece."""

import time
from concurrent.futures import ThreadPoolExecutor

import pyarrow.parquet as pq
import pytest

from cohortml.runtime.errors import DataError, UnavailableError
from cohortml.sources import copying, parts
from cohortml.sources.postgres import PostgresSource

pytestmark = pytest.mark.slow

ROWS = 3000
TABLES = {
    "patients": "concat('p', n) AS patient_id, '03/04/1985' AS birth_date",
    "encounters": "n AS encounter_id, concat('p', n) AS patient_id, '2020-03-25' AS started_at",
    "codes": "concat('p', n) AS patient_id, CASE WHEN n % 3 = 0 THEN 'Q21.1' ELSE 'I10' END AS code",
    "notes": "n AS note_id, concat('p', n) AS patient_id, concat('<p>ASD ', n, '</p>') AS text",
}
CHANGES = """
    UPDATE codes SET code = 'changed' WHERE code = 'I10';
    DELETE FROM notes WHERE note_id % 2 = 0;
    INSERT INTO encounters SELECT * FROM encounters"""


def rows_of(landed):
    return {
        name: [row for file in table.files for row in pq.read_table(file).to_pylist()]
        for name, table in landed.tables.items()
    }


def in_ranges(landed):
    return {name for name, table in landed.tables.items() if len(table.files) > 1}


@pytest.fixture
def url(postgres):
    url = postgres.new_database()
    with postgres.connect(url) as connection:
        for name, cells in TABLES.items():
            connection.execute(
                f"CREATE TABLE {name} AS SELECT {cells} FROM generate_series(1, {ROWS}) n"
            )
        connection.execute("DELETE FROM notes WHERE note_id BETWEEN 500 AND 1900")
    return url


@pytest.fixture
def execute(postgres, url):
    def execute(sql):
        with postgres.connect(url) as connection:
            connection.execute(sql)

    return execute


@pytest.fixture
def land(landed, postgres, url, monkeypatch):
    def land(size=40_000, url=url, date_order="day_first", **options):
        monkeypatch.setattr(parts, "RANGE_BYTES", size)
        return landed(url, {"password": postgres.password} | options, date_order=date_order)

    return land


@pytest.fixture
def whole(land):
    return lambda **options: rows_of(land(1 << 40, **options))


@pytest.fixture
def once_planned(monkeypatch):
    """Has something happen when a table is planned, before any row of it is read."""
    plan = PostgresSource.parts

    def once_planned(table, happen):
        def planned(source, name, *rest):
            found = plan(source, name, *rest)
            if name == table:
                happen()
            return found

        monkeypatch.setattr(PostgresSource, "parts", planned)

    return once_planned


def test_ranges_give_the_rows_and_places_of_one_snapshot(land, whole, execute, once_planned):
    expected = whole()
    once_planned("patients", lambda: execute(CHANGES))
    landed = land()
    assert in_ranges(landed) == set(TABLES)
    assert rows_of(landed) == expected
    assert landed.tables["encounters"].rows == ROWS and expected["notes"][0]["text"] == "ASD 1"


def test_ranges_hold_only_the_needed_notes_each_in_its_own_place(land, whole):
    landed, expected = land(note_codes=["Q211"]), whole(note_codes=["Q211"])["notes"]
    notes = rows_of(landed)["notes"]
    assert "notes" in in_ranges(landed)
    assert sorted(note["text"] for note in notes) == sorted(note["text"] for note in expected)
    assert len({note["_line"] for note in notes}) == len(notes) == 533


def test_executors_read_the_snapshot_and_spark_is_not_shown_the_password(
    land, whole, execute, once_planned, spark, monkeypatch
):
    expected = whole()
    once_planned("patients", lambda: execute(CHANGES))
    # So that a range which the executors leave to the driver is an error.
    monkeypatch.setattr(copying, "in_threads", lambda work, items: [])
    landed = land(70_000, spark=lambda: spark, in_executors=True)
    assert in_ranges(landed) >= {"encounters", "codes"} and rows_of(landed) == expected
    # What Spark's UI and event log show.
    queries = spark._jsparkSession.sharedState().statusStore().executionsList()
    shown = [queries.apply(at) for at in range(queries.size())][-3:]
    text = "".join(f"{q.description()}{q.details()}{q.physicalPlanDescription()}" for q in shown)
    assert "MapInArrow" in text and "MARKER" not in text + str(spark.conf.getAll)


def test_partitions_are_cut_and_views_are_not(land, whole, execute):
    execute("""
        ALTER TABLE codes RENAME TO stored; CREATE VIEW codes AS TABLE stored;
        ALTER TABLE encounters RENAME TO visits;
        CREATE TABLE encounters (LIKE visits) PARTITION BY RANGE (encounter_id);
        CREATE TABLE early PARTITION OF encounters FOR VALUES FROM (0) TO (700);
        CREATE TABLE late PARTITION OF encounters DEFAULT;
        INSERT INTO encounters TABLE visits""")
    landed, expected = land(), whole()
    assert in_ranges(landed) == set(TABLES) - {"codes"}
    for column in ("encounter_id", "_line"):
        found, wanted = (
            sorted(row[column] for row in rows["encounters"])
            for rows in (rows_of(landed), expected)
        )
        assert found == wanted


@pytest.mark.parametrize(
    ("limit", "grant"),
    [(1, "SELECT ON notes"), (-1, "SELECT (note_id, patient_id, text) ON notes")],
)
def test_a_role_that_cannot_have_ranges_gets_the_table_in_one_piece(
    land, whole, execute, postgres, url, limit, grant, capfd
):
    role = f"reader_{url[-8:]}"
    execute(f"""
        CREATE ROLE {role} LOGIN CONNECTION LIMIT {limit} PASSWORD '{postgres.password}';
        GRANT SELECT ON patients, encounters, codes TO {role}; GRANT {grant} TO {role}""")
    landed = land(url=url.replace("cohortml@", f"{role}@"))
    assert "notes" not in in_ranges(landed) and rows_of(landed) == whole()
    said = capfd.readouterr().err
    assert ("notes could not be read in ranges" in said) == (limit == 1) and "MARKER" not in said


def test_a_change_that_waits_for_the_table_does_not_hang_the_ranges(
    land, whole, postgres, url, once_planned
):
    expected = whole()
    with ThreadPoolExecutor(1) as pool, postgres.connect(url) as other:

        def queue_a_rewrite():
            rewrite = pool.submit(other.execute, "VACUUM FULL notes")
            with postgres.connect(url) as watcher:
                while not len(watcher.fetch("SELECT 1 FROM pg_locks WHERE NOT granted")):
                    assert not rewrite.done()
                    time.sleep(0.01)

        once_planned("notes", queue_a_rewrite)
        assert rows_of(land()) == expected


def test_dates_are_judged_by_the_whole_table(land, whole, execute):
    with pytest.raises(DataError, match="patients, line 1, column birth_date: dates could have"):
        land(date_order=None)
    # The one date that shows the order is in the last range.
    execute("INSERT INTO patients VALUES ('last', '25/04/1985')")
    assert {row["birth_date"] for row in rows_of(land(date_order=None))["patients"]} == {
        "1985-04-03",
        "1985-04-25",
    }
    # They fill whole ranges, and are still the exception.
    execute("UPDATE encounters SET started_at = '43915' WHERE encounter_id < 1400")
    assert rows_of(land()) == whole()


@pytest.mark.parametrize(
    "change",
    [
        "TRUNCATE notes; INSERT INTO notes VALUES (1, 'p1', 'New')",
        "CREATE TABLE fresh AS TABLE notes; DROP TABLE notes; ALTER TABLE fresh RENAME TO notes",
        "INSERT INTO spare TABLE notes; DROP TABLE notes; ALTER TABLE spare RENAME TO notes",
    ],
)
def test_a_table_that_is_reloaded_before_its_turn_is_not_taken_for_empty(
    land, execute, once_planned, change
):
    execute("CREATE TABLE spare (LIKE notes)")
    once_planned("patients", lambda: execute(change))
    with pytest.raises(UnavailableError, match=r"public\.notes was emptied or replaced"):
        land()


def test_what_spark_exports_is_landed_in_ranges(landed, spark, tmp_path, monkeypatch):
    spark.sql(f"CREATE DATABASE large LOCATION '{tmp_path / 'large'}'")
    try:
        for name, cells in TABLES.items():
            rows = f"SELECT {cells} FROM range(1, 100, 1, 4) AS t(n)"
            spark.sql(f"CREATE TABLE large.{name} USING parquet AS {rows}")
        options = {"spark": lambda: spark}
        expected = rows_of(landed("catalog:large", options, date_order="day_first"))
        monkeypatch.setattr(parts, "RANGE_BYTES", 100)
        monkeypatch.setattr(copying, "in_threads", lambda work, items: [])
        found = landed("catalog:large", options | {"in_executors": True}, date_order="day_first")
    finally:
        spark.sql("DROP DATABASE large CASCADE")
    assert in_ranges(found) == set(TABLES) and rows_of(found) == expected
