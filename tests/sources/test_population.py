"""One simulated population gives the same cohort and evidence, however its notes are stored."""

import csv
import shutil
from collections import defaultdict

import pytest

from cohortml import open_project
from tests.extracts import ask, make_project
from tests.sources.note_forms import NOTE_FORMS

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def results(spark, simulated, tmp_path_factory):
    """Of a model trained on plain notes, for notes in a given form."""
    folder = tmp_path_factory.mktemp("forms")
    source = shutil.copytree(simulated, folder / "source")
    make_project(folder, source, top='phenotypes = ["chd-asd"]')
    with (source / "notes.csv").open(newline="", encoding="utf-8") as file:
        notes = list(csv.DictReader(file))

    def results(form):
        with (source / "notes.csv").open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, list(notes[0]))
            writer.writeheader()
            writer.writerows(note | {"text": form(note["text"])} for note in notes)
        open_project(folder).run()
        evidence = defaultdict(set)
        passages = "select patient_id, note_id, concept, status, passage from cohort_evidence"
        for patient, *row, passage in ask(folder, passages):
            evidence[patient].add((*row, " ".join((passage or "").split())))
        return dict(ask(folder, "select patient_id, label from cohort")), evidence

    return results


@pytest.fixture(scope="module")
def plain(results):
    return results(str)


@pytest.mark.parametrize("form", ["html", "rtf", "spaces"])
def test_the_same_cohort_and_evidence(results, plain, form):
    cohort, evidence = results(NOTE_FORMS[form])
    assert len(cohort) > 100
    assert cohort == plain[0]
    assert evidence == plain[1]
