"""Each example runs on a real run's results, and gives the same rows in both back ends."""

from numbers import Number
from pathlib import Path

import pyarrow as pa
import pytest

from cohortml.config.project import Project
from cohortml.pipeline.stores import warehouse_of
from cohortml.report.results import first, read_rows
from cohortml.warehouse.connect import Result, open_warehouse
from cohortml.warehouse.schema import declared_tables
from cohortml.warehouse.settings import WarehouseSettings

EXAMPLES = {path.stem: path for path in (Path(__file__).parents[2] / "sql/examples").glob("*.sql")}
# A first run that goes well leaves these empty.
LATER = {
    "cohort_changes": {"phenotype": ["chd-asd"], "label": ["asd"], "cause": ["records"]},
    "drift": {"name": ["chd-asd"], "site": ["east"], "alarm": [True], "detail": ["silent"]},
}


@pytest.fixture(scope="module")
def warehouses(surveilled, postgres, tmp_path_factory):
    source, folder = warehouse_of(Project.open(surveilled)), tmp_path_factory.mktemp("examples")
    run_id = read_rows(source, "SELECT run_id FROM runs")[0]["run_id"]
    results = [
        Result(
            name,
            "",
            pa.table(LATER[name]) if name in LATER else rows.drop_columns(["run_id", "flow"]),
        )
        for name in declared_tables()
        for rows in [source.query(f"SELECT * FROM {name} WHERE run_id = $1", [run_id]).read_all()]
    ]
    urls = (None, postgres.new_database())
    both = [open_warehouse(WarehouseSettings(url=url), folder, postgres.password) for url in urls]
    for warehouse in both:
        warehouse.publish(run_id, "surveillance", results)
    return both


def run(warehouse, name):
    return read_rows(warehouse, EXAMPLES[name].read_text(encoding="utf-8"))


def comparable(rows):
    """Sorted, since the back ends collate text differently, and with numbers as near floats."""
    plain = [
        [round(float(value), 6) if isinstance(value, Number) else value for value in row.values()]
        for row in rows
    ]
    return sorted(plain, key=repr)


@pytest.mark.parametrize("name", sorted(EXAMPLES))
def test_an_example_gives_the_same_rows_in_both_back_ends(warehouses, name):
    embedded, server = (comparable(run(warehouse, name)) for warehouse in warehouses)
    assert embedded and embedded == server


def test_the_examples_agree_with_each_other(warehouses):
    warehouse = warehouses[0]
    counts = [row for row in run(warehouse, "headline_counts") if row["phenotype"] == "chd-asd"]
    steps = [row for row in run(warehouse, "flow_of_patients") if row["phenotype"] == "chd-asd"]
    assert sum(row["classified"] for row in counts) == steps[-1]["patients"]
    assert steps[0]["patients"] - sum(row["left_out"] for row in steps[1:]) == steps[-1]["patients"]
    yearly = [row for row in run(warehouse, "yearly_trend") if row["label"] == "asd"]
    assert sum(row["coded"] for row in yearly) == first(counts, label="asd")["coded"]
    asd = first(run(warehouse, "codes_beside_model"), label="asd")
    assert asd["model_ppv"] > asd["codes_ppv"]
    assert first(run(warehouse, "needs_attention"), kind="drift")["subject"] == "chd-asd at east"
