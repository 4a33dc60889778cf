import shutil

import numpy as np
import pandas as pd
import pytest

from cohortml import open_project
from cohortml.config.project import Project
from cohortml.pipeline.stores import registry_of
from cohortml.runtime.errors import TooFewLabelsError
from tests.extracts import ask, make_project, write_extract

pytestmark = pytest.mark.slow


def test_a_new_version_is_shown_beside_the_current_one_and_does_not_replace_it(
    surveilled, tmp_path
):
    folder = shutil.copytree(surveilled, tmp_path / "project", symlinks=True)
    cohort = ask(folder, "select * from cohort order by all")
    open_project(folder).train("chd-asd", "xgboost-svm")
    registry = registry_of(Project.open(folder))
    assert [(v.version, v.model) for v in registry.versions("chd-asd")] == [
        ("v1", "default"),
        ("v2", "xgboost-svm"),
    ]
    assert registry.current("chd-asd").version == "v1"
    rows = ask(
        folder,
        "select flow, model, model_version, f1 from ppv_report where label = 'asd' and stratifier = 'all'",
    )
    f1 = {row[:3]: row[3] for row in rows}
    assert set(f1) == {
        ("surveillance", "default", "v1"),
        ("surveillance", "codes", None),
        ("train", "xgboost-svm", "v2"),
        ("train", "default", "v1"),
        ("train", "codes", None),
    }
    # What executors score with the stored model is what training measured out of fold.
    assert f1["surveillance", "default", "v1"] == pytest.approx(f1["train", "default", "v1"])
    assert ask(folder, "select * from cohort order by all") == cohort


def test_with_shuffled_labels_models_fall_to_chance(spark, simulated, tmp_path):
    source = shutil.copytree(simulated, tmp_path / "source")
    labels = pd.read_csv(source / "labels.csv", dtype=str).query(
        "phenotype == 'chd-asd' and origin == 'random'"
    )
    labels["label"] = np.random.default_rng(0).permutation(labels["label"])
    labels.to_csv(source / "labels.csv", index=False)
    project = make_project(tmp_path, source)
    open_project(tmp_path).evaluate("chd-asd", ["default", "svm-svm"])
    rows = ask(
        tmp_path,
        "select model, sensitivity + specificity - 1 from ppv_report where stratifier = 'all' and label in ('asd', 'chd')",
    )
    assert {model for model, _ in rows} == {"default", "svm-svm", "codes"}
    assert max(abs(informedness) for _, informedness in rows) < 0.18
    assert ask(tmp_path, "select count(*) > 0 from model_curves") == [(True,)]
    assert registry_of(project).versions() == []


def test_too_few_labels(spark, tmp_path):
    source = write_extract(
        tmp_path / "source",
        patients="patient_id\np1",
        encounters="encounter_id,patient_id,started_at\ne1,p1,2020-01-01",
        codes="patient_id,encounter_id,code\np1,e1,Q21.1",
        labels="patient_id,phenotype,label\np1,chd-asd,asd",
    )
    make_project(tmp_path, source)
    with pytest.raises(TooFewLabelsError, match="there are 1 asd, 0 other_chd, 0 no_chd"):
        open_project(tmp_path).train()
