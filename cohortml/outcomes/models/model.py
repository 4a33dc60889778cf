"""A trained outcome model: a risk from each view for which an encounter has the data."""

import pkgutil
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import ClassVar, NamedTuple, Protocol, Self

import numpy as np
from scipy import special

from cohortml.config.formats import current_format, migrations_from
from cohortml.outcomes.data.encounters import Encounters, View
from cohortml.outcomes.models.ensemble import Ensemble
from cohortml.registry.state import State
from cohortml.runtime.errors import SettingsError

# Each predictor's stored name, and its class. Imported on use: a linear model should not wait for
# torch, nor any but `bert` need its extra.
KINDS = {
    "linear": "cohortml.outcomes.models.linear:Linear",
    "boosted": "cohortml.outcomes.models.boosting:BoostedTrees",
    "network": "cohortml.outcomes.nn.network:ViewNetwork",
    "bert": "cohortml.outcomes.models.bert:Bert",
}


def _from_format_1(state: State) -> State:
    """It named members by their Python classes, read no background, and had one set of trees."""
    kinds = {"Linear": "linear", "Boosted": "boosted", "ViewNetwork": "network", "Bert": "bert"}

    def converted(view: View, kind: str, state: State) -> State:
        if "features" in state:
            state = state | {"features": state["features"] | {"background": False}}
        if kind == "Linear":
            state["by_age"] = False
        if "trees" in state:
            state["boosters"] = [state.pop("trees")]
        return {"view": view, "kind": kinds[kind], "state": state}

    return state | {"members": {name: converted(**one) for name, one in state["members"].items()}}


MIGRATIONS = (_from_format_1,)


def migrated(state: State) -> State:
    try:
        steps = migrations_from(state["format"], MIGRATIONS)
    except ValueError as error:
        raise SettingsError(
            f"The outcome model's {error}, or choose another with `cohortml models promote`."
        ) from None
    for migrate in steps:
        state = migrate(state)
    return state | {"format": current_format(MIGRATIONS)}


class Predictor(Protocol):
    kind: ClassVar[str]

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
    ensembles: Mapping[View, Ensemble]
    # The codes of the training encounters, and the keys of those whose labels were used.
    codes: list[str]
    labelled: np.ndarray

    def risks(self, encounters: Encounters) -> dict[View, np.ndarray]:
        """NaN for an encounter without the data that a view reads."""
        logits = {name: member.logits(encounters) for name, member in self.members.items()}
        combined = {
            view: ensemble.logits(logits, len(encounters))
            for view, ensemble in self.ensembles.items()
        }
        return {
            view: np.where(encounters.has(view), special.expit(values), np.nan)
            for view, values in combined.items()
        }

    def to_state(self) -> State:
        return {
            "format": current_format(MIGRATIONS),
            "members": {
                name: {"view": view, "kind": one.kind, "state": one.to_state()}
                for name, (view, one) in self.members.items()
            },
            "blends": {view: asdict(ensemble) for view, ensemble in self.ensembles.items()},
            "codes": self.codes,
            "labelled": self.labelled,
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        state = migrated(state)

        def restored(view: View, kind: str, state: State) -> Member:
            return Member(view, pkgutil.resolve_name(KINDS[kind]).from_state(state))

        return cls(
            {name: restored(**member) for name, member in state["members"].items()},
            {view: Ensemble(**ensemble) for view, ensemble in state["blends"].items()},
            state["codes"],
            state["labelled"],
        )
