"""How many encounters of each kind go into a training sample that is capped."""

from collections.abc import Mapping
from typing import TypeVar

Kind = TypeVar("Kind")


def chances(counts: Mapping[Kind, int], most: float) -> dict[Kind, float]:
    """Equal shares of `most`; what a rare kind cannot use goes to the others."""
    found = {}
    for place, kind in enumerate(sorted(counts, key=counts.__getitem__)):
        taken = min(counts[kind], most / (len(counts) - place))
        found[kind], most = taken / counts[kind], most - taken
    return found
