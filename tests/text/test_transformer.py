import importlib
import shutil
import sys
from dataclasses import replace

import numpy as np
import pytest

from cohortml.registry.state import pack, unpack
from cohortml.runtime.errors import SettingsError, UnavailableError
from cohortml.text.settings import TransformerSettings
from cohortml.text.transformer import Examples, FineTuned, pretrained_cutter
from tests.text.tiny_transformer import tiny_transformer

YES, NO = "secundum defect " * 7, "patent foramen " * 7  # one full window each
TEXTS = [YES, NO] * 24
ANSWERS = np.array([True, False] * 24)


def fit(settings, validation_answers=ANSWERS):
    cutter = pretrained_cutter(settings)
    train = Examples(cutter(TEXTS), ANSWERS, np.ones(len(TEXTS)))
    return FineTuned.fit(settings, cutter, train, train._replace(answers=validation_answers))


@pytest.mark.parametrize(("overlap", "words"), [(0, [14, 14, 2]), (4, [14, 14, 10])])
def test_windows_cover_the_whole_text_and_each_has_its_marks(tmp_path, overlap, words):
    cutter = pretrained_cutter(tiny_transformer(tmp_path, TEXTS, overlap=overlap))
    long, empty, marked = cutter(["defect " * 30, "", "a </s> b"]).documents
    assert [len(window) - 2 for window in long] == words
    assert {(window[0], window[-1]) for window in long} == {(0, 2)}
    assert [window.tolist() for window in empty] == [[0, 2]]
    assert marked[0].tolist().count(2) == 1


def test_windows_vote_and_the_saved_model_needs_no_folder(tmp_path):
    model = fit(tiny_transformer(tmp_path / "model", TEXTS))
    shutil.rmtree(tmp_path / "model")
    loaded = FineTuned.from_state(unpack(pack(model.to_state())))
    texts = [YES, NO, YES + NO + YES, NO * 3 + YES]
    scores = loaded.score(loaded.cutter(texts))
    np.testing.assert_allclose(scores.votes, [1, 0, 2 / 3, 1 / 4])
    np.testing.assert_array_equal(scores, model.score(model.cutter(texts)))


def test_training_stops_and_goes_back_when_validation_worsens(tmp_path):
    noisy = ANSWERS ^ (np.arange(len(ANSWERS)) < 6)
    model = fit(tiny_transformer(tmp_path, TEXTS, epochs=12), validation_answers=noisy)
    losses = model.validation_losses
    assert len(losses) == np.argmin(losses) + 1 + model.settings.patience < model.settings.epochs
    yes = model.score(model.cutter(TEXTS)).probabilities
    assert -np.log(np.where(noisy, yes, 1 - yes)).mean() == pytest.approx(min(losses), abs=0.01)


def test_training_goes_on_while_it_is_no_better_than_a_guess(tmp_path):
    model = fit(tiny_transformer(tmp_path, TEXTS), validation_answers=~ANSWERS)
    assert len(model.validation_losses) == model.settings.epochs


def test_training_repeats_and_its_precision_does_not_reach_scoring(tmp_path):
    settings = tiny_transformer(tmp_path, TEXTS, bfloat16=True, epochs=1)
    model, again = fit(settings), fit(settings)
    full = replace(again, settings=settings.model_copy(update={"bfloat16": False}))
    windows = model.cutter([YES, NO + YES])
    np.testing.assert_array_equal(model.score(windows), full.score(windows))


def test_a_window_longer_than_the_models_is_refused(tmp_path):
    tiny_transformer(tmp_path, TEXTS)
    with pytest.raises(SettingsError, match="at most 16"):
        pretrained_cutter(TransformerSettings(name=str(tmp_path)))


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(UnavailableError, match="nowhere"):
        pretrained_cutter(TransformerSettings(name=str(tmp_path / "nowhere")))


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    monkeypatch.delitem(sys.modules, "cohortml.text.transformer")
    with pytest.raises(SettingsError, match="pip install transformers"):
        importlib.import_module("cohortml.text.transformer")
