"""Training on each choice of sites, and predicting every site's test patients."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cohortml.phenotypes.charts import Charts, Rows
from cohortml.phenotypes.crossfit import FOLDS, CrossFit, Folds
from cohortml.phenotypes.definition import Phenotype
from cohortml.phenotypes.model import Floats, Labels, PhenotypeModel
from cohortml.phenotypes.ngram_svm.grid import class_f1
from cohortml.phenotypes.ngram_svm.model import NgramSvm
from cohortml.portability.sample import Sample
from cohortml.runtime.progress import track


@dataclass(frozen=True)
class Transfer:
    """One model, trained at some sites. Classes count within the sample's."""

    sites: tuple[int, ...]
    # Cross-validated at those sites, by fold and class.
    f1_train: Floats
    # By site and test patient, for the training sites too.
    predicted: Rows

    @property
    def others(self) -> tuple[int, ...]:
        return tuple(site for site in range(len(self.predicted)) if site not in self.sites)


def charts_of(charts: Charts, patient_ids: np.ndarray) -> Charts:
    places = pc.index_in(pa.array(patient_ids.ravel()), charts.patients["patient_id"])
    return charts.take(np.asarray(places, np.intp))


def classes_of(patient_ids: np.ndarray) -> Rows:
    """The classes of ids that are arranged by class and place, once those are flattened."""
    return np.repeat(np.arange(patient_ids.shape[-2]), patient_ids.shape[-1])


def transfers(
    make: Callable[[], PhenotypeModel], phenotype: Phenotype, charts: Charts, sample: Sample
) -> list[Transfer]:
    columns = np.array([phenotype.classes.index(name) for name in sample.classes])
    testing, found = charts_of(charts, sample.testing), []
    for sites in track(list(sample.choices()), "Training at each choice of sites"):
        ids = sample.training_from(sites)
        training, classes = charts_of(charts, ids), classes_of(ids)
        labels = Labels(columns[classes], np.ones(len(classes)))
        model = make()
        if isinstance(model, NgramSvm):
            # The paper's training figure is the one that its grid search ends on.
            f1_train = model.fit_charts(training, labels).search_.best_f1
            predict = model.predict_charts
        else:
            folds = Folds(training, labels)
            predict = CrossFit.fit(make, folds).predict
            said = predict(training).votes[:, columns].argmax(axis=1)
            held = [folds.fold == fold for fold in range(FOLDS)]
            f1_train = np.array([class_f1(classes[h], said[h], len(columns)) for h in held])
        predicted = predict(testing).votes[:, columns].argmax(axis=1)
        found.append(Transfer(sites, f1_train, predicted.reshape(len(sample.sites), -1)))
    return found
