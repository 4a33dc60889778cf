from collections import Counter

import pytest
from pandas.testing import assert_frame_equal

from cohortml.api.project import open_project
from cohortml.records.event_filter import EventFilter
from cohortml.records.schema import TABLES
from cohortml.runtime.errors import SettingsError
from cohortml.simulation.hospital import simulate
from cohortml.sources.layouts import native_tables
from tests.extracts import make_project, validated
from tests.sources.exports import write_fhir, write_omop

RECORDS = ("patients", "encounters", "codes", "notes", "labels", "medications", "measurements")
LAYOUTS = ("native", "omop", "fhir")
COMPARED = ("cohort", "cohort_evidence")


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


def meaning(records):
    """Every validated row. The exports must give a disposition to tell of a death, and OMOP
    has no concept for a newborn's stay."""
    tables = {name: records.table(name) for name in RECORDS}
    tables["encounters"] = tables["encounters"].drop("disposition")
    # In OMOP, a coded drug has its concept's name, and a bare name is also the site's own code.
    tables["medications"] = tables["medications"].selectExpr(
        "* except (system, code, name)", "if(system <> 'LOCAL', concat(system, code), name)"
    )
    tables["notes"] = tables["notes"].drop("_file", "_line")
    return {
        name: Counter(
            tuple("inpatient" if cell == "newborn" else cell for cell in row)
            for row in rows.collect()
        )
        for name, rows in tables.items()
    }


@pytest.mark.slow
def test_one_population_gives_the_same_records_in_each_layout(population, spark):
    every_code, every_name = ["*"], list("aeiou")
    native, omop, fhir = (
        meaning(
            validated(spark, population / layout, every_code, every_name, layout=layout).records
        )
        for layout in LAYOUTS
    )
    assert all(native.values())
    for name in RECORDS:
        assert omop[name] == native[name], name
        assert fhir[name] == native[name], name


@pytest.mark.slow
def test_one_population_gives_the_same_cohort_and_evidence_in_each_layout(population, spark):
    results = []
    for layout in LAYOUTS:
        folder = population / f"{layout}-project"
        make_project(folder, population / layout, f'layout = "{layout}"')
        project = open_project(folder)
        project.run()
        queries = (f"select * exclude (run_id) from {t} order by all" for t in COMPARED)
        results.append([project.query(query) for query in queries])
    for native, *exported in zip(*results, strict=True):
        assert len(native) > 30
        for other in exported:
            assert_frame_equal(other, native)


def test_omop_finds_the_needed_notes_through_its_concepts(population, landed):
    options = {"note_codes": ["Q21.1*", "745.5"], "wanted": EventFilter()}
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
