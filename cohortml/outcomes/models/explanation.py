"""The codes and phrases that raise a risk most. They are a patient's own, and stay internal."""

from collections.abc import Iterator

import numpy as np

from cohortml.outcomes.data.encounters import Encounters, View
from cohortml.outcomes.models.linear import Contributions, Linear
from cohortml.outcomes.models.model import OutcomeModel
from cohortml.outcomes.models.phrases import strongest_phrases

SHOWN = 3
# In log odds. Less moves a risk by under a twentieth.
LEAST_CONTRIBUTION = 0.05


def risk_factors(model: OutcomeModel, encounters: Encounters) -> dict[View, list[str]]:
    """For each view that has linear members, by what each code or phrase adds to their logits."""
    linear = {
        name: member.predictor.contributions(encounters)
        for name, member in model.members.items()
        if isinstance(member.predictor, Linear)
    }
    found = {}
    for view, ensemble in model.ensembles.items():
        if weights := {name: w for name, w in ensemble.weights.items() if name in linear}:
            parts = zip(*(linear[name] for name in weights), strict=True)
            added = Contributions(*(np.dot(list(weights.values()), part) for part in parts))
            found[view] = _largest(encounters, added)
    return found


def _largest(encounters: Encounters, added: Contributions) -> list[str]:
    factors: list[list[tuple[float, str]]] = [[] for _ in range(len(encounters))]
    phrases = strongest_phrases(encounters, added.words, added.pairs, SHOWN, LEAST_CONTRIBUTION)
    for row, amount, name in (*phrases, *_codes(encounters, added.codes)):
        # Rounded, then by name, so that equals are in one order whatever else is in the batch.
        factors[row].append((-round(amount, 5), name))
    return ["; ".join(name for _, name in sorted(own)[:SHOWN]) for own in factors]


def _codes(encounters: Encounters, added: np.ndarray) -> Iterator[tuple[int, float, str]]:
    codes, kept = encounters.codes, added >= LEAST_CONTRIBUTION
    names = (encounters.code_names[code] for code in codes.values[kept])
    return zip(codes.rows[kept].tolist(), added[kept].tolist(), names, strict=True)
