"""A phenotype's tables with a row for each patient, and how they differ from the last run's."""

from cohortml.phenotypes import cohort
from cohortml.pipeline.candidates import Candidates
from cohortml.pipeline.scoring import Classification
from cohortml.pipeline.stage import stage
from cohortml.report.results import last_run
from cohortml.runtime.build import build_hash
from cohortml.warehouse.connect import Result, Warehouse


@stage("{candidates.phenotype.name}: building the cohort")
def build_cohort(
    candidates: Candidates, classified: Classification, warehouse: Warehouse | None
) -> list[Result]:
    """With a `warehouse`, the cohort is compared with the one that it holds."""
    phenotype, name, scored = candidates.phenotype, candidates.phenotype.name, classified.rows
    attributes = candidates.extract.summary.attributes
    version = classified.version.version if classified.version else None
    rows = cohort.cohort_rows(phenotype, scored, version, attributes)
    probabilities = cohort.probability_rows(phenotype, scored.filter(scored["modelled"]))
    results = [
        Result("cohort", name, rows, attributes),
        Result("cohort_probabilities", name, probabilities),
        Result("cohort_evidence", name, classified.evidence),
        Result.of("attrition", candidates.attrition, name),
    ]
    if warehouse is None:
        return results
    before = rows.slice(0, 0)
    if warehouse.has_results():
        query = f"select {', '.join(cohort.COMPARED)} from cohort where phenotype = $1"
        before = warehouse.query(query, [name]).read_all()
    upgraded = last_run(warehouse).get("build_hash") != build_hash()
    changes = cohort.change_rows(phenotype, before, rows, upgraded)
    return [*results, Result("cohort_changes", name, changes)]
