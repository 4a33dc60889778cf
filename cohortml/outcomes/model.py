"""A trained outcome model: a risk from each view for which an encounter has the data."""

import pkgutil
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import NamedTuple, Protocol, Self

import numpy as np
from scipy import special

from cohortml.outcomes.blend import Blend
from cohortml.outcomes.encounters import Encounters, View
from cohortml.registry.state import State

FORMAT = 1
# Imported on use: a linear model should not wait for torch, nor any but `bert` need its extra.
KINDS = {
    "Linear": "cohortml.outcomes.linear",
    "Boosted": "cohortml.outcomes.boosting",
    "ViewNetwork": "cohortml.outcomes.network",
    "Bert": "cohortml.outcomes.bert",
}


class Predictor(Protocol):
    def logits(self, encounters: Encounters) -> np.ndarray: ...

    def to_state(self) -> State: ...


class Member(NamedTuple):
    view: View
    predictor: Predictor

    def logits(self, encounters: Encounters) -> np.ndarray:
        """NaN for an encounter without the data that this member reads."""
        having, logits = encounters.has(self.view), np.full(len(encounters), np.nan)
        if having.any():
            logits[having] = self.predictor.logits(encounters.where(having))
        return logits


@dataclass(frozen=True, repr=False)
class OutcomeModel:
    members: Mapping[str, Member]
    blends: Mapping[View, Blend]
    # The codes of the training encounters, and the keys of those whose labels were used.
    codes: list[str]
    labelled: np.ndarray

    def risks(self, encounters: Encounters) -> dict[View, np.ndarray]:
        """NaN for an encounter without the data that a view reads."""
        logits = {name: member.logits(encounters) for name, member in self.members.items()}
        blended = {
            view: blend.logits(logits, len(encounters)) for view, blend in self.blends.items()
        }
        return {
            view: np.where(encounters.has(view), special.expit(values), np.nan)
            for view, values in blended.items()
        }

    def to_state(self) -> State:
        return {
            "format": FORMAT,
            "members": {
                name: {"view": view, "kind": type(one).__name__, "state": one.to_state()}
                for name, (view, one) in self.members.items()
            },
            "blends": {view: asdict(blend) for view, blend in self.blends.items()},
            "codes": self.codes,
            "labelled": self.labelled,
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        def restored(view: View, kind: str, state: State) -> Member:
            return Member(view, pkgutil.resolve_name(f"{KINDS[kind]}:{kind}").from_state(state))

        return cls(
            {name: restored(**member) for name, member in state["members"].items()},
            {view: Blend(**blend) for view, blend in state["blends"].items()},
            state["codes"],
            state["labelled"],
        )
