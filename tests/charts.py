"""Charts built from a clean native folder without Spark, for tests and studies of models."""

from pathlib import Path

import duckdb
import numpy as np

from cohortml.phenotypes.charts import CHART, Charts
from cohortml.phenotypes.model import Labels
from cohortml.records.schema import TABLES
from tests.reference.values import documented_value


def read_tables(folder):
    """A DuckDB connection that holds the folder's native tables, every column as text."""
    db = duckdb.connect()
    for name, table in TABLES.items():
        db.execute(f"create table {name} ({', '.join(f'{c} text' for c in table.column_names)})")
        for file in [*Path(folder).glob(f"{name}.*"), *Path(folder).glob(f"{name}/*")]:
            reader = (
                "read_csv(?, all_varchar = true, parallel = false, quote = '\"', escape = '\"')"
            )
            reader = "read_parquet(?)" if file.suffix == ".parquet" else reader
            db.execute(f"insert into {name} by name select * from {reader}", [str(file)])
    return db


def chart_table(folder, phenotype):
    """The phenotype's candidates in the CHART schema, by patient id."""
    db = read_tables(folder)
    kinds = [("notes", "note_type"), ("notes", "specialty"), ("encounters", "encounter_type")]
    for table, column in kinds:
        spellings = [v for (v,) in db.execute(f"select distinct {column} from {table}").fetchall()]
        cases = [[v or "" for v in spellings], [documented_value(column, v) for v in spellings]]
        if spellings:
            db.execute(f"update {table} set {column} = map(?, ?)[coalesce({column}, '')]", cases)
    db.execute("update codes set code = upper(replace(code, '.', ''))")
    ranges = phenotype.code_sets[phenotype.candidates.codes]
    codes = db.execute("select distinct system, code from codes").fetchall()
    qualifying = [f"{s}:{c}" for s, c in codes if any(r.holds(s, c) for r in ranges)]
    query = """
        with coded as (
            select distinct c.patient_id, system, code, encounter_id, site,
                coalesce(coded_at, started_at)::timestamp::date as coded_on
            from codes c left join encounters using (encounter_id)),
        candidates as (
            select patient_id, min(coded_on) as index_date, arg_min(site, coded_on) as site
            from coded where list_contains(?, system || ':' || code) group by all),
        code_lists as (
            select patient_id, list(
                {'system': system, 'code': code, 'coded_on': coded_on}
                order by coded_on, system, code) as codes
            from coded group by all),
        note_lists as (
            select n.patient_id, list({
                    'written_on': coalesce(written_at, started_at)::timestamp::date,
                    'note_id': note_id, 'note_type': note_type, 'specialty': specialty,
                    'encounter_type': coalesce(encounter_type, 'unknown'), 'text': text}
                order by coalesce(written_at, started_at)::timestamp, note_id) as notes
            from notes n left join encounters using (encounter_id)
            where n.patient_id in (select patient_id from candidates) group by all)
        select patient_id, index_date, site, index_date - birth_date::date as age_days,
            codes, coalesce(notes, []) as notes
        from candidates join patients using (patient_id) join code_lists using (patient_id)
            left join note_lists using (patient_id)
        order by patient_id"""
    return db.sql(query, params=[qualifying]).to_arrow_table().cast(CHART)


def load_charts(folder, phenotype):
    return Charts.from_arrow(chart_table(folder, phenotype))


def load_labels(file, phenotype, charts):
    """The rows of `charts` that a labels (or truth) file gives a class, and their `Labels`."""
    found = duckdb.read_csv(str(file), all_varchar=True).df().to_dict("records")
    given = {
        row["patient_id"]: row
        for row in sorted(found, key=lambda row: row.get("origin") == "random")
        if row["phenotype"] == phenotype.name and row["label"] in phenotype.classes
    }
    ids = charts.patients["patient_id"].to_pylist()
    rows = np.array([row for row, id_ in enumerate(ids) if id_ in given], np.intp)
    chosen = [given[ids[row]] for row in rows]
    classes = np.array([phenotype.classes.index(row["label"]) for row in chosen], np.intp)
    weights = np.array([float(row.get("origin", "random") == "random") for row in chosen])
    return rows, Labels(classes, weights)
