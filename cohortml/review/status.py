"""How far a phenotype's reviews have got, from the store alone."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from statistics import median
from typing import NamedTuple, Self

from cohortml.review.agreement import Agreement, measure_agreement
from cohortml.review.answers import DECIDED, FINAL, PENDING, SECOND, STATUSES, Answer, Chart
from cohortml.review.ledger import Ledger
from cohortml.review.samples import Key

OUTDATED, SET_ASIDE = "outdated", "set_aside"
COLUMNS = ("sample", "origin", "charts", *STATUSES, "second readings due", OUTDATED, SET_ASIDE)


class Effort(NamedTuple):
    reviewer: str
    readings: int
    # The median, which a chart left open over lunch does not move. None for worksheets.
    minutes: float | None


@dataclass(frozen=True)
class Status:
    # A row of COLUMNS per sample.
    samples: list[list[str | int]]
    agreement: Agreement | None
    # By chart id. It names patients, so a script that prints the status does not show it.
    disputed: dict[str, Chart] = field(repr=False)
    # How many charts wait for each reading.
    due: Counter[str]
    efforts: list[Effort]
    # The median of all readings that were timed.
    minutes: float | None
    # The charts that were read; and of probability samples' charts, those read and those not.
    read: int
    sampled: int
    unread: int

    @classmethod
    def of(cls, ledger: Ledger) -> Self:
        second = set(ledger.waiting_for(SECOND).values())
        # A planned second reading need not wait for the first.
        second |= {key for key in ledger.doubled if _status(ledger, key) == PENDING}
        rows: list[list[str | int]] = []
        sampled: Counter[bool] = Counter()
        for sample in ledger.samples:
            keys = [(sample.sample_id, patient) for patient in sample.charts().values()]
            tally = Counter(_status(ledger, key) for key in keys)
            origin = "follow-up" if sample.follow_up else sample.origin
            origin += f" ({sample.subgroup})" if sample.subgroup else ""
            counts = [*(tally[status] for status in STATUSES), len(second.intersection(keys))]
            rows.append(
                [sample.sample_id, origin, len(keys), *counts, tally[OUTDATED], tally[SET_ASIDE]]
            )
            sampled.update(key[1] in ledger.charts for key in keys if sample.origin == "random")
        readings = _readings_by_reviewer(ledger)
        return cls(
            rows,
            measure_agreement(ledger.independent_labels(ledger.charts)),
            {chart: ledger.charts[key[1]] for chart, key in ledger.waiting_for(FINAL).items()},
            Counter(
                [*(due for due in ledger.due.values() if due != SECOND), *[SECOND] * len(second)]
            ),
            [Effort(own[-1].reviewer, len(own), _minutes(own)) for own in readings],
            _minutes([answer for own in readings for answer in own]),
            len(ledger.charts),
            sampled[True],
            sampled[False],
        )


def _status(ledger: Ledger, key: Key) -> str:
    if not (tie := ledger.tie(key)).holds:
        return SET_ASIDE if tie.set_aside else OUTDATED
    verdict = ledger.charts[key[1]].verdict if key[1] in ledger.charts else PENDING
    return verdict if verdict in STATUSES else DECIDED


def _readings_by_reviewer(ledger: Ledger) -> list[list[Answer]]:
    """A correction is no further reading."""
    firsts: dict[str, dict[tuple[Key, str], Answer]] = defaultdict(dict)
    for answer in ledger.answers:
        firsts[answer.who].setdefault((answer.key, answer.reading), answer)
    return [list(own.values()) for own in firsts.values()]


def _minutes(answers: list[Answer]) -> float | None:
    timed = [answer.seconds / 60 for answer in answers if answer.seconds is not None]
    return median(timed) if timed else None
