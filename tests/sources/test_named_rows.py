"""Medications and measurements are limited to what definitions name, and attributes are carried."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from cohortml.quality.checking import check_tables
from cohortml.quality.settings import ValidationSettings
from cohortml.records.event_filter import EventFilter
from cohortml.runtime.errors import SettingsError
from cohortml.sources.layouts import native_tables
from cohortml.sources.settings import SourceSettings
from tests.extracts import write_extract

WANTED = EventFilter(frozenset({"4548-4", "a10ba*", "50852"}), frozenset({"metformin"}))
SOURCE = {
    "patients": "patient_id, County\np1, Fulton",
    "encounters": "encounter_id, patient_id, started_at, Insurance\ne1, p1, 2020-01-01, Medicaid",
    "medications": """
        patient_id, code,    name
        p1,         A10BA02,
        p1,         ,        glipiZIDE-MetFORMIN
        p1,         C09AA03, lisinopril
    """,
    "measurements": """
        patient_id, code,         value, measured_at
        p1,         4548-4,       7,     03/04/2020
        p1,         LOINC:4548-4, 8,     03/04/2020
        p1,         2160-0,       1,     25/04/2020
    """,
}


@given(st.text("AB12.-", min_size=1), st.text("AB12", max_size=3))
def test_a_prefix_keeps_every_code_under_it(start, rest):
    assert EventFilter(frozenset({f"Z{start}*"})).has_code(f"z{start}{rest}".lower())
    assert EventFilter(frozenset({f"Z{start}"})).has_code(f"Z{start}{rest}") == (not rest)


def test_landing_drops_unnamed_rows_and_still_learns_the_date_order_from_them(tmp_path, landed):
    tables = landed(write_extract(tmp_path / "source", **SOURCE), {"wanted": WANTED}).tables
    assert (tables["medications"].rows, tables["medications"].unnamed) == (2, 1)
    kept = pq.read_table(tables["measurements"].path)
    assert kept["measured_at"].to_pylist() == ["2020-04-03"] * 2


@pytest.mark.parametrize("stored", [pa.int64(), pa.float64(), pa.decimal128(38, 10)])
def test_a_code_stored_as_a_number_is_still_found(tmp_path, landed, stored):
    source = write_extract(tmp_path / "source", **{n: SOURCE[n] for n in list(SOURCE)[:2]})
    labs = pa.table({"patient_id": ["p1", "p1"], "code": pa.array([50852, 50912]).cast(stored)})
    pq.write_table(labs, source / "measurements.parquet")
    assert (
        landed(source, {"wanted": WANTED}, allow_numeric_codes=True).tables["measurements"].rows
        == 1
    )


def test_tables_that_nothing_names_are_not_opened(tmp_path, landed):
    source = write_extract(tmp_path / "source", **SOURCE | {"medications": "other,columns\n1,2"})
    assert landed(source, {"wanted": EventFilter()}).tables["medications"].rows == 0


def test_validation_filters_what_landing_did_not_and_carries_attributes(tmp_path, landed, spark):
    source = write_extract(tmp_path / "source", **SOURCE)
    native = native_tables(spark, landed(source, attributes=["County", "insurance"]))
    checked = check_tables(native, ValidationSettings(), {}, False, tmp_path / "checked", WANTED)
    assert (checked["medications"].count(), checked["measurements"].count()) == (2, 2)
    assert tuple(checked["patients"].select("county", "insurance").first()) == ("Fulton", None)
    assert tuple(checked["encounters"].select("county", "insurance").first()) == (None, "Medicaid")
    with pytest.raises(SettingsError, match="neither patients nor encounters has a column zip"):
        native_tables(spark, landed(source, attributes=["zip"]))


@pytest.mark.parametrize("name", ["sex", "label", "a`b", "1st"])
def test_an_attribute_needs_a_plain_name_of_its_own(name):
    with pytest.raises(ValidationError, match=name):
        SourceSettings(location="extract", attributes=[name])
