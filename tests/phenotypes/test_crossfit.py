import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from cohortml.phenotypes.charts import CHART, Charts
from cohortml.phenotypes.crossfit import FOLDS, CrossFit, Folds
from cohortml.phenotypes.model import Labels, Prediction
from cohortml.registry.state import pack, unpack


def charts_of(numbers):
    rows = [
        {"patient_id": f"patient-{n}", "age_days": n, "codes": [], "notes": []} for n in numbers
    ]
    return Charts.from_arrow(pa.Table.from_pylist(rows, CHART))


class Memory:
    """Says class 1 for exactly the patients whom it was trained on."""

    def fit_charts(self, charts, labels):
        return self.load_state({"seen": np.asarray(charts.patients["age_days"])})

    def predict_charts(self, charts):
        seen = np.eye(2)[np.isin(charts.patients["age_days"], self.seen).astype(int)]
        return Prediction(seen, seen)

    def to_state(self):
        return {"seen": self.seen}

    def load_state(self, state):
        self.seen = state["seen"]
        return self


def folds_of(numbers):
    numbers = np.array(numbers)
    return Folds(charts_of(numbers.tolist()), Labels(numbers % 3, (numbers % 2).astype(float)))


@given(st.permutations(range(40)))
def test_folds_are_even_and_ignore_the_order_of_charts(numbers):
    folds, ordered = folds_of(numbers), folds_of(range(40))
    assert folds.fold.tolist() == ordered.fold[numbers].tolist()
    assert np.bincount(folds.fold).tolist() == [40 // FOLDS] * FOLDS
    assert folds.training[0][0].patients == ordered.training[0][0].patients


def test_nobody_is_scored_by_a_model_that_saw_them_even_after_saving():
    saved = pack(CrossFit.fit(Memory, folds_of(range(40))).to_state())
    assert b"patient-" not in saved
    crossfit = CrossFit.from_state(Memory, unpack(saved))
    prediction = crossfit.predict(charts_of(range(60, -1, -1)))
    np.testing.assert_allclose(prediction.probabilities, [[1, 0]] * 61)
    assert crossfit.folds_of(["patient-40"]).tolist() == [-1]
