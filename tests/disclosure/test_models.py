import numpy as np
import pytest

from cohortml import open_project
from cohortml.drift.baseline import Baseline
from cohortml.phenotypes.crossfit import CrossFit, Folds, patient_keys
from cohortml.phenotypes.default.model import DefaultModel
from cohortml.phenotypes.default.reading import chart_text
from cohortml.phenotypes.settings import PhenotypeSettings
from cohortml.phenotypes.trained import TrainedModel
from cohortml.pipeline.stores import registry_of
from cohortml.runtime.errors import SettingsError
from cohortml.text.ngrams import Vocabulary
from tests.charts import load_charts, load_labels
from tests.cohorts import CHD
from tests.drifting import watch
from tests.published import make_project


@pytest.fixture(scope="module")
def sent(simulated, tmp_path_factory):
    charts = load_charts(simulated, CHD)
    rows, labels = load_labels(simulated / "labels.csv", CHD, charts)
    folds = Folds(charts.take(rows[:150]), labels.take(np.arange(150)))
    crossfit = CrossFit.fit(lambda: DefaultModel(CHD), folds)
    model = TrainedModel(
        "default", CHD, PhenotypeSettings(), crossfit, False, Baseline.fit(folds.charts)
    )
    project = make_project(tmp_path_factory.mktemp("sender"))
    for name in ("default", "svm-svm"):
        registry_of(project).register(CHD.name, name, model.to_state(), CHD, "", {})
    file = open_project(project.folder).export_model(CHD.name, "v1", project.folder / "model")
    return file, model, folds.charts, charts.take(np.setdiff1d(np.arange(len(charts)), rows[:150]))


def test_an_imported_model_classifies_alike_and_holds_nothing_rare(sent, simulated, tmp_path):
    file, original, training, others = sent
    version = open_project(make_project(tmp_path).folder).import_model(file)
    model = TrainedModel.from_state(version.state())
    before, after = (m.crossfit.predict(others).probabilities for m in (original, model))
    assert np.mean(before.argmax(axis=1) == after.argmax(axis=1)) > 0.95
    assert not any(row["alarm"] for row in watch(simulated, CHD, model.crossfit, model.baseline))

    text, content = chart_text(CHD, training), file.read_bytes()
    for member in version.state()["crossfit"]["models"]:
        for name in ("near", "far"):
            terms = member["columns"][name]["terms"]
            kept = Vocabulary(tuple(term for term in terms if not term.startswith("withheld")))
            assert np.bincount(kept.count(getattr(text, name)).indices).min() >= 11
        assert any(code.startswith("withheld") for code in member["columns"]["codes"])
    keys = patient_keys(training.patients["patient_id"].to_pylist())
    assert not any(key.tobytes() in content for key in keys)
    assert model.baseline.sites == {} and len(model.baseline.codes) == 0


def test_what_cannot_move_is_refused(sent, tmp_path):
    file, sender = sent[0], open_project(sent[0].parent)
    with pytest.raises(SettingsError, match="cannot be exported"):
        sender.export_model(CHD.name, "v2", tmp_path / "svm")
    with pytest.raises(SettingsError, match="exists"):
        sender.export_model(CHD.name, "v1", file)
    receiver = open_project(make_project(tmp_path).folder)
    (tmp_path / "cut").write_bytes(file.read_bytes()[:-99])
    with pytest.raises(SettingsError, match="is damaged"):
        receiver.import_model(tmp_path / "cut")
    (tmp_path / "phenotypes").mkdir()
    own = 'name = "chd-asd"\nextends = "chd-asd"\n[candidates]\nmax_age = 17\n'
    (tmp_path / "phenotypes/chd-asd.toml").write_text(own)
    with pytest.raises(SettingsError, match="another definition"):
        receiver.import_model(file)
