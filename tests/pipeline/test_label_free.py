"""From the first day, without labels, to a second version with better terms."""

import pytest

from cohortml import open_project
from cohortml.pipeline.jobs.review import _probabilities
from cohortml.pipeline.labels import candidate_cohort
from tests.extracts import ask, extracted, make_project, write_extract

pytestmark = pytest.mark.slow

# Everyone has the same code. The site gives the class away.
KINDS = {
    "a": ("asd", "north", "Large secundum ASD."),
    "p": ("no_chd", "south", "PFO. Referred for ASD."),
    "silent": ("no_chd", "south", None),
}
BASES = "select label, basis, count(*), count(probability) from cohort group by all order by all"


def extract(folder, with_labels=False):
    patients = [(f"{kind}{n}", *own) for kind, own in KINDS.items() for n in range(20)]
    tables = {
        "patients": ["patient_id", *(who for who, *_ in patients)],
        "encounters": ["encounter_id,patient_id,started_at,site"]
        + [f"{who},{who},2020-01-01,{site}" for who, _, site, _ in patients],
        "codes": ["encounter_id,patient_id,code", *(f"{who},{who},Q21.1" for who, *_ in patients)],
        "notes": ["note_id,patient_id,text"]
        + [f"{who},{who},{text}" for who, *_, text in patients if text],
    }
    if with_labels:
        rows = [f"{who},chd-asd,{label},random" for who, label, *_ in patients]
        tables["labels"] = ["patient_id,phenotype,label,origin", *rows]
    return write_extract(folder / "source", **{n: "\n".join(rows) for n, rows in tables.items()})


def test_the_first_draw_is_steered_by_the_concepts(spark, tmp_path):
    project = make_project(tmp_path, extract(tmp_path))
    with extracted(project) as (_, found):
        cohort = candidate_cohort(project, "chd-asd", found)
        likeliest = _probabilities(project, cohort).argmax(axis=1)
    kinds = [who[0] for who in cohort.candidates.rows["patient_id"].to_pylist()]
    assert set(zip(kinds, likeliest, strict=True)) == {("a", 0), ("p", 2), ("s", 0)}


def test_without_labels_the_concepts_classify_unless_the_settings_say_codes(spark, tmp_path):
    source = extract(tmp_path)
    make_project(tmp_path, source)
    open_project(tmp_path).run()
    assert ask(tmp_path, BASES) == [
        ("asd", "codes", 20, 0),
        ("asd", "notes", 20, 20),
        ("no_chd", "notes", 20, 20),
    ]
    assert "unvalidated" in ask(tmp_path, "select message from runs")[0][0]
    assert ask(tmp_path, "select distinct model from ppv_report where is_current") == [("notes",)]
    page = (tmp_path / "reports" / "latest.html").read_text()
    assert "and it is unvalidated" in page and "with no training on labels" in page

    make_project(tmp_path, source, "[phenotype.chd-asd]\nmodel = 'codes'")
    open_project(tmp_path).run()
    assert ask(tmp_path, BASES) == [("asd", "codes", 60, 0)]
    assert ask(tmp_path, "select distinct cause from cohort_changes") == [("model",)]


def test_a_warning_is_shown_and_new_terms_are_compared_with_the_old(spark, tmp_path):
    make_project(tmp_path, extract(tmp_path, with_labels=True))
    open_project(tmp_path).run()
    assert "site alone predicts asd" in (tmp_path / "reports" / "latest.html").read_text()

    (tmp_path / "phenotypes").mkdir()
    (tmp_path / "phenotypes" / "chd-asd.toml").write_text(
        'extends = "chd-asd"\nname = "chd-asd"\n[concepts.gap]\nterms = ["gap"]'
    )
    open_project(tmp_path).train("chd-asd")
    [(message,)] = ask(tmp_path, "select message from runs where flow = 'train'")
    assert "site alone predicts asd" in message and "v2 differs by +0.000 (95%" in message
    paired = """
        select model_version, baseline_version, difference from model_comparison
        where flow = 'train' and label = 'macro' and metric = 'f1' and model = 'default' order by 1
    """
    assert ask(tmp_path, paired) == [("v1", "v2", 0.0), ("v2", "v2", None)]
