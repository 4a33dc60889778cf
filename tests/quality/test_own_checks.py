"""A project's own checks show in `data_quality`, can stop a run, and quote no cell."""

from datetime import datetime
from types import SimpleNamespace

import pytest
from pydantic import ValidationError

from cohortml.pipeline import extraction
from cohortml.pipeline.extraction import land_source
from cohortml.pipeline.validation import require_valid, validate
from cohortml.pipeline.workspace import open_workspace
from cohortml.quality.conditions import with_conditions
from cohortml.quality.own_checks import expectation_findings
from cohortml.quality.quarantine import rejected_rows
from cohortml.quality.settings import Check
from cohortml.records.event_filter import EventFilter
from cohortml.runtime.errors import DataError, SettingsError
from tests.extracts import make_project, rows_of, write_extract

SOURCE = {
    "patients": "patient_id, county\np1, Fulton\np2, Secretville\np3,",
    "encounters": """
        encounter_id, patient_id, started_at, ended_at,   site
        short,        p1,         2020-01-01, 2020-01-02, North
        long,         p1,         2020-01-01, 2022-01-01, North
        open,         p1,         2020-01-01, ,           Secret ward
        theirs,       p2,         2020-01-01, 2020-01-02, North
    """,
}
CHECKS = """
attributes = ["county"]

[validation]
max_bad_share = 1
checks = [
    { name = "local", table = "patients", condition = "county = 'Fulton'", severity = "error" },
    { name = "short", table = "encounters", condition = "datediff(ended_at, started_at) < 365" },
    { name = "ended", table = "encounters", condition = "ended_at is not null", severity = "fatal", description = "the stay has no end" },
    { name = "recent", table = "measurements", condition = "measured_at > current_date - 30" },
    { name = "sites", table = "encounters", expectation = "expect_column_values_to_be_in_set", kwargs = { column = "site", value_set = ["North"], mostly = 0.5 }, severity = "fatal" },
    { name = "just_north", table = "encounters", expectation = "ExpectColumnDistinctValuesToEqualSet", kwargs = { column = "site", value_set = ["North"] } },
    { name = "has_notes", table = "notes", expectation = "expect_table_row_count_to_be_between", kwargs = { min_value = 1 }, severity = "fatal" },
]
"""


@pytest.fixture(scope="module")
def validation(spark, tmp_path_factory):
    folder = tmp_path_factory.mktemp("checks")
    source = write_extract(folder / "source", **SOURCE)
    project = make_project(folder, source, CHECKS, top='phenotypes = []\noutcomes = ["mortality"]')
    with open_workspace(project, "check") as workspace:
        landed = land_source(project, workspace)
        yield landed, validate(project, landed, workspace)


def test_each_check_is_a_finding(validation):
    found = {f.rule: (f.severity, f.rows_failed, f.passed) for f in validation[1].findings}
    assert found.items() >= {
        ("local", ("error", 1, False)),
        ("short", ("warning", 1, False)),
        ("ended", ("fatal", 1, False)),
        ("recent", ("warning", 0, True)),
        ("sites", ("fatal", 1, True)),
        ("just_north", ("warning", 3, False)),
        ("has_notes", ("fatal", 0, False)),
    }
    assert rows_of(rejected_rows(validation[1].checked), "rule", "key") == {
        ("local", "p2"),
        ("unknown_patient", "theirs"),
    }


@pytest.mark.parametrize("in_layout", [False, True])
@pytest.mark.parametrize(("bound", "keys"), [("Current_Date()", 2), ("date'2030-01-01'", 1)])
def test_a_verdict_that_depends_on_the_clock_is_not_kept_overnight(
    tmp_path, monkeypatch, bound, keys, in_layout
):
    check = f'name = "past"\ntable = "encounters"\ncondition = "started_at < {bound}"'
    source = write_extract(tmp_path / "source", **SOURCE)
    (tmp_path / "ours").mkdir()
    (tmp_path / "ours" / "encounters.sql").write_text(f"FROM stays WHERE started_at < {bound}")
    settings = 'layout = "ours"' if in_layout else f"[[validation.checks]]\n{check}"
    project, found = make_project(tmp_path, source, settings), set()
    for day in (1, 1, 2):
        clock = SimpleNamespace(now=lambda zone, day=day: datetime(2025, 1, day, tzinfo=zone))
        monkeypatch.setattr(extraction, "datetime", clock)
        found.add(extraction._key_of(project, None, EventFilter()))
    assert len(found) == keys


def test_a_fatal_check_stops_the_run_and_quotes_no_cell(validation):
    with pytest.raises(DataError, match=r"the stay has no end .*encounters.csv, line 4") as raised:
        require_valid(validation[1])
    assert "change the check has_notes" in str(raised.value)
    assert "Secret" not in f"{raised.value} {validation[1].findings}"


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"condition": "sight = 1"}, "mine: .*sight.*site"),
        ({"condition": "site = "}, "mine: .*Syntax"),
        ({"condition": "site"}, "must be true or false"),
        ({"condition": "count(*) over (partition by patient_id) < 3"}, "(?i)mine: .*window"),
        ({"table": "notes", "condition": "length(text) > 50"}, "mine: .*text_hash"),
        (
            {
                "table": "notes",
                "expectation": "expect_column_values_to_match_regex",
                "kwargs": {"column": "text", "regex": "signed"},
            },
            "no column 'text'",
        ),
        ({"expectation": "expect_column_values_to_be_uniq"}, "expect_column_values_to_be_unique"),
        ({"expectation": "expect_column_values_to_be_unique"}, "column: field required"),
        ({"expectation": "expect_column_to_exist", "kwargs": {"column": "sight"}}, "mean 'site'"),
        (
            {
                "expectation": "expect_column_values_to_be_between",
                "kwargs": {"column": "site", "min_value": 1},
            },
            "could not compute",
        ),
    ],
)
def test_a_wrong_check_is_named(validation, capfd, caplog, parts, message):
    checked = validation[1].checked
    checks = [Check(**{"name": "mine", "table": "encounters"} | parts)]
    with pytest.raises(SettingsError, match=message) as raised:
        with_conditions(checked[checks[0].table], checks)
        list(expectation_findings(checked, checks))
    assert "North" not in f"{raised.value} {capfd.readouterr()} {caplog.text}"


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"table": "visits", "condition": "true"}, "unknown table"),
        ({"table": "codes", "condition": "code not in ('I10', 'q21.1')"}, "write 'Q211'"),
        (
            {
                "table": "codes",
                "expectation": "expect_column_values_to_not_be_in_set",
                "kwargs": {"column": "code", "value_set": ["799.9"]},
            },
            "write '7999'",
        ),
        ({}, "either a condition or an expectation"),
        ({"name": "repeated_row", "condition": "true"}, "a rule of its own"),
        ({"expectation": "expect_column_to_exist", "severity": "error"}, "only a condition"),
    ],
)
def test_settings_are_refused_before_any_work(parts, message):
    with pytest.raises(ValidationError, match=message):
        Check(**{"name": "mine", "table": "patients"} | parts)
