"""The compiled LSTM alone, against `nn.LSTM` on the same batches of distinct, unpadded blocks.

CPU time on one thread, forward and backward. torch is given whichever of its two forms is faster.
"""

import time
from collections.abc import Callable, Iterator
from unittest.mock import patch

import numpy as np
import torch
from torch import Tensor

from benchmarks.dcca import long_notes
from benchmarks.harness import Comparison, Timing
from benchmarks.studies.outcomes import pairs
from cohortml.outcomes.data.encounters import Encounters
from cohortml.outcomes.data.ragged import Ragged
from cohortml.outcomes.nn.lstm import BiLSTM
from cohortml.outcomes.nn.text_encoder import TextEncoder
from cohortml.outcomes.nn.training import batches
from cohortml.outcomes.settings import Network

# Sequences in one call of the fused kernel. With many more, its activations leave the cache.
CHUNK = 256


def fused(lstm: BiLSTM, table: Tensor, sequences: Ragged) -> Tensor:
    """Sequences of one length together, so that torch runs oneDNN's kernel and pads nothing."""
    lengths, order = sequences.lengths, np.argsort(sequences.lengths, kind="stable")
    sizes, counts = np.unique(lengths, return_counts=True)
    inputs = table.index_select(0, torch.as_tensor(sequences.take(order).values))
    finals = [
        torch.cat(lstm(chunk)[1][0].unbind(), dim=1)
        for size, group in zip(sizes, inputs.split((sizes * counts).tolist()), strict=True)
        for chunk in group.view(-1, size, table.shape[1]).split(CHUNK)
    ]
    return torch.cat(finals)[np.argsort(order)]


def _compare(work: str, encounters: Encounters, size: int, *forms: Callable) -> Comparison:
    words, random = encounters.text.words, np.random.default_rng(0)
    vectors = random.normal(0, 0.3, (len(words), Network().word_size)).astype(np.float32)
    encoder = TextEncoder(words, vectors, Network())
    blocks = encoder.prepare(encounters)
    steps = batches(random.permutation(len(encounters)), size)[:10]

    def timing(form: Callable) -> Timing:
        with patch.object(BiLSTM, "final_states", form):
            encoder(blocks, steps[0][:20]).sum().backward()
            started = time.process_time()
            for rows in steps:
                (output := encoder(blocks, rows)).square().mean().backward()
        return Timing(time.process_time() - started, result=output.detach())

    ours = timing(BiLSTM.compiled)
    plain = min(map(timing, forms), key=lambda found: found.seconds)
    torch.testing.assert_close(ours.result, plain.result, rtol=1e-3, atol=1e-4)
    return Comparison(work, ours, plain, target=3)


def measure() -> Iterator[Comparison]:
    threads, nhds = torch.get_num_threads(), pairs("nhds-2010").labelled("text")
    torch.set_num_threads(1)
    yield _compare("LSTM, ten batches of NHDS's code titles", nhds, 1024, fused, BiLSTM.packed)
    # On long notes, packed sequences are much the slower of torch's forms.
    yield _compare("LSTM, a batch of 400 notes of 250 to 2,500 words", long_notes(400), 400, fused)
    torch.set_num_threads(threads)
