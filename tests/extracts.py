"""Small extracts written as tables in a test, and projects on them."""

import csv
import textwrap
from contextlib import contextmanager
from types import SimpleNamespace

import openpyxl

from cohortml.config.project import Project
from cohortml.pipeline.stores import warehouse_of
from cohortml.pipeline.workspace import open_workspace
from cohortml.quality.settings import ValidationSettings
from cohortml.records.event_filter import EventFilter
from cohortml.sources.settings import SourceSettings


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


def validated(spark, source, codes=(), names=(), **settings):
    """A source's `records`, however many rows are bad, and how many break each rule (`broken`)."""
    from cohortml.quality.checking import check_tables
    from cohortml.quality.expectations import judge
    from cohortml.quality.skipping import skip_findings
    from cohortml.quality.validated import Records
    from cohortml.sources.landing import land
    from cohortml.sources.layouts import native_tables, skipped_rows

    scratch, limits = source.with_name(f"{source.name}-scratch"), ValidationSettings()
    wanted = EventFilter(frozenset(codes), frozenset(names))
    landed = land(SourceSettings(location=str(source), **settings), scratch, scratch, wanted=wanted)
    native = native_tables(spark, landed)
    checked = check_tables(native, limits, {}, landed.shifted_dates, scratch / "checked", wanted)
    findings = [*judge(checked, limits, []), *skip_findings(skipped_rows(spark, landed), 1)]
    return SimpleNamespace(
        records=Records.of(checked, native["notes"], landed.shifted_dates, findings, None),
        broken={
            (f.table_name, f.rule): f.rows_failed
            for f in findings
            if f.rows_failed and f.severity != "fatal"
        },
    )


def rows_of(frame, *columns):
    return {tuple(row) for row in frame.select(*columns).collect()}
