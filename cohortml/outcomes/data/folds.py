"""The inner folds on which an ensemble's members are cross-fitted."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from cohortml.models.logistic import log_loss
from cohortml.outcomes.data.encounters import Encounters, Split, View

INNER_FOLDS = 4


@dataclass(frozen=True, repr=False)
class InnerFolds:
    encounters: Encounters
    # [fold, encounter]: whether the fold holds it out, and what is to be learned of it, or NaN.
    held: np.ndarray
    targets: np.ndarray

    @classmethod
    def of(cls, split: Split, cross_fit: bool) -> Self:
        """Without `cross_fit`, or with too few events for it, one fold: the validation set."""
        everyone = split.training.followed_by(split.validation)
        patients, owners = np.unique(everyone.patients, return_inverse=True)
        # Dealt in turn, those with the outcome first, so that each fold has its share of them.
        order = np.argsort(np.bincount(owners, everyone.labels == 1) == 0, kind="stable")
        parts = np.empty(len(patients), int)
        parts[order] = np.arange(len(patients)) % INNER_FOLDS
        held = parts[owners] == np.arange(INNER_FOLDS)[:, None]
        if not cross_fit or not _has_both_classes(everyone, held, split):
            held = np.arange(len(everyone))[None] >= len(split.training)
        return cls(everyone, held, np.broadcast_to(everyone.labels, held.shape))

    def having(self, view: View) -> "InnerFolds":
        kept = self.encounters.has(view)
        return InnerFolds(self.encounters.where(kept), self.held[:, kept], self.targets[:, kept])

    @property
    def training(self) -> Encounters:
        """Those that some fold trains on."""
        return self.encounters.where(np.asarray(~self.held.all(axis=0)))

    @property
    def known(self) -> np.ndarray:
        return ~np.isnan(self.targets[0])

    def out_of_fold(self, values: np.ndarray) -> np.ndarray:
        """From [fold, encounter], each encounter's value in the fold that holds it out, or NaN."""
        own = np.take_along_axis(values, self.held.argmax(axis=0)[None], axis=0)[0]
        return np.where(self.held.any(axis=0), own, np.nan)

    def loss(self, logits: np.ndarray) -> float:
        """The log loss of out-of-fold logits, from [fold, encounter]."""
        checked = self.held & self.known
        weights = np.broadcast_to(self.encounters.weights, checked.shape)
        return log_loss(logits[checked], self.targets[checked], weights[checked])


def _has_both_classes(everyone: Encounters, held: np.ndarray, split: Split) -> bool:
    return all(
        (held & everyone.has(view) & (everyone.labels == label)).any(axis=1).all()
        for view in split.views
        for label in (0, 1)
    )
