"""The baseline of a fine-tuned BERT-family model. It needs the `transformers` extra."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from scipy import special

from cohortml.outcomes.data.downsampling import NegativeDownsampling
from cohortml.outcomes.data.encounters import Encounters, Split
from cohortml.registry.state import State
from cohortml.text.settings import TransformerSettings
from cohortml.text.transformer import Examples, FineTuned, pretrained_cutter

NON_EVENTS_PER_EVENT = 3


def _texts(encounters: Encounters, rows: np.ndarray | slice) -> list[str]:
    texts: list[str] = encounters.written.take(encounters.rows[rows]).to_pylist()
    return texts


@dataclass(frozen=True)
class Bert:
    kind: ClassVar[str] = "bert"
    tuned: FineTuned
    shift: float

    @classmethod
    def fit(cls, split: Split, settings: TransformerSettings, seed: int) -> Self:
        cutter, random = pretrained_cutter(settings), np.random.default_rng(seed)
        downsampling = NegativeDownsampling.of(split.training, NON_EVENTS_PER_EVENT)
        rows, validation = downsampling.draw(random), split.validation
        training = Examples(
            cutter(_texts(split.training, rows)),
            downsampling.targets[rows],
            downsampling.weights[rows],
        )
        # Weighted to the event rate of those drawn, so that the two losses agree.
        weights = validation.weights * np.exp(downsampling.shift * (validation.labels - 1))
        checked = Examples(cutter(_texts(validation, slice(None))), validation.labels, weights)
        return cls(FineTuned.fit(settings, cutter, training, checked), downsampling.shift)

    def logits(self, encounters: Encounters) -> np.ndarray:
        scores = self.tuned.score(self.tuned.cutter(_texts(encounters, slice(None))))
        return special.logit(scores.probabilities.clip(1e-7, 1 - 1e-7)) - self.shift

    def to_state(self) -> State:
        return {"tuned": self.tuned.to_state(), "shift": self.shift}

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(FineTuned.from_state(state["tuned"]), state["shift"])
