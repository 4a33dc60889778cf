import json
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from cohortml.phenotypes.definition import Phenotype, load_phenotype
from cohortml.registry.state import pack, unpack
from cohortml.registry.versions import Registry
from cohortml.runtime.errors import SettingsError
from cohortml.runtime.tracking import Tracker, tracked_by

DEFINITION = load_phenotype("chd-asd")


@given(
    arrays.arrays(
        st.sampled_from(["f4", "f8", "i4", "u8", "?"]), arrays.array_shapes(min_dims=0, min_side=0)
    ),
    st.binary(),
    st.text(),
)
def test_a_state_comes_back_as_it_was(array, raw, text):
    back = unpack(
        pack({"levels": [{"weights": array.T, "raw": raw}], "term": text, "n": np.int64(3)})
    )
    np.testing.assert_array_equal(back["levels"][0]["weights"], array.T, strict=True)
    assert (back["levels"][0]["raw"], back["term"], back["n"]) == (raw, text, 3)


def register(registry, number):
    return registry.register("chd-asd", "svm-svm", {"number": number}, DEFINITION, "card", {})


def test_only_the_first_version_becomes_current_unasked(tmp_path):
    registry = Registry(tmp_path)
    assert registry.current("chd-asd") is None
    assert [register(registry, n).version for n in range(1, 12)][-2:] == ["v10", "v11"]
    assert registry.current("chd-asd").state() == {"number": 1}
    registry.promote("chd-asd", "v11")
    assert registry.current("chd-asd").state() == {"number": 11}
    registry.promote("chd-asd", "2")
    assert registry.current("chd-asd").state() == {"number": 2}
    assert Phenotype.model_validate(registry.current("chd-asd").definition()) == DEFINITION


def test_a_half_written_version_is_neither_seen_nor_in_the_way(tmp_path):
    (tmp_path / "chd-asd" / "draft").mkdir(parents=True)
    (tmp_path / "chd-asd" / "draft" / "weights.safetensors").write_text("cut short")
    registry = Registry(tmp_path)
    assert registry.versions() == []
    assert register(registry, 1).state() == {"number": 1}


def test_a_lost_current_version_is_never_replaced_in_silence(tmp_path):
    registry = Registry(tmp_path)
    first, _ = register(registry, 1), register(registry, 2)
    shutil.rmtree(first.folder)
    with pytest.raises(SettingsError, match="is missing"):
        registry.current("chd-asd")


def test_wrong_names_and_newer_formats_are_explained(tmp_path):
    registry = Registry(tmp_path)
    manifest = register(registry, 1).folder / "manifest.json"
    with pytest.raises(SettingsError, match="it has v1"):
        registry.promote("chd-asd", "v2")
    with pytest.raises(SettingsError, match="did you mean 'chd-asd'"):
        registry.promote("chd_asd", "v1")
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": 2}))
    with pytest.raises(SettingsError, match="Upgrade"):
        registry.current("chd-asd")


def test_a_flow_run_that_is_started_again_registers_one_version(tmp_path):
    registry, tracker, definition = Registry(tmp_path), Tracker(), load_phenotype("chd-asd")
    registered = []
    for tracker.flow_run_id in ("first", "first", "second", None, None):
        with tracked_by(tracker):
            registered.append(registry.register("a", "default", {}, definition, "", {}).version)
    assert registered == ["v1", "v1", "v2", "v3", "v4"]
