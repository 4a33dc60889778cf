"""The stage that needs no labels: word vectors, the code graph, and DCCA between the encoders."""

import copy
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from cohortml.outcomes.data.encounters import Encounters, Split, View
from cohortml.outcomes.settings import Network, OutcomeTraining
from cohortml.runtime.errors import TooFewLabelsError

if TYPE_CHECKING:
    from cohortml.outcomes.nn.alignment import Encoders, Pretrained
    from cohortml.outcomes.nn.branch import Branch

LEAST_PAIRS = 100
# The labelling scheme withholds rare codes, as new ones are, from this share of the encounters.
WITHHELD_SHARE = 0.1


def withhold_codes(encounters: Encounters, seed: int) -> set[str]:
    """Random rare codes, for the labelling scheme to treat as unseen."""
    budget = WITHHELD_SHARE * len(encounters)
    counts = encounters.code_counts()
    rare = sorted(code for code, count in counts.items() if count <= budget / 20)
    order = np.random.default_rng(seed).permutation(len(rare))
    spent = np.cumsum([counts[rare[place]] for place in order])
    return {rare[place] for place in order[spent <= budget]}


class Pretraining:
    """What every model of every outcome starts from. Each part is made on first use, once."""

    def __init__(
        self, split: Split, settings: OutcomeTraining, withheld: set[str] | None = None
    ) -> None:
        self.split, self.settings = split, settings
        self.withheld = (
            withhold_codes(split.training, settings.seed) if withheld is None else withheld
        )
        self._aligned: dict[Network, Pretrained] = {}

    @cached_property
    def possible(self) -> bool:
        pairs = self.pairs(labelling=True)
        return len(pairs.training) >= LEAST_PAIRS and len(pairs.validation) >= LEAST_PAIRS // 10

    def aligned(self, network: Network) -> "Pretrained":
        if not self.possible:
            raise TooFewLabelsError(
                f"DCCA needs {LEAST_PAIRS} training encounters that have both notes and codes, "
                f"and {LEAST_PAIRS // 10} for validation. Use --model default, which does without."
            )
        if network not in self._aligned:
            pairs = self.pairs(network.labelling)
            self._aligned[network] = self._encoders.aligned(network, pairs, self.settings.dcca)
        return self._aligned[network]

    def branch(self, source: View, network: Network, dcca: bool) -> "Branch":
        """A branch of its own for a view to fine-tune."""
        if dcca:
            return copy.deepcopy(self.aligned(network).branches[source])
        return self._encoders.unaligned(source, network)

    def pairs(self, labelling: bool) -> Split:
        training, validation = self.split.training, self.split.validation
        usable = training.has("both")
        if labelling:
            usable &= training.count_codes(self.withheld) == 0
        return Split(training.where(usable), validation.where(validation.has("both")))

    @cached_property
    def _encoders(self) -> "Encoders":
        # On use: a model without a network should not wait for torch.
        from cohortml.outcomes.nn.alignment import Encoders

        return Encoders(self.split.training, self.settings, self.withheld)
