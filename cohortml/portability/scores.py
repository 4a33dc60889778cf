"""F1 at home and away, and whether it is better than guessing."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import stats

from cohortml.phenotypes.model import Floats
from cohortml.phenotypes.ngram_svm.grid import class_f1
from cohortml.portability.experiment import Transfer, classes_of
from cohortml.portability.sample import Sample

PERMUTATIONS = 4999


@dataclass(frozen=True)
class Scores:
    """Of one transfer, or of several pooled."""

    # By model and test site, then class.
    away: Floats
    home: Floats
    # The mean F1 under each shuffle of the test patients' labels.
    away_by_chance: Floats
    home_by_chance: Floats
    train: Floats

    @classmethod
    def of_each(cls, transfers: Sequence[Transfer], sample: Sample, seed: int = 0) -> list[Self]:
        """All transfers meet the same shuffles, since they meet the same patients.

        No test patient trains any model, so if notes say nothing of a label, every arrangement
        of a site's labels is as likely as the real one. That holds when pooled too.
        """
        truth, count = classes_of(sample.testing), len(sample.classes)
        shuffles = np.broadcast_to(truth, (len(sample.sites), PERMUTATIONS, len(truth)))
        shuffles = np.random.default_rng(seed).permuted(shuffles, axis=-1)
        found = []
        for transfer in transfers:
            real = class_f1(truth, transfer.predicted, count)
            chance = class_f1(shuffles, transfer.predicted[:, None], count).mean(axis=-1)
            sides = list(transfer.others), list(transfer.sites)
            away, home = (real[side] for side in sides)
            by_chance = [chance[side].mean(axis=0) for side in sides]
            found.append(cls(away, home, by_chance[0], by_chance[1], transfer.f1_train.ravel()))
        return found

    @classmethod
    def pooled(cls, parts: Sequence["Scores"]) -> Self:
        """Of transfers with equally many training sites."""
        return cls(
            np.concatenate([part.away for part in parts]),
            np.concatenate([part.home for part in parts]),
            np.mean([part.away_by_chance for part in parts], axis=0),
            np.mean([part.home_by_chance for part in parts], axis=0),
            np.concatenate([part.train for part in parts]),
        )

    @property
    def p_away(self) -> float:
        return _permutation_p(self.away, self.away_by_chance)

    @property
    def p_home(self) -> float:
        return _permutation_p(self.home, self.home_by_chance)

    def columns(self) -> dict[str, float | None]:
        baseline, sd = 1 / self.away.shape[1], float(self.away.std(ddof=1))
        return {
            "f1_train": float(self.train.mean()),
            "f1_train_sd": float(self.train.std(ddof=1)),
            "f1_test": float(self.away.mean()),
            "f1_test_sd": sd,
            "f1_home": float(self.home.mean()),
            "baseline": baseline,
            "p_normal": normal_p(self.away.mean(), sd, baseline),
            "p_value": self.p_away,
        }


def normal_p(f1: float, sd: float, baseline: float) -> float | None:
    """The paper's test. It sets F1 against its SD between classes, not its sampling error."""
    return float(2 * stats.norm.sf(abs(f1 - baseline) / sd)) if sd > 1e-12 else None


def _permutation_p(f1: Floats, by_chance: Floats) -> float:
    """A mid-p. F1 takes few values, and counting ties in full would reject too rarely."""
    lead = (by_chance - f1.mean()).round(12)
    return float(1 + np.sum(lead > 0) + np.sum(lead == 0) / 2) / (1 + len(by_chance))
