import csv
import sqlite3
import subprocess
import sys
from contextlib import closing

import openpyxl
import pyarrow as pa
import pytest

from cohortml.review.folder import ReviewFolder
from cohortml.review.status import Status
from cohortml.runtime.errors import DataError, SettingsError
from tests.cohorts import CHD, make_cohort
from tests.review.desk import Desk, fill, rows_of


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path, make_cohort(40))


def verdicts(desk, sample):
    found = {row["patient_id"]: row["label"] or row["status"] for row in desk.labels.to_pylist()}
    return [found[patient] for patient in sample.charts().values()]


def save_csv(path, rows, encoding="utf-8", **dialect):
    with path.open("w", newline="", encoding=encoding) as file:
        csv.writer(file, **dialect).writerows(rows)
    return path


def test_the_worksheet_is_blind_and_every_id_stays_text(tmp_path):
    ids = ["007", "1E5", "12345678901234567890", "=1+1", "@SUM(A1)", "<script>", "2-3", "a\x07b"]
    desk = Desk(tmp_path, pa.table(make_cohort(8).to_pydict() | {"patient_id": ids}))
    sample, (path,) = desk.draw(8)
    sheet = openpyxl.load_workbook(path).active
    cells = sheet["B"][1:]
    assert {cell.value for cell in cells} == {*ids[:-1], "a\ufffdb"}
    assert {(cell.data_type, cell.number_format) for cell in cells} == {("s", "@")}
    assert {tuple(row[2:]) for row in rows_of(path)[1:]} == {("", "", "", "first")}
    (drop_down,) = sheet.data_validations.dataValidation
    assert drop_down.formula1 == '"asd,other_chd,no_chd,cannot tell,chart unavailable"'
    assert str(drop_down.sqref) == "C2:C9"
    desk.take_back(fill(path, ["asd"] * 8))
    assert verdicts(desk, sample) == ["asd"] * 8


@pytest.mark.parametrize(("encoding", "delimiter"), [("utf-8-sig", ";"), ("utf-16", "\t")])
def test_a_csv_comes_back_sorted_half_filled_and_with_ids_spoilt(desk, encoding, delimiter):
    sample, (path,) = desk.draw(8)
    typed = [" ASD ", "No CHD", "other-chd", "Can’t tell", "CHART UNAVAILABLE"]
    header, *rows = rows_of(fill(path, typed, "Zoë"))
    rows = [[chart.upper(), int(patient), *rest] for chart, patient, *rest in rows[::-1]]
    rows = [["Review, week 1"], [name.title() for name in header], *rows, []]
    saved = save_csv(desk.folder / "back.csv", rows, encoding, delimiter=delimiter)
    assert desk.take_back(saved) == {"new": 5, "blank": 3}
    answers = ["asd", "no_chd", "other_chd", "cannot_tell", "unavailable"]
    assert verdicts(desk, sample) == answers + ["pending"] * 3
    assert {answer.reviewer for answer in desk.store.read(CHD.name).answers} == {"Zoë"}


def test_importing_again_changes_nothing_and_a_correction_keeps_the_history(desk):
    sample, (path,) = desk.draw(3)
    old = fill(path, ["asd", "asd"], "A", to=desk.folder / "old.xlsx")
    desk.take_back(old)
    stored = desk.store.path.read_bytes()
    assert desk.take_back(old) == {"known": 2, "blank": 1}
    assert desk.store.path.read_bytes() == stored

    rows = desk.take_back(fill(path, ["asd", "no_chd", "asd"], "A"))
    assert +rows == {"known": 1, "corrected": 1, "new": 1}
    assert desk.take_back(old) == {"known": 1, "superseded": 1, "blank": 1}
    assert verdicts(desk, sample) == ["asd", "no_chd", "asd"]
    assert len(desk.store.read(CHD.name).answers) == 4


def test_a_name_that_is_added_later_makes_no_second_reviewer(desk):
    _, (path,) = desk.draw(3)
    desk.take_back(fill(path, ["asd"] * 3))
    desk.take_back(path, reviewer="A")
    assert Status.of(desk.store.read(CHD.name)).agreement is None
    desk.take_back(path, reviewer="B")
    assert Status.of(desk.store.read(CHD.name)).agreement.charts == 3


def test_an_unnamed_answer_neither_replaces_another_nor_is_replaced(desk):
    sample, (path,) = desk.draw(2)
    desk.take_back(fill(path, ["asd", "asd"]))
    with pytest.raises(DataError, match=r"line 3, column reviewer: .* --reviewer"):
        desk.take_back(fill(path, ["asd", "no_chd"]))
    assert verdicts(desk, sample) == ["asd", "asd"]
    desk.take_back(path, reviewer="B")
    assert verdicts(desk, sample) == ["asd", "disputed"]
    assert Status.of(desk.store.read(CHD.name)).agreement is None


@pytest.mark.parametrize(
    ("names", "people"), [(("A. Lee", "a lee"), 1), (("A. Lee", "B. Lee"), 2), (("李", "王"), 2)]
)
def test_a_name_is_the_same_however_it_is_punctuated(desk, names, people):
    _, (path,) = desk.draw(2)
    for name in names:
        desk.take_back(fill(path, ["asd", "no_chd"], name))
    assert len(desk.store.read(CHD.name).answers) == 2 * people
    assert bool(Status.of(desk.store.read(CHD.name)).agreement) == (people == 2)


def test_a_disagreement_has_no_label_until_it_is_adjudicated(desk):
    sample, (first, second) = desk.draw(10, double=0.3)
    desk.take_back(fill(first, ["asd"] * 10))
    assert Status.of(desk.store.read(CHD.name)).samples[0][2:] == [10, 10, 0, 0, 0, 0, 3, 0, 0]
    desk.take_back(fill(second, ["asd", "no_chd", "asd"], "@B"))
    status = Status.of(desk.store.read(CHD.name))
    assert status.disputed and "patient_id" not in repr(status)
    assert list(status.disputed) == [list(sample.charts(readings=2))[1]]
    assert verdicts(desk, sample).count("disputed") == 1

    path = ReviewFolder(desk.folder, CHD).disagreements(status.disputed)
    assert rows_of(path)[1][-1] == "first: asd\n@B: no_chd"
    desk.take_back(fill(path, ["other_chd"]))
    assert sorted(verdicts(desk, sample)) == ["asd"] * 9 + ["other_chd"]
    adjudicated = Status.of(desk.store.read(CHD.name))
    assert (adjudicated.disputed, adjudicated.agreement) == ({}, status.agreement)


def test_a_bad_file_names_every_row_quotes_no_cell_and_imports_nothing(desk):
    _, (path,) = desk.draw(7)
    rows = rows_of(fill(path, ["asd", "SECRET", "asd?", "asd", "asd", "asd", "asd"]))
    rows[4][0], rows[5][1], rows[6][5] = "SECRET", rows[1][1], "third"
    rows.append([*rows[7][:2], "no_chd", *rows[7][3:]])
    with pytest.raises(DataError) as raised:
        desk.take_back(save_csv(desk.folder / "bad.csv", rows))
    places = [line.split(":")[0].strip() for line in str(raised.value).splitlines()[1:]]
    expected = {3: "label", 4: "label", 5: "chart", 6: "patient_id", 7: "reading", 9: "label"}
    assert places == [f"bad.csv, line {line}, column {name}" for line, name in expected.items()]
    assert "SECRET" not in str(raised.value) and rows[1][1] not in str(raised.value)
    assert desk.store.read(CHD.name).answers == []


def test_another_projects_worksheet_is_refused(desk, tmp_path_factory):
    desk.draw(5)
    _, (path,) = Desk(tmp_path_factory.mktemp("other"), make_cohort(40, first=100)).draw(5)
    with pytest.raises(DataError, match="not a chart that this project drew"):
        desk.take_back(fill(path, ["asd"] * 5))


def test_a_filled_worksheet_is_never_written_over(desk):
    sample, (path,) = desk.draw(2)
    fill(path, ["asd", "no_chd"])
    ReviewFolder(desk.folder, CHD).sample(sample)
    assert rows_of(path)[2][2] == "no_chd"


def test_a_crash_in_the_middle_of_an_import_loses_nothing_and_adds_nothing(desk):
    sample = desk.review(5)
    before = desk.store.read(CHD.name)
    # So many answers that SQLite has to write some of them to the file before it commits.
    script = f"""if True:
        import os, pathlib
        from cohortml.review.answers import Answer
        from cohortml.review.store import ReviewStore
        with ReviewStore(pathlib.Path({str(desk.store.path.parent)!r})).transaction() as reviews:
            answer = Answer("00001", "asd", {sample.sample_id!r}, "first", "", "x" * 1000)
            reviews.add_answers("digest", "file", [answer] * 5000)
            os._exit(9)"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 9
    assert desk.store.path.stat().st_size > 10**6
    assert desk.store.read(CHD.name) == before


def test_the_store_refuses_changes_and_newer_formats(desk):
    desk.review(2)
    with closing(sqlite3.connect(desk.store.path, isolation_level=None)) as database:
        for statement in ("DELETE FROM answers", "UPDATE members SET probability = 1"):
            with pytest.raises(sqlite3.IntegrityError, match="append-only"):
                database.execute(statement)
        database.execute("PRAGMA user_version = 3")
    with pytest.raises(SettingsError, match="newer cohortml"):
        desk.store.read(CHD.name)
