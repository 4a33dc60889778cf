"""Any phenotype model, chosen by name, as a scikit-learn classifier."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from cohortml.phenotypes.catalogue import make_model
from cohortml.phenotypes.charts import Charts
from cohortml.phenotypes.definition import Phenotype, load_phenotype, read_phenotype
from cohortml.phenotypes.model import ChartRows, Floats, as_charts
from cohortml.phenotypes.settings import PhenotypeSettings
from cohortml.phenotypes.trained import without_label_codes


class PhenotypeClassifier(ClassifierMixin, BaseEstimator):
    """Classifies candidates from their charts. Works with `clone`, `cross_val_score` and the like.

    `X` has one row per candidate, as `Project.charts` gives it, and `y` holds class names.

    Args:
        phenotype: A shipped name, the path of a definition's TOML file, or a `Phenotype`.
        model: `"default"`, `"ngram-svm"`, or a cascade such as `"svm-svm"`.
        settings: What a `[phenotype.NAME]` table holds, such as `{"paper": {"ngrams": 500}}`.
            Only `operating_point` and `paper` apply here.
        hide_label_codes: Set this when `y` was derived from codes, so that the model sees neither
            those codes nor their titles in the notes.

    Example:
        >>> from sklearn.model_selection import cross_val_score
        >>> charts = project.charts("chd-asd")
        >>> reviewed = charts.dropna(subset="label")
        >>> classifier = cohortml.PhenotypeClassifier("chd-asd", model="default")
        >>> scores = cross_val_score(classifier, reviewed, reviewed["label"], scoring="f1_macro")
        >>> probabilities = classifier.fit(reviewed, reviewed["label"]).predict_proba(charts)
        >>> classifier.classes_.tolist()
        ['asd', 'no_chd', 'other_chd']
    """

    def __init__(
        self,
        phenotype: str | PathLike[str] | Phenotype,
        model: str = "default",
        settings: Mapping[str, Any] | PhenotypeSettings | None = None,
        hide_label_codes: bool = False,
    ) -> None:
        self.phenotype, self.model = phenotype, model
        self.settings, self.hide_label_codes = settings, hide_label_codes

    def fit(self, X: ChartRows, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Every row trains. Sampling weights set the calibration and the decision threshold."""
        settings = PhenotypeSettings.model_validate(self.settings or {})
        self.model_ = make_model(self.model, _definition(self.phenotype), settings)
        self.classes_ = self.model_.fit(self._visible(X), y, sample_weight).classes_
        return self

    def predict(self, X: ChartRows) -> np.ndarray:
        """Each class at the model's operating point, which need not be the likeliest class."""
        check_is_fitted(self, "classes_")
        return self.model_.predict(self._visible(X))

    def predict_proba(self, X: ChartRows) -> Floats:
        """Calibrated probabilities, with a column for each of `classes_`."""
        check_is_fitted(self, "classes_")
        return self.model_.predict_proba(self._visible(X))

    def _visible(self, X: ChartRows) -> Charts:
        phenotype, charts = self.model_.phenotype, as_charts(X)
        return without_label_codes(phenotype, charts) if self.hide_label_codes else charts


def _definition(given: str | PathLike[str] | Phenotype) -> Phenotype:
    if isinstance(given, Phenotype):
        return given
    path = Path(given)
    return read_phenotype(path) if path.suffix else load_phenotype(str(given))
