import base64
import json
from collections import Counter

import pyarrow.parquet as pq
import pytest

from cohortml.records.schema import TABLES
from cohortml.records.values import SPELLINGS, documented_value
from cohortml.runtime.errors import SettingsError
from cohortml.simulation.hospital import simulate
from cohortml.sources.layouts import native_tables
from tests.sources.exports import write_fhir, write_omop

RECORDS = ("patients", "encounters", "codes", "notes", "labels")


def write(folder, files):
    folder.mkdir(exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")
    return folder


def columns(rows, *names):
    return sorted((tuple(row[name] for name in names) for row in rows), key=str)


@pytest.fixture(scope="module")
def population(tmp_path_factory):
    folder = tmp_path_factory.mktemp("population")
    simulate(folder / "native", patients=80, routine_visits=1)
    write_omop(folder / "native", folder / "omop")
    write_fhir(folder / "native", folder / "fhir")
    return folder


def meaning(rows):
    """Rows without their origin and their spelling. Neither export marks a newborn's stay."""

    def cell(column, written):
        value = documented_value(column, written) if column in SPELLINGS else written
        return "inpatient" if value == "newborn" else value

    assert len({(row["_file"], row["_line"]) for row in rows}) == len(rows) > 0
    return Counter(tuple(cell(*item) for item in list(row.items())[:-2]) for row in rows)


@pytest.mark.parametrize("layout", ["omop", "fhir"])
def test_one_population_gives_the_same_native_tables(population, native, landed, layout):
    tables = landed(population / "native").tables
    exported = native(population / layout, *RECORDS, layout=layout)
    for name, rows in zip(RECORDS, exported, strict=True):
        assert meaning(rows) == meaning(pq.read_table(tables[name].path).to_pylist()), name


def test_omop_finds_the_needed_notes_through_its_concepts(population, landed):
    options = {"note_codes": ["Q21.1*", "745.5"]}
    everyone = landed(population / "native").tables["notes"].rows
    needed = landed(population / "native", options).tables["notes"].rows
    assert 0 < needed < everyone
    assert landed(population / "omop", options, layout="omop").tables["note"].rows == needed


def test_the_native_layout_has_every_column_and_costs_no_job(population, landed, spark):
    spark.sparkContext.setJobGroup("native", "")
    tables = native_tables(spark, landed(population / "native"))
    for name, table in TABLES.items():
        texts = [(column, "string") for column in [*table.column_names, "_file"]]
        assert tables[name].dtypes == [*texts, ("_line", "bigint")]
    assert not spark.sparkContext.statusTracker().getJobIdsForGroup("native")


def test_omop_reads_detailed_races(tmp_path, native):
    files = {
        "person.csv": "person_id,year_of_birth,gender_concept_id,race_concept_id\n1,2000,8532,38003574\n",
        "visit_occurrence.csv": "visit_occurrence_id,person_id,visit_concept_id,visit_start_date\n",
        "condition_occurrence.csv": "person_id,condition_start_date,condition_source_value\n",
    }
    (patients,) = native(write(tmp_path / "omop", files), "patients", layout="omop")
    assert columns(patients, "race") == [("asian",)]


def test_mimic_iii(tmp_path, native):
    files = {
        "PATIENTS.csv": "SUBJECT_ID,GENDER,DOB,DOD\n1,F,1850-02-01 00:00:00,\n",
        "ADMISSIONS.csv": "SUBJECT_ID,HADM_ID,ADMITTIME,DISCHTIME,ETHNICITY,HOSPITAL_EXPIRE_FLAG\n"
        "1,10,2150-02-01 08:00:00,2150-02-03 09:00:00,HISPANIC OR LATINO,1\n",
        "DIAGNOSES_ICD.csv": "SUBJECT_ID,HADM_ID,ICD9_CODE\n1,10,0389\n1,10,\n",
        "PROCEDURES_ICD.csv": "SUBJECT_ID,HADM_ID,ICD9_CODE\n1,10,3552\n",
        "NOTEEVENTS.csv": "ROW_ID,SUBJECT_ID,HADM_ID,CHARTDATE,CHARTTIME,CATEGORY,ISERROR,TEXT\n"
        "1,1,10,2150-02-03,,Discharge summary,,Died\n"
        "2,1,10,2150-02-01,2150-02-01 09:00:00,Physician ,,Ill\n"
        "3,1,10,2150-02-01,,Nursing,1,Wrong chart\n",
    }
    tables = native(write(tmp_path / "mimic", files), *RECORDS[:4], layout="mimic3")
    patients, encounters, codes, notes = tables
    assert columns(patients, "birth_date", "race", "ethnicity") == [
        ("2059-02-01", None, "hispanic")
    ]
    assert columns(encounters, "encounter_id", "died") == [("10", "true")]
    assert columns(codes, "system", "code") == [("ICD9CM", "0389"), ("ICD9PROC", "3552")]
    assert columns(notes, "text", "written_at", "note_type") == [
        ("Died", "2150-02-03 23:59:59", "Discharge summary"),
        ("Ill", "2150-02-01 09:00:00", "progress"),
    ]


def test_mimic_iv_notes_count_as_written_when_stored(tmp_path, native):
    folder = write(tmp_path / "mimic", {})
    headers = {
        "patients.csv": "subject_id,gender,anchor_age,anchor_year",
        "admissions.csv": "subject_id,hadm_id,admittime,dischtime,hospital_expire_flag",
        "diagnoses_icd.csv": "subject_id,hadm_id,icd_code,icd_version",
    }
    write(folder / "hosp", headers)
    top = "note_id,subject_id,hadm_id,charttime,storetime,text\n"
    files = {
        "discharge.csv": top + "1-DS-1,1,10,2150-02-03 00:00:00,2150-02-04 10:00:00,Home\n",
        "radiology.csv": top + "1-RR-1,1,,2150-02-01 07:00:00,,Clear\n",
    }
    write(folder / "note", files)
    assert columns(
        *native(folder, "notes", layout="mimic4"), "text", "written_at", "note_type"
    ) == [
        ("Clear", "2150-02-01 07:00:00", "imaging"),
        ("Home", "2150-02-04 10:00:00", "discharge_summary"),
    ]


def test_fhir_skips_what_is_no_record_and_keeps_broken_lines_for_validation(tmp_path, native):
    asd = {"system": "http://hl7.org/fhir/sid/icd-10-cm", "code": "Q21.1"}
    snomed = {"system": "http://snomed.info/sct", "code": "70142008"}
    condition = {
        "resourceType": "Condition",
        "subject": {"reference": "Patient/1"},
        "code": {"coding": [asd, {"system": "urn:local", "code": "HOLE"}, snomed]},
        "recordedDate": "2020-12-31T23:30:00-05:00",
    }
    refuted = {**condition, "verificationStatus": {"coding": [{"code": "refuted"}]}}

    def document(kind, data):
        attachment = {"contentType": kind, "data": base64.b64encode(data).decode()}
        return json.dumps({"id": "n", "content": [{"attachment": attachment}]})

    documents = [
        document("text/html", b"<style>p {}</style><p>No <b>shunt</b>, gap <5 mm</p>"),
        document("text/plain; charset=ISO-8859-1", b"Caf\xe9"),
        document("text/plain", b"Caf\xe9"),
        document("application/pdf", b"%PDF"),
    ]
    conditions = [json.dumps(condition), json.dumps(refuted), '{"cut', '{"a":' * 100_000]
    files = {
        "Patient.ndjson": "",
        "Encounter.ndjson": "",
        "Condition.ndjson": "\n".join(conditions),
        "DocumentReference.ndjson": "\n".join(documents),
    }
    folder = write(tmp_path / "fhir", files)
    codes, notes = native(folder, "codes", "notes", layout="fhir", time_zone="America/New_York")
    assert columns(codes, "code", "coded_at", "_file", "_line") == [
        ("70142008", "2020-12-31 23:30:00", "Condition.ndjson, coding 3", 1),
        ("Q21.1", "2020-12-31 23:30:00", "Condition.ndjson", 1),
        (None, None, "Condition.ndjson", 3),
        (None, None, "Condition.ndjson", 4),
    ]
    texts = [row["text"] and " ".join(row["text"].split()) for row in notes]
    assert texts == ["No shunt , gap <5 mm", "Café", None]


OWN_SOURCE = {
    "People.csv": "MRN,Born On\n007,25/03/1985\n",
    "encounters.csv": "encounter_id,patient_id,started_at\ne1,007,2020-01-01\n",
}


def test_an_own_layout_may_declare_its_dates_and_leave_tables_native(tmp_path, native):
    files = {
        "patients.sql": "SELECT mrn AS Patient_ID, born_on AS birth_date FROM people; -- all\n",
        "layout.toml": '[tables.people.columns]\nmrn = "patient"\nborn_on = "birth_date"',
    }
    write(tmp_path / "ours", files)
    patients, encounters = native(
        write(tmp_path / "source", OWN_SOURCE), *RECORDS[:2], layout="ours"
    )
    assert columns(patients, "patient_id", "birth_date") == [("007", "1985-03-25")]
    assert len(encounters) == 1


def test_without_a_manifest_the_sql_tells_what_to_read(tmp_path, native):
    select = """
        SELECT p.mrn AS patient_id, to_date(`Born On`, 'dd/MM/yyyy') AS birth_date
        FROM encounters e, People p WHERE e.patient_id = p.mrn
    """
    write(tmp_path / "ours", {"patients.sql": select})
    (patients,) = native(write(tmp_path / "source", OWN_SOURCE), "patients", layout="ours")
    assert columns(patients, "patient_id", "birth_date") == [("007", "1985-03-25")]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "neither a shipped layout nor a folder"),
        ({"patient.sql": "SELECT 1"}, "did you mean 'patients'"),
        ({"patients.sql": "SELECT mrn AS patientid FROM people"}, "did you mean 'patient_id'"),
        ({"patients.sql": "SELECT mrn FROM persons"}, "ours/patients.sql: .*persons"),
        ({"patients.sql": "SELECT mrn FROM people WHERE ("}, "ours/patients.sql: .*Syntax"),
    ],
)
def test_a_mistake_in_an_own_layout_names_its_file(tmp_path, native, files, message):
    write(tmp_path / "ours", files)
    with pytest.raises(SettingsError, match=message):
        native(write(tmp_path / "source", OWN_SOURCE), layout="ours")
