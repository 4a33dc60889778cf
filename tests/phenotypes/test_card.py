from functools import partial

import numpy as np

from cohortml.phenotypes.card import model_card
from cohortml.phenotypes.catalogue import make_model
from cohortml.phenotypes.crossfit import CrossFit, Folds
from cohortml.phenotypes.model import Labels
from cohortml.phenotypes.settings import PhenotypeSettings
from tests.phenotypes.default.small_charts import ASD, HEART, NO_CHD, chart, charts_of, visit


def card(charts, classes, model="default", weight=1.0):
    charts, labels = charts_of(*charts), Labels(np.array(classes), np.full(len(classes), weight))
    make = partial(make_model, model, HEART, PhenotypeSettings())
    return model_card(HEART, model, charts, labels, CrossFit.fit(make, Folds(charts, labels)), make)


def test_figures_and_features_but_no_patient_and_no_rare_word():
    texts = ["Zanzibar."] * 10 + ["Flutter."] * 20 + ["Stroke."] * 30
    text = card([chart(visit(own)) for own in texts], [ASD] * 30 + [NO_CHD] * 30)
    assert "| asd | 30 | 0 |" in text
    assert "| asd | 1.00 (" in text
    assert "| other_chd | no estimate |" in text
    assert "| 24 | " in text
    assert "| 48 | 1.000 |" in text
    assert '| asd | `"flutter" elsewhere` | +' in text
    assert "zanzibar" not in text.lower()
    assert "patient-" not in text
    assert "Warning" not in text


def test_a_site_that_gives_the_label_away():
    charts = [chart(site="north")] * 20 + [chart(site="south")] * 20
    text = card(charts, [ASD] * 20 + [NO_CHD] * 20, "noskill-noskill")
    assert "Warning: site alone predicts asd, no_chd" in text
    assert "Warning: note count" not in text


def test_a_note_count_that_gives_the_label_away_and_labels_that_are_no_sample():
    charts = [chart(visit("Well."))] * 20 + [chart(*[visit("Well.")] * 5)] * 20
    text = card(charts, [ASD] * 20 + [NO_CHD] * 20, weight=0.0)
    assert "Warning: note count alone predicts" in text
    assert "do not describe the cohort" in text
