"""A phenotype's candidates with their labels: what training, scoring and review start from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow.compute as pc

from cohortml.config.project import Project
from cohortml.phenotypes.definition import Phenotype
from cohortml.phenotypes.settings import PhenotypeSettings
from cohortml.pipeline.candidates import Candidates, find_candidates
from cohortml.pipeline.extract import Extract
from cohortml.pipeline.stage import stage
from cohortml.pipeline.stores import warehouse_of
from cohortml.review.fingerprints import ChartRow
from cohortml.review.labels import ReferenceLabels
from cohortml.review.upkeep import Upkeep
from cohortml.runtime.parquet import batches_of
from cohortml.runtime.progress import warn

if TYPE_CHECKING:
    from cohortml.phenotypes.training_labels import TrainingLabels


@dataclass(frozen=True)
class CandidateCohort:
    candidates: Candidates
    settings: PhenotypeSettings
    reference: ReferenceLabels

    @property
    def phenotype(self) -> Phenotype:
        return self.candidates.phenotype

    @cached_property
    def training_labels(self) -> "TrainingLabels":
        from cohortml.phenotypes.training_labels import TrainingLabels  # slow to load

        rows, labels = self.candidates.rows, self.reference.labels
        return TrainingLabels.of(self.phenotype, self.settings, rows, labels)


def candidate_cohort(project: Project, name: str, extract: Extract) -> CandidateCohort:
    by = project.settings.stratifiers
    return with_labels(project, find_candidates(project.phenotype(name), extract, by))


def with_labels(
    project: Project, candidates: Candidates, accept_changes: bool = False, is_current: bool = True
) -> CandidateCohort:
    """`is_current` is false if the candidates' records end at an --as-of date."""
    name = candidates.phenotype.name
    reference = load_reference_labels(project, candidates, accept_changes, is_current)
    return CandidateCohort(candidates, project.phenotype_settings(name), reference)


@stage("{candidates.phenotype.name}: reading labels")
def load_reference_labels(
    project: Project, candidates: Candidates, accept_changes: bool, is_current: bool
) -> ReferenceLabels:
    name = candidates.phenotype.name
    supplied = candidates.extract.table("labels", lambda records: records.labels)
    supplied = supplied.filter(pc.field("phenotype") == name)
    reference = review_upkeep(project, candidates).reference_labels(
        supplied, warehouse_of(project), accept_changes=accept_changes, as_of=not is_current
    )
    is_candidate = pc.is_in(supplied["patient_id"], candidates.rows["patient_id"])
    if unused := len(supplied) - len(supplied.filter(is_candidate)):
        warn(f"{name}: labels of patients who are not candidates are unused: {unused:,}.")
    if unused := reference.unused_reviews:
        warn(
            f"{name}: reviews of patients who are no longer candidates are kept but unused: "
            f"{unused:,}. If ids have changed (a spreadsheet drops leading zeros), export "
            "them as they were."
        )
    return reference


def review_upkeep(project: Project, candidates: Candidates) -> Upkeep:
    fetch = partial(_fetch_charts, candidates)
    return Upkeep(project.folder, candidates.phenotype, candidates.rows, fetch)


@dataclass(frozen=True)
class _ChartRows:
    """Read a few at a time, and as often as needed, since all of them may not fit in memory."""

    file: Path

    def __iter__(self) -> Iterator[ChartRow]:
        for batch in batches_of([self.file], rows=16):
            yield from batch.to_pylist()


def _fetch_charts(candidates: Candidates, patient_ids: Sequence[str]) -> _ChartRows:
    return _ChartRows(candidates.kept_charts(patient_ids, "reviewed"))
