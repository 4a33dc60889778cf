"""The `portability` flow: train at some sites, and test at the others."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cohortml.config.project import Project
from cohortml.flows.job import start_job
from cohortml.flows.tracking import post_summary, run_step
from cohortml.models.names import check_model_name
from cohortml.phenotypes.catalogue import make_model
from cohortml.portability.settings import MODELS, Design
from cohortml.runtime.errors import SettingsError

if TYPE_CHECKING:
    from cohortml.flows.study import Study


def assess_portability(
    project: Path,
    name: str,
    model: Sequence[str] | str | None = None,
    site: Sequence[str] | None = None,
    train_per_class: int = Design.train_per_class,
    test_per_class: int = Design.test_per_class,
    notes: bool = False,
    min_visits: int = Design.min_visits,
) -> None:
    """Publish the paper's tables, the telling n-grams and a verdict. Nothing is registered."""
    opened = Project.open(project)
    if opened.listed(name) not in opened.settings.phenotypes:
        raise SettingsError(f"Portability is for phenotypes, and {name} is an outcome.")
    design = Design(train_per_class, test_per_class, notes, min_visits, tuple(site or ()))
    models = [model] if isinstance(model, str) else list(dict.fromkeys(model or MODELS))
    for each in models:
        check_model_name(each, opened.phenotype(name))
    with start_job(opened, "portability") as job:
        job.start_spark()
        from cohortml.flows.extract import extract
        from cohortml.flows.study import Study

        study = Study.find(job, extract(job), name)
        summary = "\n\n".join(_assess(study, models, design))
    post_summary(summary)
    print(f"\n{summary}")


def _assess(study: "Study", models: list[str], design: Design) -> list[str]:
    """Stage the results, and return the verdicts."""
    from cohortml.phenotypes.charts import Charts
    from cohortml.phenotypes.trained import without_label_codes
    from cohortml.portability.experiment import transfers
    from cohortml.portability.office_notes import office_notes
    from cohortml.portability.sample import draw_samples
    from cohortml.portability.tables import tabulate
    from cohortml.portability.wording import ngram_rows

    job, phenotype, name = study.job, study.phenotype, study.phenotype.name
    labelled = _labelled(study, least_notes=design.min_visits if design.notes else 1)
    if design.notes:
        whole = study.charts(labelled["patient_id"], "portability")
        pick = partial(office_notes, phenotype=phenotype, min_visits=design.min_visits)
        visits = whole.read(pick)
        labelled = labelled.filter(
            pc.field("patient_id").isin(visits["patient_id"].combine_chunks())
        )
    samples, remarks = draw_samples(phenotype, labelled, design, study.settings.seed)
    for remark in remarks:
        job.note(f"{name}, {remark}")
    drawn = pc.field("patient_id").isin(np.concatenate([s.everyone.ravel() for s in samples]))
    labelled = labelled.filter(drawn)
    if design.notes:
        charts = Charts.from_arrow(visits.filter(drawn))
    else:
        charts = study.charts(labelled["patient_id"], "portability")
    from_codes = "codes" in labelled["origin"].to_pylist()
    if from_codes:
        charts = without_label_codes(phenotype, charts)

    def stage(table: str, rows: list[dict[str, Any]], **columns: str) -> None:
        job.stage(table, [{"phenotype": name} | columns | row for row in rows], name)

    source = {
        "reference": "codes" if from_codes else "review",
        "unit": "note" if design.notes else "chart",
    }
    caveat = " These figures are agreement with codes, not accuracy." if from_codes else ""
    verdicts = []
    for sample in samples:
        for model in models:
            task = f"{name}, {' / '.join(sample.classes)}, {model}"
            make = partial(make_model, model, phenotype, study.settings)
            found = run_step(task, partial(transfers, make, phenotype, charts, sample))
            rows, verdict = tabulate(found, sample)
            verdict["verdict"] += caveat
            stage("portability_report", rows, model=model, **source)
            stage("portability_verdict", [verdict], model=model)
            verdicts.append(f"{task}: {verdict['verdict']}")
    widest = max(samples, key=lambda sample: (len(sample.sites), len(sample.classes)))
    stage("portability_ngrams", ngram_rows(charts, widest))
    return [*verdicts, "The tables are in portability_report and portability_ngrams."]


def _labelled(study: "Study", least_notes: int) -> pa.Table:
    """Labelled candidates with notes. Unlike training, this draws on every label from codes."""
    from cohortml.flows.study import with_columns
    from cohortml.phenotypes.training_labels import TrainingLabels

    uncapped = study.settings.model_copy(update={"max_code_labels": len(study.candidates)})
    teaching = TrainingLabels.of(study.phenotype, uncapped, study.candidates, study.gathered.labels)
    labelled = with_columns(teaching.rows, study.candidates)
    return labelled.filter(pc.field("note_count") >= least_notes)
