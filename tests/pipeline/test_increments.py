"""Nightly runs: only what changed is scored again, and the result is that of a full run."""

import random
import shutil
from datetime import date

import pandas as pd
import pyarrow.parquet as pq
import pytest

from cohortml import open_project
from cohortml.runtime.errors import DataError
from tests.extracts import ask, make_project

pytestmark = pytest.mark.slow

TABLES = ("patients", "encounters", "codes", "notes", "labels", "denominators")
RESULTS = ("cohort", "cohort_probabilities", "cohort_evidence", "case_counts", "ppv_report")


def read(source):
    return {
        name: pd.read_csv(source / f"{name}.csv", dtype=str, keep_default_na=False)
        for name in TABLES
    }


def project_on(tables, folder, models):
    (folder / "source").mkdir(parents=True, exist_ok=True)
    for name, rows in tables.items():
        rows.to_csv(folder / "source" / f"{name}.csv", index=False)
    make_project(folder, "source")
    shutil.copytree(models, folder / "state" / "models", dirs_exist_ok=True)
    return folder


def results(folder):
    def rounded(row):
        return repr([round(value, 6) if isinstance(value, float) else value for value in row])

    return {
        t: sorted(map(rounded, ask(folder, f"select * exclude (run_id) from {t}"))) for t in RESULTS
    }


@pytest.fixture(scope="module")
def nights(surveilled, simulated, tmp_path_factory):
    """A project that has run before and after random changes to five patients' records."""
    tables, models = read(simulated), surveilled / "state" / "models"
    folder = project_on(tables, tmp_path_factory.mktemp("nightly"), models)
    open_project(folder).run()
    negatives = "select patient_id from cohort where basis = 'model' and label = 'no_chd' and note_count between 2 and 12 order by 1"
    late, amended, trimmed, recoded, uncoded = random.Random(0).sample(
        [p for (p,) in ask(folder, negatives)], 5
    )
    notes, codes = tables["notes"], tables["codes"]
    echo = (
        "Echocardiogram. Impression: large secundum atrial septal defect with left to right shunt."
    )
    last_note = notes.index[notes.patient_id == late][-1]
    notes.loc[len(notes)] = notes.loc[last_note].to_dict() | {"note_id": "late", "text": echo}
    notes.loc[notes.patient_id == amended, "text"] = echo
    tables["notes"] = notes.drop(notes.index[notes.patient_id == trimmed][0]).sample(
        frac=1, random_state=0
    )
    codes.loc[len(codes)] = codes[codes.patient_id == recoded].iloc[0].to_dict() | {
        "system": "ICD10CM",
        "code": "Q21.0",
    }
    tables["codes"] = codes[codes.patient_id != uncoded]
    open_project(project_on(tables, folder, models)).run()
    return (
        folder,
        tables,
        models,
        {"rescored": {late, amended, trimmed, recoded}, "amended": amended, "left": uncoded},
    )


def test_an_incremental_run_equals_a_full_one(nights, tmp_path):
    folder, tables, models, _ = nights
    open_project(project_on(tables, tmp_path, models)).run()
    assert results(folder) == results(tmp_path)


def test_only_changed_charts_are_read_again(nights):
    folder, *_, changed = nights
    scores = pq.read_table(folder / "state" / "scores" / "chd-asd").to_pandas()
    assert set(scores.patient_id[scores.fresh]) == changed["rescored"]


def test_changes_say_who_moved_and_why(nights):
    folder, *_, changed = nights
    moves = {
        row[0]: row[1:]
        for row in ask(
            folder, "select patient_id, previous_label, label, cause from cohort_changes"
        )
    }
    assert moves[changed["left"]] == ("no_chd", None, "records")
    assert moves[changed["amended"]] == ("no_chd", "asd", "records")
    assert set(moves) <= changed["rescored"] | {changed["left"]}


def test_as_of_goes_to_history_only(nights):
    folder, *_ = nights
    before, day = results(folder), date(2015, 6, 30)
    open_project(folder).run(as_of=day)
    assert results(folder) == before
    then = (
        "select patient_id from cohort_history join runs using (run_id) where as_of = $1 order by 1"
    )
    assert ask(folder, then, day) == ask(
        folder, "select patient_id from cohort where index_date <= $1 order by 1", day
    )


def test_a_bad_extract_leaves_the_last_results(nights):
    folder, tables, models, _ = nights
    before = results(folder)
    with pytest.raises(
        DataError, match=r"encounters: patient_id is not in patients.*encounters\.csv, line \d+"
    ):
        open_project(
            project_on(tables | {"patients": tables["patients"][:500]}, folder, models)
        ).run()
    assert results(folder) == before
    assert ask(folder, "select status from runs order by started_at desc limit 1") == [("failed",)]
    assert ("encounters",) in ask(
        folder, "select table_name from data_quality where rule = 'bad_row_share' and not passed"
    )
    assert ask(folder, "select count(*) > 0 from quarantine") == [(True,)]
