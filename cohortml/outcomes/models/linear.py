"""The baseline: TF-IDF and logistic regression, its penalty tuned on validation patients.

Counts enter by their square roots, or the top of the hierarchy would drown the codes.
"""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from scipy import sparse

from cohortml.models.logistic import apply, fit_tuned
from cohortml.outcomes.data.encounters import Encounters, Split, View
from cohortml.outcomes.data.features import Features
from cohortml.registry.state import State
from cohortml.text.tfidf import inverse_document_frequency, tfidf


def _weighted(counts: list[sparse.csr_array], idf: list[np.ndarray]) -> sparse.csr_array:
    blocks = [tfidf(block.sqrt(), weights) for block, weights in zip(counts, idf, strict=True)]
    return sparse.hstack(blocks, format="csr")


@dataclass(frozen=True)
class Linear:
    kind: ClassVar[str] = "linear"
    features: Features
    idf: list[np.ndarray]
    coefficients: np.ndarray

    @classmethod
    def fit(cls, split: Split, view: View) -> Self:
        training, validation = split.training, split.validation
        features = Features.fit(training, view)
        counts = features.counts(training)
        idf = [inverse_document_frequency(block) for block in counts]
        coefficients, _ = fit_tuned(
            (_weighted(counts, idf), training.labels, training.weights),
            (_weighted(features.counts(validation), idf), validation.labels, validation.weights),
            strongest=2,
        )
        return cls(features, idf, coefficients)

    def logits(self, encounters: Encounters) -> np.ndarray:
        return apply(self.coefficients, _weighted(self.features.counts(encounters), self.idf))

    def to_state(self) -> State:
        return vars(self) | {"features": self.features.to_state()}

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(Features.from_state(state["features"]), state["idf"], state["coefficients"])
