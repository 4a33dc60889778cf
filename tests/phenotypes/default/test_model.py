import numpy as np
import pytest
from sklearn.metrics import f1_score

from cohortml.phenotypes.charts import Charts
from cohortml.phenotypes.crossfit import CrossFit, Folds
from cohortml.phenotypes.default.model import DefaultModel
from cohortml.phenotypes.default.settings import OperatingPoint
from cohortml.phenotypes.definition import load_phenotype
from cohortml.phenotypes.model import Labels
from cohortml.registry.state import pack, unpack
from cohortml.runtime.errors import SettingsError
from tests.charts import load_charts, load_labels
from tests.phenotypes.default.small_charts import (
    ASD,
    HEART,
    NO_CHD,
    OTHER_CHD,
    chart,
    charts_of,
    echo,
    hospital,
    visit,
)


def fitted(rows, point=None):
    _, charts, truth = hospital()
    return DefaultModel(HEART, point or OperatingPoint()).fit_charts(
        charts.take(rows), truth.take(rows)
    )


def labels_of(classes, weights=1.0):
    return Labels(np.array(classes), np.ones(len(classes)) * weights)


@pytest.fixture(scope="module")
def model():
    return fitted(np.arange(50))


def test_fifty_labels_classify_the_rest(model):
    _, charts, truth = hospital()
    assert (
        f1_score(truth.classes[50:], model.predict_charts(charts).classes[50:], average="macro")
        > 0.8
    )


def test_wording_that_it_never_trained_on():
    expected = [
        (ASD, chart(echo("Large oval fossa defect."))),
        (ASD, chart(visit("Underwent patch repair of an ostium secundum defect aged 4."))),
        (ASD, chart(echo("PFO."), echo("Conclusion: secundum ASD rather than a PFO."))),
        (NO_CHD, chart(echo("Secundum ASD."), echo("Conclusion: PFO rather than a secundum ASD."))),
        (NO_CHD, chart(visit("Problem list: ASD"), echo("Intact atrial septum. No ASD."))),
        (NO_CHD, chart(visit("Her aunt has a secundum ASD. ASD, on the spectrum."))),
        (OTHER_CHD, chart(echo("Primum ASD. Double aortic arch."), codes=("Q211", "Q212"))),
    ]
    classes, charts = zip(*expected, strict=True)
    assert tuple(fitted(np.arange(200)).predict_charts(charts_of(*charts)).classes) == classes


def test_a_saved_model_answers_alike_for_a_chart_alone_or_among_others(model):
    table, charts, _ = hospital()
    loaded = DefaultModel(HEART).load_state(unpack(pack(model.to_state())))
    together = model.predict_charts(charts)
    for start, size in [(0, 1), (77, 30), (5, 0)]:
        alone = loaded.predict_charts(Charts.from_arrow(table.slice(start, size)))
        np.testing.assert_allclose(alone.votes, together.votes[start : start + size], atol=1e-6)


def test_without_notes_codes_decide():
    codes = {ASD: ("Q211", "I2720"), OTHER_CHD: ("Q211", "Q210"), NO_CHD: ("Q211", "I639")}
    classes = [*codes] * 20
    trained = DefaultModel(HEART).fit_charts(
        charts_of(*(chart(codes=codes[own]) for own in classes)), labels_of(classes)
    )
    unread = charts_of(*(chart(visit(" "), codes=own) for own in codes.values()))
    assert trained.predict_charts(unread).classes.tolist() == [*codes]


def test_a_class_without_labels_can_still_be_found():
    *_, truth = hospital()
    trained = fitted(np.flatnonzero(truth.classes != OTHER_CHD)[:60])
    notes = [echo("Large VSD. Tetralogy of Fallot."), echo("Impression: repaired tetralogy.")]
    prediction = trained.predict_charts(
        charts_of(chart(*notes, codes=("Q213",)), chart(echo("PFO.")))
    )
    assert prediction.probabilities[0, OTHER_CHD] > 10 * prediction.probabilities[1, OTHER_CHD] > 0
    assert prediction.classes[1] == NO_CHD


def test_without_concepts_it_learns_the_wording_negation_included():
    texts = {ASD: "Gap seen, no flap.", NO_CHD: "Flap seen, no gap."}
    classes, bare = [*texts] * 30, HEART.model_copy(update={"concepts": {}})
    charts = charts_of(*(chart(visit(texts[own])) for own in classes))
    prediction = DefaultModel(bare).fit_charts(charts, labels_of(classes)).predict_charts(charts)
    assert prediction.probabilities[np.arange(60), classes].min() > 0.9


@pytest.mark.parametrize(
    ("weights", "share"), [([1, 0, 1], 0.2), ([1, 1, 4], 0.2), ([0, 0, 0], 0.5)]
)
def test_probabilities_are_those_of_the_target_population(weights, share):
    sizes = [40, 120, 160]
    labels = labels_of(np.repeat([ASD, ASD, NO_CHD], sizes), np.repeat(weights, sizes))
    charts = charts_of(*[chart(visit("Seen today."))] * sum(sizes))
    prediction = DefaultModel(HEART).fit_charts(charts, labels).predict_charts(charts)
    assert prediction.probabilities[0, ASD] == pytest.approx(share, abs=0.03)


def test_a_stricter_ppv_calls_fewer_patients_and_leaves_probabilities_alone():
    _, charts, _ = hospital()
    loose, strict = (
        fitted(np.arange(150), OperatingPoint(label="asd", min_ppv=ppv)).predict_charts(charts)
        for ppv in (0.5, 0.98)
    )
    assert (strict.classes == ASD).sum() < (loose.classes == ASD).sum()
    np.testing.assert_allclose(strict.probabilities, loose.probabilities)


def test_an_operating_point_for_an_unknown_class_is_refused():
    with pytest.raises(SettingsError, match="did you mean 'asd'"):
        fitted(np.arange(50), OperatingPoint(label="asdd"))


def test_letters_that_clinicians_wrote(public_data):
    epilepsy = load_phenotype("epilepsy")
    charts = load_charts(public_data / "exect", epilepsy)
    rows, labels = load_labels(public_data / "exect/labels.csv.gz", epilepsy, charts)
    crossfit = CrossFit.fit(lambda: DefaultModel(epilepsy), Folds(charts.take(rows), labels))
    calls = crossfit.predict(charts.take(rows)).classes
    assert f1_score(labels.classes, calls, average="macro") >= 0.78
