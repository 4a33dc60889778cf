"""The baseline: TF-IDF and logistic regression, its penalty tuned by cross-validation.

Counts enter by their square roots, or the top of the hierarchy would drown the codes.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from scipy import sparse

from cohortml.models.logistic import apply, fit_logistic
from cohortml.outcomes.data.encounters import Encounters, View
from cohortml.outcomes.data.features import Features
from cohortml.outcomes.data.folds import InnerFolds
from cohortml.outcomes.data.graph import CodeSets
from cohortml.registry.state import State
from cohortml.text.tfidf import inverse_document_frequency, tfidf

PENALTIES = 2 / 2.0 ** np.arange(12)


def _weighted(counts: list[sparse.csr_array], idf: list[np.ndarray]) -> list[sparse.csr_array]:
    return [tfidf(block.sqrt(), weights) for block, weights in zip(counts, idf, strict=True)]


@dataclass(frozen=True)
class Linear:
    kind: ClassVar[str] = "linear"
    features: Features
    idf: list[np.ndarray]
    coefficients: np.ndarray

    @classmethod
    def cross_fit(cls, folds: InnerFolds, view: View) -> tuple[Self, np.ndarray]:
        """The mean of the folds' models, and each one's logits as [fold, encounter]."""
        encounters, known = folds.encounters, folds.known
        features = Features.fit(folds.training, view)
        counts = features.counts(encounters)
        idf = [
            inverse_document_frequency(block[np.asarray(~folds.held.all(axis=0))])
            for block in counts
        ]
        matrix = features.joined(_weighted(counts, idf), encounters)
        # A fold gives no weight to those it holds out, so one matrix serves them all.
        rows, weights = matrix[known], (encounters.weights * ~folds.held)[:, known]
        problems = list(zip(folds.targets[:, known], weights, strict=True))
        starts: list[np.ndarray] | list[None] = [None] * len(problems)
        least = np.inf
        for penalty in PENALTIES:
            starts = fits = [
                fit_logistic(rows, *problem, penalty, start=start)
                for problem, start in zip(problems, starts, strict=True)
            ]
            logits = np.array([apply(fit, matrix) for fit in fits])
            if (loss := folds.loss(logits)) >= least:
                break
            least, best = loss, (cls(features, idf, np.mean(fits, axis=0)), logits)
        return best

    def logits(self, encounters: Encounters) -> np.ndarray:
        blocks = _weighted(self.features.counts(encounters), self.idf)
        return apply(self.coefficients, self.features.joined(blocks, encounters))

    def contributions(self, encounters: Encounters) -> Iterator[tuple[list[str], sparse.csr_array]]:
        """For each source, its phrases or codes, and what each adds to each encounter's logit."""
        terms, graph = self.features.terms, self.features.graph
        counts = self.features.counts(encounters)
        blocks = _weighted(counts, self.idf)
        if terms is not None:
            yield list(terms.terms), blocks[0] @ sparse.diags_array(self.coefficients[: len(terms)])
        if graph is not None:
            own = self.coefficients[len(terms or ()) :][: len(graph)]
            # The root and the code systems tell no code from another.
            added = blocks[-1] @ sparse.diags_array(own * (graph.levels > 1))
            sets = CodeSets.place(encounters, graph)
            yield sets.graph.names, sets.shared_out(added, counts[-1])

    def to_state(self) -> State:
        return vars(self) | {"features": self.features.to_state()}

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(Features.from_state(state["features"]), state["idf"], state["coefficients"])
