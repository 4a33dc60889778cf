"""A phenotype's corrected counts and rates, its Table 1 and the state of its review."""

import json
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
from threadpoolctl import threadpool_limits

from cohortml.config.project import Settings
from cohortml.disclosure.definitions import definition_row
from cohortml.estimation.cases import Cases, align_review
from cohortml.estimation.characteristics import characteristic_rows
from cohortml.estimation.counts import count_rows
from cohortml.estimation.measures import counted_years
from cohortml.estimation.observed import Observed, observed_time
from cohortml.estimation.precision import top_up_size
from cohortml.estimation.rates import rate_rows
from cohortml.estimation.settings import EstimateSettings
from cohortml.estimation.smoothed import smoothed_rows
from cohortml.phenotypes.cohort import probability_matrix
from cohortml.pipeline.extract import Extract
from cohortml.pipeline.labels import CandidateCohort
from cohortml.pipeline.scoring import Classification
from cohortml.pipeline.stage import stage
from cohortml.review.answers import DISPUTED, PENDING
from cohortml.review.labels import ReferenceLabels, sample_rows
from cohortml.runtime.progress import warn
from cohortml.warehouse.connect import Result
from cohortml.warehouse.schema import declared_tables


@stage("{cohort.phenotype.name}: estimating counts and rates")
def estimate_counts(
    cohort: CandidateCohort,
    classified: Classification,
    extract: Extract,
    daily: pa.Table | None,
    settings: Settings,
) -> list[Result]:
    phenotype, rows, shifted = cohort.phenotype, classified.rows, extract.summary.shifted_dates
    review = align_review(phenotype, rows, cohort.reference.labels)
    scores = probability_matrix(phenotype, rows)
    left_out = cohort.candidates.left_out()
    observed = (
        observed_time(daily, extract.data_through) if daily and extract.data_through else None
    )
    denominators = _denominators(extract)
    # The matrices are small, so further threads would only spin.
    with threadpool_limits(1, "blas"):
        cases = Cases(phenotype, rows, scores, review, settings.stratifiers, shifted, left_out)
        return count_tables(cases, cohort.reference, denominators, observed, settings.estimates)


def count_tables(
    cases: Cases,
    reference: ReferenceLabels,
    denominators: pa.Table,
    observed: Observed | None,
    settings: EstimateSettings,
) -> list[Result]:
    """Without `observed` time, as with shifted dates, there are no rates."""
    phenotype, labels, by = cases.phenotype, reference.labels, cases.by.of_counts
    rates, trends = rate_rows(cases, denominators, observed, settings, by) if observed else ([], [])
    years = counted_years(phenotype.candidates, observed) if observed else range(0)
    counts = count_rows(cases, set(denominators["kind"].to_pylist()), years, rates)
    for caveat in _caveats(phenotype.name, counts[0], labels):
        warn(f"{phenotype.name}: {caveat}")
    characteristics = characteristic_rows(phenotype, cases.cohort, labels, cases.by)
    made_with = settings.model_dump(include={"washout_days", "diagnosed_by_age"})
    used = declared_tables()["reference_labels"].arrow_schema.names[1:]
    tables = {
        "definitions": [definition_row(phenotype) | made_with],
        "reference_labels": labels.select(used).to_pylist(),
        "case_counts": counts,
        "rates": rates,
        "trends": trends,
        "smoothed_accuracy": smoothed_rows(cases),
        "cohort_characteristics": characteristics.to_pylist(),
        "review_samples": sample_rows(labels),
        "review_agreement": [reference.agreement._asdict()] if reference.agreement else [],
    }
    name = phenotype.name
    return [Result.of(table, rows, name, phenotype=name) for table, rows in tables.items()]


@stage("Keeping the denominators")
def keep_denominators(extract: Extract) -> Result:
    """As this run used them, for a release to be traced back to."""
    declared = declared_tables()["denominators"].arrow_schema.names
    rows = []
    for row in _denominators(extract).to_pylist():
        own = {name: row[name] for name in extract.summary.attributes if row[name] is not None}
        rows.append({name: row.get(name) for name in declared} | {"attributes": json.dumps(own)})
    return Result.of("denominators", rows)


def _denominators(extract: Extract) -> pa.Table:
    return extract.table("denominators", lambda records: records.denominators)


def _caveats(name: str, whole_cohort: dict[str, Any], labels: pa.Table) -> Iterator[str]:
    statuses = labels["status"].to_pylist()
    if waiting := statuses.count(PENDING) + statuses.count(DISPUTED):
        yield f"charts that are unread or disputed: {waiting:,}. See `cohortml review status`."
    sampled = whole_cohort["reviewed"] + whole_cohort["undecided"]
    if charts := top_up_size(whole_cohort["candidates"], whole_cohort["outside_frame"], sampled):
        yield (
            "over a tenth of the candidates could not have been drawn for review, which widens "
            f"the counts' intervals. A top-up is due: `cohortml review draw {name} -n {charts}`."
        )
    if (whole_cohort["reason"] or "").startswith("Doubtful"):
        yield f"{whole_cohort['reason']}."
