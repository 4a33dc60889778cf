"""External validation: train at some sites, and test at the others."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cohortml.phenotypes.catalogue import make_model
from cohortml.phenotypes.charts import Charts
from cohortml.phenotypes.trained import without_label_codes
from cohortml.phenotypes.training_labels import TrainingLabels
from cohortml.pipeline.candidates import with_candidates
from cohortml.pipeline.labels import CandidateCohort
from cohortml.pipeline.stage import stage
from cohortml.portability.experiment import transfers
from cohortml.portability.office_notes import office_notes
from cohortml.portability.sample import Sample, draw_samples
from cohortml.portability.settings import Design
from cohortml.portability.tables import tabulate
from cohortml.portability.wording import ngram_rows
from cohortml.runtime.progress import step, warn
from cohortml.warehouse.connect import Result


@dataclass(frozen=True)
class SiteSamples:
    samples: Sequence[Sample]
    charts: Charts
    # `review` or `codes`, and `chart` or `note`.
    reference: str
    unit: str


@stage("{cohort.phenotype.name}: sampling each site")
def sample_sites(cohort: CandidateCohort, design: Design) -> SiteSamples:
    phenotype, candidates = cohort.phenotype, cohort.candidates
    labelled = _labelled(cohort, least_notes=design.min_visits if design.notes else 1)
    if design.notes:
        whole = candidates.charts(labelled["patient_id"], "portability")
        pick = partial(office_notes, phenotype=phenotype, min_visits=design.min_visits)
        visits = whole.read(pick)
        labelled = labelled.filter(
            pc.field("patient_id").isin(visits["patient_id"].combine_chunks())
        )
    samples, remarks = draw_samples(phenotype, labelled, design, cohort.settings.seed)
    for remark in remarks:
        warn(f"{phenotype.name}, {remark}")
    drawn = pc.field("patient_id").isin(np.concatenate([s.everyone.ravel() for s in samples]))
    labelled = labelled.filter(drawn)
    if design.notes:
        charts = Charts.from_arrow(visits.filter(drawn))
    else:
        charts = candidates.charts(labelled["patient_id"], "portability")
    unit = "note" if design.notes else "chart"
    if "codes" in labelled["origin"].to_pylist():
        return SiteSamples(samples, without_label_codes(phenotype, charts), "codes", unit)
    return SiteSamples(samples, charts, "review", unit)


@stage("{cohort.phenotype.name}: testing across sites")
def validate_across_sites(
    cohort: CandidateCohort, drawn: SiteSamples, models: Sequence[str]
) -> tuple[list[Result], list[str]]:
    """The tables, and a verdict in words for each model and set of classes."""
    phenotype, name = cohort.phenotype, cohort.phenotype.name
    result = partial(Result.of, subject=name, phenotype=name)
    source = {"reference": drawn.reference, "unit": drawn.unit}
    results, verdicts = [], []
    for sample in drawn.samples:
        for model in models:
            task = f"{name}, {' / '.join(sample.classes)}, {model}"
            make = partial(make_model, model, phenotype, cohort.settings)
            with step(task):
                rows, verdict = tabulate(transfers(make, phenotype, drawn.charts, sample), sample)
            if drawn.reference == "codes":
                verdict["verdict"] += " These figures are agreement with codes, not accuracy."
            results.append(result("portability_report", rows, model=model, **source))
            results.append(result("portability_verdict", [verdict], model=model))
            verdicts.append(f"{task}: {verdict['verdict']}")
    widest = max(drawn.samples, key=lambda sample: (len(sample.sites), len(sample.classes)))
    return [*results, result("portability_ngrams", ngram_rows(drawn.charts, widest))], verdicts


def _labelled(cohort: CandidateCohort, least_notes: int) -> pa.Table:
    """Labelled candidates with notes. Unlike training, this draws on every label from codes."""
    candidates = cohort.candidates.rows
    uncapped = cohort.settings.model_copy(update={"max_code_labels": len(candidates)})
    labels = TrainingLabels.of(cohort.phenotype, uncapped, candidates, cohort.reference.labels).rows
    return with_candidates(labels, candidates).filter(pc.field("note_count") >= least_notes)
