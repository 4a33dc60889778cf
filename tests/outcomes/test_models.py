import subprocess
import sys
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from sklearn.metrics import roc_auc_score

from cohortml.outcomes.data.encounters import VIEWS, Encounters, Split, hold_out
from cohortml.outcomes.evaluation.experiments import Results, code_splits, compare_on_unseen_codes
from cohortml.outcomes.models.model import OutcomeModel
from cohortml.outcomes.models.scorer import EncounterScorer
from cohortml.outcomes.models.stacking import Stacking
from cohortml.outcomes.nn.pretraining import Pretraining
from cohortml.outcomes.settings import Dcca, Experiments, Grid, Network, OutcomeTraining
from cohortml.registry.state import pack, unpack
from cohortml.runtime.errors import SettingsError, TooFewLabelsError
from tests.outcomes.stays import SMALL, learner_of, stays, table_of
from tests.text.tiny_transformer import tiny_transformer

ENCOUNTERS = Encounters.read(stays(2500), 2500)
SPLIT, TEST = hold_out(ENCOUNTERS, 0)


@pytest.fixture(scope="module")
def learner():
    return learner_of(SPLIT)


def score(model, table):
    return EncounterScorer(model.to_state(), 2500)(table.to_batches()[0])


def test_a_patient_is_in_one_part_only():
    parts = [set(part.patients) for part in (SPLIT.training, SPLIT.validation, TEST)]
    assert sum(map(len, parts)) == len(set(ENCOUNTERS.patients)) == 1250


@pytest.mark.parametrize("name", ["default", "dcca", "plain", "linear"])
def test_every_view_ranks_and_is_calibrated(learner, name):
    risks = learner.fit(name).risks(TEST)
    for view in VIEWS:
        assert roc_auc_score(TEST.labels, risks[view]) > 0.72
        assert risks[view].mean() == pytest.approx(TEST.labels.mean(), abs=0.05)


def test_default_keeps_to_linear_when_its_teacher_misleads(monkeypatch):
    def misled(self):
        return replace(self.folds, targets=0.9 - 0.8 * self.folds.targets)

    monkeypatch.setattr(Stacking, "_distilled", misled)
    learner = learner_of(SPLIT)
    default, linear = (
        roc_auc_score(TEST.labels, learner.fit(name, ("text",)).risks(TEST)["text"])
        for name in ("default", "linear")
    )
    assert default > linear - 0.005


def test_the_text_encoder_starts_by_recalling_the_middle_of_long_notes():
    words = ["rest"] * 90
    texts = [" ".join([*words[:45], middle, *words[45:]]) for middle in ("well", "dying")] * 2
    encounters = Encounters.read(table_of(texts, [None] * 4), 2500)
    pretraining = Pretraining(Split(encounters, encounters), OutcomeTraining())
    encoder = pretraining.branch("text", Network(), dcca=False).encoder
    well, dying = encoder(encoder.prepare(encounters), np.arange(2))
    assert (well - dying).norm() > 1e-3


def test_dcca_finds_correlation_in_held_out_pairs_and_none_in_shuffled_ones(learner):
    aligned = learner.pretraining.aligned(SMALL.network)
    shuffled = replace(TEST, codes=TEST.codes.take(np.roll(np.arange(len(TEST)), 7)))
    assert aligned.correlation(TEST) > 1.5
    assert abs(aligned.correlation(shuffled)) < 0.4


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 1])
def test_unlabelled_encounters_are_used_in_distillation(seed):
    """Their notes are in other words, whose meaning only their codes can give."""
    table = stays(2500)
    labelled = (ENCOUNTERS.keys % 6 == 0) & (ENCOUNTERS.folds != 0)
    texts = pc.if_else(labelled, table["text"], pc.replace_substring(table["text"], "w", "v"))
    encounters = Encounters.read(table.drop_columns("text").append_column("text", texts), 2500)
    split, _ = hold_out(
        replace(encounters, labels=np.where(labelled, encounters.labels, np.nan)), 0
    )
    test, settings = hold_out(encounters, 0)[1], SMALL.model_copy(update={"seed": seed})
    risks = learner_of(split, settings).fit("dcca", ("text",)).risks(test)["text"]
    assert not labelled[test.rows].any()
    assert roc_auc_score(test.labels, risks) > 0.68


@pytest.mark.parametrize("name", ["default", "dcca"])
def test_each_view_predicts_without_the_other(learner, name):
    text, codes = "w5x1 w5x2 unheard", ["ICD10CM:I501", "ICD10CM:U071"]
    table = table_of([text, text, None, "..."], [codes, None, codes, []])
    whole, text_only, codes_only, nothing = score(learner.fit(name), table).to_pylist()
    assert (text_only["text"], codes_only["codes"]) == pytest.approx(
        (whole["text"], whole["codes"])
    )
    assert [text_only["codes"], text_only["both"], codes_only["text"]] == [None] * 3
    assert [nothing[view] for view in VIEWS] == [None] * 3
    assert (whole["unseen_codes"], text_only["unseen_codes"]) == (1, 0)


def test_in_training_marks_the_labels_that_were_used(learner):
    marks = score(learner.fit("linear"), stays(2500))["in_training"]
    assert marks.to_pylist() == (ENCOUNTERS.folds != 0).tolist()


SCORE_IN_PIECES = """
import pathlib, sys
import pyarrow as pa, pyarrow.parquet as pq
from cohortml.outcomes.models.scorer import EncounterScorer
from cohortml.registry.state import unpack
folder = pathlib.Path(sys.argv[1])
for name in sys.argv[2:]:
    scorer = EncounterScorer(unpack((folder / name).read_bytes()), 2500)
    batches = pq.read_table(folder / "input").to_batches(13)
    pq.write_table(pa.concat_tables(map(scorer, batches)), folder / f"{name}.scores")
"""


@pytest.mark.slow
def test_a_saved_model_scores_the_same_in_a_new_process_and_any_order(learner, tmp_path):
    novel = table_of(["w1x1", "w2x2"], [["ICD10CM:I501X"], ["ICD9CM:0389"]])
    table = pa.concat_tables([stays(38, seed=1).drop_columns("label"), novel])
    order = np.random.default_rng(0).permutation(len(table))
    pq.write_table(table.take(order), tmp_path / "input")
    models = {name: learner.fit(name) for name in ("default", "dcca")}
    for name, model in models.items():
        (tmp_path / name).write_bytes(pack(model.to_state()))
    subprocess.run([sys.executable, "-c", SCORE_IN_PIECES, tmp_path, *models], check=True)
    for name, model in models.items():
        there = pq.read_table(tmp_path / f"{name}.scores")
        for view, here in model.risks(Encounters.read(table, 2500)).items():
            np.testing.assert_allclose(there[view], here[order], atol=1e-6)


def test_members_are_stored_under_stable_names(learner):
    models = [learner.fit(name) for name in ("default", "dcca")]
    states = [unpack(pack(model.to_state())) for model in models]
    kinds = {member["kind"] for state in states for member in state["members"].values()}
    assert kinds == {"linear", "boosted", "network"}
    for model, state in zip(models, states, strict=True):
        opened = OutcomeModel.from_state(state)
        np.testing.assert_allclose(opened.risks(TEST)["both"], model.risks(TEST)["both"])


def test_a_model_of_a_later_format_is_refused():
    with pytest.raises(SettingsError, match=r"format is 3.*Upgrade cohortml"):
        OutcomeModel.from_state({"format": 3})


@pytest.mark.parametrize("key", ["distillation", "teaching"])
def test_distillation_is_turned_off_under_either_name(key):
    assert Dcca.model_validate({key: False}).distillation is False


def test_a_seed_gives_the_same_model(learner):
    again = learner_of(SPLIT).fit("dcca", ("text",)).risks(TEST)["text"]
    np.testing.assert_allclose(again, learner.fit("dcca").risks(TEST)["text"], atol=1e-6)


def test_weights_bring_risks_back_to_the_true_rate():
    kept = ENCOUNTERS.where((ENCOUNTERS.labels == 1) | (ENCOUNTERS.keys % 4 == 0))
    split, _ = hold_out(replace(kept, weights=np.where(kept.labels == 1, 1.0, 4.0)), 0)
    risks = learner_of(split).fit("default", ("codes",)).risks(TEST)["codes"]
    assert risks.mean() == pytest.approx(TEST.labels.mean(), abs=0.05)


@pytest.mark.parametrize(("missing", "left"), [("text", "codes"), ("codes", "text")])
def test_default_does_without_a_source_and_dcca_says_that_it_cannot(missing, left):
    table = stays(600)
    table = table.drop_columns(missing).append_column(missing, pa.nulls(600, table[missing].type))
    learner = learner_of(Split.of(Encounters.read(table, 2500)))
    assert list(learner.fit("default").ensembles) == [left]
    with pytest.raises(TooFewLabelsError, match="both notes and codes"):
        learner.fit("dcca")


def test_a_view_without_events_is_refused():
    validation = replace(SPLIT.validation, labels=np.zeros(len(SPLIT.validation)))
    with pytest.raises(TooFewLabelsError, match="validation patients"):
        learner_of(Split(SPLIT.training, validation)).fit("linear")


def test_the_grid_chooses_by_validation_loss():
    grid = Grid(graph_layers=(1,), dropout=(0.1,), learning_rate=(1e-9, 3e-3))
    model = learner_of(SPLIT, SMALL.model_copy(update={"grid": grid}), grid=True).fit(
        "plain", ("codes",)
    )
    network = model.members["plain codes"].predictor
    assert (network.tuning.learning_rate, len(network.branches[0].encoder.layers)) == (3e-3, 1)


def test_the_labelling_scheme_keeps_withheld_codes_out_of_dcca(learner):
    pretraining = Pretraining(SPLIT, SMALL, withheld={"ICD10CM:I501"})
    encoder = pretraining.branch("codes", SMALL.network, dcca=False).encoder
    flags = encoder.seen[encoder.graph.nodes(["ICD10CM:I501", "ICD10CM:I502", "ICD10CM:I5"])]
    assert flags.flatten().tolist() == [0, 1, 0]
    assert "ICD10CM:I501" not in pretraining.pairs(labelling=True).training.code_counts()
    assert "ICD10CM:I501" in pretraining.pairs(labelling=False).training.code_counts()


@pytest.mark.slow
def test_the_unseen_code_experiment():
    settings = SMALL.model_copy(update={"experiments": Experiments(code_folds=12)})
    codes, results = next(code_splits(ENCOUNTERS, settings)), Results()
    training = codes.split.training
    unseen = set(ENCOUNTERS.code_counts()) - set(training.code_counts())
    assert codes.test.count_codes(unseen).min() >= 1
    assert not set(codes.test.patients) & {*training.patients, *codes.split.validation.patients}
    compare_on_unseen_codes(results, codes, ["dcca", "plain", "bert"], settings)
    rows = {(row["model"], row["labelling"]): row for row in results.rows()}
    assert set(rows) == {(name, flag) for name in ("dcca", "plain") for flag in (False, True)}
    assert all(row["auroc"] > 0.72 for row in rows.values())


@pytest.mark.slow
def test_bert_from_a_folder(tmp_path):
    table = stays(300)
    settings = SMALL.model_copy(
        update={"bert": tiny_transformer(tmp_path, table["text"].to_pylist())}
    )
    model = learner_of(Split.of(Encounters.read(table, 2500)), settings).fit("bert")
    risks = OutcomeModel.from_state(unpack(pack(model.to_state()))).risks(TEST)
    assert list(risks) == ["text"]
    assert roc_auc_score(TEST.labels, risks["text"]) > 0.6
