"""The stage that needs no labels: word vectors, the code graph, and DCCA between the encoders."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from torch import Tensor, nn

from cohortml.outcomes.data.encounters import Encounters, Split, View
from cohortml.outcomes.data.graph import CodeGraph
from cohortml.outcomes.nn import cca
from cohortml.outcomes.nn.branch import Branch
from cohortml.outcomes.nn.code_encoder import CodeEncoder
from cohortml.outcomes.nn.text_encoder import TextEncoder
from cohortml.outcomes.nn.training import batches, infer, training_loop
from cohortml.outcomes.nn.word_vectors import word_vectors
from cohortml.outcomes.settings import Dcca, Network, OutcomeTraining
from cohortml.runtime.devices import device, seeded
from cohortml.runtime.errors import TooFewLabelsError

LEAST_PAIRS = 100
# Enough training pairs to fix the projections that a checkpoint is judged by.
CHECKPOINT_PAIRS = 8192
# The labelling scheme withholds rare codes, as new ones are, from this share of the encounters.
WITHHELD_SHARE = 0.1


@dataclass(frozen=True)
class Pretrained:
    """The two branches after DCCA."""

    branches: dict[View, Branch]

    def correlation(self, encounters: Encounters) -> float | None:
        """Summed over the dimensions. It means something only for encounters held out."""
        pairs = encounters.where(encounters.has("both"))
        if len(pairs) < 2:
            return None
        return cca.paired_correlation(*(branch.embed(pairs) for branch in self.branches.values()))


def align(
    text: TextEncoder, codes: CodeEncoder, pairs: Split, schedule: Dcca, random: np.random.Generator
) -> Pretrained:
    """Trains the encoders to correlate, and projects the checkpoint that does so best."""
    encoders = text, codes
    training = [encoder.prepare(pairs.training) for encoder in encoders]
    validation = [encoder.prepare(pairs.validation) for encoder in encoders]
    rows = random.permutation(len(pairs.training))

    def outputs(prepared: list[Any], rows: np.ndarray) -> list[Tensor]:
        return [infer(*side, rows) for side in zip(encoders, prepared, strict=True)]

    def projections(rows: np.ndarray) -> tuple[cca.Projection, cca.Projection]:
        left, right = outputs(training, rows)
        return cca.canonical_projections(left, right, schedule.dimensions, schedule.ridge)

    def epoch_losses() -> Iterator[Tensor]:
        for batch in batches(random.permutation(rows), schedule.batch_size):
            left, right = text(training[0], batch), codes(training[1], batch)
            yield -cca.total_correlation(left, right, schedule.dimensions, schedule.ridge)

    def validation_loss() -> float:
        project_left, project_right = projections(rows[:CHECKPOINT_PAIRS])
        left, right = outputs(validation, np.arange(len(pairs.validation)))
        return -cca.paired_correlation(project_left(left), project_right(right))

    training_loop(nn.ModuleList(encoders), epoch_losses, validation_loss, schedule, "DCCA")
    for_text, for_codes = projections(rows)
    return Pretrained({"text": Branch(text, for_text), "codes": Branch(codes, for_codes)})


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

    def aligned(self, network: Network) -> Pretrained:
        if not self.possible:
            raise TooFewLabelsError(
                f"DCCA needs {LEAST_PAIRS} training encounters that have both notes and codes, "
                f"and {LEAST_PAIRS // 10} for validation. Use --model default, which does without."
            )
        if network not in self._aligned:
            encoders = self._text_encoder(network), self._code_encoder(network)
            pairs = self.pairs(network.labelling)
            with seeded(self.settings.seed) as random:
                self._aligned[network] = align(*encoders, pairs, self.settings.dcca, random)
        return self._aligned[network]

    def branch(self, source: View, network: Network, dcca: bool) -> Branch:
        """A branch of its own for a view to fine-tune."""
        if dcca:
            return copy.deepcopy(self.aligned(network).branches[source])
        encoder = (self._text_encoder if source == "text" else self._code_encoder)(network)
        having = self.split.training.where(self.split.training.has(source))
        rows = np.random.default_rng(self.settings.seed).permutation(len(having))
        outputs = infer(encoder, encoder.prepare(having), rows[:CHECKPOINT_PAIRS])
        return Branch(encoder, cca.Projection.standardising(outputs))

    def pairs(self, labelling: bool) -> Split:
        training, validation = self.split.training, self.split.validation
        usable = training.has("both")
        if labelling:
            usable &= training.count_codes(self.withheld) == 0
        return Split(training.where(usable), validation.where(validation.has("both")))

    @cached_property
    def _word_vectors(self) -> tuple[list[str], np.ndarray]:
        size = self.settings.network.word_size
        return word_vectors(self.split.training.text, size, self.settings.seed)

    def _text_encoder(self, network: Network) -> TextEncoder:
        with seeded(self.settings.seed):
            encoder = TextEncoder(*self._word_vectors, network)
        lengths = self.split.training.text.lengths
        # From torch's own start, an LSTM recalls a title but only the last few words of prose.
        if np.median(lengths[lengths > 0]) > network.block_words:
            encoder.within_blocks.start_with_long_memory()
            encoder.across_blocks.start_with_long_memory()
        return encoder.to(device())

    def _code_encoder(self, network: Network) -> CodeEncoder:
        codes = set(self.split.training.code_counts())
        seen = codes - self.withheld if network.labelling else ()
        with seeded(self.settings.seed):
            return CodeEncoder(CodeGraph.of_codes(codes), network, seen).to(device())
