"""A few made-up patients whose records a test can change, and their project's reviews."""

from datetime import date, timedelta
from random import Random

import numpy as np
import pyarrow as pa

from cohortml.phenotypes.definition_files import phenotype_files
from cohortml.pipeline.stores import warehouse_of
from cohortml.review.answers import FIRST, Answer
from cohortml.review.sampling import Sampler
from cohortml.review.upkeep import Upkeep
from tests.cohorts import CHD, SUPPLIED
from tests.extracts import make_project

FINDINGS = {
    "asd": "There is a moderate secundum atrial septal defect.",
    "other_chd": "Muscular VSD. No atrial septal defect.",
    "no_chd": "Patent foramen ovale. No atrial septal defect.",
}
CLOSURE = "Large secundum atrial septal defect. Status post device closure of the ASD."


def note(day, text, specialist=False):
    kind = ("echo", "cardiology") if specialist else ("progress", "pediatrics")
    names = ("written_on", "note_id", "note_type", "specialty", "text")
    return dict(zip(names, (day, f"n{len(text)}", *kind, text), strict=True))


def person(number):
    rng = Random(number)
    day = date(2015, 1, 1) + timedelta(rng.randrange(2000))
    later, truth = day + timedelta(rng.randrange(1, 400)), rng.choice(CHD.classes)
    return {
        "truth": truth,
        "birth_date": day - timedelta(rng.randrange(4000)),
        "sex": rng.choice(["female", "male"]),
        "index_date": day,
        "site": "east",
        "age_days": 400,
        "codes": [{"code": "Q211", "coded_on": day}, {"code": "J069", "coded_on": later}],
        "notes": [
            note(day, f"Echocardiogram of {day}, study {number}. {FINDINGS[truth]}", True),
            note(later, f"Cough since {later}, visit {number}.\nProblem list:\n- PFO"),
        ],
    }


class Clinic:
    def __init__(self, folder, size=60, more_definition=""):
        self.folder, self.supplied = folder, []
        self.project = make_project(folder, "extract", top='phenotypes = ["chd-asd"]')
        if more_definition:
            (folder / "phenotypes").mkdir()
            shipped = phenotype_files()[CHD.name].read_text()
            (folder / "phenotypes/chd-asd.toml").write_text(shipped + more_definition)
        self.phenotype = self.project.phenotype(CHD.name)
        self.people = {f"P{number:03}": person(number) for number in range(size)}
        self.fetched = []

    def fetch(self, patients):
        self.fetched += patients
        return [self.people[p] | {"patient_id": p} for p in patients if p in self.people]

    @property
    def upkeep(self):
        rows = [
            {name: one[name] for name in ("sex", "index_date", "site", "age_days")}
            | {"patient_id": patient, "rule_label": "asd", "note_count": len(one["notes"])}
            | {"records_hash": repr((one["codes"], one["notes"], one["birth_date"]))}
            for patient, one in sorted(self.people.items())
        ]
        return Upkeep(self.folder, self.phenotype, pa.Table.from_pylist(rows), self.fetch)

    @property
    def store(self):
        return self.upkeep.store

    @property
    def ledger(self):
        return self.store.read(CHD.name)

    def reference(self, accept_changes=False, as_of=False):
        supplied, warehouse = (
            pa.Table.from_pylist(self.supplied, SUPPLIED),
            warehouse_of(self.project),
        )
        return self.upkeep.reference_labels(
            supplied, warehouse, accept_changes=accept_changes, as_of=as_of
        )

    def run(self, **options):
        """The labels that count, by patient."""
        rows = self.reference(**options).labels.to_pylist()
        return {row["patient_id"]: row["label"] for row in rows if row["label"]}

    def outdated(self):
        return {row["patient_id"] for row in self.reference().labels.to_pylist() if row["outdated"]}

    def draw(self, charts, double=0.0):
        upkeep = self.upkeep
        unsure = np.tile([0.4, 0.3, 0.3], (len(self.people), 1))
        sampler = Sampler(CHD, upkeep.candidates, unsure, self.reference())
        number = len(self.ledger.samples) + 1
        sample = sampler.draw(charts, targeted=False, double=double, seed=0, number=number)
        upkeep.add_sample(sample)
        return sample

    def answer(self, sample, reviewer="A"):
        """Each of its charts, truly."""
        answers = [
            Answer(patient, self.people[patient]["truth"], sample.sample_id, FIRST, reviewer)
            for patient in sample.charts().values()
        ]
        with self.store.transaction() as reviews:
            reviews.add_answers(sample.sample_id, "test", answers)
        return {answer.patient_id: answer.label for answer in answers}

    def predict(self, labels):
        with self.store.transaction() as reviews:
            keys = reviews.ledger(CHD.name).drawn.values()
            reviews.set_predictions(CHD.name, {key: labels[key[1]] for key in keys})

    def rotate(self, patients):
        """Each of these ids passes to the next person."""
        people = [self.people[patient] for patient in patients]
        self.people |= dict(zip(patients, people[1:] + people[:1], strict=True))

    def add_note(self, patient, text, specialist=True, day=date(2024, 1, 1)):
        one = self.people[patient]
        notes = sorted([*one["notes"], note(day, text, specialist)], key=lambda n: n["written_on"])
        self.people[patient] = one | {"notes": notes}

    def wrong(self, labels):
        return [p for p, label in labels.items() if label != self.people[p]["truth"]]
