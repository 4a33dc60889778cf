"""The final states of a bidirectional LSTM over ragged sequences, with no padding computed.

A sequence lists rows of a table: words of a vocabulary, or distinct blocks of text. On the CPU
each row meets the input weights once, however often it occurs.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pack_padded_sequence

from cohortml.outcomes.data.ragged import Ragged
from cohortml.outcomes.nn import recurrence

STEPS_PER_THREAD = 10_000  # fewer are done before a thread has started


class _Recur(torch.autograd.Function):
    """Tables and recurrent weights come stacked: forwards, then backwards."""

    @staticmethod
    def forward(ctx: Any, tables: Tensor, recurrent: Tensor, sequences: Ragged) -> Tensor:
        ctx.order = order = np.argsort(-sequences.lengths, kind="stable")
        ends = [(sequences.offsets[order], 1), (sequences.offsets[order + 1] - 1, -1)]
        ctx.sides = [
            recurrence.Side(
                table, weights, sequences.values, firsts, sequences.lengths[order], stride
            )
            for table, weights, (firsts, stride) in zip(
                tables.detach().numpy(), recurrent.detach().numpy(), ends, strict=True
            )
        ]
        ctx.threaded = torch.get_num_threads() > 1 and len(sequences.values) > STEPS_PER_THREAD
        final = np.hstack(_each(recurrence.forward, ctx.threaded, ctx.sides))
        return torch.from_numpy(final[np.argsort(order)])

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        halves = [half.copy() for half in np.hsplit(gradient.numpy()[ctx.order], 2)]
        found = _each(recurrence.backward, ctx.threaded, ctx.sides, halves)
        tables, recurrent = zip(*found, strict=True)
        return torch.from_numpy(np.stack(tables)), torch.from_numpy(np.stack(recurrent)), None


def _each(loop: Callable[..., Any], threaded: bool, *arguments: list[Any]) -> list[Any]:
    if not threaded:
        return list(map(loop, *arguments))
    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(loop, *arguments))


class BiLSTM(nn.LSTM):
    def __init__(self, inputs: int, hidden: int) -> None:
        super().__init__(inputs, hidden, batch_first=True, bidirectional=True)

    @torch.no_grad()
    def start_with_long_memory(self) -> None:
        """Admit little and forget less, so that the last state begins as a mean of all inputs."""
        sides: Any = self.all_weights
        for _, _, bias, _ in sides:
            admit, keep, _, _ = bias.chunk(4)
            admit -= 2
            keep += 4

    def final_states(self, table: Tensor, sequences: Ragged) -> Tensor:
        """Both directions' last states, side by side. No sequence may be empty."""
        return (self.packed if table.is_cuda else self.compiled)(table, sequences)

    def compiled(self, table: Tensor, sequences: Ragged) -> Tensor:
        sides: Any = self.all_weights
        tables = [F.linear(table, w_ih, b_ih + b_hh) for w_ih, _, b_ih, b_hh in sides]
        recurrent = [w_hh.T for _, w_hh, _, _ in sides]
        return _Recur.apply(torch.stack(tables), torch.stack(recurrent).contiguous(), sequences)

    def packed(self, table: Tensor, sequences: Ragged) -> Tensor:
        """The form that cuDNN runs."""
        lengths = sequences.lengths
        padded = np.zeros((len(lengths), lengths.max()), np.int64)
        padded[np.arange(lengths.max()) < lengths[:, None]] = sequences.values
        rows = pack_padded_sequence(
            torch.as_tensor(padded, device=table.device),
            torch.from_numpy(lengths),
            batch_first=True,
            enforce_sorted=False,
        )
        _, (final, _) = self(rows._replace(data=table[rows.data]))
        return torch.cat(final.unbind(), dim=1)
