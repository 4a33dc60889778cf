import pytest

from cohortml import open_project
from tests.extracts import ask, make_project, write_extract

DRAFT = """
name = "draft"
title = "A <b>draft</b>"
classes = ["case", "other"]
rule = [{ label = "case", codes = "septum", at_least = 2 }, { label = "other" }]
code_sets.septum = [{ system = "ICD10CM", codes = ["Q21.11", "Q21.19", "Q22-Q23"] }]
candidates = { any = [{ codes = "septum" }, { mentions = ["defect"] }] }
concepts.defect.terms = ["atrial septal defect", "Lutembacher"]
"""


@pytest.mark.slow
def test_a_draft_is_diagnosed_and_no_cohort_is_published(spark, tmp_path):
    everyone, cases = range(60), range(12)
    codes = [f"p{n},e{n},{code},ICD10CM" for n in cases for code in ("Q21.11", "R01.1")]
    codes += ["p20,e20,Q21.10,ICD10CM", "p21,e21,745.5,ICD9CM", "p22,e22,I10,ICD10CM"]
    notes = [f"a{n},p{n},e{n},She has an atrial septal defect." for n in cases]
    notes += [f"b{n},p{n},e{n},She has an interatrial septal defect." for n in cases]
    notes += ["c,p0,e0,No atrial septal defect <script> seen."]
    source = write_extract(
        tmp_path / "source",
        patients="\n".join(["patient_id", *(f"p{n}" for n in everyone)]),
        encounters="\n".join(
            ["encounter_id,patient_id,started_at,site"]
            + [f"e{n},p{n},{2023 + n % 2}-01-01,{'North' if n < 3 else 'South'}" for n in everyone]
        ),
        codes="\n".join(["patient_id,encounter_id,code,system", *codes]),
        notes="\n".join(["note_id,patient_id,encounter_id,text", *notes]),
    )
    make_project(tmp_path, source)
    (tmp_path / "phenotypes").mkdir()
    (tmp_path / "phenotypes" / "draft.toml").write_text(DRAFT)
    result = open_project(tmp_path).diagnose("draft")

    def rows(columns, table, where):
        return set(ask(tmp_path, f"select {columns} from {table}_diagnostics where {where}"))

    whole = "year is null and site is null"
    assert rows("kind, coalesce(code, description), patients", "code", whole) == {
        ("criterion", "Inclusion: a code from septum or a note that affirms defect", 12),
        ("criterion", "Part: a code from septum", 12),
        ("criterion", "Part: a note that affirms defect", 12),
        ("criterion", "Rule for case: a code from septum on at least 2 days", 0),
        ("listed", "Q21.11", 12),
        ("unmatched", "Q21.19", 0),
        ("unmatched", "Q22-Q23", 0),
        ("related", "Q21.10", 1),
        ("related", "745.5", 1),
        ("enriched", "R01.1", 12),
    }
    assert {(2023, "North", 2), (2024, None, 6), (None, "South", 9)} < rows("year, site, patients", "code", "kind = 'listed'")  # fmt: skip
    assert rows(
        "term, status, patients, records", "term", f"{whole} and coalesce(rank, 1) = 1"
    ) == {
        ("atrial septal defect", None, 12, 13),
        ("atrial septal defect", "affirmed", 12, 12),
        ("atrial septal defect", "negated", 1, 1),
        ("Lutembacher", None, 0, 0),
        ("interatrial septal defect", None, 12, 12),
        ("interatrial septal defect", "affirmed", 12, 12),
    }
    assert ask(tmp_path, "select count(*) from cohort") == [(0,)]
    for words in ("candidates: 12", "Q21.19", "Lutembacher", "interatrial septal defect"):
        assert words in result.summary
    assert "Q21.10" not in result.summary
    page = result.report.read_text()
    assert "No atrial septal defect &lt;script&gt;" in page and "<b>draft" not in page
