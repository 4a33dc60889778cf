"""A phenotype's corrected counts, its Table 1 and the state of its review."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from cohortml.estimation.characteristics import characteristic_rows
from cohortml.estimation.counts import MISMATCH, count_rows
from cohortml.estimation.observed import ALWAYS, Observed, observed_time
from cohortml.phenotypes.definition import Phenotype
from cohortml.pipeline.extraction import Extract
from cohortml.pipeline.labels import CandidateCohort
from cohortml.pipeline.scoring import Classification
from cohortml.pipeline.stage import stage
from cohortml.review.answers import DISPUTED, PENDING
from cohortml.review.labels import ReferenceLabels, sample_rows
from cohortml.runtime.progress import warn
from cohortml.warehouse.connect import Result


@stage("{cohort.phenotype.name}: estimating counts")
def estimate_counts(
    cohort: CandidateCohort, classified: Classification, extract: Extract, daily: pa.Table | None
) -> list[Result]:
    records, observed = extract.records, ALWAYS
    if daily and extract.data_through:
        observed = observed_time(cohort.phenotype, daily, extract.data_through)
    return count_tables(
        cohort.phenotype,
        classified.rows,
        cohort.reference,
        records.denominators.toArrow(),
        records.shifted_dates,
        observed,
    )


def count_tables(
    phenotype: Phenotype,
    cohort: pa.Table,
    reference: ReferenceLabels,
    denominators: pa.Table,
    shifted_dates: bool,
    observed: Observed = ALWAYS,
) -> list[Result]:
    """`cohort` is a Classification's rows."""
    name, labels = phenotype.name, reference.labels
    counts = count_rows(phenotype, cohort, labels, denominators, shifted_dates, observed)
    for caveat in _caveats(counts.slice(0, 1).to_pylist()[0], labels):
        warn(f"{name}: {caveat}")
    tables = {
        "case_counts": counts.to_pylist(),
        "cohort_characteristics": characteristic_rows(phenotype, cohort, labels).to_pylist(),
        "review_samples": sample_rows(labels),
        "review_agreement": [reference.agreement._asdict()] if reference.agreement else [],
    }
    return [Result.of(table, rows, name, phenotype=name) for table, rows in tables.items()]


def _caveats(whole_cohort: dict[str, Any], labels: pa.Table) -> Iterator[str]:
    statuses = labels["status"].to_pylist()
    if waiting := statuses.count(PENDING) + statuses.count(DISPUTED):
        yield f"{waiting:,} drawn charts are unread or disputed. See `cohortml review status`."
    if whole_cohort["corrected"] is not None and whole_cohort["outside_frame"]:
        yield (
            f"no reviewed sample could have drawn {whole_cohort['outside_frame']:,} of the "
            "candidates, which widens the counts' intervals. `cohortml review draw` covers them."
        )
    if whole_cohort["reason"] == MISMATCH:
        yield f"{MISMATCH}."
