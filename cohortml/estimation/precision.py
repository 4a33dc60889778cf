"""The allowance for patients whom the review cannot speak for, and what a further draw buys."""

import math

import numpy as np

from cohortml.estimation.intervals import Floats

# How far, either way, the case share of such patients may lie from that of decided charts with
# the same scores. These are assumptions: no sample can measure them.
UNDECIDED_ALLOWANCE, NEWCOMER_ALLOWANCE = 0.15, 0.10
# What to expect of a first draw.
USUAL_UNDECIDED = 0.1
# A top-up is due once this share of the candidates could not have been drawn.
TOP_UP_SHARE = 0.1
SMALLEST_TOP_UP = 10


def allowance(undecided: float | Floats, outside_frame: float | Floats) -> Floats:
    """A 95% margin in patients. `undecided` counts all whom the undecided charts stand for."""
    return np.asarray(np.hypot(UNDECIDED_ALLOWANCE * undecided, NEWCOMER_ALLOWANCE * outside_frame))


def predicted_margins(
    sampling_margins: Floats, candidates: int, undecided_share: float | None, outside_frame: int = 0
) -> Floats:
    """How far the interval to quote will reach, from the margins with every chart decided.

    `undecided_share` is that of the charts read so far, and None before any were.
    `outside_frame` counts those whom no sample could have drawn, the planned one included.
    """
    share = min(USUAL_UNDECIDED if undecided_share is None else undecided_share, 0.9)
    undecided = share * (candidates - outside_frame)
    return np.hypot(sampling_margins / math.sqrt(1 - share), allowance(undecided, outside_frame))


def top_up_size(candidates: int, outside_frame: int, sampled: int) -> int:
    """The charts that sample newcomers as densely as the others; 0 while none are due."""
    if not sampled or outside_frame <= TOP_UP_SHARE * candidates:
        return 0
    charts = math.ceil(sampled * outside_frame / max(candidates - outside_frame, 1))
    return min(math.ceil(charts / SMALLEST_TOP_UP) * SMALLEST_TOP_UP, outside_frame)
