"""The Excel worksheet that a reviewer fills in. It says nothing of the model or the strata."""

import re
from collections.abc import Mapping, Sequence
from typing import BinaryIO

from openpyxl import Workbook
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
from openpyxl.styles import Alignment, Font, PatternFill
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.datavalidation import DataValidation
from openpyxl.worksheet.worksheet import Worksheet

from cohortml.phenotypes.definition import Phenotype

WIDTHS = {"chart": 24, "patient_id": 22, "label": 20, "reviewer": 18, "comment": 50, "reading": 10}
ANSWERS_SO_FAR = "answers_so_far"
UNDECIDED_ANSWERS = {
    "cannot tell": "The chart was read, and does not decide it",
    "chart unavailable": "There is no chart to read, here or in the record system",
}
ADVICE = (
    "Choose a label for each chart, and give your name. Leave chart, patient_id and reading alone.",
    "Work from the top down and skip nothing: the counts can then use a half-finished sheet.",
    "Save as .xlsx or CSV, then run: cohortml review import FILE",
)
# Excel's limit on a drop-down that lists its own choices.
LONGEST_LIST = 255


def choices(phenotype: Phenotype) -> dict[str, str]:
    """Every answer, with its meaning."""
    return {
        name: phenotype.meanings.get(name, "") for name in phenotype.classes
    } | UNDECIDED_ANSWERS


def write_worksheet(
    phenotype: Phenotype,
    charts: Mapping[str, str],
    reading: str,
    answers_so_far: Mapping[str, str],
    file: BinaryIO,
) -> None:
    """`charts` gives each chart id's patient. `answers_so_far` is for adjudication."""
    book = Workbook()
    sheet, guide = book.worksheets[0], book.create_sheet("Guide")
    sheet.title = "Charts"
    rows = [[chart, patient, "", "", "", reading] for chart, patient in charts.items()]
    # After the columns that every worksheet has, so that these keep their places.
    widths = WIDTHS | {name: max(len(name) + 4, 16) for name in phenotype.abstraction}
    rows = [row + [""] * len(phenotype.abstraction) for row in rows]
    if answers_so_far:
        widths |= {ANSWERS_SO_FAR: 70}
        rows = [[*row, answers_so_far[row[0]]] for row in rows]
    _fill(sheet, widths, rows)
    sheet.freeze_panes = "C2"
    sheet.auto_filter.ref = sheet.dimensions

    lines = [list(pair) for pair in choices(phenotype).items()]
    _add_drop_down(sheet, list(widths).index("label"), [line[0] for line in lines], 0)
    for name, field in phenotype.abstraction.items():
        lines += [["", ""], [f"column {name}", f"{field.title or name}: {field.expected}"]]
        if field.choices:
            _add_drop_down(sheet, list(widths).index(name), field.choices, len(lines))
            lines += [[choice, ""] for choice in field.choices]
    _fill(guide, {"answer": 22, "meaning": 100}, lines + [["", line] for line in ("", *ADVICE)])
    book.save(file)


def _add_drop_down(sheet: Worksheet, column: int, answers: Sequence[str], guide_line: int) -> None:
    """The sheet Guide lists the answers too, after `guide_line` other lines."""
    listed, first = ",".join(answers), guide_line + 2
    fits = len(listed) <= LONGEST_LIST and not re.search('[",]', "".join(answers))
    drop_down = DataValidation(
        "list",
        f'"{listed}"' if fits else f"Guide!$A${first}:$A${first + len(answers) - 1}",
        allow_blank=True,
        showErrorMessage=True,
        error="Choose an answer from the list. The sheet Guide explains each.",
    )
    letter = get_column_letter(column + 1)
    drop_down.add(f"{letter}2:{letter}{max(sheet.max_row, 2)}")
    sheet.add_data_validation(drop_down)


def _fill(sheet: Worksheet, widths: Mapping[str, int], rows: Sequence[Sequence[str]]) -> None:
    for line, values in enumerate([list(widths), *rows], start=1):
        for column, value in enumerate(values, start=1):
            cell = sheet.cell(line, column, ILLEGAL_CHARACTERS_RE.sub("\ufffd", value) or None)
            # Text, and still text after an edit: never a formula, a number or a date.
            cell.number_format = "@"
            cell.alignment = Alignment(vertical="top", wrap_text=True)
            if value:
                cell.data_type, cell.quotePrefix = "s", True
    for cell, width in zip(sheet[1], widths.values(), strict=True):
        cell.font, cell.fill = Font(bold=True), PatternFill("solid", fgColor="E4ECF4")
        sheet.column_dimensions[cell.column_letter].width = width
