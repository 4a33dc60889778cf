"""`default` and `linear`: cross-fitting, the patient's background, and what raises a risk."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy import special
from sklearn.metrics import roc_auc_score

from cohortml.outcomes.data.encounters import VIEWS, Encounters, Split
from cohortml.outcomes.data.folds import InnerFolds
from cohortml.outcomes.models import learner as learning
from cohortml.outcomes.models.explanation import risk_factors
from cohortml.outcomes.models.phrases import strongest_phrases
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


def test_words_and_pairs_account_for_all_that_the_text_adds_at_any_age(learner):
    student = learner.fit("default").members["linear text, distilled from default"].predictor
    texts, ages = ["w1 arrest w2", "w3 arrest unheard w1"], [20.0, 90.0]
    read, blank = (
        Encounters.read(table_of(notes, [None] * 2, age=ages), 2500) for notes in (texts, [""] * 2)
    )
    added = student.contributions(read)
    assert np.add.reduceat(added.words + added.pairs, [0, 3]) == pytest.approx(
        student.logits(read) - student.logits(blank), abs=1e-5
    )


@pytest.mark.parametrize(
    ("note", "most_words", "phrases"),
    [
        ("Has shortness of breath today", 9, ["shortness of breath"]),
        ("In septic shock. Breath of the", 9, ["septic shock", "breath"]),
        ("Septic\nshock, shock", 9, ["shock", "septic"]),
        ("Not septic. Pain: no. Shock", 9, ["shock", "not septic"]),
        ("Breath. One, two. Septic shock", -2, ["septic shock"]),
        ("of the of", 9, []),
    ],
)
def test_a_phrase_is_whole_keeps_its_negation_and_ends_with_its_clause(note, most_words, phrases):
    table = table_of([None, "An earlier note. Of", note], [None] * 3)
    encounters = Encounters.read(table, most_words).where(np.array([False, False, True]))
    text, weights = encounters.text, {"shock": 1, "septic": 0.8, "breath": 0.5, "shortness": 0.4}
    spelt = [text.words[word] for word in text.ids[text.starts[0] : text.stops[0]]]
    words = np.array([(weights | {"of": 2}).get(word, 0.0) for word in spelt])
    found = strongest_phrases(encounters, words, np.full(len(words), 0.001), 3, 0.05)
    assert [phrase for *_, phrase in found] == phrases


def test_a_source_without_any_code_or_note_in_a_batch_is_explained_by_nothing(learner):
    found = risk_factors(learner.fit("default"), Encounters.read(table_of([None], [None]), 2500))
    assert found == {view: [""] for view in VIEWS}


@pytest.mark.parametrize(("words", "events"), [(5, 10), (2500, learning.EVENTS_TO_TRY_A_NETWORK)])
def test_default_tries_no_network_on_short_texts_or_few_events(monkeypatch, words, events):
    monkeypatch.setattr(learning, "EVENTS_TO_TRY_A_NETWORK", events)
    learner = learner_of(Split.of(Encounters.read(stays(800), max_words=words)))
    assert learner.split.validation.rarer_class > 10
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
    monkeypatch.setattr(learning, "EVENTS_TO_TRY_A_NETWORK", 50)
    table = stays(2500)
    model = learner_of(Split.of(Encounters.read(table, 2500))).fit("default", ("text",))
    assert any(name.startswith("dcca") for name in model.members) == informed
    risks = model.risks(Encounters.read(stays(2500, seed=1), 2500))["text"]
    assert risks.mean() == pytest.approx(table["label"].to_numpy().mean(), abs=0.03)


WITHOUT_TORCH = """
import sys
import cohortml.pipeline.outcomes.fitting
from tests.outcomes.stays import Encounters, learner_of, stays
from cohortml.outcomes.data.encounters import Split
learner_of(Split.of(Encounters.read(stays(400), 2500))).fit("default")
assert not {"torch", "gensim"} & set(sys.modules)
"""


@pytest.mark.slow
def test_default_without_a_network_does_not_wait_for_torch():
    subprocess.run([sys.executable, "-c", WITHOUT_TORCH], check=True, cwd=Path(__file__).parents[2])
