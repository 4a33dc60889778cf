"""The warehouse's `reviews`: every answer that was given, and how it stands."""

import pyarrow as pa

from cohortml.phenotypes.definition import Phenotype
from cohortml.review.answers import Answer
from cohortml.review.ledger import Ledger
from cohortml.review.status import OUTDATED, SET_ASIDE
from cohortml.sources.parts import name_key

_TYPES = {"number": pa.float64(), "date": pa.date32()}
_AS_THEY_ARE = ("patient_id", "sample_id", "reading", "label", "reviewed_at")


def review_rows(phenotype: Phenotype, ledger: Ledger) -> pa.Table:
    answers, charts = ledger.answers, {key: chart for chart, key in ledger.drawn.items()}
    columns = {name: [getattr(answer, name) for answer in answers] for name in _AS_THEY_ARE} | {
        "phenotype": [phenotype.name] * len(answers),
        "chart": [charts[answer.key] for answer in answers],
        "reviewer": [answer.reviewer or None for answer in answers],
        "comment": [answer.comment or None for answer in answers],
        "minutes": [answer.seconds and answer.seconds / 60 for answer in answers],
        "status": [_status(ledger, answer) for answer in answers],
    }
    # A column that a worksheet had before the definition listed it is under its heading there.
    given = [{name_key(name): text for name, text in answer.fields.items()} for answer in answers]
    for name, field in phenotype.abstraction.items():
        values = [field.value(text) if (text := own.get(name_key(name))) else None for own in given]
        columns[name] = pa.array(values, _TYPES.get(field.type, pa.string()))
    return pa.table(columns)


def _status(ledger: Ledger, answer: Answer) -> str:
    if not (tie := ledger.tie(answer.key)).holds:
        return SET_ASIDE if tie.set_aside else OUTDATED
    stands = any(answer is latest for latest in ledger.charts[answer.patient_id].latest)
    return "current" if stands else "corrected"
