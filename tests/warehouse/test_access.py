import pyarrow as pa
import pytest

from cohortml.config.strict import parse_toml
from cohortml.runtime.errors import SettingsError, UnavailableError
from cohortml.sources.settings import SourceSettings
from cohortml.warehouse.connect import open_warehouse
from cohortml.warehouse.releases import Release
from cohortml.warehouse.settings import WarehouseSettings


def test_a_release_reader_can_read_the_release_alone(postgres, tmp_path):
    url = postgres.new_database()
    settings = WarehouseSettings(url=url, release_readers=["Public Health"])
    owner = open_warehouse(settings, tmp_path, postgres.password)
    owner.publish("r1", "surveillance", [])
    with pytest.raises(SettingsError, match="no role"):
        owner.write_release({"counts": pa.table({"n": [15]})}, Release("n1", "r1"))
    with postgres.connect(url) as connection:
        connection.execute("""CREATE ROLE "Public Health" LOGIN PASSWORD 'theirs'""")
    theirs = WarehouseSettings(url=url.replace("cohortml@", "Public%20Health@"))
    reader = open_warehouse(theirs, tmp_path, "theirs")
    for counts in ({"n": [15]}, {"n": [20], "added": ["x"]}):
        owner.write_release({"counts": pa.table(counts)}, Release("n2", "r1"))
        assert reader.query("SELECT * FROM release.counts").read_all().to_pydict() == counts
    for table in ("cohort", "cohort_history", "cohortml_store.cohort"):
        with pytest.raises(SettingsError, match="permission denied"):
            reader.query(f"SELECT * FROM {table}")


@pytest.mark.parametrize("flaw", ["", "?sslmode", "%zz", "?port=x"])
def test_a_password_is_never_printed(postgres, tmp_path, flaw):
    settings = WarehouseSettings(url=postgres.url("postgres") + flaw)
    with pytest.raises(UnavailableError, match="Cannot reach the warehouse") as caught:
        open_warehouse(settings, tmp_path, "wrong MARKER").query("SELECT 1")
    assert "MARKER" not in str(caught.value)


@pytest.mark.parametrize(
    ("model", "text"),
    [
        (WarehouseSettings, 'url = "postgresql://me:MARKER@localhost/db"'),
        (WarehouseSettings, 'url = "postgresql://me:MARKER/2@localhost/db"'),
        (WarehouseSettings, 'url = "postgresql://localhost/db?user=me&password=MARKER"'),
        (SourceSettings, 'location = "jdbc:sqlserver://localhost;user=me;Password=MARKER"'),
        (SourceSettings, 'location = "jdbc:oracle:thin:me/MARKER@localhost:1521:db"'),
        (SourceSettings, 'location = "jdbc:x:y"\njdbc_options = { password = "MARKER" }'),
    ],
)
def test_settings_may_hold_no_password(model, text):
    with pytest.raises(SettingsError, match="take the password out") as caught:
        parse_toml(text, model, "cohortml.toml")
    assert "MARKER" not in str(caught.value)
