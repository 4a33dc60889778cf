"""A fine-tuned transformer that reads a patient's notes in windows, which then vote.

`cohortml.text.transformer` is imported where it is used: it needs torch and an optional extra.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
import pyarrow as pa
from scipy.special import logit

from cohortml.phenotypes.cascade.binary import (
    Predictions,
    TrainingSet,
    balanced_weights,
    inner_splits,
)
from cohortml.phenotypes.cascade.ngram_features import note_texts
from cohortml.phenotypes.charts import Charts, Rows
from cohortml.phenotypes.model import Floats
from cohortml.registry.state import State
from cohortml.text.windows import Cutter, Windows

if TYPE_CHECKING:
    from cohortml.text.transformer import FineTuned


@dataclass(frozen=True, repr=False)
class Roberta:
    model: "FineTuned"

    @classmethod
    def fit(cls, training: TrainingSet) -> tuple[Self, Floats]:
        from cohortml.text.transformer import Examples, FineTuned, pretrained_cutter

        settings, y = training.options.transformer, training.y
        cutter = pretrained_cutter(settings)
        windows, weights = training.charts.read(_read_windows, cutter), balanced_weights(y)

        def examples(rows: Rows) -> Examples:
            return Examples(windows.take(rows), y[rows], weights[rows])

        # Fine-tuning is too dear to repeat: one held-out fifth both stops and calibrates it.
        train, test = next(inner_splits(y, folds=5))
        classifier = cls(FineTuned.fit(settings, cutter, examples(train), examples(test)))
        held_out = np.full(len(y), np.nan)
        held_out[test] = classifier.predict(training.charts.take(test)).scores
        return classifier, held_out

    def predict(self, charts: Charts) -> Predictions:
        mean, votes = self.model.score(charts.read(_read_windows, self.model.cutter))
        yes = np.where(votes == 0.5, mean, votes) > 0.5
        return Predictions(logit(mean.clip(1e-6, 1 - 1e-6)), yes)

    def to_state(self) -> State:
        return self.model.to_state()

    @classmethod
    def from_state(cls, state: State) -> Self:
        from cohortml.text.transformer import FineTuned

        return cls(FineTuned.from_state(state))


def _read_windows(batches: Iterable[pa.RecordBatch], cutter: Cutter) -> Windows:
    patients = (notes.as_py() for batch in batches for notes in note_texts(batch))
    return cutter("\n".join(filter(None, notes)) for notes in patients)
