import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from cohortml.phenotypes.code_checks import heading_problems, unknown_codes, wildcard_problems
from cohortml.phenotypes.code_sets import CodeRange


def icd10(*codes, **more):
    return CodeRange(system="ICD10CM", codes=codes, **more)


def held(part, *codes):
    found = [code for code in codes if part.holds(part.system, code)]
    assert found == [code for code in codes if re.match(part.pattern, code)]
    return found


def test_an_entry_is_exact_unless_it_has_a_star():
    codes = CodeRange(system="icd-10-cm", codes=("Q21.1", "q22*"), excluding=("Q22.1*",))
    assert held(codes, "Q21", "Q211", "Q2111", "Q22", "Q220", "Q221") == ["Q211", "Q22", "Q220"]
    assert not codes.holds("ICD9CM", "Q211")


ICD10 = st.from_regex(r"[DE][01][089A][019A]{0,2}", fullmatch=True)


@given(ICD10, ICD10, st.lists(ICD10, max_size=20))
def test_a_range_holds_all_between_its_ends_and_their_descendants(one, other, codes):
    low, high = sorted([one, other])
    codes = [code.ljust(5, "0") for code in codes]
    between = [code for code in codes if low <= code and code[: len(high)] <= high]
    assert held(icd10(f"{low} – {high}"), *codes) == between


def test_a_range_of_procedures_is_counted():
    anaesthesia = CodeRange(system="CPT", codes=("00100-01999",))
    assert held(anaesthesia, "00099", "00100", "0101T", "01999") == ["00100", "01999"]


@pytest.mark.parametrize("entry", ["Q21.1", "745-", "745-746-747", "74*5", "*", "7' or '1"])
def test_what_is_not_a_code_of_the_system_is_refused(entry):
    with pytest.raises(ValidationError, match="is not a code of ICD9CM"):
        CodeRange(system="ICD9CM", codes=(entry,))


def test_a_range_that_runs_backwards_is_refused():
    with pytest.raises(ValidationError, match="lower code first"):
        icd10("E13-E08")


@pytest.mark.parametrize(
    ("system", "code", "what", "child"),
    [
        ("ICD9CM", "745.1", "is a heading", "745.10"),
        ("ICD9PROC", "35.5", "is a heading", "35.51"),
        ("ICD10CM", "E11", "is a heading", "E11.00"),
        ("ICD10CM", "Q21.2", "has since been split", "Q21.20"),
        ("ICD10CM", "Q23.8", "has since been split", "Q23.81"),
        ("ICD10PCS", "02Q5", "is a heading", "02Q50ZZ"),
    ],
)
def test_an_exact_code_with_children_is_offered_both_spellings(system, code, what, child):
    (problem,) = heading_problems({"mine": [CodeRange(system=system, codes=(code,))]})
    for words in ("code_sets.mine", what, f'"{code}*"', f'"{child}"'):
        assert words in problem


@pytest.mark.parametrize(
    ("parts", "refused"),
    [
        ([icd10("Q21.1"), icd10("Q21.11")], False),
        ([icd10("Q21.1", excluding=("Q21.12",))], False),
        ([icd10("Q21.1"), icd10("Q21.1*")], False),
        ([icd10("E11"), icd10("E11*")], True),
        ([icd10("E11"), icd10("E11.9")], True),
        ([icd10("E11", "E11.9")], False),
        ([icd10("Q21*", excluding=("Q21.2",))], True),
        ([icd10("I10", "E08-E13")], False),
    ],
)
def test_naming_a_child_shows_that_the_exact_code_is_meant(parts, refused):
    assert bool(heading_problems({str(n): [part] for n, part in enumerate(parts)})) == refused


@pytest.mark.parametrize("code", ["A10", "A10BA", "A10BA02", "A10*"])
def test_a_group_of_drugs_is_a_heading_too(code):
    problems = heading_problems({"mine": [CodeRange(system="ATC", codes=(code,))]})
    assert (f'Write "{code}*"' in "".join(problems)) == (code in ("A10", "A10BA"))


def test_an_x_is_refused_where_no_code_has_one():
    printed = icd10("I21.x", "I22.X", "I60.x–I69.x", "E11.x9", "I25.x*")
    real = icd10("X50.0XXA", "T36.0X*", "w19.xxxa", "T40.0X-T40.4X")
    assert len(wildcard_problems({"printed": [printed]})) == 5
    assert wildcard_problems({"real": [real]}) == []


def test_codes_in_no_official_list_are_named():
    sets = {
        "typed": [icd10("Q21.77", "Q29*", "E11.A", "Q21.1*", "E08-E13")],
        "padded": [CodeRange(system="ICD9CM", codes=("745.50",))],
        "unlisted": [CodeRange(system="CPT", codes=("93580",))],
    }
    assert unknown_codes(sets) == [
        "code_sets.typed has codes in no official list: ICD10CM Q21.77, ICD10CM Q29*.",
        "code_sets.padded has codes in no official list: ICD9CM 745.50 (is it 745.5?).",
    ]
