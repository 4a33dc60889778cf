"""Each public data set loads with the values that its publishers give."""

from collections import Counter
from pathlib import Path

import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from cohortml.quality.skipping import skip_findings
from cohortml.records.event_filter import EventFilter
from cohortml.sources.layouts import native_tables, skipped_rows

pytestmark = pytest.mark.slow

EICU = str(Path(__file__).parents[2] / "docs" / "eicu")


def tally(rows, column):
    return Counter(row[column] for row in rows)


def test_nhds(public_data, landed):
    tables = landed(public_data / "nhds-2010").tables
    codes, encounters = (pq.read_table(tables[name].path) for name in ("codes", "encounters"))
    assert tables["patients"].rows == 151_551
    carriers = codes.filter((pc.field("code") == "7455") & (pc.field("system") == "ICD9CM"))
    theirs = encounters.filter(pc.field("patient_id").isin(carriers["patient_id"]))
    sites = Counter(theirs["site"].to_pylist())
    assert sites == {"South": 343, "Midwest": 129, "Northeast": 94, "West": 74}
    died = Counter(encounters["died"].to_pylist())
    assert (died["true"], died[None]) == (2784, 3906)


def test_exect(public_data, native):
    labels, notes, outcomes = native(public_data / "exect", "labels", "notes", "outcomes")
    assert tally(labels, "label") == {"focal": 106, "generalized": 37, "unclassified": 37}
    assert (len(notes), outcomes) == (180, [])


def test_codiesp(public_data, native):
    codes, notes = native(public_data / "codiesp", "codes", "notes")
    distinct = {(row["system"], row["code"]) for row in codes}
    assert Counter(system for system, _ in distinct) == {"ICD10CM": 2557, "ICD10PCS": 870}
    assert len(notes) == 1000


def test_mimic_iv_in_both_layouts(public_data, native, landed):
    tables = "patients", "encounters", "codes"
    patients, admissions, codes = native(public_data / "mimic-iv-demo", *tables, layout="mimic4")
    assert (len(patients), len(admissions)) == (100, 275)
    assert sum(row["death_date"] is not None for row in patients) == 31
    systems = tally(codes, "system")
    assert (systems["ICD9CM"], systems["ICD10CM"]) == (2193, 2313)
    assert systems["ICD9PROC"] + systems["ICD10PCS"] == 722

    folder = public_data / "mimic-iv-demo-omop"
    persons, visits, events = native(folder, *tables, layout="omop")
    assert (len(persons), len(visits)) == (100, 852)
    # Those of the 16,441 condition rows that have a concept of a standard vocabulary.
    assert tally(events, "_file")["condition_occurrence.csv"] == 3833

    def people(rows):
        return sorted((row["birth_date"], row["sex"][0].upper()) for row in rows)

    def deaths(rows):
        return sorted((row["started_at"], row["ended_at"]) for row in rows if row["died"] == "true")

    # OMOP's demo has no vocabulary, and MIMIC's own tables say what each code's system is.
    stated = {(row["system"], row["code"]) for row in codes}
    known = {code for _, code in stated}
    inferred = {
        (row["system"], row["code"]) for row in events if row["system"] and row["code"] in known
    }
    assert len(inferred) > 1000
    assert inferred <= stated

    assert people(persons) == people(patients)
    assert len(deaths(admissions)) == 15
    assert [end for _, end in deaths(visits)] == [end for _, end in deaths(admissions)]
    assert landed(public_data / "mimic-iv-demo", layout="mimic4").shifted_dates


def test_mimic_iv_labs_and_prescriptions(public_data, landed, spark):
    wanted = EventFilter(frozenset({"50852"}), frozenset({"metformin"}))
    mimic = landed(public_data / "mimic-iv-demo", {"wanted": wanted}, layout="mimic4")
    labs, drugs = mimic.tables["labevents"], mimic.tables["prescriptions"]
    assert (labs.rows + labs.unnamed, drugs.rows + drugs.unnamed) == (107_727, 18_087)
    tables = native_tables(spark, mimic)
    high = tables["measurements"].where("double(value) >= 6.5")
    assert high.select("patient_id").distinct().count() == 18
    assert tables["medications"].select("patient_id").distinct().count() == 11


def test_omop_counts_the_rows_that_are_not_codes(public_data, landed, spark):
    omop = landed(public_data / "mimic-iv-demo-omop", layout="omop")
    kept = native_tables(spark, omop)["codes"].count()
    rows = 16_441 + omop.tables["procedure_occurrence"].rows
    skipped = skipped_rows(spark, omop)
    assert {each.rows_checked for each in skipped} == {rows}
    assert sum(each.rows_skipped for each in skipped) == rows - kept
    assert not any(finding.stops_run for finding in skip_findings(skipped, 0.5))


def test_fhir_bulk(public_data, native):
    tables = "patients", "encounters", "notes", "codes"
    patients, encounters, notes, codes = native(public_data / "fhir-bulk", *tables, layout="fhir")
    assert (len(patients), len(encounters), len(notes)) == (13, 1215, 1215)
    assert tally(codes, "_file")["Condition.000.ndjson"] == 555
    assert set(tally(codes, "system")) == {"http://snomed.info/sct"}
    assert all("# Chief Complaint" in row["text"] for row in notes)
    assert all(row["race"] and row["ethnicity"] for row in patients)
    assert set(tally(notes + codes, "encounter_id")) <= set(tally(encounters, "encounter_id"))
    assert set(tally(encounters, "patient_id")) == set(tally(patients, "patient_id"))


def test_eicu_through_the_documented_layout(public_data, native):
    tables = "patients", "encounters", "codes"
    patients, encounters, codes = native(public_data / "eicu-demo", *tables, layout=EICU)
    assert (len(patients), len(encounters)) == (1841, 2174)
    assert tally(encounters, "died")["true"] == 182
    assert {("ICD9CM", "401.9"), ("ICD10CM", "I10")} <= {(r["system"], r["code"]) for r in codes}
    assert len({(row["_file"], row["_line"]) for row in codes}) == len(codes)
