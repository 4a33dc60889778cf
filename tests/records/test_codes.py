import re
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from cohortml.records.code_lists import possible_systems, titles, unpadded
from cohortml.records.codes import FORMS, CodeRange, dotted, normalise

LISTED = ("ICD9CM", "ICD9PROC", "ICD10CM", "ICD10PCS")


@pytest.mark.parametrize("system", LISTED)
def test_every_official_code_has_its_systems_form(system):
    assert len(titles(system)) > 3000
    assert [code for code in titles(system) if not re.fullmatch(FORMS[system], code)] == []


@given(st.data(), st.sampled_from(LISTED))
def test_a_code_is_never_denied_its_own_system_however_it_is_written(data, system):
    code = data.draw(st.sampled_from(list(titles(system))))
    written = data.draw(
        st.sampled_from([code, dotted(system, code), f" {dotted(system, code).lower()} "])
    )
    assert normalise(written) == code
    assert system in possible_systems(written)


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
    assert possible_systems(written) == systems


@pytest.mark.parametrize(
    ("system", "code", "meant"),
    [
        ("ICD9CM", "74550", "7455"),
        ("ICD9CM", "48600", "486"),
        ("ICD9CM", "74510", "74510"),
        ("ICD9CM", "250", "250"),
        ("ICD10CM", "Q2100", "Q2100"),
    ],
)
def test_only_padding_is_stripped(system, code, meant):
    assert unpadded(system, code) == meant


def test_a_range_is_exact_unless_it_has_a_star():
    codes = CodeRange(system="icd-10-cm", codes=("Q21.1", "q22*"), excluding=("Q22.1*",))
    held = [c for c in ("Q21", "Q211", "Q2111", "Q22", "Q220", "Q221") if codes.holds("ICD10CM", c)]
    assert held == ["Q211", "Q22", "Q220"]
    assert not codes.holds("ICD9CM", "Q211")


def test_a_range_holds_only_within_its_dates():
    codes = CodeRange(system="ICD10CM", codes=("Q21.11",), valid_from=date(2022, 10, 1))
    assert codes.holds("ICD10CM", "Q2111", date(2022, 10, 1))
    assert not codes.holds("ICD10CM", "Q2111", date(2022, 9, 30))


@pytest.mark.parametrize("entry", ["Q21.1", "745-747", "74*5", "*", "7' or '1"])
def test_a_range_refuses_what_is_not_a_code_of_its_system(entry):
    with pytest.raises(ValidationError, match="is not a code of ICD9CM"):
        CodeRange(system="ICD9CM", codes=(entry,))
