"""Whatever happens to a publisher, readers see one whole run and the next run succeeds."""

import multiprocessing
import random
import stat
import time

import duckdb
import pytest

from cohortml.runtime.errors import SettingsError, UnavailableError
from cohortml.warehouse.connect import Result, open_warehouse
from cohortml.warehouse.settings import WarehouseSettings
from tests.warehouse import publisher

processes = multiprocessing.get_context("forkserver")
processes.set_forkserver_preload(
    [
        publisher.__name__,
        "cohortml.warehouse.embedded",
        "cohortml.warehouse.server",
        "pandas",
        "pytest",
    ]
)
RUNS_SHOWN = """
    SELECT run_id, count(*) AS n
    FROM (SELECT run_id FROM cohort UNION ALL SELECT run_id FROM cohort_probabilities) AS shown
    GROUP BY run_id
"""
only_embedded = pytest.mark.parametrize("url", ["duckdb"], indirect=True)
only_server = pytest.mark.parametrize("url", ["postgresql"], indirect=True)


def publish(warehouse, run_id, *more):
    warehouse.publish(run_id, "surveillance", [*publisher.results(), *more])


def whole_run(rows):
    (row,) = rows
    assert row["n"] == 2 * publisher.ROWS
    return row["run_id"]


def shown(warehouse):
    return whole_run(warehouse.query(RUNS_SHOWN).read_all().to_pylist())


def interrupted_by(fault):
    """A result that calls `fault` when the results before it are written and not yet committed."""

    class Interrupted(Result):
        def batches(self):
            fault()
            yield from super().batches()

    return Interrupted("cohort_changes", "asd", publisher.results()[0].rows)


@pytest.mark.slow
def test_kill_9_at_twenty_random_moments(warehouse, analyst, tmp_path):
    publish(warehouse, "first")
    start = time.perf_counter()
    publish(warehouse, "second")
    duration, moments = time.perf_counter() - start, random.Random(0)
    for attempt in range(20):
        started, signal = processes.Pipe()
        process = processes.Process(
            target=publisher.publish_for_ever, args=(warehouse, f"doomed{attempt}", signal)
        )
        process.start()
        signal.close()
        started.recv()
        time.sleep(moments.uniform(0, 2 * duration))
        process.kill()
        process.join()
        assert process.exitcode == -9
        shown(warehouse)
        with analyst() as read:
            whole_run(read(RUNS_SHOWN))
    publish(warehouse, "last")
    assert shown(warehouse) == "last"
    assert len(list(tmp_path.glob("state/warehouse/copy-*"))) <= 1


@pytest.mark.slow
def test_two_publishers_take_turns_while_a_reader_watches(warehouse):
    pair = [processes.Process(target=publisher.publish_three, args=(warehouse, n)) for n in "ab"]
    for process in pair:
        process.start()
    while any(process.is_alive() for process in pair):
        if warehouse.has_results():
            shown(warehouse)
        time.sleep(0.05)
    assert [process.exitcode for process in pair] == [0, 0]
    kept = warehouse.query("SELECT count(*) FROM cohort_history GROUP BY run_id").read_all()
    assert kept[0].to_pylist() == [publisher.ROWS] * 6


@pytest.mark.slow
def test_a_publisher_gives_up_on_a_busy_warehouse(warehouse, url, tmp_path):
    impatient = open_warehouse(WarehouseSettings(url=url, wait_seconds=1), tmp_path)
    with warehouse._transaction(), pytest.raises(UnavailableError, match="still publishing"):
        publish(impatient, "second")


@only_embedded
@pytest.mark.parametrize("room", [0.5, 1.0])
def test_a_full_disk(warehouse, analyst, tmp_path, room):
    publish(warehouse, "first")
    size = int(room * (tmp_path / "warehouse.duckdb").stat().st_size)
    process = processes.Process(target=publisher.publish_with_room_for, args=(warehouse, size))
    process.start()
    process.join()
    assert process.exitcode == UnavailableError.exit_code
    with analyst() as read:
        assert shown(warehouse) == whole_run(read(RUNS_SHOWN)) == "first"
    assert len(list(tmp_path.glob("state/warehouse/copy-*"))) == 1
    publish(warehouse, "next")
    assert shown(warehouse) == "next"


@only_server
def test_a_database_lost_in_mid_publish(warehouse, postgres):
    publish(warehouse, "first")
    try:
        with pytest.raises(UnavailableError, match="last results stay"):
            publish(warehouse, "lost", interrupted_by(postgres.crash))
        with pytest.raises(UnavailableError, match="Cannot reach the warehouse"):
            shown(warehouse)
    finally:
        postgres.start()
    assert shown(warehouse) == "first"
    publish(warehouse, "next")
    assert shown(warehouse) == "next"


@only_server
def test_a_server_that_reports_a_full_disk(warehouse, postgres, url):
    publish(warehouse, "first")
    with postgres.connect(url) as connection:
        connection.execute("""
            CREATE FUNCTION no_room() RETURNS trigger AS 'BEGIN RAISE disk_full; END' LANGUAGE plpgsql;
            CREATE TRIGGER no_room AFTER INSERT ON cohortml_store.cohort_probabilities
                EXECUTE FUNCTION no_room()
        """)
        with pytest.raises(UnavailableError, match=r"last results stay.*disk_full"):
            publish(warehouse, "cramped")
        assert shown(warehouse) == "first"
        connection.execute("DROP FUNCTION no_room CASCADE")
    publish(warehouse, "next")
    assert shown(warehouse) == "next"


@only_embedded
def test_what_an_analyst_writes_stays_in_their_copy(warehouse, analyst, tmp_path):
    publish(warehouse, "first")
    with duckdb.connect(tmp_path / "warehouse.duckdb") as connection:
        connection.execute("DELETE FROM cohortml_store.cohort")
        assert shown(warehouse) == "first"
        publish(warehouse, "second")
        with analyst() as read:
            assert whole_run(read(RUNS_SHOWN)) == "second"


@only_embedded
def test_files_are_the_owners_alone_and_move_with_the_project(
    tmp_path_factory, warehouse, tmp_path
):
    publish(warehouse, "first")
    assert {stat.S_IMODE(path.stat().st_mode) & 0o077 for path in tmp_path.rglob("*")} == {0}
    moved = tmp_path.rename(tmp_path_factory.mktemp("moved") / "it's here")
    assert shown(open_warehouse(WarehouseSettings(), moved)) == "first"
    assert (moved / "warehouse.duckdb").exists()


@only_embedded
def test_someone_elses_file_is_not_overwritten(warehouse, tmp_path):
    (tmp_path / "warehouse.duckdb").write_text("mine")
    with pytest.raises(SettingsError, match="Move it"):
        publish(warehouse, "first")
    assert (tmp_path / "warehouse.duckdb").read_text() == "mine"
