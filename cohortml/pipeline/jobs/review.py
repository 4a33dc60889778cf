"""Drawing charts for review, and writing what reviewers are given."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow.compute as pc
import pyarrow.dataset

from cohortml.config.project import Project
from cohortml.config.strict import suggestion
from cohortml.estimation.classes import class_indices
from cohortml.estimation.intervals import Floats
from cohortml.phenotypes.definition import Phenotype
from cohortml.pipeline.jobs.charts import reading_cohort
from cohortml.pipeline.stage import stage
from cohortml.pipeline.stores import warehouse_of
from cohortml.review.folder import ReviewFolder
from cohortml.review.packet import packet_pages
from cohortml.review.sampling import Sampler
from cohortml.review.store import ReviewStore, Sample
from cohortml.runtime.errors import SettingsError
from cohortml.warehouse.connect import Warehouse

if TYPE_CHECKING:
    from cohortml.pipeline.labels import CandidateCohort


def draw(
    project: Project, name: str, charts: int, *, targeted: bool, double: float, seed: int
) -> None:
    with reading_cohort(project, name, "review") as cohort:
        store, sampler = ReviewStore(project.state / "reviews"), _sampler(project, cohort)
        number = len(store.read(name)[0]) + 1
        sample = sampler.draw(charts, targeted=targeted, double=double, seed=seed, number=number)
        records = gather_charts(cohort, sample)
        # Before any file exists, so that nobody can fill in a worksheet that the store lacks.
        with store.transaction() as reviews:
            reviews.add_sample(sample)
        paths = _write(project, cohort.phenotype, sample, records)
    asked, candidates = len(sample.charts()), len(cohort.candidates.rows)
    print(f"Sample {sample.sample_id}: {asked:,} charts to read, of {candidates:,} candidates.")
    if asked < charts:
        print("That is all that were left.")
    if free := len(sample.drawn) - asked:
        print(f"It also drew {free:,} that have a label already.")
    if targeted:
        print("A targeted sample trains the model, and gives no PPV or count.")
    else:
        _print_precision(sampler, candidates, [asked])
    print(*paths, sep="\n")


def plan(project: Project, name: str, charts: int) -> None:
    """Say what a sample of this size, and of others, would buy."""
    with reading_cohort(project, name, "review") as cohort:
        sampler = _sampler(project, cohort)
    most = len(sampler.frame.unread)
    if not most:
        raise SettingsError(f"No {name} candidate is left to read.")
    sizes = {min(size, most) for size in ((charts + 1) // 2, charts, 2 * charts, 4 * charts)}
    _print_precision(sampler, len(cohort.candidates.rows), sorted(sizes))
    print("Nothing was drawn.")


def reprint(project: Project, sample_id: str) -> None:
    """Write those of a sample's files that are missing."""
    with ReviewStore(project.state / "reviews").transaction() as reviews:
        samples = {sample.sample_id: sample for sample in reviews.samples()}
    if sample_id not in samples:
        mend = suggestion(sample_id, samples) if samples else "none has been drawn"
        raise SettingsError(f"There is no sample '{sample_id}': {mend}")
    sample = samples[sample_id]
    with reading_cohort(project, sample.phenotype, "review") as cohort:
        print(*_write(project, cohort.phenotype, sample, gather_charts(cohort, sample)), sep="\n")


def _sampler(project: Project, cohort: "CandidateCohort") -> Sampler:
    if not len(cohort.candidates.rows):
        raise SettingsError(f"{cohort.phenotype.name} has no candidates in the source.")
    return Sampler(
        cohort.phenotype,
        cohort.candidates.rows,
        _probabilities(cohort, warehouse_of(project)),
        cohort.reference,
    )


def _probabilities(cohort: "CandidateCohort", warehouse: Warehouse) -> Floats:
    """The last run's, or the code-only rule's. They steer a draw, and cannot bias it."""
    phenotype, candidates = cohort.phenotype, cohort.candidates.rows
    certain = np.eye(len(phenotype.classes))[class_indices(phenotype, candidates["rule_label"])]
    if not warehouse.has_results():
        return certain
    query = "select patient_id, label, probability from cohort_probabilities where phenotype = $1"
    last = warehouse.query(query, [phenotype.name]).read_all()
    rows = np.asarray(pc.index_in(last["patient_id"], candidates["patient_id"]).fill_null(-1))
    classes = class_indices(phenotype, last["label"])
    known = (rows >= 0) & (classes >= 0)
    if not known.any():
        return certain
    # A patient who has joined since is as uncertain as can be.
    probabilities = np.full_like(certain, 1 / len(phenotype.classes))
    probabilities[rows[known], classes[known]] = np.asarray(last["probability"])[known]
    return probabilities


@stage("Gathering charts")
def gather_charts(cohort: "CandidateCohort", sample: Sample) -> Path:
    return cohort.candidates.write_charts(list(sample.charts().values()), "packet")


def _write(project: Project, phenotype: Phenotype, sample: Sample, records: Path) -> list[Path]:
    folder = ReviewFolder(project.folder)
    paths = folder.worksheets(phenotype, sample)
    if paths:
        pages = packet_pages(phenotype, sample.sample_id, _in_order(sample, records))
        paths += [folder.page(sample, name, text) for name, text in pages]
    return paths


def _in_order(sample: Sample, records: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    """A few charts at a time, since all of them may not fit in memory."""
    asked = list(sample.charts().items())
    for start in range(0, len(asked), 100):
        part = asked[start : start + 100]
        wanted = pc.field("patient_id").isin([patient for _, patient in part])
        table = pyarrow.dataset.dataset(records).to_table(filter=wanted, batch_size=16)
        found = {row["patient_id"]: row for row in table.to_pylist()}
        yield from ((chart, found[patient]) for chart, patient in part if patient in found)


def _print_precision(sampler: Sampler, candidates: int, sizes: list[int]) -> None:
    print("Expected 95% margin of each count, with every chart decided:")
    for size in sizes:
        margins = sampler.margins(size).items()
        shown = ", ".join(f"{name} ±{m:,.0f} ({m / candidates:.1%})" for name, m in margins)
        print(f"  {size:,} charts: {shown}")
