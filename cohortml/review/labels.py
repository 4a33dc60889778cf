"""Every label of a phenotype, supplied or reviewed here, with its design weight."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cohortml.phenotypes.definition import Phenotype
from cohortml.review.agreement import Agreement, measure_agreement
from cohortml.review.answers import DECIDED, PENDING, STATUSES, Answer, Chart, by_patient
from cohortml.review.store import ReviewStore, Sample
from cohortml.review.supplied import supplied_answers, supplied_rounds, supplied_rows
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


def reference_labels(
    phenotype: Phenotype, supplied: pa.Table, store_folder: Path, candidates: pa.Table
) -> ReferenceLabels:
    """An answer in the store wins over a supplied label, and any review over a registry."""
    places = {patient: at for at, patient in enumerate(candidates["patient_id"].to_pylist())}
    samples, answers = ReviewStore(store_folder).read(phenotype.name)
    # Answers that were copied from the store into the source are no second sample.
    own = {sample.sample_id for sample in samples}
    rows = [row for row in supplied_rows(supplied, places) if row["sample_id"] not in own]

    charts: dict[str, Chart] = {}
    sources: dict[str, tuple[str, str | None]] = {}
    for origin in ORIGINS:
        _overrule(charts, by_patient(supplied_answers(rows, origin)))
        sources |= {
            r["patient_id"]: (origin, r["sample_id"]) for r in rows if r["origin"] == origin
        }
        for sample in samples:
            if sample.origin == origin:
                patients = sample.drawn["patient_id"].to_pylist()
                sources |= dict.fromkeys(patients, (origin, sample.sample_id))
    _overrule(charts, by_patient(answers))

    rounds = list(supplied_rounds(rows, places, candidates))
    rounds += [_round(s, answers, candidates) for s in samples if s.origin == "random"]
    design = design_weights(rounds, np.array([patient in charts for patient in places], bool))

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
                    "weight": design.weights[at],
                    "variance_weight": design.variance_weights[at],
                }
            )
    agreement = measure_agreement(chart.independent_labels for chart in charts.values())
    gone = len(by_patient(answers).keys() - places.keys())
    return ReferenceLabels(pa.Table.from_pylist(labels, LABELS), design.in_frame, agreement, gone)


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


def _round(sample: Sample, answers: Sequence[Answer], candidates: pa.Table) -> Round:
    found = pc.index_in(candidates["patient_id"], sample.members["patient_id"])
    members = sample.members.take(found)
    drawn = pc.index_in(sample.drawn["patient_id"], candidates["patient_id"]).drop_null()
    return Round(
        chance=np.asarray(members["probability"].fill_null(0)),
        earlier=np.asarray(pc.and_(found.is_valid(), members["probability"].is_null())),
        drawn=np.asarray(drawn, np.intp),
        started=any(answer.sample_id == sample.sample_id for answer in answers)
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
