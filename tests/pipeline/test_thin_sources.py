"""Sources that lack what a model needs must fall back to the code-only rule, and say so."""

import pytest

from cohortml import open_project
from cohortml.phenotypes.definition_files import SHIPPED
from cohortml.pipeline.publishing import start_run
from cohortml.runtime.errors import DataError
from tests.extracts import ask, make_project, write_extract

CODES = {"focal": "G40.209", "generalized": "G40.309", "asd": "Q21.1"}


def extract(folder, kinds, **tables):
    patients = [(f"{kind}{number}", CODES[kind]) for kind in kinds for number in range(40)]
    return write_extract(
        folder / "source",
        patients="\n".join(["patient_id", *(who for who, _ in patients)]),
        encounters="\n".join(
            [
                "encounter_id,patient_id,started_at",
                *(f"{who},{who},2020-01-01" for who, _ in patients),
            ]
        ),
        codes="\n".join(
            ["encounter_id,patient_id,code", *(f"{who},{who},{code}" for who, code in patients)]
        ),
        **tables,
    )


@pytest.mark.slow
def test_no_notes_and_only_a_registrys_labels(spark, tmp_path):
    labels = [f"asd{n},chd-asd,{'asd' if n < 20 else 'other_chd'},registry" for n in range(35)]
    labels = "\n".join(
        ["patient_id,phenotype,label,origin", *labels, "focal0,chd-asd,asd,registry"]
    )
    make_project(
        tmp_path,
        extract(tmp_path, CODES, labels=labels),
        top="phenotypes = ['chd-asd', 'epilepsy']",
    )
    (tmp_path / "phenotypes").mkdir()
    (tmp_path / "phenotypes" / "draft.toml").write_text("name =")
    open_project(tmp_path).run()
    assert ask(
        tmp_path,
        "select model_label, count(*), max(model_version) from cohort group by 1 order by 1",
    ) == [
        ("asd", 40, None),
        ("focal", 40, None),
        ("generalized", 40, None),
    ]
    ((message,),) = ask(tmp_path, "select message from runs")
    assert "are a registry's" in message and "not candidates are unused: 1." in message


@pytest.mark.slow
def test_no_candidates_for_one_phenotype_and_some_notes_for_another(spark, tmp_path):
    notes = [
        f"{kind}{n},{kind}{n},Seen for {kind} epilepsy."
        for kind in ("focal", "generalized")
        for n in range(30)
    ]
    source = extract(
        tmp_path, ["focal", "generalized"], notes="\n".join(["note_id,patient_id,text", *notes])
    )
    make_project(tmp_path, source, top="phenotypes = ['chd-asd', 'epilepsy']")
    open_project(tmp_path).run()
    assert ask(
        tmp_path,
        "select label, basis, count(*), count(probability) from cohort group by all order by all",
    ) == [
        ("focal", "codes", 10, 0),
        ("focal", "model", 30, 30),
        ("generalized", "codes", 10, 0),
        ("generalized", "model", 30, 30),
    ]
    assert ask(
        tmp_path, "select distinct reference from ppv_report where phenotype = 'epilepsy'"
    ) == [("codes",)]
    assert ask(tmp_path, "select min(patients) from attrition where phenotype = 'chd-asd'") == [
        (0,)
    ]


@pytest.mark.slow
def test_an_age_limit_without_birth_dates_is_refused(spark, tmp_path):
    make_project(tmp_path, extract(tmp_path, ["asd"]))
    (tmp_path / "phenotypes").mkdir()
    limited = (
        (SHIPPED / "chd-asd.toml").read_text().replace("[candidates]", "[candidates]\nmin_age = 18")
    )
    (tmp_path / "phenotypes" / "chd-asd.toml").write_text(limited)
    with pytest.raises(DataError, match="birth_date"):
        open_project(tmp_path).run()


def test_an_interrupted_job_is_recorded_and_any_flows_copies_are_deleted(tmp_path):
    project = make_project(tmp_path, "source")
    with pytest.raises(KeyboardInterrupt), start_run(project, "train"):
        raise KeyboardInterrupt
    (project.state / "work" / "evaluate" / "landed").mkdir(parents=True)
    with start_run(project, "train"):
        pass
    assert ask(tmp_path, "select status from runs order by started_at") == [
        ("failed",),
        ("completed",),
    ]
    assert list((project.state / "work").iterdir()) == []
