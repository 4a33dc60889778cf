"""Design weights for any number of review rounds, finished or not.

Each round gives an unbiased estimate of its own: earlier rounds' charts count as themselves, and
its sample stands for the rest (Des Raj's estimator). That holds whatever was learnt from earlier
rounds when its strata were chosen. The estimates are then averaged by their precision, apart for
patients who were candidates in different rounds. Simple samples in a row come out as N / n.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

# Keeps a census, whose precision is infinite, a number.
TINY = 1e-9


@dataclass(frozen=True)
class Round:
    """One probability sample. The arrays have an entry for each of today's candidates."""

    # The inclusion probability; 0 outside the frame.
    chance: Floats
    # Left out of the frame because an earlier round had drawn them.
    earlier: Mask
    # The rows that were drawn, in a random order, which is the worksheet's.
    drawn: NDArray[np.intp]
    # Whether any answer has come back.
    started: bool = True


class Design(NamedTuple):
    weights: Floats
    # An estimated total's variance is the sum of these times the squared errors.
    variance_weights: Floats
    in_frame: Mask


def design_weights(rounds: Sequence[Round], answered: Mask) -> Design:
    size = len(answered)
    # Charts that wait, unread, on an earlier worksheet, and each patient's chance of not doing so.
    waiting, free = np.zeros(size, bool), np.ones(size)
    used = np.zeros(0, bool)
    usable: list[tuple[Floats, Mask, Mask, NDArray[np.intp]]] = []
    for round_ in rounds:
        length = usable_length(answered[round_.drawn], used) if round_.started else 0
        share = length / max(len(round_.drawn), 1)
        chance = round_.chance * share * free
        if length:
            known = round_.earlier & ~waiting
            covered = (chance > 0) | known | (round_.earlier & (free > 0))
            usable.append((chance, known, covered, round_.drawn[:length]))
            used = np.append(used, answered[round_.drawn[:length]])
        if length < len(round_.drawn):
            waiting[round_.drawn[length:]] = True
            free *= (1 - round_.chance) / (1 - round_.chance * share)

    wave = np.zeros(size, np.intp)
    for _, _, covered, _ in usable:
        wave = np.unique(2 * wave + covered, return_inverse=True)[1]
    weights, variance_weights, total = np.zeros((3, size))
    for chance, known, covered, sample in usable:
        frame, expected = np.bincount(wave, covered & ~known), np.bincount(wave, chance)
        unseen = np.maximum(frame - expected, TINY)
        precision = covered * ((expected + TINY) / ((frame + TINY) * unseen))[wave]
        total += precision
        weights += precision * known
        weights[sample] += precision[sample] / chance[sample]
        variance_weights[sample] += (precision[sample] / chance[sample]) ** 2 * (1 - chance[sample])
    in_frame = total > 0
    total[~in_frame] = 1
    return Design(weights / total, variance_weights / total**2, in_frame)


def usable_length(answered: Mask, before: Mask) -> int:
    """How much of a worksheet to use, given which charts in use `before` it were answered.

    The rows that happen to be filled in may be the easy ones, but any first part of a random order
    is a random sample. Blanks inside it widen the bounds. It ends at the last answer, unless
    ending sooner is much better: hunting for the part with the fewest blanks would favour the parts
    with the fewest hard charts.
    """
    charts = len(before) + np.arange(len(answered) + 1)
    blanks = (~before).sum() + np.append(0, np.cumsum(~answered))
    with np.errstate(divide="ignore", invalid="ignore"):
        width = np.where(charts > blanks, 2 / np.sqrt(charts) + blanks / charts, np.inf)
    last = int(np.flatnonzero(np.append(True, answered))[-1])
    return int(width.argmin()) if width.min() < 0.75 * width[last] else last
