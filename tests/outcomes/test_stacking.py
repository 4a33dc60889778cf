"""`default` and `linear`: cross-fitting, the patient's background, and what raises a risk."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import special
from sklearn.metrics import roc_auc_score

from cohortml.outcomes.data.encounters import VIEWS, Encounters, Split
from cohortml.outcomes.data.folds import InnerFolds
from cohortml.outcomes.models import learner as learning
from cohortml.outcomes.models.explanation import risk_factors
from cohortml.outcomes.models.stacking import Stacking
from tests.outcomes.stays import learner_of, stays, table_of

SHOCK = "ICD10CM:R6521"


def admissions(size, seed):
    """Age, earlier stays, a phrase and a code each raise the risk."""
    random = np.random.default_rng(seed)
    age, earlier = random.uniform(0, 95, size), random.poisson(0.5, size)
    said, coded = random.binomial(1, 0.1, (2, size))
    words = random.choice([f"w{n}" for n in range(40)], (size, 6))
    texts = [" ".join(row) + " arrest" * yes for row, yes in zip(words, said, strict=True)]
    codes = [[f"ICD10CM:J{random.integers(10, 40)}", *[SHOCK] * yes] for yes in coded]
    logits = -5 + age / 25 + 0.8 * earlier + 2 * said + 2.5 * coded
    labels = random.random(size) < special.expit(logits)
    return Encounters.read(table_of(texts, codes, age=age, stays=earlier, label=labels), 2500)


SPLIT, TEST = Split.of(admissions(2500, 0)), admissions(2500, 1)


@pytest.fixture(scope="module")
def learner():
    return learner_of(SPLIT)


def test_each_patient_is_held_out_once_and_folds_share_the_events():
    folds = InnerFolds.of(Split.of(Encounters.read(stays(600), 2500)), cross_fit=True)
    patients = [set(folds.encounters.patients[held]) for held in folds.held]
    assert sum(map(len, patients)) == 300 and (folds.held.sum(axis=0) == 1).all()
    events = folds.held @ folds.encounters.labels
    assert events.min() > 0.7 * events.max()


def test_a_held_out_label_reaches_no_member_of_its_fold_even_through_the_teacher():
    """On noise, a leak would show as out-of-fold skill: each text and code occurs twice."""
    labels = np.random.default_rng(0).random(1200) < 0.3
    names = [f"{row // 2:03}" for row in range(1200)]
    table = table_of(names, [[f"ICD10CM:A{name}"] for name in names], label=labels)
    stacking = Stacking(Split.of(Encounters.read(table, 2500)), 0, cross_fit=True)
    for view in VIEWS:
        logits = stacking.out_of_fold(stacking.best(view))
        assert roc_auc_score(stacking.folds.encounters.labels, logits) < 0.56


@pytest.mark.slow
@pytest.mark.parametrize("name", ["default", "linear", "plain"])
def test_an_unlucky_validation_set_does_not_set_the_level_of_risk(name):
    """It has lost half of its events to the training set."""
    everyone = SPLIT.training.followed_by(SPLIT.validation)
    held = (everyone.keys % 7 == 0) & ((everyone.labels == 0) | (everyone.keys % 2 == 0))
    model = learner_of(Split(everyone.where(~held), everyone.where(held))).fit(name, ("text",))
    assert TEST.labels.sum() / model.risks(TEST)["text"].sum() == pytest.approx(1, abs=0.12)


def test_default_reads_the_background_and_the_papers_models_do_not(learner):
    unknown = replace(TEST, background=np.full_like(TEST.background, np.nan))
    default, plain = learner.fit("default"), learner.fit("plain", ("codes",))
    for view in VIEWS:
        areas = [roc_auc_score(TEST.labels, default.risks(t)[view]) for t in (TEST, unknown)]
        assert areas[0] > areas[1] + 0.08
    assert (plain.risks(TEST)["codes"] == plain.risks(unknown)["codes"]).all()


def test_a_risk_names_the_encounters_own_words_and_codes_that_raise_it(learner):
    texts = ["w1 Arrest w2", "unheard", None]
    codes = [["ICD10CM:J11", SHOCK], ["ICD10CM:R6520"], None]
    encounters = Encounters.read(table_of(texts, codes), 2500)
    found = risk_factors(learner.fit("default"), encounters)
    first = {view: [one.split("; ")[0] for one in found[view]] for view in VIEWS}
    assert first["text"] == ["arrest", "", ""]
    # A new code raises the risk through its ancestors.
    assert first["codes"] == [SHOCK, "ICD10CM:R6520", ""]
    assert set(found["both"][0].split("; ")[:2]) == {SHOCK, "arrest"}
    assert risk_factors(learner.fit("plain", ("codes",)), encounters) == {}


def test_a_source_without_any_code_or_note_in_a_batch_is_explained_by_nothing(learner):
    found = risk_factors(learner.fit("default"), Encounters.read(table_of([None], [None]), 2500))
    assert found == {view: [""] for view in VIEWS}


@pytest.mark.slow
def test_default_tries_no_network_on_short_texts():
    learner = learner_of(Split.of(Encounters.read(stays(2500), max_words=5)))
    assert learner.split.validation.rarer_class > learning.EVENTS_TO_TRY_A_NETWORK
    learner.pretraining = None
    assert {member.predictor.kind for member in learner.fit("default").members.values()} <= {
        "linear",
        "boosted",
    }


@pytest.mark.slow
@pytest.mark.parametrize("informed", [True, False])
def test_on_prose_a_network_is_kept_only_if_it_clearly_adds(monkeypatch, informed):
    """The network's place is taken by one that knows what the features cannot, or by noise."""

    class Given:
        def logits(self, encounters):
            return (encounters.keys % 9 - 4) / 4 + informed * 3 * (encounters.labels - 0.5)

    monkeypatch.setattr(learning.Learner, "_predictor", lambda *_: Given())
    table = stays(2500)
    model = learner_of(Split.of(Encounters.read(table, 2500))).fit("default", ("text",))
    assert any(name.startswith("dcca") for name in model.members) == informed
    risks = model.risks(Encounters.read(stays(2500, seed=1), 2500))["text"]
    assert risks.mean() == pytest.approx(table["label"].to_numpy().mean(), abs=0.03)
