"""What a run's classes mean for review: second readings, precision, and the table of answers."""

from typing import TYPE_CHECKING

import pyarrow as pa

from cohortml.config.project import Project
from cohortml.phenotypes.cohort import probability_matrix
from cohortml.pipeline.stage import stage
from cohortml.review.answers import SECOND
from cohortml.review.planning import Forecast
from cohortml.review.sampling import Sampler
from cohortml.review.second_readings import batch_second_readings
from cohortml.review.store import ReviewStore
from cohortml.review.table import review_rows
from cohortml.runtime.progress import note
from cohortml.warehouse.connect import Result

if TYPE_CHECKING:
    from cohortml.pipeline.labels import CandidateCohort


@stage("{cohort.phenotype.name}: comparing reviews with the model")
def follow_reviews(
    project: Project, cohort: "CandidateCohort", classified: pa.Table, is_current: bool
) -> list[Result]:
    phenotype, name = cohort.phenotype, cohort.phenotype.name
    store = ReviewStore(project.state / "reviews")
    ledger = store.read(name, frames=False)
    if ledger.samples and len(classified) and is_current:
        probabilities = probability_matrix(phenotype, classified)
        forecast = Forecast.of(Sampler(phenotype, classified, probabilities, cohort.reference))
        note_predictions(store, cohort, classified.filter(classified["modelled"]))
        with store.transaction() as reviews:
            forecast.write(reviews, name)
            due = len(reviews.ledger(name).waiting_for(SECOND))
        if due:
            note(
                f"{name}: charts due for a second reading: {due:,}. The review page offers them, "
                f"and `cohortml review status {name}` writes their worksheet."
            )
    accepted = [{"message": message} for message in cohort.reference.accepted_changes]
    return [
        Result("reviews", name, review_rows(phenotype, ledger), tuple(phenotype.abstraction)),
        Result.of("alarms", accepted, kind="accepted_change", name=name),
    ]


def note_predictions(store: ReviewStore, cohort: "CandidateCohort", modelled: pa.Table) -> None:
    """A chart whose reviewer differs from its `model_label` is then due for a second reading."""
    name, columns = (
        cohort.phenotype.name,
        modelled.select(["patient_id", "model_label"]).to_pydict(),
    )
    predicted = dict(zip(*columns.values(), strict=True)) if cohort.settings.second_reading else {}
    with store.transaction() as reviews:
        keys = reviews.ledger(name).drawn.values()
        reviews.set_predictions(name, {key: predicted.get(key[1]) for key in keys})
        batch_second_readings(reviews, name)
