"""A review is about a person, whatever becomes of their id."""

import shutil
import sqlite3
from contextlib import closing
from datetime import date, timedelta

import pytest

from cohortml.pipeline.jobs.answers import import_answers, progress
from cohortml.pipeline.stores import warehouse_of
from cohortml.review.folder import ReviewFolder
from cohortml.review.table import review_rows
from cohortml.runtime.errors import DataError
from cohortml.warehouse.connect import Result
from tests.cohorts import CHD
from tests.review.clinic import CLOSURE, Clinic, person
from tests.review.desk import fill


@pytest.fixture
def clinic(tmp_path):
    return Clinic(tmp_path)


@pytest.fixture
def labels(clinic):
    labels = clinic.answer(clinic.draw(40))
    assert clinic.run() == labels
    return labels


def test_moved_ids_stop_every_run_until_accepted_and_never_label_another_person(clinic, labels):
    before = dict(clinic.people)
    clinic.rotate(sorted(clinic.people)[:40])
    stayed = {p: label for p, label in labels.items() if p >= "P040"}
    for options in ({}, {}, {"as_of": True}):
        with pytest.raises(DataError, match=rf"{40 - len(stayed)} of 40 .* --accept-changes") as e:
            clinic.run(**options)
    assert e.value.exit_code == 3 and "P0" not in str(e.value)
    assert "set aside" in clinic.reference(accept_changes=True).accepted_changes[0]
    assert clinic.run() == stayed

    # The sample drew ids, so it is whole again once their new owners' charts are read.
    _, follow_up = clinic.ledger.samples
    clinic.answer(follow_up)
    reference = clinic.reference()
    assert clinic.wrong(clinic.run()) == [] and clinic.run().keys() == labels.keys()
    assert sum(reference.labels["weight"].to_pylist()) == pytest.approx(60)

    clinic.people = before
    assert clinic.run(accept_changes=True) == labels


def test_a_few_that_are_gone_or_swapped_are_set_aside_and_stop_nothing(clinic, labels):
    first, second, deleted, *_ = labels
    clinic.rotate([first, second])
    del clinic.people[deleted]
    assert clinic.run() == {p: labels[p] for p in list(labels)[3:]}
    assert list(clinic.ledger.samples[1].charts().values()) == [first, second]
    assert len(list((clinic.folder / "state/charts").iterdir())) == 37 + 2


def test_ids_that_all_vanish_stop_the_run(clinic, labels):
    clinic.people = {f"X{patient}": one for patient, one in clinic.people.items()}
    with pytest.raises(DataError, match="40 of 40"):
        clinic.run()


def test_a_patient_who_is_up_for_a_new_reading_is_still_one_id(clinic, labels):
    clinic.add_note(next(patient for patient in labels if labels[patient] == "no_chd"), CLOSURE)
    assert len(clinic.outdated()) == 1
    clinic.people = {f"X{patient}": one for patient, one in clinic.people.items()}
    with pytest.raises(DataError, match="40 of 40"):
        clinic.run()


def test_a_worksheet_that_was_out_when_the_ids_moved_labels_nobody(clinic):
    (sheet, _) = ReviewFolder(clinic.folder, CHD).sample(clinic.draw(20))
    clinic.rotate(sorted(clinic.people))
    clinic.run(accept_changes=True)
    assert import_answers(clinic.project, fill(sheet, ["asd"] * 20), "A").void == 20
    assert clinic.run() == {}


CORRECTIONS = {
    "birth date": lambda p: {"birth_date": p["birth_date"] + timedelta(31)},
    "birth date and sex": lambda p: {"birth_date": None, "sex": "unknown"},
    "notes in a new format": lambda p: {
        "notes": [n | {"text": f"{n['text']}\n"} for n in p["notes"]]
    },
    "an earlier code": lambda p: {
        "index_date": date(2012, 1, 1),
        "codes": [{"code": "7455", "coded_on": date(2012, 1, 1)}, *p["codes"]],
    },
    "old records dropped": lambda p: {"codes": p["codes"][1:], "notes": p["notes"][1:]},
}


@pytest.mark.parametrize("correct", CORRECTIONS.values(), ids=CORRECTIONS)
def test_corrections_leave_every_review_standing(clinic, labels, correct):
    clinic.people = {patient: one | correct(one) for patient, one in clinic.people.items()}
    assert clinic.run() == labels


def test_twins_are_told_apart_once_ids_have_moved(clinic):
    for at in range(0, 10, 2):
        twin = {key: person(at)[key] for key in ("birth_date", "sex", "index_date", "codes")}
        clinic.people[f"P{at + 1:03}"] |= twin
    clinic.answer(clinic.draw(60))
    clinic.rotate(sorted(clinic.people))
    assert clinic.run(accept_changes=True) == {}


def test_nothing_about_the_person_is_stored_in_the_clear(clinic, labels):
    with closing(sqlite3.connect(clinic.store.path)) as database:
        stored = "".join(str(row) for row in database.execute("SELECT * FROM ties"))
    assert not any(word in stored for word in ("male", "Q211", "secundum", "201" + "5-", "stated"))


def test_charts_that_have_not_changed_are_not_read_again(clinic, labels):
    patient = next(iter(labels))
    clinic.add_note(patient, "Well child.")
    clinic.fetched.clear()
    clinic.run()
    assert clinic.fetched == [patient]


def supply(clinic, patients):
    clinic.supplied = [
        {"patient_id": p, "label": clinic.people[p]["truth"], "origin": "random"} for p in patients
    ]


def test_supplied_labels_stop_a_run_only_if_they_were_left_behind_by_the_ids(clinic):
    everyone = sorted(clinic.people)
    supply(clinic, everyone)
    clinic.run()
    clinic.rotate(everyone)
    supply(clinic, everyone)
    assert len(clinic.run()) == 60

    clinic.rotate(everyone)
    with pytest.raises(DataError, match="--accept-changes"):
        clinic.run()
    assert clinic.wrong(clinic.run(accept_changes=True)) == [] == clinic.wrong(clinic.run())
    supply(clinic, everyone)
    assert len(clinic.run()) == 60 and clinic.wrong(clinic.run()) == []


@pytest.mark.parametrize("loss", ["deleted", "emptied", "an older copy"])
def test_a_lost_store_stops_everything_until_it_is_restored_or_given_up(clinic, loss):
    clinic.answer(clinic.draw(5))
    path, older = clinic.store.path, clinic.store.path.read_bytes()
    sample = clinic.draw(5)
    whole = path.read_bytes()
    shutil.rmtree(path.parent)
    if loss != "deleted":
        path.parent.mkdir()
        path.write_bytes(b"" if loss == "emptied" else older)
    for command in (clinic.run, clinic.run, lambda: progress(clinic.project, CHD.name)):
        with pytest.raises(DataError, match=rf"reviews\.sqlite .*{sample.sample_id}.* Restore"):
            command()
    assert sample.sample_id in clinic.reference(accept_changes=True).accepted_changes[0]
    assert len(clinic.run()) == (5 if loss == "an older copy" else 0)
    path.write_bytes(whole)
    assert len(clinic.ledger.samples) == 2 and len(clinic.run()) == 5


def test_a_folder_of_the_coordinators_own_is_no_lost_sample(clinic, labels):
    (clinic.folder / "review/week-1-2024").mkdir(parents=True)
    assert clinic.run() == labels


def test_a_store_from_before_the_answers_came_stops_a_run(clinic):
    sample = clinic.draw(5)
    older = clinic.store.path.read_bytes()
    labels = clinic.answer(sample)
    run = {"status": "completed", "build_hash": "b"}
    results = [
        Result("reviews", CHD.name, review_rows(CHD, clinic.ledger)),
        Result.of("runs", [run]),
    ]
    warehouse_of(clinic.project).publish("r1", "surveillance", results)
    assert clinic.run() == labels
    clinic.store.path.write_bytes(older)
    with pytest.raises(DataError, match="older copy: it lacks 5 of the answers"):
        clinic.run()
    assert "answers are lost" in clinic.reference(accept_changes=True).accepted_changes[0]
    clinic.answer(sample)
    assert clinic.run() == labels


def test_only_a_draw_replaces_supplied_labels_and_no_follow_up_does(clinic):
    supply(clinic, sorted(clinic.people)[:20])
    clinic.run()
    clinic.rotate(["P000", "P030"])
    clinic.run()
    assert clinic.ledger.samples and not clinic.store.replaces_supplied_labels()
    clinic.draw(5)
    assert clinic.store.replaces_supplied_labels()


@pytest.mark.parametrize("fault", ["fetal", "day zero"])
def test_an_index_date_that_only_the_first_release_allowed_loses_no_review(clinic, fault):
    supply(clinic, sorted(clinic.people)[:20])
    rows = [
        {"phenotype": CHD.name, "patient_id": p, "label": one["truth"], "basis": "review"}
        | {
            "index_date": one["birth_date"] - timedelta(90)
            if fault == "fetal"
            else date(1970, 1, 1)
        }
        for p, one in sorted(clinic.people.items())[:20]
    ]
    results = [Result.of("cohort", rows, CHD.name), Result.of("runs", [{"status": "completed"}])]
    warehouse_of(clinic.project).publish("r1", "surveillance", results)
    assert len(clinic.run()) == 20
