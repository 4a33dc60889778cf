"""Charts on which reviewer and model differ are read again, blind, and then adjudicated."""

from types import SimpleNamespace

import pyarrow as pa
import pytest

from cohortml.pipeline.jobs.answers import import_answers, progress
from cohortml.pipeline.reviews import note_predictions
from cohortml.review.answers import SECOND
from tests.cohorts import CHD
from tests.review.clinic import Clinic
from tests.review.desk import fill, rows_of


@pytest.fixture
def clinic(tmp_path):
    return Clinic(tmp_path)


def differ(labels, patients):
    return labels | {p: "asd" if labels[p] != "asd" else "no_chd" for p in patients}


def test_differing_charts_go_to_a_second_reviewer_mixed_with_others(clinic):
    labels = clinic.answer(clinic.draw(50))
    assert progress(clinic.project, CHD.name).second_readings == []
    differing = list(labels)[::8]
    clinic.predict(differ(labels, differing))
    (sheet,) = progress(clinic.project, CHD.name).second_readings
    rows = rows_of(sheet)[1:]
    patients = [row[1] for row in rows]
    assert set(differing) < set(patients) and 1.5 <= len(patients) / len(differing) < 2
    assert patients == [patient for patient in labels if patient in patients]
    assert {tuple(row[2:]) for row in rows} == {("", "", "", "second")}
    packet = sheet.with_name("packet.html").read_text()
    assert [patient for patient in labels if patient in packet] == patients

    second = differ(labels, differing[:1])
    import_answers(clinic.project, fill(sheet, map(second.get, patients)), "B")
    waiting = progress(clinic.project, CHD.name)
    assert waiting.second_readings == [] and differing[0] not in clinic.run()
    # Measured on the five spot checks, and not on charts that were chosen for being doubtful.
    assert waiting.status.agreement.charts == 5
    import_answers(clinic.project, fill(waiting.disagreements, [second[differing[0]]]), "C")
    assert clinic.run() == second and not progress(clinic.project, CHD.name).status.due


def test_a_later_model_adds_a_worksheet_that_is_mixed_too_and_repeats_no_chart(clinic):
    labels = clinic.answer(clinic.draw(50))
    clinic.predict(differ(labels, list(labels)[:4]))
    (first,) = progress(clinic.project, CHD.name).second_readings
    issued = {row[1] for row in rows_of(first)[1:]}
    later = [patient for patient in labels if patient not in issued][:4]
    clinic.predict(differ(labels, later))
    again, second = progress(clinic.project, CHD.name).second_readings
    patients = {row[1] for row in rows_of(second)[1:]}
    assert again == first and not patients & issued and set(later) < patients and len(patients) == 6


def test_after_retraining_agreeing_charts_fall_due_too_without_any_worksheet(clinic):
    labels = clinic.answer(clinic.draw(50))
    cohort = SimpleNamespace(phenotype=CHD, settings=SimpleNamespace(second_reading=True))

    def due_after(classes):
        modelled = pa.table({"patient_id": list(classes), "model_label": list(classes.values())})
        note_predictions(clinic.store, cohort, modelled)
        return {patient for _, patient in clinic.ledger.waiting_for(SECOND).values()}

    spot_checks = due_after(labels)
    later = [patient for patient in labels if patient not in spot_checks][:4]
    added = due_after(differ(labels, later)) - spot_checks
    assert set(later) < added and len(added) == 6
    assert due_after(differ(labels, later)) == spot_checks | added
