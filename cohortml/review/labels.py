"""Every label of a phenotype, supplied or reviewed here, with its design weight."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cohortml.phenotypes.definition import Phenotype
from cohortml.review.agreement import Agreement, measure_agreement
from cohortml.review.answers import DECIDED, PENDING, STATUSES, Chart, by_patient
from cohortml.review.ledger import Ledger
from cohortml.review.samples import SUPPLIED, Sample
from cohortml.review.supplied import Row, supplied_answers, supplied_rounds, supplied_rows
from cohortml.review.weights import Mask, Round, design_weights
from cohortml.runtime.errors import SettingsError

# From the least trusted to the most.
ORIGINS = ("registry", "targeted", "random")
LABELS = pa.schema(
    {
        "patient_id": pa.string(),
        # Null unless the status is `decided`.
        "label": pa.string(),
        "status": pa.string(),
        "origin": pa.string(),
        "sample_id": pa.string(),
        # Whether any probability sample drew the patient, even one that is not yet in use.
        "drawn": pa.bool_(),
        # The chart has gained evidence since it was read. Its status is then `pending`.
        "outdated": pa.bool_(),
        "weight": pa.float64(),
        "variance_weight": pa.float64(),
    }
)


class ReferenceLabels(NamedTuple):
    # One row per sampled or labelled candidate, in the candidates' order.
    labels: pa.Table
    # For each candidate: could a sample that is in use have drawn them?
    in_frame: Mask
    agreement: Agreement | None
    # Patients with an answer in the store who are no longer candidates.
    unused_reviews: int
    # The losses of reviews that `--accept-changes` let through.
    accepted_changes: tuple[str, ...] = ()


def reference_labels(
    phenotype: Phenotype, supplied: pa.Table, reviews: Ledger, candidates: pa.Table
) -> ReferenceLabels:
    """An answer in the store wins over a supplied label, and any review over a registry."""
    places = {patient: at for at, patient in enumerate(candidates["patient_id"].to_pylist())}
    rows = supplied_rows(supplied, places, reviews)
    charts, outdated = _standing_charts(rows, reviews)
    sources = _sources(rows, reviews)

    rounds = list(supplied_rounds(rows, places, candidates))
    rounds += [_round(s, reviews, candidates) for s in reviews.samples if s.origin == "random"]
    # An outdated chart keeps its place in the sample, and is undecided until it is read again.
    answered = np.array([patient in charts or patient in outdated for patient in places], bool)
    design = design_weights(rounds, answered)

    labels = []
    for patient, at in places.items():
        if patient in sources or design.weights[at]:
            origin, sample_id = sources.get(patient, ("random", None))
            label, status = _outcome(phenotype, charts.get(patient))
            # A chart from the unused end of a worksheet trains, like a targeted one.
            unused = origin == "random" and label and not design.weights[at]
            labels.append(
                {
                    "patient_id": patient,
                    "label": label,
                    "status": status,
                    "origin": "targeted" if unused else origin,
                    "sample_id": sample_id,
                    "drawn": origin == "random",
                    "outdated": patient in outdated,
                    "weight": design.weights[at],
                    "variance_weight": design.variance_weights[at],
                }
            )
    agreement = measure_agreement(reviews.independent_labels(charts))
    gone = len({answer.patient_id for answer in reviews.answers} - places.keys())
    return ReferenceLabels(pa.Table.from_pylist(labels, LABELS), design.in_frame, agreement, gone)


def _standing_charts(rows: Sequence[Row], reviews: Ledger) -> tuple[dict[str, Chart], set[str]]:
    """Each patient's answers that count, and the patients whose only reviews are outdated."""
    outdated = {key[1] for key, tie in reviews.ties.items() if tie.outdated and not tie.set_aside}
    standing = [
        row
        for row in rows
        if reviews.tie((SUPPLIED, row["patient_id"])).holds
        # What overruled a registry is not overruled by it when new evidence comes.
        and not (row["origin"] == "registry" and row["patient_id"] in outdated)
    ]
    charts: dict[str, Chart] = {}
    for origin in ORIGINS:
        _overrule(charts, by_patient(supplied_answers(standing, origin)))
    _overrule(charts, reviews.charts)
    return charts, outdated - charts.keys()


def _sources(rows: Sequence[Row], reviews: Ledger) -> dict[str, tuple[str, str | None]]:
    """Each patient's most trusted origin, with its sample.

    A probability sample drew ids, so it stays one when an id comes to mean another person.
    """
    found = [(row["origin"], row["sample_id"], (SUPPLIED, row["patient_id"])) for row in rows]
    found += [
        (sample.origin, sample.sample_id, (sample.sample_id, patient))
        for sample in reviews.samples
        for patient in sample.drawn["patient_id"].to_pylist()
    ]
    return {
        key[1]: (origin, sample_id)
        for origin, sample_id, key in sorted(found, key=lambda one: ORIGINS.index(one[0]))
        if origin == "random" or not reviews.tie(key).set_aside
    }


def _overrule(charts: dict[str, Chart], later: dict[str, Chart]) -> None:
    """Failing to find a chart does not contradict someone who read it."""
    for patient, chart in later.items():
        if chart.verdict != "unavailable" or patient not in charts:
            charts[patient] = chart


def _outcome(phenotype: Phenotype, chart: Chart | None) -> tuple[str | None, str]:
    verdict = chart.verdict if chart else PENDING
    if verdict in phenotype.classes:
        return verdict, DECIDED
    if verdict not in STATUSES:
        raise SettingsError(
            f"Charts were reviewed as '{verdict}', which is no longer a class of "
            f"{phenotype.name}. Restore the class, or give the new definition a new name."
        )
    return None, verdict


def _round(sample: Sample, reviews: Ledger, candidates: pa.Table) -> Round:
    found = pc.index_in(candidates["patient_id"], sample.members["patient_id"])
    members = sample.members.take(found)
    drawn = pc.index_in(sample.drawn["patient_id"], candidates["patient_id"]).drop_null()
    return Round(
        chance=np.asarray(members["probability"].fill_null(0)),
        earlier=np.asarray(pc.and_(found.is_valid(), members["probability"].is_null())),
        drawn=np.asarray(drawn, np.intp),
        started=any(answer.sample_id == sample.sample_id for answer in reviews.answers)
        or not pc.sum(sample.members["readings"]).as_py(),
    )


def sample_rows(labels: pa.Table) -> list[dict[str, object]]:
    """`review_samples`: how far each sample has got."""
    rows: dict[tuple[str | None, str], dict] = {}
    for label in labels.to_pylist():
        key = (label["sample_id"], "random" if label["drawn"] else label["origin"])
        blank = {"sample_id": key[0], "origin": key[1], "charts": 0} | dict.fromkeys(STATUSES, 0)
        row = rows.setdefault(key, blank)
        row["charts"] += 1
        row[label["status"]] += 1
    return list(rows.values())
