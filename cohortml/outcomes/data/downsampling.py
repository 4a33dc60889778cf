"""Fewer non-events to learn from. Rare outcomes lose little by it, and the odds are corrected."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from cohortml.outcomes.data.encounters import Encounters

LEAST_ROWS = 4000


@dataclass(frozen=True)
class NegativeDownsampling:
    # For each encounter: its chance of being drawn, and its target and weight if it is.
    chances: np.ndarray
    targets: np.ndarray
    weights: np.ndarray
    # Added to a true logit, this gives the logit among those drawn.
    shift: float

    @classmethod
    def of(cls, encounters: Encounters, per_event: float) -> Self:
        events = encounters.weights * encounters.labels
        others = encounters.weights - events
        kept = min(1.0, max(per_event * events.sum(), LEAST_ROWS) / others.sum())
        mass = events + kept * others
        return cls(mass.clip(max=1), events / mass, mass.clip(min=1), -float(np.log(kept)))

    def draw(self, random: np.random.Generator) -> np.ndarray:
        return random.permutation(np.flatnonzero(random.random(len(self.chances)) < self.chances))
