"""The SVM and its naive Bayes baseline. Both score with plain arrays, without scikit-learn."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from cohortml.phenotypes.cascade.ngram_features import NgramFeatures
from cohortml.phenotypes.cascade.question import (
    Flags,
    Question,
    Verdicts,
    balanced_weights,
    inner_splits,
)
from cohortml.phenotypes.cascade.surface import Surface
from cohortml.phenotypes.charts import Charts
from cohortml.phenotypes.model import Floats
from cohortml.registry.state import State


@dataclass(frozen=True, repr=False)
class NgramJudge:
    features: NgramFeatures
    surface: Surface

    def judge(self, charts: Charts) -> Verdicts:
        scores = self.surface.scores(self.features.transform(charts))
        return Verdicts(scores, scores > 0)

    def to_state(self) -> State:
        return {"features": self.features.to_state(), "surface": self.surface._asdict()}

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(NgramFeatures.from_state(state["features"]), Surface(**state["surface"]))


class Svm(NgramJudge):
    @classmethod
    def fit(cls, question: Question) -> tuple[Self, Floats]:
        from cohortml.phenotypes.cascade.svm import search  # loads scikit-learn

        features = NgramFeatures.fit(question.charts, question.options.ngrams)
        X = features.transform(question.charts)
        surface, held_out = search(X, question.answers, question.options)
        return cls(features, surface), held_out


class NaiveBayes(NgramJudge):
    @classmethod
    def fit(cls, question: Question) -> tuple[Self, Floats]:
        features = NgramFeatures.fit(question.charts, question.options.ngrams)
        X, answers = features.transform(question.charts), question.answers
        held_out = np.empty(len(X))
        for train, test in inner_splits(answers):
            held_out[test] = _multinomial(X[train], answers[train]).scores(X[test])
        return cls(features, _multinomial(X, answers)), held_out


def _multinomial(X: np.ndarray, answers: Flags) -> Surface:
    from sklearn.naive_bayes import MultinomialNB  # slow to load, and only training needs it

    no, yes = MultinomialNB().fit(X, answers, balanced_weights(answers)).feature_log_prob_
    return Surface(yes - no, bias=0.0)  # the balanced priors cancel
