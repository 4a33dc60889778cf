import json
import re

import openpyxl
import pytest

from cohortml.phenotypes.definition import Phenotype, load_phenotype
from cohortml.runtime.errors import SettingsError

CHD = load_phenotype("chd-asd")
LISTED = {"ICD10CM": ("E10.9", "E11.9"), "ICD9CM": ("250.00",)}


def load(folder, text, name="mine", **files):
    (folder / "phenotypes").mkdir(exist_ok=True)
    for file, content in {f"{name}_toml": text, **files}.items():
        (folder / "phenotypes" / ".".join(file.rsplit("_", 1))).write_text(content)
    return load_phenotype(name, folder)


def listed(folder, entry, **files):
    phenotype = load(folder, f'extends = "chd-asd"\ncode_sets.listed = [{entry}]', **files)
    return {part.system: part.codes for part in phenotype.code_sets["listed"]}


def test_extends_replaces_only_the_keys_given(tmp_path):
    own = load(
        tmp_path,
        """
        extends = "chd-asd"
        candidates.any = [{ codes = "asd" }, { mentions = ["asd"] }]
        concepts.vsd.strength = 2
        """,
    )
    assert (own.name, own.candidates.codes, own.candidates.isolated_from) == ("mine", None, "other_chd")  # fmt: skip
    assert own.concepts["vsd"] == CHD.concepts["vsd"].model_copy(update={"strength": 2})
    assert (own.code_sets, own.rule, [*own.concepts]) == (CHD.code_sets, CHD.rule, [*CHD.concepts])
    assert Phenotype.model_validate(json.loads(own.model_dump_json())) == own


def test_a_file_extends_the_shipped_one_that_it_replaces_and_tests_are_not_hashed(tmp_path):
    tests = """
        extends = "chd-asd"
        [[tests]]
        name = "one"
        events = [{ date = 2020-01-01, note = "ASD." }]
        expect = { candidate = false }
    """
    assert load(tmp_path, tests, "chd-asd").digest == CHD.digest


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('extends = "chd_asd"', "did you mean 'chd-asd'?"),
        ('extend = "chd-asd"', "did you mean 'extends'?"),
        ('extends = "other"', "extends this definition in turn"),
    ],
)
def test_a_wrong_base_is_named(tmp_path, text, message):
    with pytest.raises(SettingsError, match=re.escape(message)):
        load(tmp_path, text, other_toml='extends = "mine"')


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("list_csv", "system,code\nICD-10-CM,E11.9\nICD9,250.00\n\nICD10CM, E10.9\nICD10CM,E10.9\n"),
        ("list_csv", "Diabetes codes\nCode;Title;System\nE10.9;a;ICD10CM\nE11.9;b;ICD10CM\n250.00;c;ICD9CM\n"),
        ("list_txt", "Code|Description|Code System|Code System OID\nE10.9|a|ICD10CM|2.16\nE11.9|b|ICD10CM|2.16\n250.00|c|ICD9CM|2.16\n"),
        ("list_xml", '<R xmlns="urn:ihe:iti:svs:2008"><ConceptList><Concept code="E10.9" codeSystemName="ICD10CM"/><Concept code="E11.9" codeSystemName="ICD10CM"/><Concept code="250.00" codeSystemName="ICD9CM"/></ConceptList></R>'),
        ("list_json", json.dumps({"expansion": {"contains": [{"system": f"http://hl7.org/fhir/sid/icd-{s}-cm", "code": c} for s, c in [(10, "E10.9"), (10, "E11.9"), (9, "250.00")]]}})),
        ("list_csv", "Concept ID,Concept Code,Vocabulary,Exclude\n1,E10.9,ICD10CM,false\n2,E11.9,ICD10CM,false\n3,250.00,ICD9CM,false\n4,E13.9,ICD10CM,true\n5,C10..00,Read,false\n"),
        ("list_csv", "conceptId,conceptCode,vocabularyId,isExcluded\n1,E10.9,ICD10CM,FALSE\n2,E11.9,ICD10CM,\n3,250.00,ICD9CM,0\n4,E13.9,ICD10CM,TRUE\n"),
    ],
)  # fmt: skip
def test_each_kind_of_list_gives_the_same_codes(tmp_path, name, content):
    assert listed(tmp_path, f'{{ file = "{name.replace("_", ".")}" }}', **{name: content}) == LISTED


def test_a_vsac_workbook_is_read_from_its_expansion(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Code System", "ICD10CM ICD9CM"])
    sheet = book.create_sheet("Expansion List")
    for row in [["Value Set Name", "Diabetes"], [], ["Code", "Description", "Code System"]]:
        sheet.append(row)
    for system, codes in LISTED.items():
        for code in codes:
            sheet.append([code, "A title", system])
    book.save(tmp_path / "list.xlsx")
    assert listed(tmp_path, '{ file = "list.xlsx" }') == LISTED


@pytest.mark.parametrize(
    ("entry", "content", "message"),
    [
        ('{ file = "lost.csv" }', "", "code_sets.listed: there is no lost.csv"),
        ('{ file = "list.csv" }', "code\nE11.9\n", "list.csv, line 2 states no code system"),
        ('{ file = "list.csv" }', "code,system\nE11.9,ICD11\n", "line 2: no code system 'ICD11'"),
        ('{ file = "list.csv", system = "ICD9CM" }', "code\n38.9\n", "dropped its zeros"),
        ('{ file = "list.csv", system = "ICD10CM" }', "code\nE11\n", 'Write "E11*"'),
        ('{ file = "list.csv" }', "code,system\n", "lists no code"),
        ('{ file = "list.csv", sytem = "CPT" }', "", "did you mean 'system'?"),
    ],
)
def test_a_wrong_list_is_named(tmp_path, entry, content, message):
    with pytest.raises(SettingsError, match=re.escape(message)):
        listed(tmp_path, entry, list_csv=content)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("list_csv", "Concept Set ID,Concept ID,Concept Code,Vocabulary\n0,1,E11.9,ICD10CM\n1,2,I10,ICD10CM\n", "holds 2 value sets"),
        ("list_txt", "Value Set OID|Code|Code System\n2.1|E11.9|ICD10CM\n2.2|I10|ICD10CM\n", "holds 2 value sets"),
        ("list_xml", '<R><DescribedValueSet ID="2.1"/><DescribedValueSet ID="2.2"/></R>', "holds 2 value sets"),
        ("list_json", json.dumps({"expansion": {"total": 3, "contains": [{"code": "E11.9"}]}}), "1 of its 3 codes"),
        ("list_csv", "code,system,exclude\nE11.9,ICD10CM,\nE10.9,ICD10CM,x\n", "line 3: only an ATLAS"),
        ("list_csv", "code,system\nI60.x-I69.x,ICD10CM\n", "is no wildcard"),
    ],
)  # fmt: skip
def test_a_list_that_would_give_other_codes_than_meant_is_refused(tmp_path, name, content, message):
    with pytest.raises(SettingsError, match=message):
        listed(tmp_path, f'{{ file = "{name.replace("_", ".")}" }}', **{name: content})


def test_a_heading_that_is_given_a_star_in_an_atlas_export_is_kept(tmp_path):
    content = "Concept ID,Concept Code,Vocabulary\n1,I50.8*,ICD10CM\n2,I50.9,ICD10CM\n"
    found = listed(tmp_path, '{ file = "list.csv" }', list_csv=content)
    assert found == {"ICD10CM": ("I50.8*", "I50.9")}


def test_descendants_come_from_the_vocabulary_or_are_refused(tmp_path):
    def item(number, code, **marks):
        concept = {"CONCEPT_ID": number, "CONCEPT_CODE": code, "VOCABULARY_ID": "SNOMED"}
        return {"concept": concept, "includeDescendants": True, **marks}

    expression = json.dumps({"items": [item(1, "73211009"), item(3, "46635009", isExcluded=True)]})
    with pytest.raises(SettingsError, match="need OMOP's vocabulary tables"):
        listed(tmp_path, '{ file = "set.json" }', set_json=expression)
    tables = {
        "CONCEPT": ["concept_id concept_name vocabulary_id concept_code", '2 5" SNOMED 44054006', "7 a ICD10CM E11.9", "8 b ICD10CM E10.9"],
        "CONCEPT_ANCESTOR": ["ancestor_concept_id descendant_concept_id", "1 2", "1 3", "3 3"],
        "CONCEPT_RELATIONSHIP": ["concept_id_1 concept_id_2 relationship_id", "7 2 Maps_to", "8 3 Maps_to", "8 2 Is_a"],
    }  # fmt: skip
    (tmp_path / "athena").mkdir()
    for name, (header, *rows) in tables.items():
        body = "\n".join(rows).replace(" ", "\t").replace("_", " ")
        (tmp_path / "athena" / f"{name}.csv").write_text(header.replace(" ", "\t") + "\n" + body)
    assert listed(tmp_path, '{ file = "set.json", vocabulary = "athena" }') == {
        "ICD10CM": ("E11.9",),
        "SNOMED": ("44054006", "73211009"),
    }
    empty = {"CONCEPT_ANCESTOR_csv": "ancestor_concept_id,descendant_concept_id\n"}
    with pytest.raises(SettingsError, match="CONCEPT_ANCESTOR is missing or empty"):
        listed(tmp_path, '{ file = "set.json", vocabulary = "." }', **empty)
