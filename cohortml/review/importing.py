"""Taking a worksheet's answers into the store: all of them, or none."""

import hashlib
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path

from cohortml.phenotypes.definition import Phenotype
from cohortml.review.answers import Answer, Chart, by_patient
from cohortml.review.ledger import Ledger
from cohortml.review.sheet_reader import SheetReader, read_rows, refuse
from cohortml.review.store import ReviewStore
from cohortml.runtime.errors import SettingsError

UNNAMED = (
    "reviewer: this chart has another answer. Name the reviewer here or with --reviewer, so that "
    "a correction can be told from a second opinion"
)


@dataclass
class Imported:
    phenotypes: dict[str, Phenotype] = field(repr=False)
    # Rows by what became of them: `new`, `corrected`, `known`, `superseded` or `blank`.
    rows: Counter[str]
    # Their cells are stored with the answers, but reach no table until the definition lists them.
    unknown_columns: list[str]
    # Answers that are stored and do not count: their charts are outdated or set aside.
    void: int = 0


def import_worksheet(
    store: ReviewStore, path: Path, project_dir: Path, reviewer: str = ""
) -> Imported:
    """`reviewer` names rows that name nobody."""
    if not path.is_file():
        raise SettingsError(f"There is no file {path}.")
    rows = list(read_rows(path))
    # An old copy, imported again, must not undo the corrections that came after it.
    digest = hashlib.sha256(path.read_bytes() + reviewer.encode()).hexdigest()
    with store.transaction() as reviews:
        reader = SheetReader(rows, reviews.samples(), project_dir)
        answers = reader.answers(path.name, reviewer)
        blank = Counter(blank=len(rows) - len(answers))
        result = Imported(reader.phenotypes, blank, list(reader.unknown_columns))
        ledgers = {name: reviews.ledger(name) for name in reader.phenotypes}
        result.void = sum(not ledgers[name].tie(answer.key).holds for _, name, answer in answers)
        if reviews.has_imported(digest):
            result.rows.update(
                "known" if _chart(ledgers[name], answer).holds(answer) else "superseded"
                for _, name, answer in answers
            )
            return result
        news, problems = [], []
        for line, name, answer in answers:
            chart = _chart(ledgers[name], answer)
            if chart.needs_name(answer):
                problems.append(f"{path.name}, line {line}, column {UNNAMED}.")
                continue
            earlier = chart.replaced_by(answer)
            if earlier and answer.who in ("", earlier.who):
                answer = replace(answer, reviewer=earlier.reviewer)
            result.rows[
                "new" if earlier is None else "known" if earlier == answer else "corrected"
            ] += 1
            if earlier != answer:
                chart.add(answer)
                news.append(answer)
        refuse(problems)
        if answers:
            reviews.add_answers(digest, path.name, news)
    return result


def _chart(ledger: Ledger, answer: Answer) -> Chart:
    """The answers that this one joins. A void one is kept apart from the chart's new reading."""
    if ledger.tie(answer.key).holds:
        return ledger.charts.setdefault(answer.patient_id, Chart())
    void = by_patient(earlier for earlier in ledger.answers if earlier.key == answer.key)
    return void.get(answer.patient_id, Chart())
