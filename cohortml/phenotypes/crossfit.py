"""Five fold models, used so that no patient is ever scored by a model that was trained on them."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import NDArray

from cohortml.phenotypes.charts import Charts, Rows
from cohortml.phenotypes.model import Labels, PhenotypeModel, Prediction
from cohortml.registry.state import State
from cohortml.runtime.progress import track

FOLDS = 5


def patient_keys(patient_ids: Sequence[str], salt: str = "") -> NDArray[np.uint64]:
    """Stand-ins for ids, so that a model's files name no patient."""
    digests = (hashlib.blake2b(f"{salt}:{id_}".encode(), digest_size=8) for id_ in patient_ids)
    return np.frombuffer(b"".join(digest.digest() for digest in digests), "<u8")


def _ids(charts: Charts) -> list[str]:
    ids: list[str] = charts.patients["patient_id"].to_pylist()
    return ids


class Folds:
    """A split by patient. Models fitted on the same `Folds` share their work through `memo`."""

    def __init__(self, charts: Charts, labels: Labels, seed: int = 0) -> None:
        self.charts, self.labels = charts, labels
        # Ordered by id, not by row, so that the order in which charts arrive changes nothing.
        shuffled = patient_keys(_ids(charts), salt=str(seed))
        dealt = np.lexsort((shuffled, labels.classes, labels.weights > 0))
        self.fold = np.empty(len(dealt), np.intp)
        self.fold[dealt] = np.arange(len(dealt)) % FOLDS
        order = np.argsort(shuffled)
        rows = [order[self.fold[order] != fold] for fold in range(FOLDS)]
        self.training = [(charts.take(part), labels.take(part)) for part in rows]


@dataclass(frozen=True)
class CrossFit:
    models: list[PhenotypeModel]
    # The training patients, sorted, and the fold that held each one out.
    keys: NDArray[np.uint64]
    key_folds: Rows

    @classmethod
    def fit(cls, make: Callable[[], PhenotypeModel], folds: Folds) -> Self:
        models = [make().fit_charts(*part) for part in track(folds.training, "Fitting folds")]
        keys = patient_keys(_ids(folds.charts))
        order = np.argsort(keys)
        return cls(models, keys[order], folds.fold[order])

    def folds_of(self, patient_ids: Sequence[str]) -> Rows:
        """The fold that held each patient out, or -1 for a patient who took no part."""
        keys = patient_keys(patient_ids)
        places = np.searchsorted(self.keys, keys).clip(max=len(self.keys) - 1)
        return np.where(self.keys[places] == keys, self.key_folds[places], -1)

    def predict(self, charts: Charts) -> Prediction:
        """A training patient's out-of-fold prediction; for anyone else, the models' mean."""
        folds = self.folds_of(_ids(charts))
        rows, parts = [], []
        for fold in np.unique(folds):
            rows.append(np.flatnonzero(folds == fold))
            # Kept, so that models compared on the same folds share their work on it.
            chosen = charts.memo(rows[-1].tobytes(), partial(charts.take, rows[-1]))
            models = self.models if fold < 0 else [self.models[fold]]
            answers = [model.predict_charts(chosen) for model in models]
            parts.append(np.mean([(each.probabilities, each.votes) for each in answers], axis=0))
        probabilities, votes = np.concatenate(parts, axis=1)[:, np.argsort(np.concatenate(rows))]
        return Prediction(probabilities, votes)

    def to_state(self) -> State:
        models = [model.to_state() for model in self.models]
        return {"models": models, "keys": self.keys, "key_folds": self.key_folds}

    @classmethod
    def from_state(cls, make: Callable[[], PhenotypeModel], state: State) -> Self:
        models = [make().load_state(model) for model in state["models"]]
        return cls(models, state["keys"], state["key_folds"])
