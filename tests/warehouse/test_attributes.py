import pyarrow as pa

from cohortml.warehouse.connect import Result


def test_a_table_gains_a_projects_attributes_and_keeps_them(warehouse):
    rows = pa.table({"patient_id": ["a"], "county": ["Fulton"]})
    warehouse.publish("one", "surveillance", [Result("cohort", "x", rows, ("county",))])
    warehouse.publish("two", "surveillance", [Result("cohort", "y", rows.drop_columns("county"))])
    found = warehouse.query("select county from cohort order by run_id").read_all()
    assert found["county"].to_pylist() == ["Fulton", None]
