"""What stops a run, and what the message then says."""

import pytest

from cohortml.api.project import open_project
from cohortml.quality.skipping import skip_findings
from cohortml.runtime.errors import DataError, SettingsError
from cohortml.sources.layouts import Skipped
from tests.extracts import extracted, make_project, write_extract


def stops(*reasons, table="notes", share=0.5):
    skipped = [Skipped(table, str(n), "", lost, 100, n) for lost, n in reasons]
    return any(finding.stops_run for finding in skip_findings(skipped, share))


def test_skipping_has_a_limit():
    assert not stops((True, 50))
    assert stops((True, 30), (True, 21))
    assert not stops((False, 90), (True, 4))
    assert stops((False, 90), (True, 6))
    assert stops((False, 100))
    assert not stops((False, 100), table="medications")
    assert not stops((True, 100), share=1)


@pytest.mark.slow
def test_check_names_each_cause_and_the_spellings_that_many_share(spark, tmp_path):
    people = [f"p{n}, {'soon' if n else '2000-01-01'}, {'R5' if n else 'Smith'}" for n in range(25)]
    source = write_extract(
        tmp_path / "source",
        patients="\n".join(["patient_id, birth_date, race", *people]),
        encounters="encounter_id, patient_id, started_at\ne, p0, 2020-01-01",
        scans="id, who\n1, p0",
    )
    (tmp_path / "ours").mkdir()
    select = "SELECT id AS note_id, who AS patient_id, 'x' AS text, who AS _skipped FROM scans"
    (tmp_path / "ours" / "notes.sql").write_text(select)
    make_project(tmp_path, source, 'layout = "ours"', top='outcomes = ["mortality"]')
    result = open_project(tmp_path).check()
    said = "\n".join(result.problems)
    assert not result.passed
    assert {(f.table_name, f.rule) for f in result.findings if f.stops_run} == {
        ("patients", "unreadable_birth_date"),
        ("codes", "empty_table"),
        ("notes", "skipped_row_share"),
    }
    assert "[validation.values.race]: 'R5' (24 patients)" in said
    assert "`phenotypes = []`" in said and "max_skipped_share" in said
    assert not any(word in said for word in ("Smith", "p0", "max_bad_share"))
    assert "skipped_by_layout" in [finding.rule for finding in result.findings]


@pytest.mark.parametrize(
    ("sql", "cause"),
    [("CAST(born AS DATE)", "try_cast"), ("to_date(born, 'dd.MM.yyyy')", "try_to_timestamp")],
)
def test_a_cell_that_fails_a_layout_is_not_quoted(spark, tmp_path, capfd, sql, cause):
    source = write_extract(
        tmp_path / "source",
        people="mrn, born\n1, Jane Secret",
        encounters="encounter_id, patient_id, started_at\ne, 1, 2020-01-01",
    )
    (tmp_path / "ours").mkdir()
    select = f"SELECT mrn AS patient_id,\n{sql} AS birth_date FROM people"
    (tmp_path / "ours" / "patients.sql").write_text(select)
    project = make_project(tmp_path, source, 'layout = "ours"')
    with (
        pytest.raises(DataError, match=f"ours/patients.sql.*{cause}") as raised,
        extracted(project),
    ):
        pass
    assert "Secret" not in f"{raised.value} {raised.value.__context__} {capfd.readouterr()}"
    assert ("line 2" in str(raised.value)) or cause != "try_cast"


@pytest.mark.slow
def test_notes_that_share_a_source_row_are_not_read_as_one(spark, tmp_path):
    source = write_extract(
        tmp_path / "source",
        patients="patient_id\np",
        encounters="encounter_id, patient_id, started_at\ne, p, 2020-01-01",
        codes="patient_id, encounter_id, code\np, e, Q21.1",
        echo="id, mrn, reason, impression\n1, p, Murmur, Secundum ASD",
    )
    parts = "stack(2, 'a', reason, 'b', impression) AS (note_id, text)"
    (tmp_path / "ours").mkdir()
    select = tmp_path / "ours" / "notes.sql"
    select.write_text(f"SELECT mrn AS patient_id, {parts}, _file, _line FROM echo")
    make_project(tmp_path, source, 'layout = "ours"')
    with pytest.raises(SettingsError, match="the same _file and _line"):
        open_project(tmp_path).charts("chd-asd")
    select.write_text(f"SELECT mrn AS patient_id, {parts} FROM echo")
    [notes] = open_project(tmp_path).charts("chd-asd")["notes"]
    assert [note["text"] for note in notes] == ["Murmur", "Secundum ASD"]
