"""Taking a worksheet back, however it was saved, sorted or spelt."""

import hashlib
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from cohortml.phenotypes.definition import UNDECIDED, Phenotype, load_phenotype
from cohortml.review.answers import READINGS, Answer, Chart, by_patient
from cohortml.review.store import ReviewStore, Sample
from cohortml.review.worksheet import WIDTHS, choices
from cohortml.runtime.errors import DataError, SettingsError
from cohortml.sources.definition import SourceColumn, SourceTable
from cohortml.sources.file_formats import read_file
from cohortml.sources.parts import LINE, name_key
from cohortml.sources.settings import SourceSettings

SHEET = SourceTable(
    columns={
        name: SourceColumn(kind="text", required=name in ("chart", "label", "reading"))
        for name in WIDTHS
    }
)
# By `name_key`.
SPELLINGS = {name_key(answer): answer for answer in UNDECIDED} | {
    "canttell": "cannot_tell",
    "chartunavailable": "unavailable",
}
MOST_PROBLEMS = 40
UNNAMED = (
    "reviewer: this chart has another answer. Name the reviewer here or with --reviewer, so that "
    "a correction can be told from a second opinion"
)


@dataclass
class Imported:
    phenotypes: dict[str, Phenotype] = field(default_factory=dict)
    # Rows by what became of them: `new`, `corrected`, `known`, `outdated` or `blank`.
    rows: Counter[str] = field(default_factory=Counter)


def import_worksheet(
    store: ReviewStore, path: Path, project_dir: Path, reviewer: str = ""
) -> Imported:
    """Add the file's answers, or none of them. `reviewer` names rows that name nobody."""
    if not path.is_file():
        raise SettingsError(f"There is no file {path}.")
    rows = list(_rows(path))
    # An old copy, imported again, must not undo the corrections that came after it.
    digest = hashlib.sha256(path.read_bytes() + reviewer.encode()).hexdigest()
    with store.transaction() as reviews:
        reader = _Reader(reviews.samples(), project_dir, reviewer)
        answers = reader.answers(rows, path.name)
        result = Imported(reader.phenotypes, Counter(blank=len(rows) - len(answers)))
        charts = {name: by_patient(reviews.answers(name)) for name in reader.phenotypes}
        if reviews.has_imported(digest):
            result.rows.update(
                "known" if charts[name][answer.patient_id].holds(answer) else "outdated"
                for _, name, answer in answers
            )
            return result
        news, problems = [], []
        for line, name, answer in answers:
            chart = charts[name].setdefault(answer.patient_id, Chart())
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
        _refuse(problems)
        if answers:
            reviews.add_answers(digest, path.name, news)
    return result


def _refuse(problems: list[str]) -> None:
    if problems:
        more = [f"and {len(problems) - MOST_PROBLEMS} more"] * (len(problems) > MOST_PROBLEMS)
        raise DataError("\n  ".join(["Nothing was imported:", *problems[:MOST_PROBLEMS], *more]))


def _rows(path: Path) -> Iterator[dict[str, Any]]:
    for batch in read_file(path, path.name, SHEET, SourceSettings(location=str(path))):
        for row in batch.to_pylist():
            cells = {name: str(row.get(name) or "").strip() for name in WIDTHS}
            if any(cells.values()):
                yield cells | {LINE: row[LINE]}


class _Reader:
    """Its messages name lines and columns. A cell could hold anything, so none is quoted."""

    def __init__(self, samples: list[Sample], project_dir: Path, reviewer: str) -> None:
        self._project_dir, self._reviewer = project_dir, reviewer
        self._charts = {
            name_key(chart): (sample, patient)
            for sample in samples
            for chart, patient in sample.charts().items()
        }
        self._patients = {patient for _, patient in self._charts.values()}
        self.phenotypes: dict[str, Phenotype] = {}

    def answers(self, rows: list[dict[str, Any]], file_name: str) -> list[tuple[int, str, Answer]]:
        """Each answer, after its line and its phenotype's name."""
        answers, problems = [], []
        seen: dict[tuple[str, str], list[tuple[int, Answer]]] = {}
        for row in rows:
            try:
                name, answer = self._answer(row)
                if answer.label:
                    others = seen.setdefault((name, answer.patient_id), [])
                    for line, other in others:
                        if answer.replaces(other) and answer.label != other.label:
                            raise ValueError(f"label: line {line} gives this chart another answer")
                    others.append((row[LINE], answer))
                    answers.append((row[LINE], name, answer))
            except ValueError as problem:
                problems.append(f"{file_name}, line {row[LINE]}, column {problem}.")
        _refuse(problems)
        return answers

    def _answer(self, row: Mapping[str, Any]) -> tuple[str, Answer]:
        if name_key(row["chart"]) not in self._charts:
            raise ValueError("chart: not a chart that this project drew. Restore the id")
        sample, patient = self._charts[name_key(row["chart"])]
        # A spreadsheet may have spoilt the id, so only another drawn patient's id is a mistake.
        if row["patient_id"] in self._patients and row["patient_id"].lstrip("0") != patient.lstrip(
            "0"
        ):
            raise ValueError(
                "patient_id: not this chart's patient. Sort whole rows, not one column"
            )
        if name_key(row["reading"]) not in READINGS:
            raise ValueError(f"reading: must be one of {', '.join(READINGS)}")
        if sample.phenotype not in self.phenotypes:
            self.phenotypes[sample.phenotype] = load_phenotype(sample.phenotype, self._project_dir)
        return sample.phenotype, Answer(
            patient,
            row["label"] and _label(self.phenotypes[sample.phenotype], row["label"]),
            sample.sample_id,
            name_key(row["reading"]),
            unicodedata.normalize("NFC", " ".join((row["reviewer"] or self._reviewer).split())),
            row["comment"],
        )


def _label(phenotype: Phenotype, text: str) -> str:
    if text.lower() in phenotype.classes:
        return text.lower()
    spellings = SPELLINGS | {name_key(name): name for name in phenotype.classes}
    # A question mark is a doubt, and not a spelling of the class before it.
    if "?" in text or name_key(text) not in spellings:
        raise ValueError(f"label: must be empty or one of {', '.join(choices(phenotype))}")
    return spellings[name_key(text)]
