"""Drawing charts for review, and writing what reviewers are given."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cohortml.config.project import Project
from cohortml.config.strict import suggestion
from cohortml.estimation.classes import class_indices
from cohortml.estimation.intervals import Floats
from cohortml.pipeline.jobs.answers import open_store
from cohortml.pipeline.jobs.charts import reading_cohort
from cohortml.pipeline.reviews import note_predictions
from cohortml.pipeline.stage import stage
from cohortml.pipeline.stores import warehouse_of
from cohortml.review.folder import ReviewFolder
from cohortml.review.planning import Forecast
from cohortml.review.samples import Sample
from cohortml.review.sampling import Sampler
from cohortml.review.subgroups import Subgroup
from cohortml.runtime.errors import SettingsError
from cohortml.warehouse.connect import Warehouse

if TYPE_CHECKING:
    from cohortml.pipeline.labels import CandidateCohort


@dataclass(frozen=True)
class Plan:
    # Those that the draw is from: all the candidates, or the subgroup's.
    candidates: int
    # By the number of further charts, each class's expected 95% margin in patients.
    margins: dict[int, dict[str, float]]
    # The same if the model proves useless. None once labels have shown how good it is.
    at_worst: dict[int, float | None]


@dataclass(frozen=True)
class Draw(Plan):
    sample_id: str
    # Those to be read, and those that were drawn but have a label already.
    charts: int
    labelled: int
    files: list[Path]


def draw(
    project: Project,
    name: str,
    charts: int,
    where: Sequence[str],
    targeted: bool,
    double: float,
    seed: int,
    refresh: bool,
) -> Draw:
    if charts < 1 or not 0 <= double <= 1:
        raise SettingsError("Draw at least one chart, and give `double` as a share from 0 to 1.")
    subgroup = _subgroup(project, where)
    with reading_cohort(project, name, "review", refresh) as cohort:
        store, warehouse = open_store(project), warehouse_of(project)
        probabilities = _probabilities(project, cohort)
        sampler = _sampler(cohort, probabilities, subgroup)
        number = len(store.read(name, frames=False).samples) + 1
        sample = sampler.draw(charts, targeted=targeted, double=double, seed=seed, number=number)
        # Before any file exists, so that nobody can fill in a worksheet that the store lacks.
        store_sample(project, cohort, replace(sample, subgroup=str(subgroup)))
        note_predictions(store, cohort, _last_predictions(cohort, warehouse))
        forecast = Forecast.of(_sampler(cohort, probabilities, _subgroup(project, ())))
        with store.transaction() as reviews:
            replace(forecast, top_up=0).write(reviews, name)
        files = ReviewFolder(project.folder, cohort.phenotype).sample(sample)
    asked = len(sample.charts())
    expected = _expected(sampler, [] if targeted else [asked])
    drawn = sample.sample_id, asked, len(sample.drawn) - asked, files
    return Draw(expected.candidates, expected.margins, expected.at_worst, *drawn)


def plan(project: Project, name: str, charts: int, where: Sequence[str], refresh: bool) -> Plan:
    """What a sample of this size, and of others, would buy."""
    subgroup = _subgroup(project, where)
    with reading_cohort(project, name, "review", refresh) as cohort:
        sampler = _sampler(cohort, _probabilities(project, cohort), subgroup)
    if not (most := len(sampler.frame.unread)):
        raise SettingsError(f"No {name} candidate is left to read.")
    sizes = {min(size, most) for size in ((charts + 1) // 2, charts, 2 * charts, 4 * charts)}
    return _expected(sampler, sorted(sizes))


def _expected(sampler: Sampler, sizes: Sequence[int]) -> Plan:
    margins = {size: sampler.margins(size) for size in sizes}
    return Plan(len(sampler), margins, {size: sampler.worst_margin(size) for size in sizes})


def reprint(project: Project, sample_id: str) -> list[Path]:
    """Write those of a sample's files that are missing."""
    with open_store(project).transaction() as reviews:
        samples = {sample.sample_id: sample for sample in reviews.samples()}
    if sample_id not in samples:
        hint = suggestion(sample_id, samples) if samples else "none has been drawn"
        raise SettingsError(f"There is no sample '{sample_id}': {hint}")
    # Reading the labels also brings back any of the sample's charts that are not on the disk.
    with reading_cohort(project, samples[sample_id].phenotype, "review") as cohort:
        return ReviewFolder(project.folder, cohort.phenotype).sample(samples[sample_id])


@stage("Gathering charts")
def store_sample(project: Project, cohort: "CandidateCohort", sample: Sample) -> None:
    from cohortml.pipeline.labels import review_upkeep

    review_upkeep(project, cohort.candidates).add_sample(sample)


def _subgroup(project: Project, where: Sequence[str]) -> Subgroup:
    return Subgroup(where, project.settings.stratifiers.of_accuracy)


def _sampler(cohort: "CandidateCohort", probabilities: Floats, subgroup: Subgroup) -> Sampler:
    rows = cohort.candidates.rows
    if not len(rows):
        raise SettingsError(f"{cohort.phenotype.name} has no candidates in the source.")
    return Sampler(cohort.phenotype, rows, probabilities, cohort.reference, subgroup.members(rows))


def _last_predictions(cohort: "CandidateCohort", warehouse: Warehouse) -> pa.Table:
    if not warehouse.has_results():
        return pa.table({"patient_id": [], "model_label": []})
    query = "select * from cohort where phenotype = $1 and probability is not null"
    return warehouse.query(query, [cohort.phenotype.name]).read_all()


def _probabilities(project: Project, cohort: "CandidateCohort") -> Floats:
    """The last run's, or else those that need no labels. They steer a draw, and cannot bias it."""
    from cohortml.pipeline.scoring import untrained_probabilities

    phenotype, candidates = cohort.phenotype, cohort.candidates.rows
    warehouse, cache = warehouse_of(project), project.state / "scores"
    if not warehouse.has_results():
        return untrained_probabilities(cohort, cache)
    query = "select patient_id, label, probability from cohort_probabilities where phenotype = $1"
    last = warehouse.query(query, [phenotype.name]).read_all()
    rows = np.asarray(pc.index_in(last["patient_id"], candidates["patient_id"]).fill_null(-1))
    classes = class_indices(phenotype, last["label"])
    known = (rows >= 0) & (classes >= 0)
    if not known.any():
        return untrained_probabilities(cohort, cache)
    # A patient who has joined since is as uncertain as can be.
    probabilities = np.full((len(candidates), len(phenotype.classes)), 1 / len(phenotype.classes))
    probabilities[rows[known], classes[known]] = np.asarray(last["probability"])[known]
    return probabilities
