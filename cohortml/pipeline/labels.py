"""A phenotype's candidates with their labels: what training, scoring and review start from."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pyarrow.compute as pc
from pyspark.sql import functions as F

from cohortml.config.project import Project
from cohortml.phenotypes.definition import Phenotype
from cohortml.phenotypes.settings import PhenotypeSettings
from cohortml.phenotypes.training_labels import TrainingLabels
from cohortml.pipeline.candidates import Candidates, find_candidates
from cohortml.pipeline.stage import stage
from cohortml.quality.validated import Records
from cohortml.review.labels import ReferenceLabels, reference_labels
from cohortml.runtime.progress import warn


@dataclass(frozen=True)
class CandidateCohort:
    candidates: Candidates
    settings: PhenotypeSettings
    reference: ReferenceLabels

    @property
    def phenotype(self) -> Phenotype:
        return self.candidates.phenotype

    @cached_property
    def training_labels(self) -> TrainingLabels:
        rows, labels = self.candidates.rows, self.reference.labels
        return TrainingLabels.of(self.phenotype, self.settings, rows, labels)


def candidate_cohort(
    project: Project, name: str, records: Records, scratch: Path
) -> CandidateCohort:
    return with_labels(project, find_candidates(project.phenotype(name), records, scratch))


def with_labels(
    project: Project, candidates: Candidates, accept_changes: bool = False
) -> CandidateCohort:
    name = candidates.phenotype.name
    reference = load_reference_labels(candidates, project.state / "reviews", accept_changes)
    return CandidateCohort(candidates, project.phenotype_settings(name), reference)


@stage("{candidates.phenotype.name}: reading labels")
def load_reference_labels(
    candidates: Candidates, reviews: Path, accept_changes: bool
) -> ReferenceLabels:
    phenotype, name = candidates.phenotype, candidates.phenotype.name
    supplied = candidates.records.labels.where(F.col("phenotype") == name).toArrow()
    reference = reference_labels(phenotype, supplied, reviews, candidates.rows)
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
