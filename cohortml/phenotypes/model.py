"""The base of every phenotype model: a scikit-learn classifier over charts."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from cohortml.phenotypes.charts import CHART, Charts, Rows
from cohortml.phenotypes.definition import Phenotype
from cohortml.registry.state import State

if TYPE_CHECKING:
    import pandas as pd

Floats = NDArray[np.float64]
ChartRows: TypeAlias = "pd.DataFrame | pa.Table | Charts"


@dataclass(frozen=True)
class Labels:
    # Indices into the phenotype's classes.
    classes: NDArray[np.intp]
    # How many of the target population each patient stands for. All patients train; those with
    # weight 0, such as a registry's, take no part in calibration or in choosing a threshold.
    weights: Floats

    def take(self, rows: Rows) -> "Labels":
        return Labels(self.classes[rows], self.weights[rows])


@dataclass(frozen=True)
class Prediction:
    """Both arrays have a row per chart and a column per class, and average across fold models."""

    probabilities: Floats
    # The class with the most votes is the label. An operating point, or levels applied in turn,
    # can make that another class than the likeliest.
    votes: Floats

    @property
    def classes(self) -> NDArray[np.intp]:
        classes: NDArray[np.intp] = self.votes.argmax(axis=1)
        return classes


class PhenotypeModel(ClassifierMixin, BaseEstimator, ABC):
    """A model works on all of the definition's classes, by index. `fit`, `predict` and
    `predict_proba` put that in scikit-learn's terms, where `classes_` are the sorted values of `y`.
    """

    phenotype: Phenotype

    @abstractmethod
    def fit_charts(self, charts: Charts, labels: Labels) -> Self: ...

    @abstractmethod
    def predict_charts(self, charts: Charts) -> Prediction: ...

    @abstractmethod
    def to_state(self) -> State: ...

    @abstractmethod
    def load_state(self, state: State) -> Self: ...

    def fit(self, X: ChartRows, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """`sample_weight` is as `Labels.weights`."""
        charts, is_array, y = as_charts(X), isinstance(y, np.ndarray), np.asarray(y)
        weights = np.ones(len(charts)) if sample_weight is None else np.array(sample_weight, float)
        if not len(charts) or not y.shape == weights.shape == (len(charts),):
            raise ValueError(f"y and sample_weight need a value for each of {len(charts)} charts.")
        if not (np.isfinite(weights) & (weights >= 0)).all():
            raise ValueError("sample_weight must be finite, and not negative.")
        classes = _class_indices(self.phenotype, y, is_array)
        self.fit_charts(charts, Labels(classes, weights))
        self.classes_, firsts = np.unique(y, return_index=True)
        self._class_columns = classes[firsts]
        return self

    def predict(self, X: ChartRows) -> np.ndarray:
        check_is_fitted(self, "classes_")
        # In the definition's order, so that a tie falls as it does in a cohort.
        order = np.argsort(self._class_columns)
        votes = self.predict_charts(as_charts(X)).votes[:, self._class_columns[order]]
        return self.classes_[order[votes.argmax(axis=1)]]

    def predict_proba(self, X: ChartRows) -> Floats:
        check_is_fitted(self, "classes_")
        kept = self.predict_charts(as_charts(X)).probabilities[:, self._class_columns]
        return kept / kept.sum(axis=1, keepdims=True)


def as_charts(X: ChartRows) -> Charts:
    if isinstance(X, Charts):
        return X
    form = "X needs a row for each candidate, as `Project.charts` gives"
    try:
        table = X if isinstance(X, pa.Table) else pa.Table.from_pandas(X, CHART, False)
        if not any(table[name].null_count for name in ("patient_id", "codes", "notes")):
            return Charts.from_arrow(table)
    except (AttributeError, KeyError, pa.ArrowException):
        # Arrow's own message would quote a patient's value.
        raise ValueError(f"{form}: the columns {', '.join(CHART.names)}, in its types.") from None
    raise ValueError(f"{form}: patient_id, codes and notes cannot be null. Use an empty list.")


def _class_indices(phenotype: Phenotype, y: np.ndarray, is_array: bool) -> NDArray[np.intp]:
    names = sorted(phenotype.classes)
    # `cross_val_predict` numbers the sorted names. Unless all occur, it cannot be told which did.
    # It passes an array. Numbers in a list or a Series are the user's own, in an unknown order.
    if is_array and y.dtype.kind in "iu" and y.min() >= 0 and y.max() == len(names) - 1:
        y = np.take(names, y)
    index = {name: place for place, name in enumerate(phenotype.classes)}
    found = np.array([index.get(name, -1) for name in y.tolist()], np.intp)
    if unknown := np.count_nonzero(found < 0):
        raise ValueError(
            f"{unknown} values of y are not classes of {phenotype.name}: {', '.join(names)}. "
            "Leave out the charts without a label, and give classes by name. An array of numbers, "
            "which `cross_val_predict` passes, is taken only if every class occurs."
        )
    return found
