"""The `linear` model and the core of `default`: members cheap enough to be cross-fitted.

Each member is fitted once for each inner fold, so the ensemble's weights, its calibration and its
threshold rest on out-of-fold logits for every patient, and not on the validation set's few events.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from scipy import special

from cohortml.outcomes.data.encounters import Split, View
from cohortml.outcomes.data.folds import InnerFolds
from cohortml.outcomes.models.boosting import BoostedTrees
from cohortml.outcomes.models.ensemble import CLEAR_LEAD, Ensemble
from cohortml.outcomes.models.linear import Linear
from cohortml.outcomes.models.model import Member

# In a distillation target, the share of the encounter's own label where it has one.
OWN_LABEL = 0.3
# The linear student learns the teacher's logits divided by this. Of a rare outcome nearly all risks
# are near 0, where a cross-entropy would hardly tell one in a thousand from one in a hundred.
TEMPERATURE = 2


def distillation_targets(labels: np.ndarray, risks: np.ndarray) -> np.ndarray:
    """Where a label or a teacher's risk is missing, the other."""
    targets = OWN_LABEL * labels + (1 - OWN_LABEL) * risks
    return np.where(np.isnan(targets), np.fmax(labels, risks), targets)


class Stacking:
    def __init__(self, split: Split, seed: int, cross_fit: bool) -> None:
        self.folds, self._views, self._seed = InnerFolds.of(split, cross_fit), split.views, seed
        self.members: dict[str, Member] = {}
        # Of each member, as [fold, encounter]. NaN without the data that it reads.
        self._logits: dict[str, np.ndarray] = {}

    def linear(self, view: View) -> Ensemble:
        return self._calibrated(view, {self._member("linear", view): 1})[0]

    def best(self, view: View) -> Ensemble:
        """Everything that can read the view, unless the linear model alone is clearly better."""
        linear = self._member("linear", view)
        if view != "text":
            prior = {self._member(kind, "codes"): 1.0 for kind in ("linear", "boosted")}
            prior |= {linear: 1.0}
        elif "both" in self._views:
            prior = {self._member(kind, view, distilled=True): 1 for kind in ("linear", "boosted")}
            prior |= {linear: 0.0}
        else:
            prior = {linear: 1.0, self._member("boosted", view): 1.0}
        ensemble, ensemble_loss = self._calibrated(view, prior)
        alone, alone_loss = self._calibrated(view, {linear: 1})
        return alone if alone_loss < ensemble_loss - CLEAR_LEAD else ensemble

    def out_of_fold(self, ensemble: Ensemble) -> np.ndarray:
        """For each of `folds.encounters`, a logit from members that did not learn from it."""
        return self.folds.out_of_fold(ensemble.logits(self._logits, self.folds.held.shape))

    def _calibrated(self, view: View, prior: Mapping[str, float]) -> tuple[Ensemble, float]:
        folds = self.folds
        rows = folds.encounters.has(view) & folds.known & folds.held.any(axis=0)
        logits = {name: folds.out_of_fold(self._logits[name])[rows] for name in prior}
        held_out = folds.encounters.where(rows)
        ensemble = Ensemble.fit(logits, prior, held_out)
        return ensemble, ensemble.loss(logits, held_out)

    def _member(self, kind: str, view: View, distilled: bool = False) -> str:
        name = f"{kind} {view}" + (", distilled from default" if distilled else "")
        if name not in self.members:
            folds = (self._distilled() if distilled else self.folds).having(view)
            predictor, logits = (
                BoostedTrees.cross_fit(folds, view, self._seed)
                if kind == "boosted"
                else (_linear_student if distilled else Linear.cross_fit)(folds, view)
            )
            self.members[name] = Member(view, predictor)
            self._logits[name] = np.full(self.folds.held.shape, np.nan)
            self._logits[name][:, self.folds.encounters.has(view)] = logits
        return name

    def _distilled(self) -> InnerFolds:
        """Each fold has its own teacher, so that no held-out label reaches its student.

        Without codes the text is its own teacher: no temperature can soften a bare label.
        """
        both, text = (
            teacher.logits(self._logits, self.folds.held.shape)
            for teacher in (self.best("both"), self.linear("text"))
        )
        risks = special.expit(np.where(self.folds.encounters.has("both"), both, text))
        return replace(self.folds, targets=distillation_targets(self.folds.targets, risks))


def _linear_student(folds: InnerFolds, view: View) -> tuple[Linear, np.ndarray]:
    """Softened targets have little noise, so it can afford each word's interaction with age."""
    softened = replace(folds, targets=special.expit(special.logit(folds.targets) / TEMPERATURE))
    student, logits = Linear.cross_fit(softened, view, by_age=True)
    return replace(student, coefficients=TEMPERATURE * student.coefficients), TEMPERATURE * logits
