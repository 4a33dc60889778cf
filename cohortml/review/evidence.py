"""Whether a chart has gained evidence that its reviewer did not see.

The main rule reads the notes alone. If it dropped only the reviews that new notes contradict, it
would take out of the sample the charts on which the model is wrong, and bias the corrected count.
So the answer matters only where a new report would overrule it by the definition's precedence.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import takewhile
from typing import Any

import pyarrow as pa

from cohortml.phenotypes.definition import Phenotype
from cohortml.phenotypes.scanning import finder_of
from cohortml.text.mentions.status import Status

Note = Mapping[str, Any]
# A concept weaker than this is a hint, such as a billing code's title in a problem list.
LEAST_STRENGTH = 0.5
# A specialist's note speaks on a class if its concepts for and against add up to this much.
LEAST_LEANING = 0.4
_STATED = (Status.AFFIRMED, Status.REPAIRED)


def is_specialists(phenotype: Phenotype, note: Note) -> bool:
    listed = phenotype.specialists
    return note["specialty"] in listed.specialties or note["note_type"] in listed.note_types


class EvidenceReader:
    def __init__(self, phenotype: Phenotype) -> None:
        self._phenotype, self._concepts = phenotype, list(phenotype.concepts.values())
        self._finder = finder_of(tuple(self._concepts))
        listed = phenotype.specialists
        self._everyone_counts = not (listed.specialties or listed.note_types)

    def findings(self, notes: Sequence[Note]) -> set[str]:
        """What these notes, in time order, say of each class.

        That it was ever stated, that it was repaired, and whether the specialists' last word on
        it was for or against. A note that repeats the chart adds none of these.
        """
        mentions = self._finder.find(pa.array([note["text"] for note in notes], pa.string()))
        said: dict[int, set[tuple[int, int]]] = {}
        for at, concept, status in zip(
            mentions.note.tolist(), mentions.concept.tolist(), mentions.status.tolist(), strict=True
        ):
            said.setdefault(at, set()).add((concept, status))
        found: set[str] = set()
        last_word: dict[str, str] = {}
        for at, pairs in said.items():
            # A study or an operation is news even where clinic notes have said the same.
            is_report = notes[at]["note_type"] in self._phenotype.specialists.note_types
            for where in ("", " in a report")[: 1 + is_report]:
                found.update(statement + where for statement in self._statements(pairs))
                if self._everyone_counts or is_specialists(self._phenotype, notes[at]):
                    last_word |= {
                        name + where: side for name, side in self._leanings(pairs).items()
                    }
        return found | {f"{side} {label}" for label, side in last_word.items()}

    def overrules(self, notes: Sequence[Note], answer: str | None) -> bool:
        """Whether a report among the notes finds a class that takes precedence over `answer`."""
        if answer not in self._phenotype.classes:
            return False
        winners = list(takewhile(lambda label: label != answer, self._phenotype.precedence))
        reports = [n for n in notes if n["note_type"] in self._phenotype.specialists.note_types]
        said = self.findings(reports) if winners and reports else set()
        return any(
            f"repaired {label}" in said or {f"stated {label}", f"for {label}"} <= said
            for label in winners
        )

    def _statements(self, pairs: Iterable[tuple[int, int]]) -> Iterable[str]:
        for index, status in pairs:
            concept = self._concepts[index]
            if (label := concept.points_to) and concept.strength >= LEAST_STRENGTH:
                if status == Status.AFFIRMED:
                    yield f"stated {label}"
                if status == Status.REPAIRED:
                    # After a repair, follow-up notes both name the defect and deny it.
                    yield from (f"repaired {label}", f"for {label}", f"against {label}")

    def _leanings(self, pairs: Iterable[tuple[int, int]]) -> dict[str, str]:
        weights: Counter[str | None] = Counter()
        for index, status in pairs:
            concept, tenths = self._concepts[index], round(10 * self._concepts[index].strength)
            if status in _STATED:
                weights[concept.points_to] += tenths
                weights[concept.points_away_from] -= tenths
            elif status == Status.NEGATED and concept.denial_counts:
                weights[concept.points_to] -= tenths
        return {
            label: "for" if weight > 0 else "against"
            for label, weight in weights.items()
            if label and abs(weight) >= round(10 * LEAST_LEANING)
        }
