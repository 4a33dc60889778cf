"""New evidence and merges put a chart up for a new reading. Routine notes do not."""

from datetime import date, datetime

import pytest

from cohortml.review.answers import SECOND, Answer
from cohortml.review.status import Status
from cohortml.review.table import review_rows
from tests.cohorts import CHD
from tests.review.clinic import CLOSURE, FINDINGS, Clinic
from tests.review.desk import rows_of


@pytest.fixture
def clinic(tmp_path):
    return Clinic(tmp_path, 30)


@pytest.fixture
def labels(clinic):
    return clinic.answer(clinic.draw(20))


def one(labels, label):
    return next(patient for patient in labels if labels[patient] == label)


def test_new_evidence_outdates_a_review_until_the_chart_is_read_again(clinic, labels):
    patient = one(labels, "no_chd")
    clinic.add_note(patient, CLOSURE)
    clinic.people[patient]["truth"] = "asd"
    assert clinic.outdated() == {patient} == clinic.outdated()
    (row,) = (r for r in clinic.reference().labels.to_pylist() if r["patient_id"] == patient)
    assert (row["label"], row["status"], row["weight"]) == (None, "pending", pytest.approx(1.5))

    _, follow_up = clinic.ledger.samples
    folder = clinic.folder / "review" / follow_up.sample_id
    assert [row[1] for row in rows_of(folder / "worksheet.xlsx")[1:]] == [patient]
    assert "device closure" in (folder / "packet.html").read_text()
    clinic.answer(follow_up, "B")
    assert clinic.run() == labels | {patient: "asd"} and clinic.outdated() == set()
    assert Status.of(clinic.ledger).disputed == {}
    statuses = review_rows(CHD, clinic.ledger).to_pandas().groupby("patient_id")["status"]
    assert statuses.get_group(patient).tolist() == ["outdated", "current"]


def test_a_disagreement_between_reviewers_outlasts_the_review(clinic):
    sample = clinic.draw(20, double=1.0)
    labels = clinic.answer(sample)
    patient = one(labels, "no_chd")
    second = [
        Answer(each, label, sample.sample_id, SECOND, "B")
        for each, label in (labels | {patient: "asd"}).items()
    ]
    with clinic.store.transaction() as reviews:
        reviews.add_answers("second", "test", second)
    before = clinic.reference().agreement
    assert (before.charts, before.agreement) == (20, 0.95)

    clinic.add_note(patient, CLOSURE)
    assert clinic.outdated() == {patient}
    assert clinic.reference().agreement == before
    clinic.answer(clinic.ledger.samples[1])
    assert clinic.reference().agreement == before == Status.of(clinic.ledger).agreement


def test_routine_notes_outdate_nothing(clinic, labels):
    for patient, label in labels.items():
        clinic.add_note(patient, f"Follow-up echo. {FINDINGS[label]}")
        clinic.add_note(patient, "Flu shot. Mother had an ASD repaired.", specialist=False)
        clinic.add_note(patient, "Problem list:\n- Atrial septal defect (Q21.1)", specialist=False)
    assert clinic.run() == labels


def test_follow_up_after_a_repair_outdates_nothing(clinic):
    for patient, person in clinic.people.items():
        person["truth"] = "asd"
        clinic.add_note(patient, CLOSURE, day=date(2023, 1, 1))
    labels = clinic.answer(clinic.draw(20))
    for patient in labels:
        clinic.add_note(patient, "No residual atrial septal defect. Intact atrial septum.")
    assert clinic.run() == labels


def test_which_charts_a_clinics_note_outdates_does_not_depend_on_the_answers(tmp_path):
    """Otherwise the sample would lose just the charts on which the model is wrong."""
    outdated = []
    for answer in CHD.classes:
        clinic = Clinic(tmp_path / answer, 12)
        clinic.people = {p: one | {"truth": answer} for p, one in clinic.people.items()}
        for patient in clinic.answer(clinic.draw(12)):
            clinic.add_note(patient, FINDINGS["asd"], specialist=False)
        outdated.append(clinic.outdated())
    assert outdated[0] == outdated[1] == outdated[2] and 0 < len(outdated[0]) < 12


@pytest.mark.parametrize("supplied", [False, True])
def test_a_report_that_overrules_the_answer_is_news_whatever_earlier_ones_said(clinic, supplied):
    for patient in clinic.people:
        clinic.add_note(patient, f"{CLOSURE} {FINDINGS['asd']}", day=date(2023, 1, 1))
    rows = [{"patient_id": p, "label": one["truth"]} for p, one in clinic.people.items()]
    clinic.supplied = rows if supplied else []
    labels = clinic.run() if supplied else clinic.answer(clinic.draw(20))
    # The same reports in a new format are no new ones.
    for person in clinic.people.values():
        person["notes"] = [note | {"text": note["text"] + " "} for note in person["notes"]]
    assert clinic.outdated() == set()
    for patient in labels:
        clinic.add_note(patient, FINDINGS["asd"])
    assert clinic.outdated() == {patient for patient in labels if labels[patient] != "asd"}


def test_evidence_that_came_while_the_packet_was_out_counts(clinic):
    sample = clinic.draw(20)
    patient = next(iter(sample.charts().values()))
    clinic.add_note(patient, CLOSURE)
    assert clinic.outdated() == set()
    clinic.answer(sample)
    assert clinic.outdated() == {patient}


@pytest.mark.parametrize("supplied", [False, True])
def test_a_merge_with_a_reviewed_patient_outdates_though_no_note_shows_it(clinic, supplied):
    clinic.people = {patient: one | {"notes": []} for patient, one in clinic.people.items()}
    rows = [{"patient_id": p, "label": one["truth"]} for p, one in clinic.people.items()]
    clinic.supplied = rows if supplied else []
    labels = clinic.run() if supplied else clinic.answer(clinic.draw(20))
    kept, merged = one(labels, "no_chd"), one(labels, "asd")
    clinic.people[kept]["codes"] += clinic.people.pop(merged)["codes"]
    clinic.supplied = [row for row in clinic.supplied if row["patient_id"] != merged]
    assert clinic.outdated() == {kept}


def test_a_merge_brings_older_notes_that_count_as_new(clinic, labels):
    patient = one(labels, "no_chd")
    clinic.add_note(patient, FINDINGS["asd"], day=date(2012, 1, 1))
    assert clinic.outdated() == {patient}


def test_a_supplied_label_is_outdated_by_evidence_after_its_date(clinic):
    reviewed = {"label": "no_chd", "origin": "random", "reviewed_at": datetime(2023, 1, 1)}
    clinic.supplied = [reviewed | {"patient_id": patient} for patient in ("P000", "P001", "P002")]
    clinic.supplied[2]["origin"] = "registry"
    for patient, year in (("P000", 2022), ("P001", 2024), ("P002", 2024)):
        clinic.add_note(patient, CLOSURE, day=date(year, 1, 1))
    assert clinic.outdated() == {"P001"}
    clinic.supplied[1] |= {"label": "asd", "reviewed_at": datetime(2025, 1, 1)}
    assert clinic.run() == {"P000": "no_chd", "P001": "asd", "P002": "no_chd"}


def test_an_echo_is_news_though_a_clinic_note_once_spoke_of_a_repair(clinic):
    for patient in clinic.people:
        clinic.add_note(patient, "Status post ASD closure.", specialist=False, day=date(2023, 1, 1))
    patient = one(clinic.answer(clinic.draw(20)), "no_chd")
    clinic.add_note(patient, CLOSURE)
    assert clinic.outdated() == {patient}


def test_notes_that_come_back_after_a_damaged_night_are_no_news(clinic, labels):
    whole = clinic.people
    for kept in (1, 2):
        clinic.people = {p: one | {"notes": one["notes"][kept:]} for p, one in whole.items()}
        assert clinic.run() == labels
    clinic.people = whole
    assert clinic.run() == labels


def test_notes_that_new_software_reads_otherwise_are_no_news_but_amended_ones_are(
    clinic, labels, monkeypatch
):
    def amend(patient):
        echo, *later = clinic.people[patient]["notes"]
        clinic.people[patient]["notes"] = [echo | {"text": f"{echo['text']} {CLOSURE}"}, *later]

    reread, amended, grown, *_ = labels
    assert clinic.run() == labels
    monkeypatch.setattr("cohortml.review.comparison.build_hash", lambda: "newer")
    amend(reread)
    clinic.add_note(grown, CLOSURE)
    assert clinic.outdated() == {grown}
    amend(amended)
    assert clinic.outdated() == {grown, amended}
