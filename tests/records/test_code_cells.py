import pytest
from hypothesis import given
from hypothesis import strategies as st

from cohortml.records.code_cells import codes_in, system_of, systems_named
from cohortml.records.code_lists import titles
from cohortml.records.codes import SYSTEMS, dotted
from cohortml.records.schema import TABLES

AMONG = TABLES["codes"].systems
NAMES = {
    "ICD9CM": "ICD-9|09|9.0|I9CDX|http://hl7.org/fhir/sid/icd-9-cm|urn:oid:2.16.840.1.113883.6.103",
    "ICD9PROC": "ICD9Proc|ICD-9-PCS|2.16.840.1.113883.6.104",
    "ICD10CM": "icd10|10|I10|WHO ICD-10|http://hl7.org/fhir/sid/icd-10|2.16.840.1.113883.6.90",
    "ICD10PCS": "ICD-10-PCS|http://www.cms.gov/Medicare/Coding/ICD10|2.16.840.1.113883.6.4",
    "CPT": "CPT4|CH|http://www.ama-assn.org/go/cpt",
    "SNOMED": "SM|SNOMED CT|http://snomed.info/sct|urn:oid:2.16.840.1.113883.6.96",
    "RXNORM": "RxCUI|http://www.nlm.nih.gov/research/umls/rxnorm",
    "LOINC": "LN|http://loinc.org|2.16.840.1.113883.6.1",
}


@pytest.mark.parametrize("system", SYSTEMS)
def test_systems_as_sources_name_them(system):
    for name in [*NAMES.get(system, system).split("|"), system]:
        assert systems_named(name)[0] == system, name


@pytest.mark.parametrize(
    "name", ["", "READ2", "11", "ICD-11", "ICD-10-GM", "urn:oid:1.2.840.114350"]
)
def test_other_systems_are_not_guessed(name):
    assert systems_named(name) == ()


@pytest.mark.parametrize(
    ("name", "code", "system"),
    [
        ("09", "745.5", "ICD9CM"),
        ("09", "35.51", "ICD9PROC"),
        ("10", "02U53JZ", "ICD10PCS"),
        ("CH", "C1817", "HCPCS"),
        # More likely 038.11 without its zero than an endarterectomy.
        ("ICD-9", "38.11", "ICD9CM"),
    ],
)
def test_a_name_for_two_systems(name, code, system):
    assert system_of(code, systems_named(name)) == system


@pytest.mark.parametrize(
    ("cell", "codes"),
    [
        ("Q21.1, Q21.0", ["Q21.1", "Q21.0"]),
        ("Q211 I10", ["Q211", "I10"]),
        ("745.5,35.51", ["745.5", "35.51"]),
        ("I10|Q21.1|", ["I10", "Q21.1"]),
        ("Q21.1/Q21.0", ["Q21.1", "Q21.0"]),
        ("745.5/745.4", ["745.5", "745.4"]),
        ("Q21.1/0", ["Q21.1/0"]),
        ("120/80", ["120/80"]),
        ("Q21.1: Atrial septal defect", ["Q21.1"]),
        ("Q21.1 Atrial septal defect", ["Q21.1"]),
        ("Defect, type 2 (Q21.11)", ["Q21.11"]),
        ("Q21.1^Atrial septal defect^I10", ["Q21.1"]),
        ("I10^Hypertension^I10~Q21.1^Septal defect^I10", ["I10", "Q21.1"]),
        ("I10 Hypertension; Q211 Septal defect; B12 deficiency", ["I10", "Q211"]),
        ("['Q21.1', 'I10']", ["Q21.1", "I10"]),
        ('{"Q21.1",I10}', ["Q21.1", "I10"]),
        ("A17.0†", ["A17.0"]),
        # Left whole or as they are, for validation to reject.
        ("745,5", ["745,5"]),
        ("Vitamin B12 deficiency", ["Vitamin B12 deficiency"]),
        ("rule out Q21.1", ["rule out Q21.1"]),
        ("I10, rule out Q21.1", ["I10", "rule out Q21.1"]),
        ("Q21.1; 7.4.5", ["Q21.1", "7.4.5"]),
    ],
)
def test_what_a_cell_holds(cell, codes):
    assert [code for _, code in codes_in(cell, AMONG)] == codes


def test_a_prefix_gives_the_system():
    assert codes_in("DIAG|ICD9:745.5; ICD10CM:Q21.1, I10", AMONG) == [
        (("ICD9CM",), "745.5"),
        (("ICD10CM",), "Q21.1"),
        (("ICD10CM",), "I10"),
    ]
    labs = TABLES["measurements"].systems
    assert codes_in("LOINC:4548-4", labs) == [(("LOINC",), "4548-4")]
    assert codes_in("LAB:A1c, blood", labs) == [((), "LAB:A1c, blood")]


@given(st.data(), st.sampled_from([",", ", ", ";", " | ", " ", "\n"]))
def test_listed_codes_come_apart_again(data, separator):
    official = st.sampled_from(list(titles("ICD10CM")))
    codes = [dotted("ICD10CM", c) for c in data.draw(st.lists(official, min_size=1, unique=True))]
    assert [code for _, code in codes_in(separator.join(codes), AMONG)] == codes
