"""One untidy extract: each row's last cell says what should become of it."""

import csv
from datetime import date, datetime

import pytest

from cohortml.pipeline.extraction import land_source
from cohortml.pipeline.validation import validate
from cohortml.pipeline.workspace import open_workspace
from cohortml.quality.flags import flagged_none, folded
from cohortml.quality.quarantine import (
    first_places,
    quarantine_in,
    rejected_patients,
    rejected_rows,
)
from cohortml.quality.rules import rules_for
from cohortml.quality.validated import Records
from cohortml.records.schema import TABLES
from tests.extracts import make_project, rows_of, write_extract

UNTIDY = {
    "patients": """
        patient_id, birth_date, sex,    race,       ethnicity,    death_date, expect
        p1,         2000-01-01, F,      Caucasian,  Not Hispanic, ,           ok
        p2,         2010-06-01, it's 2, Martian,    Latino,       9999-12-31, unmapped_race placeholder_death_date
        p3,         1950-01-01, ?z,     ,           ?z,           2015-01-01, unmapped_sex unmapped_ethnicity
        p3,         1950-01-01, ?z,     ,           ?z,           2015-01-01, unmapped_sex unmapped_ethnicity repeated_row
        p4,         2000-01-01, M,      ,           ,             ,           duplicate_key
        p4,         2001-01-01, M,      ,           ,             ,           duplicate_key
        p5,         9:30,       M,      ,           ,             ,           unreadable_birth_date
        p6,         2000-01-01, M,      ,           ,             1999-01-01, death_before_birth
        ,           2000-01-01, M,      ,           ,             ,           missing_patient_id
        p7,         1900-01-01, F,      White,      Hispanic,     .,          placeholder_birth_date placeholder_death_date rows_disagree
        p7,         ,           ,       Asian,      Not Hispanic, ,           rows_disagree repeated_row
    """,
    "encounters": """
        encounter_id, patient_id, started_at,       ended_at,   site,  died,  expect
        e1,           p1,         2014-03-01 10:00, 2014-03-01, North, false, ok
        e2,           p2,         2020-03-01,       2020-03-09, South, true,  ok
        e3,           p4,         2020-03-01,       ,           ,      ,      unknown_patient
        e4,           p1,         2020-03-02,       2020-03-01, ,      ,      ends_before_start
        e5,           p2,         2010-04-01,       ,           ,      ,      before_birth
        e6,           p2,         2001-04-01,       ,           ,      ,      long_before_birth
        e7,           p3,         2016-01-01,       ,           ,      ,      after_death
        e8,           p1,         2999-01-01,       ,           ,      ,      in_future
        e9,           p1,         ,                 ,           ,      ,      missing_started_at
        e10,          p1,         2020-01-01,       ,           ,      maybe, unreadable_died
        e11,          p1,         1900-01-01,       ,           ,      ,      placeholder_started_at
        e12,          p2,         2010-05-31 22:00, 2010-06-03, .,     ,      before_birth empty_marker
    """,
    "codes": """
        patient_id, encounter_id, system,    code,   coded_at,   expect
        p1,         e1,           ICD-9-CM,  745.5,  ,           ok
        p1,         e1,           ICD-9-CM,  745.5,  ,           repeated_row
        p2,         e2,           icd10cm,   q21.1,  ,           ok
        p1,         e1,           ,          V27.0,  ,           ok
        p2,         e2,           ,          V27.0,  ,           ok
        p2,         e2,           ,          93580,  ,           ok
        p2,         e2,           NI,        Q24.9,  ,           ok
        p2,         e2,           ICD10CM,   U99.9Z, ,           ok
        p1,         e1,           ,          4019,   ,           ambiguous_system
        p1,         ,             ,          V27.0,  ,           ambiguous_system undated
        p1,         e1,           ICD9CM,    38.9,   ,           malformed_code
        p1,         e1,           ICD9CM,    Q21.1,  ,           malformed_code
        p1,         e1,           READ2,     P55z.,  ,           unknown_system
        p1,         e2,           ICD10CM,   I10,    ,           other_patients_encounter
        p1,         e9,           ICD10CM,   I11.0,  2020-03-02, unknown_encounter
        p1,         e9,           ICD10CM,   I12.0,  ,           undated_by_encounter
        p1,         e1,           EPIC-DX,   I13.0,  1900-01-01, placeholder_coded_at
        p1,         e1,           10,        I15.0,  1970-01-01, placeholder_coded_at
        p1,         ,             ICD10CM,   I16.0,  1985-06-01, before_birth
        p2,         e5,           ICD10CM,   I20.0,  ,           before_birth
        p2,         e12,          ,          ICD9:V30.00;ICD9:765.29, , before_birth
        p9,         ,             ICD10CM,   I10,    2020-03-02, unknown_patient
        p2,         e2,           ICD10CM,   I10,    2020-02-01, before_encounter
    """,
    "notes": """
        note_id, patient_id, encounter_id, written_at, note_type,  text,     expect
        n1,      p1,         e1,           ,           TTE report, No ASD.,  ok
        n2,      p2,         e2,           2020-03-08, Progress,   Better.,  ok
        n3,      p2,         e2,           ,           Progress,   ,         empty_text
        n4,      p2,         e2,           ,           Progress,   One.,     duplicate_key
        n4,      p2,         e2,           ,           Progress,   Another., duplicate_key
        n5,      p9,         ,             2020-01-01, Progress,   Whose?,   unknown_patient
        n6,      p1,         e2,           ,           Progress,   Whose?,   other_patients_encounter
        n7,      p1,         e99,          2020-01-01, Progress,   Where?,   unknown_encounter
        n8,      p1,         ,             ,           Zz,         When?,    unmapped_note_type undated
    """,
    "medications": """
        patient_id, encounter_id, system, code,        name,             given_at,   expect
        p1,         e1,           ,       ,            METFORMIN 500 mg, ,           ok
        p2,         e2,           ndc,    0093-1048-1, ,                 2020-03-05, ok
        p2,         e2,           ,       860975,      ,                 2020-03-05, ok
        p2,         e2,           ,       ,            ,                 2020-03-05, missing_code_and_name
        p2,         e2,           ATC,    10BA,        ,                 2020-03-05, malformed_code
        p2,         e2,           ATC,    10BA,        Insulin,          2020-03-05, unusable_code
    """,
    "measurements": """
        patient_id, encounter_id, system, code,   value, unit, measured_at, expect
        p1,         e1,           ,       4548-4, 7.2%,  %,    ,            ok
        p2,         e2,           ,       50852,  6.1,   %,    2020-03-05,  ok
        p2,         e2,           LOINC,  ,       6.1,   %,    2020-03-05,  missing_code
    """,
    "labels": """
        patient_id, phenotype, label,       origin, inclusion_probability, expect
        p1,         CHD ASD,   No CHD,      Random, 0.5,                   ok
        p2,         chd-asd,   Cannot tell, ,       ,                      ok
        p3,         chd-asd,   pfo,         ,       ,                      unknown_label
        p3,         asthma,    yes,         ,       ,                      unknown_phenotype
        p3,         chd-asd,   asd,         guess,  ,                      unknown_origin
        p3,         chd-asd,   asd,         random, 20,                    impossible_probability
        p3,         ,          ,            ,       ,                      missing_label
        p9,         chd-asd,   asd,         ,       ,                      unknown_patient
    """,
    "outcomes": """
        encounter_id, outcome,  value, expect
        e1,           Delirium, 1,     ok
        e99,          delirium, 0,     unknown_encounter
    """,
    "denominators": """
        year, kind,        persons, sex, age_group, expect
        2020, Live births, 100,     ,    ,          ok
        2020, population,  100,     F,   18-44,     ok
        2020, population,  100,     ?z,  ,          unmapped_sex
        2020, population,  100,     ,    adults,    unknown_age_group
        2021, households,  100,     ,    ,          unknown_kind
        2022, population,  -1,      ,    ,          impossible_persons
    """,
}


@pytest.fixture(scope="module")
def inspected(spark, tmp_path_factory):
    folder = tmp_path_factory.mktemp("untidy [1]")
    source = write_extract(folder / "source", **UNTIDY)
    own = """[validation.values]
    sex = { "IT'S 2" = "female" }
    system = { epic-dx = "ICD-10-CM" }"""
    project = make_project(folder, source, own)
    with open_workspace(project, "check") as workspace:
        landed = land_source(project, workspace)
        validation = validate(project, landed, workspace)
        checked, findings = validation.checked, validation.findings
        notes = validation.native["notes"]
        yield (
            source,
            checked,
            findings,
            lambda day: Records.of(checked, notes, False, findings, day),
        )


def expected(source, table):
    with (source / f"{table}.csv").open() as file:
        rows = enumerate(csv.DictReader(file), 2)
        return {line: set(row["expect"].split()) - {"ok"} for line, row in rows}


@pytest.mark.parametrize("table", TABLES)
def test_each_row_breaks_just_its_rules(inspected, table):
    source, checked, *_ = inspected
    broken = {row["_line"]: set((row["broken"] or "").split()) for row in checked[table].collect()}
    assert broken == expected(source, table)


@pytest.mark.parametrize("table", TABLES)
def test_an_absent_table_has_the_columns_of_a_given_one(spark, inspected, table):
    absent = folded(flagged_none(spark, TABLES[table], rules_for(table)))
    assert absent.dtypes == inspected[1][table].dtypes


def test_findings_count_the_rows(inspected):
    source, _, findings, _ = inspected
    for finding in findings:
        if finding.severity != "fatal":
            rows = expected(source, finding.table_name).values()
            failed = sum(finding.rule in rules for rules in rows)
            # One cell holds two codes.
            second = finding.table_name == "codes"
            failed += second and finding.rule == "before_birth"
            assert (finding.rows_checked, finding.rows_failed) == (len(rows) + second, failed)
            assert finding.passed == (failed == 0)
    assert {(f.table_name, f.rule) for f in findings if f.stops_run} == {
        (table, "bad_row_share") for table in TABLES
    }


def test_the_quarantine_says_where_and_why(inspected):
    _, checked, *_ = inspected
    rows = rejected_rows(checked).where("table_name = 'patients'").orderBy("line").collect()
    assert [(row.rule, row.file, row.line, row.key) for row in rows] == [
        ("duplicate_key", "patients.csv", 6, "p4"),
        ("duplicate_key", "patients.csv", 7, "p4"),
        ("missing_patient_id", "patients.csv", 10, None),
    ]
    assert first_places(checked)["codes", "malformed_code"] == "first at codes.csv, line 12"


def test_a_patient_whose_rows_conflict_is_one_rejected_patient(inspected, tmp_path):
    assert rejected_patients(tmp_path) == 0
    rejected_rows(inspected[1]).write.parquet(str(quarantine_in(tmp_path)))
    assert rejected_patients(tmp_path) == len(["p4", None])


def test_kept_rows_are_typed_and_documented(inspected):
    records = inspected[3](None)
    assert rows_of(records.patients, "patient_id", "sex", "race", "ethnicity", "death_date") == {
        ("p1", "female", "white", "non_hispanic", None),
        ("p2", "female", "unknown", "hispanic", None),
        ("p3", "unknown", "unknown", "unknown", date(2015, 1, 1)),
        ("p5", "male", "unknown", "unknown", None),
        ("p6", "male", "unknown", "unknown", None),
        ("p7", "female", "multiple", "unknown", None),
    }
    assert records.patient_count == 6
    codes = records.codes.where("encounter_id in ('e1', 'e2') and code not in ('I130', 'I150')")
    assert rows_of(codes, "patient_id", "system", "code", "site", "dated") == {
        ("p1", "ICD9CM", "7455", "North", False),
        ("p1", "ICD9CM", "V270", "North", False),
        ("p2", "ICD10CM", "V270", "South", False),
        ("p2", "ICD10CM", "Q211", "South", False),
        ("p2", "ICD10CM", "U999Z", "South", False),
        ("p2", "ICD10CM", "I10", "South", True),
        ("p2", "CPT", "93580", "South", False),
        ("p2", "ICD10CM", "Q249", "South", False),
    }
    events = records.events.where("table_name <> 'codes'")
    assert rows_of(events, "system", "code", "name", "value", "site") == {
        (None, None, "METFORMIN 500 mg", None, "North"),
        ("NDC", "00093104801", None, None, "South"),
        ("RXNORM", "860975", None, None, "South"),
        ("ATC", None, "Insulin", None, "South"),
        ("LOINC", "4548-4", None, 7.2, "North"),
        ("LOCAL", "50852", None, 6.1, "South"),
    }
    notes = records.with_text(records.note_index)
    assert rows_of(notes, "note_type", "text") == {
        ("echo", "No ASD."),
        ("progress", "Better."),
        ("other", "When?"),
        ("progress", "Where?"),
    }
    assert rows_of(records.labels.where("phenotype = 'chd-asd'"), "label", "origin") == {
        ("no_chd", "random"),
        ("cannot_tell", "targeted"),
    }
    assert rows_of(records.denominators, "kind", "sex") == {
        ("live_births", None),
        ("population", "female"),
    }


def test_no_placeholder_or_date_before_birth_is_left_to_become_an_index_date(inspected):
    codes = inspected[3](None).codes.where("code rlike '^I(1[1-6]|20)|^V30|^765'")
    assert rows_of(codes, "code", "coded_at") == {
        ("I110", datetime(2020, 3, 2)),
        ("I120", None),
        ("I130", datetime(2014, 3, 1, 10)),
        ("I150", datetime(2014, 3, 1, 10)),
        ("I160", None),
        ("I200", None),
        # In the stay during which the patient was born.
        ("V3000", datetime(2010, 6, 1)),
        ("76529", datetime(2010, 6, 1)),
    }


def test_as_of_hides_what_was_not_yet_known(inspected):
    records = inspected[3](date(2020, 3, 1))
    stay = records.encounters.where("encounter_id = 'e2'").toArrow().to_pylist()[0]
    assert stay["started_at"].replace(tzinfo=None) == datetime(2020, 3, 1)
    assert (stay["ended_at"], stay["died"]) == (None, None)
    assert rows_of(records.note_index, "note_id") == {("n1",), ("n7",)}
    assert rows_of(records.medications, "patient_id") == {("p1",)}
    assert rows_of(records.measurements, "patient_id") == {("p1",)}


def test_the_content_hash_follows_each_patients_own_events(inspected):
    def hashes(day):
        records = inspected[3](day)
        return dict(records.content_hashes(records.patients).collect())

    before, after = hashes(date(2020, 3, 4)), hashes(date(2020, 3, 5))
    assert before["p1"] == after["p1"]
    # Only medications and a measurement are dated 5 March.
    assert after["p2"].startswith(before["p2"] + " ")
