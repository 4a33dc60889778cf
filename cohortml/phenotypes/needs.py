"""What definitions need of a source, so that the rest of its largest tables can be left out."""

from collections.abc import Sequence

from cohortml.phenotypes.definition import Phenotype
from cohortml.records.event_filter import EventFilter


def note_codes(phenotypes: Sequence[Phenotype]) -> list[str] | None:
    """Starts of the codes that can make a candidate; None if a note can, so that all are needed."""
    if any("notes" in phenotype.ways_found for phenotype in phenotypes):
        return None
    return [
        code.removesuffix("*")
        for phenotype in phenotypes
        for name in phenotype.candidate_sets
        for part in phenotype.code_sets[name]
        for code in part.included
    ]


def event_filter(phenotypes: Sequence[Phenotype]) -> EventFilter:
    parts = [part for p in phenotypes for name in p.lab_and_drug_sets for part in p.code_sets[name]]
    return EventFilter(
        codes=frozenset(code for part in parts if part.codes for code in part.included),
        names=frozenset(name for part in parts for name in part.names),
    )
