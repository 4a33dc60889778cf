"""The simulated health system and reviews of it, for the estimation studies, without Spark."""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cohortml.estimation.classes import UNDECIDED_CLASS, Indices, side_members
from cohortml.estimation.intervals import Floats, Mask
from cohortml.estimation.totals import Review
from cohortml.phenotypes.catalogue import make_model
from cohortml.phenotypes.charts import Charts
from cohortml.phenotypes.crossfit import CrossFit, Folds
from cohortml.phenotypes.definition import load_phenotype
from cohortml.phenotypes.model import Labels
from cohortml.phenotypes.settings import PhenotypeSettings
from cohortml.records.stratifiers import STANDARD
from cohortml.review.frame import Frame, expected_errors
from cohortml.review.weights import Round, design_weights
from cohortml.simulation.hospital import simulate
from tests.charts import load_charts, load_labels, read_tables
from tests.reference.values import documented_value

PHENOTYPE = load_phenotype("chd-asd")
MEMBERS = side_members(PHENOTYPE)
CHARTS = 200


@dataclass(frozen=True)
class Hospital:
    # The candidates, with `index_date`, `birth_date` and the stratifiers.
    cohort: pa.Table
    truth: Indices
    probabilities: Floats

    @property
    def years(self) -> Indices:
        return np.asarray(pc.year(self.cohort["index_date"]))

    def take(self, rows: Indices) -> Self:
        return type(self)(self.cohort.take(rows), self.truth[rows], self.probabilities[rows])

    def broken(self, where: Mask, how: str, rng: np.random.Generator) -> Self:
        """With a model that, for these patients, is `blind` to the chart or `misses` cases."""
        probabilities = self.probabilities.copy()
        if how == "blind":
            probabilities[where] = rng.permutation(probabilities[where])
        else:
            probabilities[where, 0] *= np.exp(-3)
        return replace(self, probabilities=probabilities / probabilities.sum(axis=1, keepdims=True))

    def review(
        self,
        rng: np.random.Generator,
        charts: int = CHARTS,
        undecided: float = 0,
        case_ratio: float = 1,
        growth: float = 0,
    ) -> Review:
        """A stratified draw, as `review draw` makes it, from before the cohort's last `growth`."""
        size = len(self.truth)
        order = np.argsort(self.cohort["index_date"].to_numpy(), kind="stable")
        framed = order[: round(size / (1 + growth))]
        nobody, scores = np.zeros(len(framed), bool), self.probabilities[framed]
        # The draw learns how good the model is from other labels than its own.
        earlier = rng.random(len(framed)) < CHARTS / len(framed)
        labels = np.where(earlier, self.truth[framed], UNDECIDED_CLASS)
        sites = self.cohort["site"].combine_chunks().dictionary_encode().indices
        frame = Frame(
            expected_errors(scores, labels, earlier * 1.0),
            scores.argmax(axis=1).astype(str),
            np.asarray(self.cohort["note_count"])[framed] > 0,
            np.asarray(sites)[framed],
            *[nobody] * 4,
        )
        chance = np.zeros(size)
        chance[framed], drawn = frame.draw(frame.allocate(charts), rng)
        round_ = Round(chance, np.zeros(size, bool), framed[drawn])
        design = design_weights([round_], np.ones(size, bool))
        risk = np.where(self.truth == 0, case_ratio, 1)
        decided = (design.weights > 0) & (rng.random(size) >= undecided * risk / risk.mean())
        return Review(np.where(decided, self.truth, UNDECIDED_CLASS), *design)


@cache
def simulated(seed: int = 0) -> tuple[Charts, pa.Table, Indices, tuple[Indices, Labels]]:
    """The charts, the candidates, their true classes, and the labels that the source holds."""
    query = "select patient_id, birth_date::date birth_date, sex, race, ethnicity from patients"
    with TemporaryDirectory() as folder:
        simulate(Path(folder), patients=6000, seed=seed)
        charts = load_charts(folder, PHENOTYPE)
        rows, labels = load_labels(Path(folder, "truth/labels.csv"), PHENOTYPE, charts)
        supplied = load_labels(Path(folder, "labels.csv"), PHENOTYPE, charts)
        people = read_tables(folder).sql(query).to_arrow_table()
    assert len(rows) == len(charts)
    people = people.take(pc.index_in(charts.patients["patient_id"], people["patient_id"]))
    columns = {name: charts.patients[name] for name in ("index_date", "site", "note_count")}
    for name in ("sex", "race", "ethnicity"):
        columns[name] = [documented_value(name, value) for value in people[name].to_pylist()]
    age = np.asarray(charts.patients["age_days"]).clip(0) / 365.25
    columns["age_group"] = np.array([*STANDARD.age_groups])[
        np.digitize(age, STANDARD.age_bands) - 1
    ]
    columns |= {"age": age, "birth_date": people["birth_date"], "patient_id": people["patient_id"]}
    return charts, pa.table(columns), labels.classes, supplied


def trained(rows: Indices, labels: Labels, seed: int = 0) -> Hospital:
    """With out-of-fold scores from `default`, trained on these patients' labels alone."""
    charts, cohort, truth, _ = simulated(seed)
    folds = Folds(charts.take(rows), labels)
    model = CrossFit.fit(lambda: make_model("default", PHENOTYPE, PhenotypeSettings()), folds)
    return Hospital(cohort, truth, model.predict(charts).probabilities)


@cache
def hospital(seed: int = 0) -> Hospital:
    """With a model that was trained once, on the labels that the simulated source holds."""
    return trained(*simulated(seed)[3], seed)
