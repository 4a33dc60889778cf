"""A definition's abstraction fields, from the worksheet to the warehouse."""

from datetime import date

import openpyxl
import pytest

from cohortml.pipeline.jobs.answers import import_answers
from cohortml.pipeline.stores import warehouse_of
from cohortml.review.folder import ReviewFolder
from cohortml.review.table import review_rows
from cohortml.runtime.errors import DataError, SettingsError
from cohortml.warehouse.results import Result
from tests.cohorts import CHD
from tests.extracts import ask
from tests.review.clinic import Clinic
from tests.review.desk import rows_of
from tests.review.serving import FIELDS
from tests.review.test_importing import save_csv


@pytest.fixture
def clinic(tmp_path):
    return Clinic(tmp_path, 5, FIELDS)


@pytest.fixture
def sheet(clinic):
    return ReviewFolder(clinic.folder, clinic.phenotype).sample(clinic.draw(2))[0]


def take_back(clinic, sheet, *cells, more_headings=(), more_rows=()):
    header, *rows = rows_of(sheet)
    header = [heading.replace("_", " ").title() for heading in [*header, *more_headings]]
    rows = [[*row[:2], "asd", *row[3:6], *own] for row, own in zip(rows, cells, strict=True)]
    path = save_csv(clinic.folder / "back.csv", [header, *rows, *more_rows], delimiter=";")
    return import_answers(clinic.project, path, "Ana")


def test_fields_leave_the_definitions_hash_alone(clinic):
    assert clinic.phenotype.abstraction and clinic.phenotype.digest == CHD.digest


def test_fields_come_back_typed_however_they_were_spelt(clinic, sheet):
    drop_downs = openpyxl.load_workbook(sheet).active.data_validations.dataValidation
    assert (drop_downs[1].formula1, str(drop_downs[1].sqref)) == ('"none,device,surgery"', "H2:H3")
    take_back(clinic, sheet, ["4,5", "DEVICE", "03/04/2020", "=Lee"], ["", "", "25/04/2020", ""])
    rows = review_rows(clinic.phenotype, clinic.ledger).select(list(clinic.phenotype.abstraction))
    assert [list(row.values()) for row in rows.to_pylist()] == [
        [4.5, "device", date(2020, 4, 3), "=Lee"],
        [None, None, date(2020, 4, 25), None],
    ]


@pytest.mark.parametrize(
    ("cells", "problem"),
    [
        (["big", "", "", ""], "size_mm: must be empty or a number"),
        (["", "glue", "", ""], "closure: must be empty or one of none, device, surgery"),
        (["", "", "03/04/2020", ""], "closed_on: must be empty or a date, such as 2020-03-04"),
    ],
)
def test_a_cell_that_does_not_fit_refuses_the_file(clinic, sheet, cells, problem):
    with pytest.raises(DataError, match=f"line 3, column {problem}"):
        take_back(clinic, sheet, [""] * 4, cells)
    assert not clinic.ledger.answers


def test_an_unknown_column_is_reported_and_kept_until_the_definition_lists_it(clinic, sheet):
    cells = [*[""] * 4, "12", ""], [""] * 6
    assert take_back(clinic, sheet, *cells, more_headings=["rim_mm", "unused"]).unknown_columns == [
        "rim mm"
    ]
    with (clinic.folder / "phenotypes/chd-asd.toml").open("a") as definition:
        definition.write('rim_mm = { type = "number" }')
    rows = review_rows(clinic.project.phenotype(CHD.name), clinic.ledger)
    assert rows["rim_mm"].to_pylist() == [12, None]


def test_rows_with_no_label_are_skipped_whatever_else_was_dragged_into_them(clinic, sheet):
    dragged = [["", "", "", "Ana", "", "first", *[""] * 4], ["", "P000", *[""] * 8], [""] * 10]
    rows = take_back(clinic, sheet, [""] * 4, [""] * 4, more_rows=dragged).rows
    assert rows == {"new": 2, "blank": 2}


@pytest.mark.parametrize("field", ['comment = { type = "text" }', 'side = { type = "choice" }'])
def test_a_field_that_cannot_work_is_refused(tmp_path, field):
    with pytest.raises(SettingsError, match=r"choose another name|lists `choices`"):
        Clinic(tmp_path, 1, f"[abstraction]\n{field}")


def test_the_warehouse_gains_a_typed_column_for_each_field(clinic, sheet):
    def publish(run_id):
        phenotype = clinic.project.phenotype(CHD.name)
        rows, fields = review_rows(phenotype, clinic.ledger), tuple(phenotype.abstraction)
        warehouse_of(clinic.project).publish(run_id, "run", [Result("reviews", "", rows, fields)])

    take_back(clinic, sheet, ["4.5", "none", "2020-03-04", ""], ["7.5", "", "", ""])
    publish("first")
    query = "select min(reviewer), avg(size_mm), min(closure), min(closed_on) from reviews"
    assert ask(clinic.folder, query) == [("Ana", 6.0, "none", date(2020, 3, 4))]
    definition = clinic.folder / "phenotypes/chd-asd.toml"
    definition.write_text(definition.read_text().replace('"number"', '"text"'))
    with pytest.raises(SettingsError, match=r"reviews\.size_mm holds another type"):
        publish("second")
