"""The table `reviews`, and the checks that read the last run's, in both back ends."""

from datetime import date

import pyarrow as pa

from cohortml.databases.sql import read_sql
from cohortml.review.answers import FIRST, Answer
from cohortml.review.earlier import sightings_of_samples
from cohortml.review.lost import lost_answers
from cohortml.review.table import review_rows
from cohortml.warehouse.connect import Result
from tests.review.clinic import Clinic

FIELDS = """
[abstraction]
size_mm = { type = "number" }
end = { type = "date" }
order = { type = "choice", choices = ["first", "later"] }
"""


def test_answers_and_their_fields_are_published_and_missed_when_lost(warehouse, tmp_path):
    clinic = Clinic(tmp_path / "clinic", 6, FIELDS)
    name, sample = clinic.phenotype.name, clinic.draw(3)
    first, second, _ = sample.charts().values()

    def publish(run_id):
        rows, fields = review_rows(clinic.phenotype, clinic.ledger), clinic.phenotype.abstraction
        run = Result.of("runs", [{"status": "completed", "build_hash": "b"}])
        warehouse.publish(run_id, "surveillance", [Result("reviews", name, rows, (*fields,)), run])

    publish("before any answer")
    backup = clinic.store.path.read_bytes()
    fields = {"size_mm": "4.5", "end": "2020-03-04", "order": "later"}
    answers = [
        Answer(first, "asd", sample.sample_id, FIRST, "Zoë O'Neil", "a\0b\n\\", fields, 90),
        Answer(second, "no_chd", sample.sample_id, FIRST),
    ]
    with clinic.store.transaction() as reviews:
        reviews.add_answers(sample.sample_id, "test", answers)
    publish("after")
    query = """
        select reviewer, comment, minutes, size_mm, "end", "order", status, reviewed_at is not null
        from reviews order by label
    """
    rows = [tuple(row.values()) for row in warehouse.query(query).read_all().to_pylist()]
    assert rows == [
        ("Zoë O'Neil", "a b\n\\", 1.5, 4.5, date(2020, 3, 4), "later", "current", True),
        (*[None] * 6, "current", True),
    ]
    assert lost_answers(clinic.store, warehouse, name) == 0
    clinic.store.path.write_bytes(backup)
    assert lost_answers(clinic.store, warehouse, name) == 2


def test_what_the_last_run_published_of_each_patient_is_read_back(warehouse, tmp_path):
    clinic = Clinic(tmp_path / "clinic", 3)
    clinic.draw(3)
    (sample,) = clinic.ledger.samples
    patients, name = sorted(sample.charts().values()), sample.phenotype
    cohort = pa.table({"phenotype": [name] * 3, "patient_id": patients, "note_count": [4, 5, 6]})
    evidence = pa.table({"patient_id": patients, "passage": ["No VSD.", "<b>ASD", "a\\nb"]})
    results = [Result("cohort", name, cohort), Result("cohort_evidence", name, evidence)]
    run = {"status": "completed", "started_at": sample.drawn_at, "finished_at": sample.drawn_at}
    warehouse.publish("run", "surveillance", [*results, Result.of("runs", [run])])
    seen = sightings_of_samples([sample], warehouse, tmp_path)
    assert [seen[sample.sample_id, patient].notes for patient in patients] == [4, 5, 6]
    quoted = warehouse.query(read_sql("continuity/passages")).read_all()
    assert quoted["passage"].to_pylist() == ["No VSD."]
