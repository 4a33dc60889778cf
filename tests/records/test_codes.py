import re
from zipfile import ZipFile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cohortml.records.code_cells import system_of, systems_named
from cohortml.records.code_lists import possible_systems, titles, unpadded
from cohortml.records.codes import FORMS, dotted, normalise
from cohortml.records.schema import TABLES

LISTED = ("ICD9CM", "ICD9PROC", "ICD10CM", "ICD10PCS")


@pytest.mark.parametrize("system", LISTED)
def test_every_official_code_has_its_systems_form(system):
    assert len(titles(system)) > 3000
    assert [code for code in titles(system) if not re.fullmatch(FORMS[system], code)] == []


def test_the_diagnoses_are_those_of_fy2026(public_data):
    with ZipFile(public_data / "icd-code-lists" / "cms_2026_dx.zip") as archive:
        name = next(n for n in archive.namelist() if n.endswith("icd10cm_codes_2026.txt"))
        official = {line.split()[0] for line in archive.read(name).decode().splitlines()}
    assert official <= titles("ICD10CM").keys()
    assert titles("ICD10CM")["Q2381"] == "Bicuspid aortic valve"


def test_procedures_newer_than_the_list_are_read_as_procedures(public_data):
    with ZipFile(public_data / "icd-code-lists" / "cms_2026_pr.zip") as archive:
        lines = archive.read("icd10pcs_order_2026.txt").decode("latin-1").splitlines()
    added = {line[6:13] for line in lines if line[14] == "1"} - titles("ICD10PCS").keys()
    assert {system_of(code, systems_named("ICD-10")) for code in added} == {"ICD10PCS"}
    among = TABLES["codes"].systems
    assert {system for code in added for system in possible_systems(code, among)} == {"ICD10PCS"}


@given(st.data(), st.sampled_from(LISTED))
def test_a_code_is_never_denied_its_own_system_however_it_is_written(data, system):
    code = data.draw(st.sampled_from(list(titles(system))))
    written = data.draw(
        st.sampled_from([code, dotted(system, code), f" {dotted(system, code).lower()} "])
    )
    assert normalise(written) == code
    assert system in possible_systems(written, TABLES["codes"].systems)


@pytest.mark.parametrize(
    ("written", "systems"),
    [
        ("745.5", ["ICD9CM"]),
        ("745.50", ["ICD9CM"]),
        ("35.51", ["ICD9PROC"]),
        ("Q21.12", ["ICD10CM"]),
        ("02U53JZ", ["ICD10PCS"]),
        ("93580", ["CPT"]),
        ("38341003", ["SNOMED"]),
        ("V270", ["ICD9CM", "ICD10CM"]),
        ("4019", ["ICD9CM", "ICD9PROC"]),
        ("sinus rhythm", []),
    ],
)
def test_possible_systems(written, systems):
    assert possible_systems(written, TABLES["codes"].systems) == systems


@pytest.mark.parametrize(
    ("system", "code", "meant"),
    [
        ("ICD9CM", "74550", "7455"),
        ("ICD9CM", "48600", "486"),
        ("ICD9CM", "74510", "74510"),
        ("ICD9CM", "250", "250"),
        ("ICD10CM", "Q2100", "Q2100"),
        ("ICD10CM", "I10X", "I10"),
        ("ICD10CM", "T07X", "T07X"),
    ],
)
def test_only_padding_is_stripped(system, code, meant):
    assert unpadded(system, code) == meant
