import re
from datetime import date

import pyarrow as pa
import pytest

from cohortml.phenotypes.charts import CHART
from cohortml.phenotypes.code_sets import CodeRange
from cohortml.phenotypes.definition import LabelSources, load_phenotype
from cohortml.phenotypes.masking import hide_label_codes
from cohortml.records.code_lists import titles
from cohortml.records.codes import dotted

CHD, EPILEPSY = load_phenotype("chd-asd"), load_phenotype("epilepsy")


def batch(*charts):
    return pa.RecordBatch.from_pylist([{"codes": [], "notes": []} | c for c in charts], CHART)


def words_left(phenotype, text, note_type="progress"):
    hidden = hide_label_codes(phenotype, batch({"notes": [{"text": text, "note_type": note_type}]}))
    return " ".join(re.findall(r"\w+", hidden["notes"].to_pylist()[0][0]["text"]))


def coded(*names):
    parts = [name.split() for name in names]
    return {"codes": [{"system": s, "code": c, "coded_on": date(2020, 1, 1)} for s, c in parts]}


def test_every_code_that_decides_a_label_goes_whatever_its_date():
    charts = batch(
        coded("ICD10CM J45909"),
        coded("ICD10CM Q2111", "ICD10CM I10", "ICD9CM 7455"),
        coded(),
        coded("ICD10CM Q210", "ICD10CM Q246", "CPT 93580"),  # Q21.0 tells other_chd from no_chd
    ).append_column("digest", pa.array([1, 2, 3, 4]))
    hidden = hide_label_codes(CHD, charts.slice(1))
    left = [[code["code"] for code in codes] for codes in hidden["codes"].to_pylist()]
    assert left == [["I10"], [], ["Q246", "93580"]]
    assert hidden.schema == charts.schema
    assert hidden["digest"].to_pylist() == [2, 3, 4]


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("Billed as Q21.12, q2111 and 745.5 today", "Billed as and today"),
        ("Dx: Patent foramen ovale (Q21.12). Well.", "Dx Well"),
        ("Q21.11 - Secundum atrial septal defect", ""),
        ("Patent foramen ovale [ICD-10-CM: Q21.12]", ""),
        ("Problems\n- Patent foramen ovale\n- Asthma\n", "Problems Asthma"),
        ("1. Atrial septal defect 03/04/2019\r\n2. Asthma", "2 Asthma"),
        ("Problem list: Patent foramen ovale; Ventricular septal defect", "Problem list"),
        ("Known atrial septal defect, unspecified, and asthma", "Known and asthma"),
    ],
)
def test_printed_codes_and_titles_go(text, left):
    assert words_left(CHD, text) == left


@pytest.mark.parametrize(
    ("phenotype", "text"),
    [
        (CHD, "The echo shows a patent foramen ovale with a small shunt."),
        (CHD, "Impression:\n1. Secundum atrial septal defect.\n2. No ventricular septal defect"),
        (CHD, "Diagnosis: patent foramen ovale"),
        (EPILEPSY, "She has juvenile myoclonic epilepsy, well controlled."),
        (EPILEPSY, "Platelets 345, weight 1345.4 g, G43.909. Focal epilepsy. Café."),
    ],
)
def test_the_clinicians_own_words_stay(phenotype, text):
    assert words_left(phenotype, text) == " ".join(re.findall(r"\w+", text))


def test_a_problem_list_note_loses_titles_anywhere():
    text = "Active: patent foramen ovale (resolved), asthma"
    assert words_left(CHD, text, "problem_list") == "Active resolved asthma"


@pytest.mark.parametrize(("system", "prefix"), [("ICD9CM", "345"), ("ICD10CM", "G40")])
def test_no_official_epilepsy_title_survives(system, prefix):
    listed = {code: title for code, title in titles(system).items() if code.startswith(prefix)}
    lines = [f"- {t}\nSeen for {t.upper()} ({dotted(system, c)})" for c, t in listed.items()]
    assert words_left(EPILEPSY, "\n".join(lines)) == " ".join(["Seen for"] * len(listed))


def test_an_abridged_title_goes_too():
    text = "Has Localization-related epilepsy with complex partial seizures, not intractable"
    assert words_left(EPILEPSY, text) == "Has"
    assert words_left(EPILEPSY, "Has localization-related epilepsy.").endswith("related epilepsy")


@pytest.mark.slow
def test_a_code_set_with_thousands_of_titles():
    sets = CHD.code_sets | {"atrial_septum": (CodeRange(system="ICD10CM", codes=("S72*",)),)}
    text = f"Fell. {titles('ICD10CM')['S72001A']} (S72.001A). Walks."
    assert words_left(CHD.model_copy(update={"code_sets": sets}), text) == "Fell Walks"


def test_nothing_to_hide():
    plain = CHD.model_copy(update={"labels": LabelSources()})
    charts = batch(coded("ICD10CM Q2111") | {"notes": [{"text": None}]})
    assert hide_label_codes(plain, charts) == charts
    assert hide_label_codes(CHD, charts)["notes"] == charts["notes"]
    assert hide_label_codes(CHD, batch()).num_rows == 0


@pytest.mark.slow
def test_thousands_of_codes_are_hidden():
    fractures = [code for code in titles("ICD10CM") if code.startswith("S8")]
    sets = CHD.code_sets | {"atrial_septum": (CodeRange(system="ICD10CM", codes=fractures),)}
    text = "Fell S80.00XA Walks S89.92XS"
    assert words_left(CHD.model_copy(update={"code_sets": sets}), text) == "Fell Walks"
