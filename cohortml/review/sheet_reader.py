"""Reading the answers off a worksheet, however it was saved, sorted or spelt."""

import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from cohortml.phenotypes.definition import UNDECIDED, Phenotype, load_phenotype
from cohortml.review.answers import READINGS, Answer
from cohortml.review.samples import Sample
from cohortml.review.worksheet import ANSWERS_SO_FAR, WIDTHS, choices
from cohortml.runtime.errors import DataError
from cohortml.sources.dates import orders_shown, read_dates
from cohortml.sources.definition import SourceColumn, SourceTable
from cohortml.sources.file_formats import read_file
from cohortml.sources.parts import LINE, bind, name_key
from cohortml.sources.settings import SourceSettings
from cohortml.sources.spellings import read_number

SHEET = SourceTable(
    columns={
        name: SourceColumn(kind="text", required=name in ("chart", "label", "reading"))
        for name in (*WIDTHS, ANSWERS_SO_FAR)
    }
)
# By `name_key`.
SPELLINGS = {name_key(answer): answer for answer in UNDECIDED} | {
    "canttell": "cannot_tell",
    "chartunavailable": "unavailable",
}
MOST_PROBLEMS = 40


def refuse(problems: list[str]) -> None:
    if problems:
        more = [f"and {len(problems) - MOST_PROBLEMS} more"] * (len(problems) > MOST_PROBLEMS)
        raise DataError("\n  ".join(["Nothing was imported:", *problems[:MOST_PROBLEMS], *more]))


def read_rows(path: Path) -> Iterator[dict[str, Any]]:
    """Each row that is not empty: SHEET's columns, its line, and any `others` by their headings."""
    every_column = SHEET.model_copy(update={"undeclared": True})
    for batch in read_file(path, path.name, every_column, SourceSettings(location=str(path))):
        headings = batch.schema.names[:-1]
        known = {headings[at]: name for name, at in bind(headings, SHEET, path.name, []).items()}
        for row in batch.to_pylist():
            cells = {h: "" if row[h] is None else str(row[h]).strip() for h in headings}
            if any(cells.values()):
                own = {name: cells.pop(heading) for heading, name in known.items()}
                yield dict.fromkeys(SHEET.columns, "") | own | {LINE: row[LINE], "others": cells}


class SheetReader:
    """Its messages name lines and columns. A cell could hold anything, so none is quoted."""

    def __init__(
        self, rows: Sequence[dict[str, Any]], samples: Sequence[Sample], project_dir: Path
    ) -> None:
        self._rows, self._project_dir = rows, project_dir
        self._charts = {
            name_key(chart): (sample, patient)
            for sample in samples
            for chart, patient in sample.charts().items()
        }
        self._patients = {patient for _, patient in self._charts.values()}
        self.phenotypes: dict[str, Phenotype] = {}
        # Headings with something under them that the definition does not list.
        self.unknown_columns: dict[str, None] = {}

    def answers(self, file_name: str, reviewer: str) -> list[tuple[int, str, Answer]]:
        """Each answer, after its line and its phenotype's name. A row with no label is none."""
        answers, problems = [], []
        seen: dict[tuple[str, str], list[tuple[int, Answer]]] = {}
        for row in (row for row in self._rows if row["label"]):
            try:
                name, answer = self._answer(row, reviewer)
                others = seen.setdefault((name, answer.patient_id), [])
                for line, other in others:
                    if answer.replaces(other) and answer.label != other.label:
                        raise ValueError(f"label: line {line} gives this chart another answer")
                others.append((row[LINE], answer))
                answers.append((row[LINE], name, answer))
            except ValueError as problem:
                problems.append(f"{file_name}, line {row[LINE]}, column {problem}.")
        refuse(problems)
        return answers

    def _answer(self, row: dict[str, Any], reviewer: str) -> tuple[str, Answer]:
        if name_key(row["chart"]) not in self._charts:
            raise ValueError("chart: not a chart that this project drew. Restore the id")
        sample, patient = self._charts[name_key(row["chart"])]
        # A spreadsheet may have spoilt the id, so only another drawn patient's id is a mistake.
        written = row["patient_id"]
        if written in self._patients and written.lstrip("0") != patient.lstrip("0"):
            raise ValueError(
                "patient_id: not this chart's patient. Sort whole rows, not one column"
            )
        if name_key(row["reading"]) not in READINGS:
            raise ValueError(f"reading: must be one of {', '.join(READINGS)}")
        if sample.phenotype not in self.phenotypes:
            self.phenotypes[sample.phenotype] = load_phenotype(sample.phenotype, self._project_dir)
        phenotype = self.phenotypes[sample.phenotype]
        return sample.phenotype, Answer(
            patient,
            _label(phenotype, row["label"]),
            sample.sample_id,
            name_key(row["reading"]),
            unicodedata.normalize("NFC", " ".join((row["reviewer"] or reviewer).split())),
            row["comment"],
            dict(self._fields(phenotype, row["others"])),
        )

    def _fields(self, phenotype: Phenotype, cells: dict[str, str]) -> Iterator[tuple[str, str]]:
        names = {name_key(name): name for name in phenotype.abstraction}
        for heading, text in ((heading, text) for heading, text in cells.items() if text):
            if (name := names.get(name_key(heading))) is None:
                self.unknown_columns[heading] = None
                yield heading, text
                continue
            field = phenotype.abstraction[name]
            if field.type == "date":
                text = self._date(heading, text)
            try:
                yield name, field.spelling(read_number(text) if field.type == "number" else text)
            except ValueError as problem:
                raise ValueError(f"{name}: {problem}") from None

    def _date(self, heading: str, text: str) -> str:
        def order() -> str | None:
            """Whether the day or the month comes first, if the column's own dates prove it."""
            shown = orders_shown([pa.array([row["others"][heading] for row in self._rows])])
            return shown.pop() if len(shown) == 1 else None

        return read_dates(pa.array([text]), order, False, "UTC")[0].as_py() or ""


def _label(phenotype: Phenotype, text: str) -> str:
    if text.lower() in phenotype.classes:
        return text.lower()
    spellings = SPELLINGS | {name_key(name): name for name in phenotype.classes}
    # A question mark is a doubt, and not a spelling of the class before it.
    if "?" in text or name_key(text) not in spellings:
        raise ValueError(f"label: must be empty or one of {', '.join(choices(phenotype))}")
    return spellings[name_key(text)]
