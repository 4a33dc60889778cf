"""An encounter's notes as one vector: a Bi-LSTM over each block of words, then one over blocks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor, nn

from cohortml.outcomes.data.encounters import Encounters
from cohortml.outcomes.data.ragged import Ragged
from cohortml.outcomes.nn.lstm import BiLSTM
from cohortml.outcomes.settings import Network
from cohortml.registry.state import State

UNKNOWN = 0


@dataclass(frozen=True)
class Blocks:
    """Text is copied and templated, so a block is kept once however often it occurs."""

    # The words of each distinct block, and the blocks of each encounter.
    words: Ragged
    documents: Ragged

    @classmethod
    def cut(cls, documents: Ragged, size: int) -> Self:
        counts = -(-documents.lengths // size)
        lengths = np.full(counts.sum(), size)
        lengths[np.cumsum(counts) - 1] = (documents.lengths - 1) % size + 1
        blocks = Ragged.of_lengths(documents.values.astype(np.int32, copy=False), lengths)
        buffers = [None, pa.py_buffer(4 * blocks.offsets), pa.py_buffer(blocks.values)]
        coded = pa.Array.from_buffers(pa.large_binary(), len(blocks), buffers).dictionary_encode()
        numbers = coded.indices.to_numpy()
        _, firsts = np.unique(numbers, return_index=True)
        return cls(blocks.take(firsts), Ragged.of_lengths(numbers, counts))


class TextEncoder(nn.Module):
    def __init__(self, words: Sequence[str], vectors: np.ndarray, network: Network) -> None:
        """`vectors` has a row for each of `words`. All other words share one more."""
        super().__init__()
        hidden = network.hidden_size
        self.words, self.network, self.size = list(words), network, 2 * hidden
        self.numbers = {word: number for number, word in enumerate(words, UNKNOWN + 1)}
        self.embeddings = nn.Parameter(torch.tensor(np.insert(vectors, UNKNOWN, 0, axis=0)))
        self.within_blocks = BiLSTM(network.word_size, hidden)
        self.across_blocks = BiLSTM(2 * hidden, hidden)

    def prepare(self, encounters: Encounters) -> Blocks:
        text = encounters.text
        numbers = np.array([self.numbers.get(word, UNKNOWN) for word in text.words], np.int32)
        documents = Ragged.of_spans(text.ids, text.starts, text.lengths)
        return Blocks.cut(documents.renumbered(numbers), self.network.block_words)

    def forward(self, blocks: Blocks, rows: np.ndarray) -> Tensor:
        used_blocks, documents = blocks.documents.take(rows).compacted()
        used_words, words = blocks.words.take(used_blocks).compacted()
        used = torch.as_tensor(used_words, device=self.embeddings.device)
        summaries = self.within_blocks.final_states(self.embeddings.index_select(0, used), words)
        return self.across_blocks.final_states(summaries, documents)

    def blueprint(self) -> State:
        return {"words": self.words, "network": self.network.model_dump()}

    @classmethod
    def from_blueprint(cls, blueprint: State) -> Self:
        words, network = blueprint["words"], Network(**blueprint["network"])
        return cls(words, np.zeros((len(words), network.word_size), np.float32), network)
