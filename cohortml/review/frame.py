"""Who can be drawn, in which strata, and how many of each narrow the counts most."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cohortml.estimation.classes import UNDECIDED_CLASS, Indices
from cohortml.estimation.intervals import Floats, Mask, Z
from cohortml.estimation.totals import power

Names = NDArray[np.str_]

LABELLED = "already labelled"
# With fewer labels than this, nothing is known of how good the model is.
FEWEST_LABELS = 20
# Every stratum's variance is raised by a share of the mean, and by a number of errors spread over
# the sample. An interval must allow for errors where the model is sure and few charts were read,
# so plain Neyman allocation widens it when the sample is small or the model very good.
CAUTION, UNSEEN_ERRORS = 0.25, 15
# A model that no label has checked errs about this much more than its probabilities claim.
OVERCONFIDENCE = 2


def claimed_errors(probabilities: Floats) -> Floats | None:
    """As `expected_errors`, from the scores alone. None for a rule, which claims never to err."""
    if np.mean(probabilities.max(axis=1) == 1) > 0.5:
        return None
    errors = OVERCONFIDENCE * probabilities * (1 - probabilities)
    return np.where(probabilities.max(axis=1, keepdims=True) == 1, 0.25, errors.clip(1e-3, 0.25))


def expected_errors(probabilities: Floats, classes: Indices, weights: Floats) -> Floats:
    """The variance of each patient's class indicators around the model, as far as labels tell."""
    labelled = classes != UNDECIDED_CLASS
    sampled = labelled & (weights > 0)
    count = probabilities.shape[1]
    if labelled.sum() < FEWEST_LABELS:
        return np.full(probabilities.shape, 0.25)
    representative = sampled.sum() >= FEWEST_LABELS
    rows = sampled if representative else labelled
    weights = weights[rows] if representative else np.ones(rows.sum())
    truth = np.eye(count)[classes[rows]]
    slope = power(probabilities[rows], classes[rows], weights)
    if not representative:
        chances = slope * probabilities + (1 - slope) / count
        return np.maximum(chances * (1 - chances), 1e-3)
    offset = np.average(truth - slope * probabilities[rows], axis=0, weights=weights)
    chances = np.clip(slope * probabilities + offset, 1e-3, 1 - 1e-3)
    claimed = chances * (1 - chances)
    return claimed * (weights @ (truth - chances[rows]) ** 2) / (weights @ claimed[rows])


@dataclass(frozen=True)
class Stratum:
    name: str
    rows: Indices
    # Charts to draw now, and those of earlier samples that speak for these patients.
    size: int
    before: float


@dataclass(frozen=True)
class Frame:
    """Each array has an entry per candidate."""

    # From `expected_errors`.
    errors: Floats
    predicted: Names
    has_notes: Mask
    sites: Indices
    # Drawn by an earlier probability sample; and of those, the ones that are in use.
    earlier: Mask
    used: Mask
    # Labelled outside a probability sample. These stay in the frame, or it would lack the very
    # charts that were picked for being hard, but drawing one costs no work.
    labelled: Mask
    in_frame: Mask

    @property
    def unread(self) -> Indices:
        return np.flatnonzero(~self.earlier & ~self.labelled)

    def allocate(self, charts: int) -> list[Stratum]:
        """Neyman's allocation, in whole charts and with at least one from every stratum."""
        charts = min(charts, len(self.unread))
        members = self._stratify(charts)
        variance = self.errors.sum(axis=1)
        variance += CAUTION * variance.mean() + UNSEEN_ERRORS / max(charts + self.used.sum(), 1)
        sizes = np.array([len(rows) for rows in members.values()], int)
        need = np.array([np.sqrt(variance[rows].mean()) for rows in members.values()]) * sizes
        # Patients who joined since the last sample have to catch up with the others.
        covered = need * [self.in_frame[rows].mean() for rows in members.values()]
        before = self.used.sum() * covered / max(covered.sum(), 1e-12)
        taken = np.ones(len(members), int)
        for _ in range(charts - len(members)):
            gain = need**2 / ((taken + before) * (taken + before + 1))
            taken[np.where(taken < sizes, gain, -1).argmax()] += 1
        strata = list(map(Stratum, members, members.values(), taken.tolist(), before))
        free = np.flatnonzero(~self.earlier & self.labelled)
        if len(free):
            rate = charts / len(self.unread) if len(self.unread) else 1
            strata.append(Stratum(LABELLED, free, int(np.ceil(rate * len(free))), 0))
        return strata

    def _stratify(self, charts: int) -> dict[str, Indices]:
        """By as many traits, in this order, as leave about three charts to a stratum."""
        rows = self.unread
        doubt = self.errors[rows].sum(axis=1) / self.errors.sum(axis=1).mean()
        classes, predicted = np.unique(self.predicted[rows], return_inverse=True)
        traits: list[tuple[np.ndarray, list[str]]] = [
            (self.in_frame[rows], ["in no earlier frame", "in an earlier frame"]),
            (predicted, [f"classified {name}" for name in classes]),
            (self.has_notes[rows], ["no notes", "notes"]),
            (np.digitize(doubt, [0.5, 1.5]), ["sure", "fairly sure", "unsure"]),
        ]
        strata: Indices = np.zeros(len(rows), np.intp)
        names = [""]
        for trait, words in traits:
            finer = strata * len(words) + trait
            if len(np.unique(trait)) > 1 and len(np.unique(finer)) <= charts / 3:
                strata, names = finer, [f"{name}{word}, " for name in names for word in words]
        found = sorted(np.unique(strata), key=lambda number: names[number])
        return {names[at].removesuffix(", ") or "all": rows[strata == at] for at in found}

    def margins(self, strata: list[Stratum]) -> Floats:
        """About how far each class's 95% interval will reach on either side, in patients."""
        variance = np.zeros(self.errors.shape[1])
        unseen = charts = 0.0
        for stratum in strata:
            patients, read = len(stratum.rows) + stratum.before, stratum.size + stratum.before
            variance += patients * (patients / read - 1) * self.errors[stratum.rows].mean(axis=0)
            unseen, charts = unseen + patients - read, charts + read
        # The second term allows for a score interval's width when it sees few errors.
        return np.hypot(Z * np.sqrt(variance), 0.75 * Z**2 * unseen / (charts + Z**2))

    def draw(self, strata: list[Stratum], rng: np.random.Generator) -> tuple[Floats, Indices]:
        """Each candidate's inclusion probability, and the drawn rows in a random order."""
        chance, drawn = np.zeros(len(self.earlier)), []
        for stratum in strata:
            patients = len(stratum.rows)
            chance[stratum.rows] = stratum.size / patients
            # Evenly spaced picks from a shuffle within sites give every site its share.
            rows = rng.permutation(stratum.rows)
            rows = rows[np.argsort(self.sites[rows], kind="stable")]
            picks = (rng.integers(patients) + patients * np.arange(stratum.size)) // stratum.size
            drawn.append(rows[picks])
        return chance, rng.permutation(np.concatenate(drawn))
