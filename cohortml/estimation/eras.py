"""The changes in coding that can break a classifier, or pass for changes in disease."""

from datetime import date

from cohortml.phenotypes.definition import Phenotype
from cohortml.records.codes import US_ICD10_START


def coding_changes(phenotype: Phenotype) -> dict[date, list[str]]:
    """What happened to the definition's codes on each day."""
    ranges = [entry for entries in phenotype.code_sets.values() for entry in entries]
    events: dict[date, list[str]] = {}
    if {"ICD9CM", "ICD10CM"} <= {entry.system for entry in ranges}:
        events[US_ICD10_START] = ["ICD-10-CM replaced ICD-9-CM in the United States"]
    for end, verb in (("valid_from", "came into use"), ("valid_until", "went out of use")):
        for on in {getattr(entry, end) for entry in ranges} - {None}:
            codes = {code for entry in ranges if getattr(entry, end) == on for code in entry.codes}
            events.setdefault(on, []).append(f"{', '.join(sorted(codes))} {verb}")
    return events
