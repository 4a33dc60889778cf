"""How far a phenotype's reviews have got, from the store alone."""

from collections import Counter
from dataclasses import dataclass
from typing import Self

from cohortml.review.agreement import Agreement, measure_agreement
from cohortml.review.answers import DECIDED, DISPUTED, PENDING, SECOND, STATUSES, Chart, by_patient
from cohortml.review.store import ReviewStore

COLUMNS = ("sample", "origin", "charts", *STATUSES, "second readings due")


@dataclass(frozen=True)
class Status:
    # A row of COLUMNS per sample.
    samples: list[list[str | int]]
    agreement: Agreement | None
    # By chart id.
    disputed: dict[str, Chart]

    @classmethod
    def read(cls, store: ReviewStore, phenotype: str) -> Self:
        samples, answers = store.read(phenotype)
        charts = by_patient(answers)
        read_again = {answer.patient_id for answer in answers if answer.reading == SECOND}
        rows: list[list[str | int]] = []
        chart_ids: dict[str, str] = {}
        for sample in samples:
            asked = sample.charts()
            verdicts = (charts[p].verdict if p in charts else PENDING for p in asked.values())
            tally = Counter(verdict if verdict in STATUSES else DECIDED for verdict in verdicts)
            due = len(set(sample.charts(readings=2).values()) - read_again)
            rows.append(
                [sample.sample_id, sample.origin, len(asked), *(tally[s] for s in STATUSES), due]
            )
            chart_ids |= {patient: chart_id for chart_id, patient in asked.items()}
        disputed = {
            chart_id: charts[patient]
            for patient, chart_id in chart_ids.items()
            if patient in charts and charts[patient].verdict == DISPUTED
        }
        return cls(rows, measure_agreement(c.independent_labels for c in charts.values()), disputed)
