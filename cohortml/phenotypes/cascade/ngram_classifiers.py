"""The SVM and its naive Bayes baseline. Both are stored as plain arrays, never pickled."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.naive_bayes import MultinomialNB

from cohortml.phenotypes.cascade.binary import (
    Flags,
    Predictions,
    TrainingSet,
    balanced_weights,
    inner_splits,
)
from cohortml.phenotypes.cascade.decision_function import DecisionFunction
from cohortml.phenotypes.cascade.ngram_features import NgramFeatures
from cohortml.phenotypes.cascade.svm import search
from cohortml.phenotypes.charts import Charts
from cohortml.phenotypes.model import Floats
from cohortml.registry.state import State


@dataclass(frozen=True, repr=False)
class NgramClassifier:
    features: NgramFeatures
    function: DecisionFunction

    def predict(self, charts: Charts) -> Predictions:
        scores = self.function.scores(self.features.transform(charts))
        return Predictions(scores, scores > 0)

    def to_state(self) -> State:
        return {"features": self.features.to_state(), "surface": self.function._asdict()}

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(
            NgramFeatures.from_state(state["features"]), DecisionFunction(**state["surface"])
        )


class Svm(NgramClassifier):
    @classmethod
    def fit(cls, training: TrainingSet) -> tuple[Self, Floats]:
        features = NgramFeatures.fit(training.charts, training.options.ngrams)
        X = features.transform(training.charts)
        function, held_out = search(X, training.y, training.options)
        return cls(features, function), held_out


class NaiveBayes(NgramClassifier):
    @classmethod
    def fit(cls, training: TrainingSet) -> tuple[Self, Floats]:
        features = NgramFeatures.fit(training.charts, training.options.ngrams)
        X, y = features.transform(training.charts), training.y
        held_out = np.empty(len(X))
        for train, test in inner_splits(y):
            held_out[test] = _multinomial(X[train], y[train]).scores(X[test])
        return cls(features, _multinomial(X, y)), held_out


def _multinomial(X: np.ndarray, y: Flags) -> DecisionFunction:
    no, yes = MultinomialNB().fit(X, y, balanced_weights(y)).feature_log_prob_
    return DecisionFunction(yes - no, bias=0.0)  # the balanced priors cancel
