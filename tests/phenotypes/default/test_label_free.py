import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import f1_score

from cohortml.phenotypes.default.label_free import beyond_concepts, predict_label_free
from cohortml.phenotypes.default.model import DefaultModel
from cohortml.phenotypes.definition import Phenotype
from cohortml.phenotypes.model import Labels
from tests.charts import load_charts, load_labels
from tests.phenotypes.default.small_charts import (
    ASD,
    HEART,
    NO_CHD,
    OTHER_CHD,
    chart,
    charts_of,
    echo,
    visit,
)
from tests.text.mentions.corpora import FINDINGS, finding

COPIES = [visit(f"Visit {number}: she has an ASD.") for number in range(30)]
NEWBORN, ADULT = {"age_days": 3}, {"age_days": 9000}
CASES = {
    "one plain statement": (ASD, chart(visit("She has an ASD."))),
    "silence": (NO_CHD, chart(visit("Well."))),
    "a code's title": (NO_CHD, chart(visit("Problem list: Atrial septal defect (Q21.1)"))),
    "the reason for a test": (NO_CHD, chart(echo("Indication: ASD\nNormal function."))),
    "a leaflet": (NO_CHD, chart(echo("Handout given: ASD and VSD."))),
    "many weak mentions": (NO_CHD, chart(*COPIES, echo("Impression: PFO, no ASD."), *COPIES)),
    "the later word": (ASD, chart(echo("No ASD."), echo("Large ASD."))),
    "a second defect": (ASD, chart(echo("Large VSD. Coarctation. Secundum ASD."))),
    "gone since": (ASD, chart(echo("ASD."), echo("The ASD is no longer seen. No ASD."))),
    "closed, so intact": (ASD, chart(echo("The ASD closed spontaneously. Intact atrial septum."))),
    "replaced": (NO_CHD, chart(echo("ASD."), echo("The ASD turned out to be a PFO."))),
    "refined": (ASD, chart(echo("The ASD proved to be a secundum defect."))),
    "a loose name": (OTHER_CHD, chart(echo("Primum ASD."), echo("Impression: ASD repaired."))),
    "made by a procedure": (NO_CHD, chart(echo("ASD at the puncture site."), echo("Small ASD."))),
    "made by an infarct": (NO_CHD, chart(echo("Post-infarction VSD. The VSD was closed."))),
    "autism": (NO_CHD, chart(visit("Autism (ASD)."), visit("Letter about his ASD."))),
    "a small shunt": (NO_CHD, chart(echo("A 2 mm interatrial communication."))),
    "a large shunt": (ASD, chart(echo("A 14 mm interatrial communication."))),
    "a newborn's duct": (NO_CHD, chart(echo("Large PDA.")) | NEWBORN),
    "a newborn's duct, tied": (OTHER_CHD, chart(echo("PDA ligated.")) | NEWBORN),
    "an adult's duct": (OTHER_CHD, chart(echo("PDA.")) | ADULT),
    "an official title": (OTHER_CHD, chart(echo("Congenital mitral stenosis."))),
    "normal anatomy": (NO_CHD, chart(echo("Situs solitus, levocardia."))),
}


@pytest.mark.parametrize("name", CASES)
def test_a_chart(name):
    expected, own = CASES[name]
    assert predict_label_free(HEART, charts_of(own)).classes.tolist() == [expected]


@given(st.lists(st.sampled_from(list(CASES)), max_size=5))
def test_charts_of_a_batch_do_not_touch(names):
    together = predict_label_free(HEART, charts_of(*(CASES[name][1] for name in names)))
    assert together.classes.tolist() == [CASES[name][0] for name in names]


def test_without_precedence_the_better_evidence_wins():
    rivals = HEART.model_copy(update={"precedence": ()})
    charts = charts_of(chart(echo("Impression: large VSD."), echo("Small ASD.")))
    assert predict_label_free(rivals, charts).classes.tolist() == [OTHER_CHD]


def test_the_rule_gives_a_class_that_has_no_concept():
    only_asd = HEART.model_copy(update={"concepts": {"vsd": HEART.concepts["secundum_asd"]}})
    by_notes, by_rule = np.array([NO_CHD, NO_CHD, ASD]), np.array([OTHER_CHD, ASD, OTHER_CHD])
    assert beyond_concepts(only_asd, by_notes, by_rule).tolist() == [True, False, False]


def test_few_labels_keep_a_class_that_only_the_rule_gives():
    only_asd = HEART.model_copy(update={"concepts": {"asd": HEART.concepts["secundum_asd"]}})
    kinds = {
        ASD: chart(echo("Secundum ASD."), codes=("Q2112",)),
        OTHER_CHD: chart(visit("Well."), codes=("Q2112", "Q210")),
        NO_CHD: chart(visit("Well."), codes=("Q2112",)),
    }
    classes = np.array([ASD, NO_CHD] * 20 + [OTHER_CHD])
    labelled = charts_of(*(kinds[own] for own in classes))
    model = DefaultModel(only_asd).fit_charts(labelled, Labels(classes, np.ones(len(classes))))
    # The rule's first clause comes before the one for another defect.
    both = chart(visit("Well."), codes=("Q211", "Q210"))
    assert model.predict_charts(charts_of(*kinds.values(), both)).classes.tolist() == [
        *kinds,
        NO_CHD,
    ]


def test_silent_notes_are_no_case_even_if_the_rule_counts_everyone():
    everyone = Phenotype.model_validate(
        finding("effusion").model_dump() | {"rule": [{"label": "present"}]}
    )
    charts = charts_of(chart(visit("Effusion.")), chart(visit("Clear lungs.")))
    assert predict_label_free(everyone, charts).classes.tolist() == [0, 1]


@pytest.mark.parametrize("name", FINDINGS)
def test_real_reports_with_no_labels_and_with_few(public_data, name):
    phenotype = finding(name)
    charts = load_charts(public_data / "openi", phenotype)
    _, labels = load_labels(public_data / "openi/labels.csv.gz", phenotype, charts)
    truth = labels.classes == 0
    assert f1_score(truth, predict_label_free(phenotype, charts).classes == 0) >= 0.88
    for drawn in np.arange(150).reshape(3, 50):
        model = DefaultModel(phenotype).fit_charts(charts.take(drawn), labels.take(drawn))
        assert f1_score(truth, model.predict_charts(charts).classes == 0) >= 0.85


@pytest.mark.parametrize(("confidence", "label"), [([0.3, 0.3], NO_CHD), ([0.3, 0.9], ASD)])
def test_a_doubted_mention_makes_no_case_but_hides_no_sure_one(monkeypatch, confidence, label):
    monkeypatch.setattr(
        "cohortml.text.mentions.finder.revise", lambda *_: np.array(confidence, np.float32)
    )
    charts = charts_of(chart(echo("An ASD, an atrial septal defect.")))
    assert predict_label_free(HEART, charts).classes.tolist() == [label]
