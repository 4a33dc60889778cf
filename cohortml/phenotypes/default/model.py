"""The `default` model: mentions, n-grams, codes and age in one calibrated regression."""

from typing import Self

import numpy as np

from cohortml.config.strict import suggestion
from cohortml.phenotypes.charts import Charts
from cohortml.phenotypes.default.features import Columns
from cohortml.phenotypes.default.head import Head
from cohortml.phenotypes.default.label_free import has_label_free_model
from cohortml.phenotypes.default.priors import Features
from cohortml.phenotypes.default.reading import chart_text
from cohortml.phenotypes.default.settings import OperatingPoint
from cohortml.phenotypes.definition import Phenotype
from cohortml.phenotypes.model import Labels, PhenotypeModel, Prediction
from cohortml.registry.state import State
from cohortml.runtime.errors import SettingsError

BEST_F1 = OperatingPoint()


class DefaultModel(PhenotypeModel):
    """Two heads: beside notes codes count for little, but without notes they are all there is."""

    def __init__(self, phenotype: Phenotype, operating_point: OperatingPoint = BEST_F1) -> None:
        self.phenotype, self.operating_point = phenotype, operating_point

    def fit_charts(self, charts: Charts, labels: Labels) -> Self:
        point = self.operating_point
        if point.label is not None and point.label not in self.phenotype.classes:
            raise SettingsError(
                f"The operating point of {self.phenotype.name} names '{point.label}', which is "
                f"not one of its classes: {suggestion(point.label, self.phenotype.classes)}"
            )
        label = self.phenotype.classes.index(point.label) if point.label else None
        self._columns = Columns.select(self.phenotype, charts)
        coded, written = self._columns.coded(charts), self._columns.written(charts)
        self._without_notes = Head.fit(coded, labels, point, label)
        baseline = None
        # An operating point of the user's is one that the label-free model cannot meet.
        if has_label_free_model(self.phenotype) and point == BEST_F1:
            has_words = chart_text(self.phenotype, charts).has_words
            baseline = np.where(has_words, self._columns.label_free(charts).classes, -1)
        self._with_notes = Head.fit(coded + written, labels, point, label, baseline)
        return self

    def predict_charts(self, charts: Charts) -> Prediction:
        coded, written = self._columns.coded(charts), self._columns.written(charts)
        read = self._with_notes.predict(coded + written)
        chosen = read if self._with_notes.beats_baseline else self._columns.label_free(charts)
        unread = self._without_notes.predict(coded)
        has_words = chart_text(self.phenotype, charts).has_words[:, None]
        return Prediction(
            np.where(has_words, read.probabilities, unread.probabilities),
            np.where(has_words, chosen.votes, unread.votes),
        )

    def coefficients(self, charts: Charts) -> tuple[Features, np.ndarray]:
        """The columns of charts that have notes, and each column's weight for each class."""
        parts = self._columns.coded(charts) + self._columns.written(charts)
        return Features.join(parts), self._with_notes.weights

    def to_state(self) -> State:
        return {
            "columns": self._columns.to_state(),
            "with_notes": self._with_notes.to_state(),
            "without_notes": self._without_notes.to_state(),
        }

    def load_state(self, state: State) -> Self:
        self._columns = Columns.from_state(self.phenotype, state["columns"])
        self._with_notes = Head.from_state(state["with_notes"])
        self._without_notes = Head.from_state(state["without_notes"])
        return self
