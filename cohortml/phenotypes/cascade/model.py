"""The paper's system for any phenotype: its levels are trained apart and applied in turn."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import numpy as np

from cohortml.models.calibration import Calibration
from cohortml.phenotypes.cascade.binary import (
    FEWEST,
    BinaryClassifier,
    NothingToLearnError,
    TrainingSet,
)
from cohortml.phenotypes.cascade.boosting import Boosting
from cohortml.phenotypes.cascade.ngram_classifiers import NaiveBayes, Svm
from cohortml.phenotypes.cascade.no_skill import NoSkill
from cohortml.phenotypes.cascade.roberta import Roberta
from cohortml.phenotypes.cascade.settings import PaperSettings
from cohortml.phenotypes.charts import Charts, Rows
from cohortml.phenotypes.definition import Level, Phenotype
from cohortml.phenotypes.model import Floats, Labels, PhenotypeModel, Prediction
from cohortml.registry.state import State

CLASSIFIERS: dict[str, type[BinaryClassifier]] = {
    "svm": Svm,
    "nb": NaiveBayes,
    "roberta": Roberta,
    "xgboost": Boosting,
    "noskill": NoSkill,
}
READS_NOTES = ("svm", "nb", "roberta")


@dataclass(frozen=True, eq=False)
class _Fitted:
    """One kind of model, fitted to one level and calibrated."""

    kind: str
    classifier: BinaryClassifier
    calibration: Calibration

    def answer(self, charts: Charts) -> Floats:
        """Two rows: the probability of the positive side, and 1 where the model decides for it."""

        def compute() -> Floats:
            scores, yes = self.classifier.predict(charts)
            return np.stack([self.calibration(scores), yes])

        return charts.memo(self, compute)

    def to_state(self) -> State:
        return {
            "kind": self.kind,
            "judge": self.classifier.to_state(),
            "calibration": self.calibration,
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        classifier = CLASSIFIERS[state["kind"]].from_state(state["judge"])
        return cls(state["kind"], classifier, Calibration(*state["calibration"]))


class Cascade(PhenotypeModel):
    """One kind of binary classifier for each of the phenotype's levels."""

    def __init__(self, phenotype: Phenotype, kinds: Sequence[str], options: PaperSettings) -> None:
        self.phenotype, self.kinds, self.options = phenotype, kinds, options

    def fit_charts(self, charts: Charts, labels: Labels) -> Self:
        (rows, noted), _ = _by_notes(charts)
        # For each level, the text model if it has one, then the model for all other patients.
        self._levels: list[list[_Fitted]] = []
        for level, kind in zip(self.phenotype.levels, self.kinds, strict=True):
            text = self._fit(kind, level, noted, labels.take(rows)) if kind in READS_NOTES else None
            codes = self._fit("xgboost", level, charts, labels) if kind != "noskill" else None
            rest = codes or self._fit("noskill", level, charts, labels)
            self._levels.append([model for model in (text, rest) if model])
        return self

    def _fit(self, kind: str, level: Level, charts: Charts, labels: Labels) -> _Fitted | None:
        """None when this kind can learn nothing from these patients."""

        def compute() -> _Fitted | None:
            y = np.isin(labels.classes, self._indices(level.positive))
            if kind != "noskill" and min(y.sum(), (~y).sum()) < FEWEST:
                return None
            with suppress(NothingToLearnError):
                training = TrainingSet(self.phenotype, level, self.options, charts, y)
                classifier, scores = CLASSIFIERS[kind].fit(training)
                # The probability is that of the positive side, given that the level is reached.
                reached = np.isin(labels.classes, self._indices(level.positive + level.negative))
                used = reached & ~np.isnan(scores)
                calibration = Calibration.fit(scores[used], y[used], labels.weights[used])
                return _Fitted(kind, classifier, calibration)
            return None

        recipe = (kind, level, self.phenotype.digest, self.options)
        return charts.memo((*recipe, labels.classes.tobytes(), labels.weights.tobytes()), compute)

    def predict_charts(self, charts: Charts) -> Prediction:
        # Probabilities and votes are both products along a class's path through the levels.
        paths = np.ones((2, len(charts), len(self.phenotype.classes)))
        for level, models in zip(self.phenotype.levels, self._levels, strict=True):
            positive = np.empty((2, len(charts), 1))
            for (rows, part), model in zip(_by_notes(charts), (models[0], models[-1]), strict=True):
                if len(rows):
                    positive[:, rows, 0] = model.answer(part)
            paths[:, :, self._indices(level.positive)] *= positive
            paths[:, :, self._indices(level.negative)] *= 1 - positive
        return Prediction(*paths)

    def to_state(self) -> State:
        return {"levels": [[model.to_state() for model in models] for models in self._levels]}

    def load_state(self, state: State) -> Self:
        self._levels = [list(map(_Fitted.from_state, models)) for models in state["levels"]]
        return self

    def _indices(self, classes: Sequence[str]) -> list[int]:
        return [self.phenotype.classes.index(name) for name in classes]


def _by_notes(charts: Charts) -> list[tuple[Rows, Charts]]:
    """The patients with notes, then those without."""

    def split() -> list[tuple[Rows, Charts]]:
        noted = charts.patients["note_count"].to_numpy() > 0
        return [(rows, charts.take(rows)) for rows in map(np.flatnonzero, (noted, ~noted))]

    return charts.memo(_by_notes, split)
