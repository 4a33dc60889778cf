import numpy as np
import pytest

from cohortml.phenotypes.default.model import DefaultModel
from cohortml.phenotypes.definition import Phenotype, load_phenotype
from cohortml.phenotypes.model import Labels
from cohortml.registry.state import pack, unpack
from tests.phenotypes.default.small_charts import chart, charts_of, visit

DIABETES = load_phenotype("diabetes")


def result(value, unit="%"):
    return {"system": "LOINC", "code": "4548-4", "value": value, "unit": unit}


def with_records(*records):
    return charts_of(*(chart() | {"codes": own} for own in records))


def test_default_learns_from_results_and_medications():
    insulin = {"system": "LOCAL", "code": "INSULIN"}
    values = np.linspace(0, 0.4, 20).tolist()
    charts = with_records(
        *([result(9 + value), insulin] for value in values),
        *([result(9 + value)] for value in values),
        *([result(5 + value)] for value in values),
    )
    model = DefaultModel(DIABETES).fit_charts(charts, Labels(np.arange(60) // 20, np.ones(60)))
    model = DefaultModel(DIABETES).load_state(unpack(pack(model.to_state())))
    new = with_records([result(9.5), insulin], [result(9.5)], [result(4.9)], [result(30, "mmol/mol")])  # fmt: skip
    assert model.predict_charts(new).classes.tolist() == [0, 1, 2, 2]


@pytest.mark.parametrize("left_out", ["code_sets", "concepts"])
def test_default_needs_neither_sets_nor_concepts(left_out):
    subject = {"mentions": ["type_1"]} if left_out == "code_sets" else {"codes": "diabetes"}
    keys = DIABETES.model_dump(exclude={left_out})
    phenotype = Phenotype(**keys | {"candidates": subject, "rule": [{"label": "type_2"}]})
    charts = charts_of(*(chart(visit(t)) for t in ["Has T1DM.", "Has T2DM.", "Is well."] * 12))
    model = DefaultModel(phenotype).fit_charts(charts, Labels(np.arange(36) % 3, np.ones(36)))
    assert model.predict_charts(charts).classes[:3].tolist() == [0, 1, 2]
