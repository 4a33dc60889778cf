"""One direction of an LSTM as compiled loops, over sequences sorted longest first.

Work goes a tile of sequences at a time, and the backward pass repeats each tile's forward pass:
activations then stay in the cache, and memory does not grow with the batch.
"""

from typing import Any, NamedTuple

import numba
import numpy as np

TILE = 48
_compiled = numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
f32 = np.float32
Workspace = tuple[np.ndarray, np.ndarray, np.ndarray]


class Side(NamedTuple):
    """Sequence k reads the table rows `rows[firsts[k] + stride * step]`."""

    # Each possible input, already multiplied by the input weights; gates in torch's order.
    table: np.ndarray
    recurrent: np.ndarray
    rows: np.ndarray
    firsts: np.ndarray
    lengths: np.ndarray
    stride: int


@_compiled
def _tanh(x: Any) -> Any:
    """A minimax fit, exact to single precision. Unlike libm's, it runs in vector registers."""
    x = min(max(x, f32(-9)), f32(9))
    s = x * x
    above = f32(3.49475456e-3) + s * (f32(2.05960171e-5) + s * f32(1.33379571e-8))
    below = f32(2.58737778e-2) + s * (f32(3.28429816e-4) + s * f32(7.76941879e-7))
    above = f32(1) + s * (f32(0.133803144) + s * above)
    below = f32(1) + s * (f32(0.467136319) + s * below)
    return x * above / below


@_compiled
def _sigmoid(x: Any) -> Any:
    return f32(0.5) + f32(0.5) * _tanh(f32(0.5) * x)


@_compiled
def _workspace(steps: int, size: int) -> Workspace:
    """Gates, cells and hidden states, by step and sequence. Step 0 holds the initial zeros."""
    states = np.zeros((2, steps + 1, TILE, size), f32)
    return np.empty((steps, TILE, 4 * size), f32), states[0], states[1]


@_compiled
def _run_tile(side: Side, tile: slice, workspace: Workspace) -> None:
    table, recurrent, rows, firsts, lengths, stride = side
    firsts, lengths = firsts[tile], lengths[tile]
    gates, cells, hidden = workspace
    size = np.uint64(len(recurrent))  # unsigned, so that no index is checked for wrapping round
    for step in range(lengths[0]):
        running = np.count_nonzero(lengths > step)
        np.dot(hidden[step, :running], recurrent, gates[step, :running])
        for k in range(running):
            gate, given = gates[step, k], table[rows[firsts[k] + stride * step]]
            for j in range(size + size):
                gate[j] = _sigmoid(gate[j] + given[j])
            for j in range(size + size, size + size + size):
                gate[j] = _tanh(gate[j] + given[j])
            for j in range(size + size + size, size + size + size + size):
                gate[j] = _sigmoid(gate[j] + given[j])
            for j in range(size):
                cell = gate[size + j] * cells[step, k, j] + gate[j] * gate[size + size + j]
                cells[step + 1, k, j] = cell
            for j in range(size):
                hidden[step + 1, k, j] = gate[size + size + size + j] * _tanh(cells[step + 1, k, j])


@_compiled
def forward(side: Side) -> np.ndarray:
    recurrent, lengths = side.recurrent, side.lengths
    final = np.empty((len(lengths), len(recurrent)), f32)
    workspace = _workspace(lengths[0], len(recurrent))
    for start in range(0, len(lengths), TILE):
        tile = slice(start, start + TILE)
        _run_tile(side, tile, workspace)
        for k, length in enumerate(lengths[tile]):
            final[start + k] = workspace[2][length, k]
    return final


@_compiled
def backward(side: Side, d_final: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    table, recurrent, rows, firsts, lengths, stride = side
    size = np.uint64(len(recurrent))
    d_table, d_recurrent = np.zeros_like(table), np.zeros_like(recurrent)
    d_step, transposed = np.empty_like(recurrent), recurrent.T.copy()
    d_gates = np.empty((TILE, table.shape[1]), f32)
    gates, cells, hidden = workspace = _workspace(lengths[0], len(recurrent))
    for start in range(0, len(lengths), TILE):
        tile = slice(start, start + TILE)
        _run_tile(side, tile, workspace)
        d_hidden = d_final[tile].copy()
        d_cells = np.zeros_like(d_hidden)
        for step in range(lengths[start] - 1, -1, -1):
            running = np.count_nonzero(lengths[tile] > step)
            for k in range(running):
                gate, d_gate = gates[step, k], d_gates[k]
                for j in range(size):
                    out, squashed = gate[size + size + size + j], _tanh(cells[step + 1, k, j])
                    d_out = d_hidden[k, j] * out
                    d_gate[size + size + size + j] = d_out * squashed * (f32(1) - out)
                    d_cells[k, j] += d_out * (f32(1) - squashed * squashed)
                for j in range(size):
                    admit, new = gate[j], gate[size + size + j]
                    d_new = d_cells[k, j] * admit
                    d_gate[j] = d_new * new * (f32(1) - admit)
                    d_gate[size + size + j] = d_new * (f32(1) - new * new)
                for j in range(size):
                    keep = gate[size + j]
                    d_cells[k, j] *= keep
                    d_gate[size + j] = d_cells[k, j] * cells[step, k, j] * (f32(1) - keep)
                d_given = d_table[rows[firsts[start + k] + stride * step]]
                for j in range(len(d_gate)):
                    d_given[j] += d_gate[j]
            d_recurrent += np.dot(hidden[step, :running].T, d_gates[:running], d_step)
            np.dot(d_gates[:running], transposed, d_hidden[:running])
    return d_table, d_recurrent
