"""`ngram-svm`: the epilepsy paper's classifier, for any phenotype. It reads notes and no codes."""

from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import softmax
from sklearn.model_selection import StratifiedKFold

from cohortml.models.calibration import Calibration
from cohortml.phenotypes.charts import Charts, Rows
from cohortml.phenotypes.crossfit import FOLDS, patient_keys
from cohortml.phenotypes.definition import Phenotype
from cohortml.phenotypes.model import Floats, Labels, PhenotypeModel, Prediction
from cohortml.phenotypes.ngram_svm.grid import Grid, Setting, class_margins, search
from cohortml.phenotypes.ngram_svm.linear_svm import LinearSvm
from cohortml.phenotypes.ngram_svm.reading import LONGEST, read_words
from cohortml.registry.state import State
from cohortml.runtime.errors import TooFewLabelsError
from cohortml.text.ngrams import Vocabulary

PAPER_GRID = Grid()
# Patients of each class. The grid is searched at the paper's size; the winner is fitted on more,
# as far as a Gram matrix stays small.
SEARCH_PER_CLASS = 90
FIT_PER_CLASS = 1500


class NgramSvm(PhenotypeModel):
    def __init__(self, phenotype: Phenotype, grid: Grid = PAPER_GRID) -> None:
        self.phenotype, self.grid = phenotype, grid

    def fit_charts(self, charts: Charts, labels: Labels) -> Self:
        tokens, count = charts.read(read_words), len(self.phenotype.classes)
        written = tokens.lengths > 0
        # A class needs one patient to learn from and one to be checked on.
        self._learned = np.flatnonzero(np.bincount(labels.classes[written], minlength=count) >= 2)
        if len(self._learned) < 2:
            raise TooFewLabelsError(
                f"ngram-svm reads notes, and fewer than two classes of {self.phenotype.name} "
                "have two labelled patients with a note. Label more, or use the model `default`."
            )
        weights = labels.weights if labels.weights.any() else np.ones(len(written))
        self._unwritten = _shares_without_notes(Labels(labels.classes, weights), written, count)
        # In the order of hashed ids, so that the first of each class are a random sample.
        rows = np.argsort(patient_keys(charts.patients["patient_id"].to_pylist(), salt="grid"))
        rows = rows[(written & np.isin(labels.classes, self._learned))[rows]]
        tokens, classes = tokens.take(rows), np.searchsorted(self._learned, labels.classes[rows])
        vocabulary = Vocabulary.select(tokens, min_count=self.grid.min_count, longest=LONGEST)
        counts = vocabulary.count(tokens)

        sample = _first_of_each(classes, SEARCH_PER_CLASS)
        common = np.flatnonzero(counts[sample].sum(axis=0) >= self.grid.min_count)
        self.search_ = search(counts[sample][:, common].toarray(), classes[sample], self.grid)
        self.setting_ = self.search_.best
        columns, self._svm = self._fit_best(counts, classes, len(sample))
        self._vocabulary = Vocabulary(tuple(vocabulary.terms[column] for column in columns))

        held_out = np.empty((len(classes), len(self._learned)))
        folds = StratifiedKFold(min(FOLDS, np.bincount(classes).min()))
        for training, held in folds.split(rows, classes):
            columns, svm = self._fit_best(counts[training], classes[training], len(sample))
            held_out[held] = class_margins(svm.margins(counts[held][:, columns]))
        self._calibrations = [
            Calibration.fit(margins, classes == own, weights[rows])
            for own, margins in enumerate(held_out.T)
        ]
        return self

    def _fit_best(
        self, counts: sparse.csr_array, classes: Rows, searched: int
    ) -> tuple[Rows, LinearSvm]:
        rows = _first_of_each(classes, FIT_PER_CLASS)
        # The cost is per patient: with more of them, a lower one regularises as much.
        setting = self.setting_._replace(cost=self.setting_.cost * searched / len(rows))
        return LinearSvm.fit(counts[rows], classes[rows], setting, self.grid.min_count)

    def predict_charts(self, charts: Charts) -> Prediction:
        """The widest margin gives the label, as in the paper, whatever the probabilities say."""
        tokens = charts.read(read_words)
        margins = class_margins(self._svm.margins(self._vocabulary.count(tokens)))
        probabilities, votes = np.zeros((2, len(tokens), len(self._unwritten)))
        for own, calibrate, scores in zip(
            self._learned, self._calibrations, margins.T, strict=True
        ):
            probabilities[:, own] = calibrate(scores)
        probabilities /= probabilities.sum(axis=1, keepdims=True)
        votes[:, self._learned] = softmax(margins, axis=1)
        probabilities[tokens.lengths == 0] = votes[tokens.lengths == 0] = self._unwritten
        return Prediction(probabilities, votes)

    def to_state(self) -> State:
        return {
            "setting": self.setting_._asdict(),
            "vocabulary": self._vocabulary.to_state(),
            "machine": self._svm._asdict(),
            "learned": self._learned,
            "calibrations": [calibration._asdict() for calibration in self._calibrations],
            "unwritten": self._unwritten,
        }

    def load_state(self, state: State) -> Self:
        self.setting_ = Setting(**state["setting"])
        self._vocabulary = Vocabulary.from_state(state["vocabulary"])
        self._svm = LinearSvm(**state["machine"])
        self._calibrations = [Calibration(**fields) for fields in state["calibrations"]]
        self._learned, self._unwritten = state["learned"], state["unwritten"]
        return self


def _first_of_each(classes: Rows, most: int) -> Rows:
    firsts = [np.flatnonzero(classes == own)[:most] for own in range(classes.max() + 1)]
    return np.sort(np.concatenate(firsts))


def _shares_without_notes(labels: Labels, written: np.ndarray, count: int) -> Floats:
    """The classes among patients without notes, drawn towards everyone's by ten patients' worth."""
    weights = labels.weights / labels.weights[labels.weights > 0].mean()
    everyone = np.bincount(labels.classes, weights, count) / weights.sum()
    patients = np.bincount(labels.classes, weights * ~written, count) + 10 * everyone
    shares: Floats = patients / patients.sum()
    return shares
