"""The baseline: TF-IDF and logistic regression, its penalty tuned by cross-validation.

Counts enter by their square roots, or the top of the hierarchy would drown the codes.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

import numpy as np
from scipy import sparse

from cohortml.models.logistic import apply, fit_logistic
from cohortml.outcomes.data.background import age_slope
from cohortml.outcomes.data.encounters import Encounters, View
from cohortml.outcomes.data.features import Features
from cohortml.outcomes.data.folds import InnerFolds
from cohortml.outcomes.data.graph import CodeSets
from cohortml.outcomes.data.ragged import Ragged
from cohortml.registry.state import State
from cohortml.text.tfidf import inverse_document_frequency, tfidf
from cohortml.text.tokens import Tokens

PENALTIES = 2 / 2.0 ** np.arange(12)
# Of a term's interaction with age, beside the term itself: the smaller, the more it is penalised.
INTERACTION_SCALE = 0.35


class Contributions(NamedTuple):
    """What is added to an encounter's logit, for each word and code of each encounter in turn.

    Each occurrence of a word or pair has the whole of what it adds.
    """

    words: np.ndarray
    # By the word together with the next.
    pairs: np.ndarray
    codes: np.ndarray


def _weighted(counts: list[sparse.csr_array], idf: list[np.ndarray]) -> list[sparse.csr_array]:
    return [tfidf(block.sqrt(), weights) for block, weights in zip(counts, idf, strict=True)]


def _age(encounters: Encounters) -> np.ndarray:
    return (INTERACTION_SCALE * age_slope(encounters.background)).astype(np.float32)


def _design(
    features: Features, blocks: list[sparse.csr_array], encounters: Encounters, by_age: bool
) -> sparse.csr_array:
    interactions = [sparse.diags_array(_age(encounters)) @ blocks[0]] if by_age else []
    return features.joined(blocks + interactions, encounters)


@dataclass(frozen=True)
class Linear:
    kind: ClassVar[str] = "linear"
    features: Features
    idf: list[np.ndarray]
    coefficients: np.ndarray
    # Whether each word's coefficient varies with age. Only for the text view.
    by_age: bool

    @classmethod
    def cross_fit(
        cls, folds: InnerFolds, view: View, by_age: bool = False
    ) -> tuple[Self, np.ndarray]:
        """The mean of the folds' models, and each one's logits as [fold, encounter]."""
        encounters, known = folds.encounters, folds.known
        features = Features.fit(folds.training, view)
        counts = features.counts(encounters)
        idf = [
            inverse_document_frequency(block[np.asarray(~folds.held.all(axis=0))])
            for block in counts
        ]
        matrix = _design(features, _weighted(counts, idf), encounters, by_age)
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
            least, best = loss, (cls(features, idf, np.mean(fits, axis=0), by_age), logits)
        return best

    def logits(self, encounters: Encounters) -> np.ndarray:
        blocks = _weighted(self.features.counts(encounters), self.idf)
        return apply(self.coefficients, _design(self.features, blocks, encounters, self.by_age))

    def contributions(self, encounters: Encounters) -> Contributions:
        terms, graph = self.features.terms, self.features.graph
        counts = self.features.counts(encounters)
        blocks, size = _weighted(counts, self.idf), len(terms or ())
        words = pairs = np.zeros(encounters.text.lengths.sum())
        codes = np.zeros(len(encounters.codes.values))
        if terms is not None:
            added = blocks[0] @ sparse.diags_array(self.coefficients[:size])
            if self.by_age:
                slopes = sparse.diags_array(self.coefficients[size : 2 * size])
                added += sparse.diags_array(_age(encounters)) @ blocks[0] @ slopes
            words, pairs = _in_place(added, terms.terms, encounters.text)
        if graph is not None:
            # The root and the code systems tell no code from another.
            own = self.coefficients[size:][: len(graph)] * (graph.levels > 1)
            added = blocks[-1] @ sparse.diags_array(own)
            codes = CodeSets.place(encounters, graph).shared_out(added, counts[-1])
        return Contributions(words, pairs, codes)

    def to_state(self) -> State:
        return vars(self) | {"features": self.features.to_state()}

    @classmethod
    def from_state(cls, state: State) -> Self:
        fields: State = state | {"features": Features.from_state(state["features"])}
        return cls(**fields)


def _in_place(
    added: sparse.csr_array, terms: Sequence[str], text: Tokens
) -> tuple[np.ndarray, np.ndarray]:
    """From [document, term] to each place in the text: its word, and the pair that it starts."""
    documents = Ragged.of_spans(text.ids, text.starts, text.lengths)
    numbers, size = {word: n for n, word in enumerate(text.words)}, len(text.words)
    # [word, next word]: the term's column, from 1. The extra last word stands for no next one.
    spelt = [
        (column, numbers.get(first, -1), numbers.get(second, -1) if second else size)
        for column, (first, _, second) in enumerate((term.partition(" ") for term in terms), 1)
    ]
    found = np.array([entry for entry in spelt if min(entry) >= 0], int).reshape(-1, 3).T
    amounts = np.zeros((2, len(documents.values)))
    if found.size and amounts.size:
        table = sparse.csr_array((found[0], (found[1], found[2])), (size, size + 1))
        ids, rows, added = documents.values, documents.rows, added.sorted_indices()
        words = table[:, [size]].toarray()[ids, 0]
        pairs = table[ids, np.roll(ids, -1)] * (np.diff(rows, append=-1) == 0)
        for own, columns in zip(amounts, (words, pairs), strict=True):
            own[:] = added[rows, (columns - 1).clip(min=0)] * (columns > 0)
    return amounts[0], amounts[1]
