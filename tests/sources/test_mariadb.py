"""A second real database behind JDBC, whose words for a missing table are not PostgreSQL's."""

import getpass
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from cohortml.runtime.errors import DataError
from cohortml.sources.jdbc import JdbcTables
from tests.sources.test_databases import EXPECTED, filled_cells

DRIVER = Path("/usr/share/java/mariadb-java-client.jar")
SERVER = shutil.which("mariadbd") or shutil.which("mariadbd", path="/usr/sbin")
SETUP = """
CREATE DATABASE ehr CHARACTER SET utf8mb4;
CREATE DATABASE elsewhere;
CREATE TABLE ehr.patients (patient_id BIGINT, Birth_Date DATE);
INSERT INTO ehr.patients VALUES (9007199254740993, '1985-03-25'), (2, NULL);
CREATE TABLE ehr.ENCOUNTERS (encounter_id DECIMAL(38, 10), patient_id INT, started_at DATETIME(3), ended_at TEXT, died BOOLEAN);
INSERT INTO ehr.ENCOUNTERS VALUES (10, 2, '2020-03-25 14:30:00.5', '25/03/2020', true);
CREATE VIEW ehr.codes AS SELECT 2 AS patient_id, '745.5' AS DX1, '' AS DX2;
CREATE TABLE ehr.notes (note_id TEXT, patient_id TEXT, text LONGTEXT);
INSERT INTO ehr.notes VALUES ('n1', ' 2', '<p>Caf&eacute;</p>'), ('n2', '9007199254740993', 'Not needed');
CREATE TABLE elsewhere.labels (patient_id INT);
"""

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(
        not (SERVER and DRIVER.exists()), reason="needs Debian's mariadb-server and libmariadb-java"
    ),
]


@pytest.fixture(scope="module")
def address():
    """Of a throw-away server on loopback."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory(prefix="cohortml-mariadb-") as folder:
        own = ["--no-defaults", f"--datadir={folder}/data", f"--user={getpass.getuser()}"]
        own += ["--innodb-log-file-size=4M", "--innodb-flush-method=nosync"]
        subprocess.run(["mariadb-install-db", *own], check=True, capture_output=True)
        own += ["--bind-address=127.0.0.1", f"--port={port}", f"--socket={folder}/socket"]
        with subprocess.Popen([SERVER, *own, "--skip-grant-tables"], stderr=subprocess.DEVNULL) as server:  # fmt: skip
            try:
                while server.poll() is None and not Path(folder, "socket").exists():
                    time.sleep(0.1)
                client = ["mariadb", "--no-defaults", f"--socket={folder}/socket"]
                subprocess.run(client, input=SETUP, text=True, check=True)
                yield f"127.0.0.1:{port}"
            finally:
                server.kill()


@pytest.fixture
def land(landed, spark):
    options = {"spark": lambda: spark, "note_codes": ["7455"]}
    return lambda location, **settings: landed(
        location, options, driver_jar=str(DRIVER), **settings
    )


@pytest.mark.parametrize(
    ("location", "schemas"), [("jdbc:mariadb://{}/ehr", []), ("jdbc:mysql://{}/", ["none", "ehr"])]
)
def test_absent_optional_tables_are_passed_over(land, address, location, schemas):
    assert filled_cells(land(location.format(address), schemas=schemas)) == EXPECTED


def test_an_absent_required_table_is_named(land, address):
    with pytest.raises(DataError, match="required table patients is missing"):
        land(f"jdbc:mariadb://{address}/elsewhere")


def test_the_way_that_spark_connect_finds_tables(land, address, monkeypatch):
    monkeypatch.setattr(JdbcTables, "_by_metadata", JdbcTables._by_information_schema)
    assert filled_cells(land(f"jdbc:mariadb://{address}/ehr", schemas=["ehr"])) == EXPECTED
