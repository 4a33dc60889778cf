"""The codes and phrases that raise a risk most. They are a patient's own, and stay internal."""

from collections.abc import Iterator
from itertools import islice, pairwise

import numpy as np
import pyarrow as pa
from scipy import sparse

from cohortml.outcomes.data.encounters import Encounters, View
from cohortml.outcomes.models.linear import Linear
from cohortml.outcomes.models.model import OutcomeModel

SHOWN = 3
# In log odds. Less moves a risk by under a twentieth.
LEAST_CONTRIBUTION = 0.05

Contributions = tuple[list[str], sparse.csr_array]


def risk_factors(model: OutcomeModel, encounters: Encounters) -> dict[View, list[str]]:
    """For each view that has linear members, by what each code or phrase adds to their logits."""
    linear = {
        name: list(member.predictor.contributions(encounters))
        for name, member in model.members.items()
        if isinstance(member.predictor, Linear)
    }
    found = {}
    for view, ensemble in model.ensembles.items():
        if parts := [
            (names, weight * added)
            for member, weight in ensemble.weights.items()
            for names, added in linear.get(member, ())
        ]:
            found[view] = list(_largest(*_summed(parts)))
    return found


def _summed(parts: list[Contributions]) -> Contributions:
    """Members name the same code or phrase in different columns."""
    named = pa.array([name for names, _ in parts for name in names], pa.string())
    encoded = named.dictionary_encode()
    places = (np.arange(len(named)), encoded.indices.to_numpy())
    merge = sparse.csr_array((np.ones(len(named)), places), (len(named), len(encoded.dictionary)))
    added = sparse.hstack([added for _, added in parts], format="csr") @ merge
    added.data[added.data < LEAST_CONTRIBUTION] = 0
    added.eliminate_zeros()
    return encoded.dictionary.to_pylist(), added


def _largest(names: list[str], added: sparse.csr_array) -> Iterator[str]:
    for start, stop in pairwise(added.indptr.tolist()):
        entries = zip(
            added.data[start:stop].tolist(), added.indices[start:stop].tolist(), strict=True
        )
        # Rounded, then by name, so that equals are in one order whatever else is in the batch.
        ranked = sorted((-round(amount, 5), names[column]) for amount, column in entries)
        yield "; ".join(islice(_without_overlap([name for _, name in ranked]), SHOWN))


def _without_overlap(names: list[str]) -> Iterator[str]:
    """After "septic shock", neither "shock" nor "in septic" says anything new."""
    said: set[str] = set()
    for name in names:
        if said.isdisjoint(words := name.split()):
            said.update(words)
            yield name
