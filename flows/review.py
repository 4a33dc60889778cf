"""Drawing charts for review, and writing what reviewers are given."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow.compute as pc
import pyarrow.dataset

from cohortml.config.project import Project
from cohortml.config.strict import suggestion
from cohortml.estimation.classes import class_indices
from cohortml.estimation.intervals import Floats
from cohortml.flows.job import start_job
from cohortml.flows.tracking import run_step
from cohortml.review.folder import ReviewFolder
from cohortml.review.packet import packet_pages
from cohortml.review.sampling import Sampler
from cohortml.review.store import ReviewStore, Sample
from cohortml.runtime.errors import SettingsError

if TYPE_CHECKING:
    from cohortml.flows.study import Study


def draw(
    project: Project, name: str, charts: int, *, targeted: bool, double: float, seed: int
) -> None:
    with _study(project, name) as study:
        store, sampler = ReviewStore(project.state / "reviews"), _sampler(study)
        number = len(store.read(name)[0]) + 1
        sample = sampler.draw(charts, targeted=targeted, double=double, seed=seed, number=number)
        records = _fetch(study, sample)
        # Before any file exists, so that nobody can fill in a worksheet that the store lacks.
        with store.transaction() as reviews:
            reviews.add_sample(sample)
        paths = _write(study, sample, records)
    asked, candidates = len(sample.charts()), len(study.candidates)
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
    with _study(project, name) as study:
        sampler = _sampler(study)
    most = len(sampler.frame.unread)
    if not most:
        raise SettingsError(f"No {name} candidate is left to read.")
    sizes = {min(size, most) for size in ((charts + 1) // 2, charts, 2 * charts, 4 * charts)}
    _print_precision(sampler, len(study.candidates), sorted(sizes))
    print("Nothing was drawn.")


def reprint(project: Project, sample_id: str) -> None:
    """Write those of a sample's files that are missing."""
    with ReviewStore(project.state / "reviews").transaction() as reviews:
        samples = {sample.sample_id: sample for sample in reviews.samples()}
    if sample_id not in samples:
        mend = suggestion(sample_id, samples) if samples else "none has been drawn"
        raise SettingsError(f"There is no sample '{sample_id}': {mend}")
    sample = samples[sample_id]
    with _study(project, sample.phenotype) as study:
        print(*_write(study, sample, _fetch(study, sample)), sep="\n")


@contextmanager
def _study(project: Project, name: str) -> Iterator["Study"]:
    if project.listed(name) not in project.settings.phenotypes:
        raise SettingsError(f"{name} is an outcome. Charts are reviewed for phenotypes.")
    with start_job(project, "review", publishes=False) as job:
        job.start_spark()
        from cohortml.flows.extract import extract
        from cohortml.flows.study import Study

        records = extract(job)
        yield Study.find(job, records, name)


def _sampler(study: "Study") -> Sampler:
    if not len(study.candidates):
        raise SettingsError(f"{study.phenotype.name} has no candidates in the source.")
    return Sampler(study.phenotype, study.candidates, _probabilities(study), study.gathered)


def _probabilities(study: "Study") -> Floats:
    """The last run's, or the code-only rule's. They steer a draw, and cannot bias it."""
    phenotype, candidates, warehouse = study.phenotype, study.candidates, study.job.warehouse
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


def _fetch(study: "Study", sample: Sample) -> Path:
    patients = list(sample.charts().values())
    run_step("Gathering charts", lambda: study.charts(patients, "packet"))
    return study.folder / "packet"


def _write(study: "Study", sample: Sample, records: Path) -> list[Path]:
    folder = ReviewFolder(study.job.project.folder)
    paths = folder.worksheets(study.phenotype, sample)
    if paths:
        pages = packet_pages(study.phenotype, sample.sample_id, _in_order(sample, records))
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
