"""From probabilities to labels: the operating point, chosen on held-out predictions."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from cohortml.phenotypes.default.settings import OperatingPoint
from cohortml.phenotypes.model import Floats, Labels

ROUNDS = 20
# With one class in view, the others only share out the patients that it leaves.
IMPORTANCE_OF_OTHERS = 0.01
# F-beta pays for long shots at a rare class, but nobody would stand by such a label. With fewer
# labels than LEAST_LABELS, a class's probabilities are too rough for any shot at all.
LEAST_PROBABILITY, LEAST_LABELS = 0.1, 5


@dataclass(frozen=True)
class Decision:
    """A class's vote is `slope * probability + offset`."""

    slope: Floats
    offset: Floats
    # Below this probability a class loses to the likeliest. 0 leaves a class out of that contest.
    floor: Floats

    def votes(self, probabilities: Floats) -> Floats:
        votes = probabilities * self.slope + self.offset
        likeliest = np.where(self.floor > 0, probabilities, -1).argmax(axis=1)[:, None]
        ceiling = probabilities + np.take_along_axis(votes - probabilities, likeliest, axis=1)
        return np.where(probabilities < self.floor, np.minimum(votes, ceiling), votes)

    @classmethod
    def choose(
        cls, point: OperatingPoint, label: int | None, probabilities: Floats, truth: Labels
    ) -> Self:
        """`label` is the index of `point.label`."""
        counts = np.bincount(truth.classes, minlength=probabilities.shape[1])
        floor = np.where(counts < LEAST_LABELS, 1.0, LEAST_PROBABILITY)
        if label is not None:
            floor[label] = 0
        best = cls._best_f(point.beta, label, probabilities, truth.weights, floor)
        if label is None or not (point.min_ppv or point.min_sensitivity):
            return best
        offset = best.offset.copy()
        offset[label] -= _threshold_shift(
            point, label, best.votes(probabilities), probabilities, truth
        )
        return replace(best, offset=offset)

    @classmethod
    def _best_f(
        cls, beta: float, label: int | None, probabilities: Floats, weights: Floats, floor: Floats
    ) -> Self:
        """Each vote is what one more call would add to the class's expected F-beta.

        Expected under the probabilities, not counted from labels: with few labels, a threshold
        that is fitted to them mostly fits noise.
        """
        classes = np.arange(probabilities.shape[1])
        importance = 1.0 if label is None else np.where(classes == label, 1, IMPORTANCE_OF_OTHERS)
        gain, decision = 1 + beta**2, cls(np.ones(len(classes)), np.zeros(len(classes)), floor)
        for step in range(ROUNDS):
            called = decision.votes(probabilities).argmax(axis=1)[:, None] == classes
            size = weights @ (beta**2 * probabilities + called) + gain
            score = gain * (weights @ (probabilities * called)) / size
            slope = importance / size / np.max(importance / size)
            # A running mean, since the plain iteration can swing between two sets of calls.
            decision = cls(
                (step * decision.slope + slope) / (step + 1),
                (step * decision.offset - slope * score / gain) / (step + 1),
                floor,
            )
        return decision


def _threshold_shift(
    point: OperatingPoint, label: int, votes: Floats, probabilities: Floats, truth: Labels
) -> float:
    """The least change to the class's vote that meets the target, both as counted and as expected.

    Counts alone would stop at a lucky run of labels, and miss the target on new patients.
    """
    leads = votes[:, label] - np.delete(votes, label, axis=1).max(axis=1)
    order = np.argsort(-leads, kind="stable")
    leads, weights = leads[order], truth.weights[order]
    cases = np.stack([truth.classes[order] == label, probabilities[order, label]])
    found = np.cumsum(weights * cases, axis=1)
    # Entry i of each array is for calling the first i + 1 patients, which a tie can rule out.
    cuts = (leads + np.append(leads[1:], leads[-1] - 1e-9)) / 2
    can_cut = np.append(leads[:-1] > leads[1:], True)
    called = np.count_nonzero(leads > 0)
    if point.min_sensitivity:
        meets = (found >= point.min_sensitivity * found[:, -1:]).all(axis=0) & can_cut
        return min(0.0, float(cuts[meets.argmax()]))
    meets = (found / np.cumsum(weights) >= point.min_ppv).all(axis=0) & can_cut
    if not meets[:called].any():
        return max(0.0, float(leads[0]) + 1e-9)
    last = np.flatnonzero(meets[:called])[-1]
    return max(0.0, float(cuts[last]))
