"""Small extracts written as tables in a test, and projects on them."""

import csv
import textwrap
from contextlib import contextmanager

import openpyxl

from cohortml.config.project import Project
from cohortml.pipeline.stores import warehouse_of
from cohortml.pipeline.workspace import open_workspace


def write_extract(folder, **tables):
    """Each table is CSV text; indentation and the padding around commas are dropped."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in tables.items():
        lines = textwrap.dedent(text).strip().splitlines()
        rows = [",".join(cell.strip() for cell in line.split(",")) for line in lines]
        (folder / f"{name}.csv").write_text("\n".join(rows) + "\n", encoding="utf-8")
    return folder


def make_project(folder, source, settings="", top=""):
    """`top` holds top-level keys, and `settings` what follows `[source]`'s location."""
    folder.mkdir(parents=True, exist_ok=True)
    text = f"{top}\n[source]\nlocation = '{source}'\n{textwrap.dedent(settings)}"
    (folder / "cohortml.toml").write_text(text, encoding="utf-8")
    return Project.open(folder)


@contextmanager
def extracted(project, as_of=None):
    """A scratch folder, and the project's validated extract."""
    from cohortml.pipeline.extraction import read_extract

    with open_workspace(project, "test") as workspace:
        yield workspace.scratch, read_extract(project, workspace, as_of)


def ask(folder, sql, *parameters):
    """The rows of a query on a project's warehouse, as tuples."""
    rows = warehouse_of(Project.open(folder)).query(sql, parameters).read_all()
    return list(zip(*(column.to_pylist() for column in rows.columns), strict=True))


def fill_in(worksheet, truth_file):
    """Answers a `chd-asd` worksheet from a simulation's truth."""
    with truth_file.open() as file:
        truth = {
            r["patient_id"]: r["label"] for r in csv.DictReader(file) if r["phenotype"] == "chd-asd"
        }
    book = openpyxl.load_workbook(worksheet)
    header, *rows = book.active.rows
    names = [cell.value for cell in header]
    for row in rows:
        row[names.index("label")].value = truth[row[names.index("patient_id")].value]
    book.save(worksheet)
