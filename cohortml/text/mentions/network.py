"""One network's pass over a sentence, compiled, since PyTorch takes seconds to import."""

from typing import NamedTuple

import numpy as np
from numpy import float32 as f32

from cohortml.text.compiled import inlined
from cohortml.text.mentions.inputs import UNKNOWN, Singles
from cohortml.text.mentions.table import Ints

STATE, HIDDEN = 32, 64


class Weights(NamedTuple):
    """The first axis of each is the network."""

    # By side, then by a word's row or a cue's entry: what it adds to the three gates.
    of_word: Singles
    of_cue: Singles
    # By side: from the state, and from a 1 after it, to the gates.
    recurrent: Singles
    # To the hidden layer: from both states, from the rules' Context, and from the NoteSection.
    of_states: Singles
    of_context: Singles
    of_section: Singles
    # To the classes, from the hidden layer and a 1 after it.
    output: Singles


@inlined
def add_probabilities(
    weights: Weights,
    net: int,
    rows: Ints,
    entries: Ints,
    span: tuple[int, int, int, int],
    context: int,
    section: int,
    totals: Singles,
) -> None:
    """`rows` and `entries` are by word. `span` has the bounds of the words left and right."""
    of_word, of_cue, recurrent, of_states, of_context, of_section, output = weights
    # Arrays of their own, so that the compiler knows that none overlaps another.
    state, hidden = np.empty(STATE, f32), np.empty(HIDDEN, f32)
    gates, given = np.empty(3 * STATE, f32), np.empty(3 * STATE, f32)
    start, first, last, stop = span
    for unit in range(HIDDEN):
        hidden[unit] = of_context[net, context, unit] + of_section[net, section, unit]
    for side in range(2):
        state[:] = 0
        step, edge, near = (1, start - 1, first) if side == 0 else (-1, stop, last - 1)
        for at in range(edge, near, step):
            row, entry = (UNKNOWN, 0) if at == edge else (rows[at], entries[at])
            # The gates are in PyTorch's order: reset, update, new.
            for gate in range(3 * STATE):
                given[gate] = of_word[net, side, row, gate] + of_cue[net, side, entry, gate]
                gates[gate] = recurrent[net, side, STATE, gate]
            for unit in range(0, STATE, 4):
                # Four at a time, which spares three in four of the loads and stores of a gate.
                a, b, c, d = state[unit], state[unit + 1], state[unit + 2], state[unit + 3]
                for gate in range(3 * STATE):
                    gates[gate] += (
                        a * recurrent[net, side, unit, gate]
                        + b * recurrent[net, side, unit + 1, gate]
                        + c * recurrent[net, side, unit + 2, gate]
                        + d * recurrent[net, side, unit + 3, gate]
                    )
            for gate in range(2 * STATE):
                gates[gate] = f32(0.5) + f32(0.5) * _tanh(f32(0.5) * (given[gate] + gates[gate]))
            for unit in range(STATE):
                new = _tanh(given[2 * STATE + unit] + gates[unit] * gates[2 * STATE + unit])
                state[unit] = new + gates[STATE + unit] * (state[unit] - new)
        for source in range(STATE):
            value = state[source]
            for unit in range(HIDDEN):
                hidden[unit] += value * of_states[net, side * STATE + source, unit]
    total = f32(0)
    for label in range(len(totals)):
        score = output[net, HIDDEN, label]
        for unit in range(HIDDEN):
            score += max(hidden[unit], f32(0)) * output[net, unit, label]
        gates[label] = np.exp(score)
        total += gates[label]
    for label in range(len(totals)):
        totals[label] += gates[label] / total


@inlined
def _tanh(x: f32) -> f32:
    """Lambert's continued fraction, good to 1e-4. Unlike the library's, it is vectorised."""
    x = min(max(x, f32(-4.97)), f32(4.97))
    y = x * x
    above = x * (f32(135135) + y * (f32(17325) + y * (f32(378) + y)))
    return f32(above / (f32(135135) + y * (f32(62370) + y * (f32(3150) + y * f32(28)))))
