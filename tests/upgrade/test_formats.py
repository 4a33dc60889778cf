"""Each store's migration step, tried with a migration of the test's own; and damaged stores."""

import shutil

import pyarrow as pa
import pytest

from cohortml import SettingsError, UnavailableError
from cohortml.config.project import Settings
from cohortml.pipeline.stores import check_stored_models, registry_of, warehouse_of
from cohortml.registry import versions
from cohortml.warehouse import store
from cohortml.warehouse.connect import Result


def test_settings_are_migrated_and_newer_ones_refused(released, monkeypatch):
    monkeypatch.setattr(Settings, "MIGRATIONS", (lambda old: old | {"outcomes": []},))
    assert (released.config.settings.format, released.config.settings.outcomes) == (2, ())
    file = released.folder / "cohortml.toml"
    file.write_text(file.read_text().replace("format = 1", "format = 3"))
    with pytest.raises(SettingsError, match="Upgrade cohortml"):
        released.models()


def test_a_models_state_is_migrated(released, monkeypatch):
    monkeypatch.setattr(versions, "MIGRATIONS", (lambda state: state | {"name": "renamed"},))
    assert registry_of(released.config).current("chd-asd").state()["name"] == "renamed"


def test_the_warehouse_is_migrated_once_and_a_newer_one_refused(released, monkeypatch):
    def migrate(transaction):
        transaction.execute("UPDATE cohortml_store.attrition SET patients = patients + 1")

    total = "select sum(patients), count(*) from attrition"
    patients, rows = released.query(total).iloc[0]
    warehouse = warehouse_of(released.config)
    with monkeypatch.context() as patched:
        patched.setattr(store, "MIGRATIONS", (migrate,))
        warehouse.upgrade()
        warehouse.upgrade()
    assert released.query(total).iloc[0, 0] == patients + rows
    with pytest.raises(UnavailableError, match="has format 2"):
        warehouse.upgrade()


@pytest.mark.parametrize("name", ["chd-asd", "mortality"])
@pytest.mark.parametrize("file", ["weights.safetensors", "manifest.json", "definition.json"])
def test_a_damaged_model_file_is_named_before_any_slow_work(released, name, file):
    path = released.folder / "state" / "models" / name / "v1" / file
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(SettingsError, match=f"{name}/v1/{file} is damaged"):
        released.run()


def test_one_changed_weight_is_noticed(released):
    registry, definition = registry_of(released.config), released.config.phenotype("seizures")
    version = registry.register("seizures", "default", {"weight": 0.25}, definition, "", {})
    path = version.folder / "weights.safetensors"
    path.write_bytes(path.read_bytes().replace(b"0.25", b"0.75"))
    with pytest.raises(SettingsError, match="is damaged"):
        version.state()


def test_lost_models_are_not_quietly_trained_again(released):
    shutil.rmtree(released.folder / "state" / "models")
    with pytest.raises(SettingsError, match="Restore it from a backup"):
        released.run()


def test_lost_models_can_be_given_up_by_the_run_that_gives_up_lost_reviews(released):
    """`train` would ask for that run first."""
    shutil.rmtree(released.folder / "state" / "models")
    alarms = check_stored_models(released.config, warehouse_of(released.config), accept=True)
    assert alarms.rows["name"].to_pylist() == ["chd-asd", "mortality"]


def test_a_lost_promotion_does_not_bring_the_first_model_back(released):
    cohort = pa.table({"phenotype": ["chd-asd"], "model_version": ["v2"]})
    warehouse_of(released.config).publish(
        "r", "surveillance", [Result("cohort", "chd-asd", cohort)]
    )
    (released.folder / "state" / "models" / "chd-asd" / "current").unlink()
    with pytest.raises(SettingsError, match="models promote chd-asd v2"):
        released.run()
