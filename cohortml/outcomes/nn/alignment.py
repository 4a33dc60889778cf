"""The two encoders as they start, and DCCA between them."""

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

# Enough training pairs to fix the projections that a checkpoint is judged by.
CHECKPOINT_PAIRS = 8192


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


class Encoders:
    """Makes new encoders, which share the training set's word vectors and code graph."""

    def __init__(self, training: Encounters, settings: OutcomeTraining, withheld: set[str]) -> None:
        self.training, self.withheld, self.seed = training, withheld, settings.seed
        self._word_size = settings.network.word_size

    def aligned(self, network: Network, pairs: Split, schedule: Dcca) -> Pretrained:
        encoders = self.text(network), self.codes(network)
        with seeded(self.seed) as random:
            return align(*encoders, pairs, schedule, random)

    def unaligned(self, source: View, network: Network) -> Branch:
        encoder = (self.text if source == "text" else self.codes)(network)
        having = self.training.where(self.training.has(source))
        rows = np.random.default_rng(self.seed).permutation(len(having))
        outputs = infer(encoder, encoder.prepare(having), rows[:CHECKPOINT_PAIRS])
        return Branch(encoder, cca.Projection.standardising(outputs))

    @cached_property
    def _word_vectors(self) -> tuple[list[str], np.ndarray]:
        size = self._word_size
        return word_vectors(self.training.text, size, self.seed)

    def text(self, network: Network) -> TextEncoder:
        with seeded(self.seed):
            encoder = TextEncoder(*self._word_vectors, network)
        lengths = self.training.text.lengths
        # From torch's own start, an LSTM recalls a title but only the last few words of prose.
        if np.median(lengths[lengths > 0]) > network.block_words:
            encoder.within_blocks.start_with_long_memory()
            encoder.across_blocks.start_with_long_memory()
        return encoder.to(device())

    def codes(self, network: Network) -> CodeEncoder:
        codes = set(self.training.code_counts())
        seen = codes - self.withheld if network.labelling else ()
        with seeded(self.seed):
            return CodeEncoder(CodeGraph.of_codes(codes), network, seen).to(device())
