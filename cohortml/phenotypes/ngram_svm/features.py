"""Which n-grams an SVM sees, and what each is worth."""

from typing import Literal

import numpy as np
from scipy.special import xlogy

from cohortml.phenotypes.model import Floats

Ranking = Literal["information_gain", "gain_ratio", "pearson"]
Weighting = Literal["presence", "frequency"]

# Merits that agree to this many places are a tie, which the earlier column wins.
PLACES = 10


def rank(having: np.ndarray, sizes: np.ndarray, ranking: Ranking) -> np.ndarray:
    """Columns, best first. `having[c, j]` of class c's `sizes[c]` documents hold n-gram j."""
    merit = _pearson(having, sizes) if ranking == "pearson" else _gain(having, sizes, ranking)
    return np.argsort(-merit.round(PLACES), kind="stable")


def _gain(having: np.ndarray, sizes: np.ndarray, ranking: Ranking) -> Floats:
    total, holders = sizes.sum(), having.sum(axis=0)
    shares = np.arange(total + 1) / total
    entropy = -xlogy(shares, shares)  # of a cell, by its count
    split = entropy[holders] + entropy[total - holders]
    joint = (entropy[having] + entropy[sizes[:, None] - having]).sum(axis=0)
    gain: Floats = entropy[sizes].sum() + split - joint
    return _ratio(gain, split) if ranking == "gain_ratio" else gain


def _pearson(having: np.ndarray, sizes: np.ndarray) -> Floats:
    """The strongest correlation between holding the n-gram and being of one class."""
    total, holders, members = float(sizes.sum()), having.sum(axis=0), sizes[:, None]
    scale = np.sqrt(holders * (total - holders) * members * (total - members))
    strongest: Floats = _ratio(abs(total * having - holders * members), scale).max(axis=0)
    return strongest


def _ratio(above: Floats, below: Floats) -> Floats:
    return np.divide(above, below, out=np.zeros_like(above), where=below > 0)


def scales(highest: np.ndarray) -> Floats:
    """What brings n-grams with these highest training counts into 0-1.

    Powers of two, so that every inner product is exact in whatever order it is summed.
    """
    return 0.5 ** np.ceil(np.log2(np.maximum(highest, 1).astype(np.float64)))


def weigh(counts: np.ndarray, weighting: Weighting, scale: Floats) -> Floats:
    return (counts > 0).astype(np.float64) if weighting == "presence" else counts * scale
