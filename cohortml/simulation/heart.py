"""The true heart of a patient who will be given the code for an atrial septal defect."""

from dataclasses import dataclass
from random import Random

from cohortml.simulation.world import pick, table


@dataclass(frozen=True)
class Heart:
    septum: str  # secundum, pfo, intact, primum, sinus_venosus or iatrogenic
    lesion: str  # another congenital defect, or ""
    presentation: str  # what brought the patient in; a key of rates/heart.toml
    closure: str  # of the atrial septum: device, surgery, spontaneous or none
    lesion_repaired: bool

    @property
    def label(self) -> str:
        if self.septum == "secundum":
            return "asd"
        congenital = self.lesion or self.septum in ("primum", "sinus_venosus")
        return "other_chd" if congenital else "no_chd"

    @property
    def operated(self) -> bool:
        return self.closure == "surgery" or self.lesion_repaired

    @property
    def child(self) -> bool:
        return bool(table("heart")["presentations"][self.presentation]["years"][1] < 18)


def draw_heart(rng: Random, operated: bool = False) -> Heart:
    """A heart from the coded population, or from those operated on in childhood."""
    while True:
        heart = _any_heart(rng)
        if not operated or (heart.operated and heart.child):
            return heart


def _any_heart(rng: Random) -> Heart:
    rates = table("heart")
    (case,) = rng.choices(rates["cases"], [case["percent"] for case in rates["cases"]])
    lesion = pick(rng, case["lesions"]) if "lesions" in case else ""
    repaired = bool(lesion) and rng.random() < rates["repaired"][lesion]
    presentation = pick(rng, case["presentations"])
    if lesion in rates["critical"]:
        presentation = "newborn"
    closure = pick(rng, case["closures"]) if "closures" in case else "none"
    in_infancy = rates["presentations"][presentation]["years"][1] <= 1
    if repaired and case["septum"] == "secundum":
        closure = "surgery"
    elif closure == "spontaneous" and not in_infancy:
        closure = "none"
    elif closure == "device" and in_infancy:
        closure = "spontaneous" if case["septum"] == "secundum" else "none"
    return Heart(case["septum"], lesion, presentation, closure, repaired)
