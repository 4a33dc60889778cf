"""Marking each row of the native tables with the rules that it breaks."""

from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from cohortml.engine.cell_faults import naming_cell_faults
from cohortml.engine.queries import is_absent, materialise, read_parquet, run_sql
from cohortml.quality.cells import typed
from cohortml.quality.conditions import with_conditions
from cohortml.quality.flags import flagged, flagged_none, folded
from cohortml.quality.rules import rules_for
from cohortml.quality.settings import ValidationSettings
from cohortml.quality.spellings import documented_values
from cohortml.quality.systems import code_guide, named_rows, with_systems
from cohortml.records.event_filter import EventFilter
from cohortml.records.schema import TABLES, Table
from cohortml.records.stratifiers import STANDARD, Stratifiers
from cohortml.records.values import SPELLINGS, UNKNOWN


def check_tables(
    native: Mapping[str, DataFrame],
    settings: ValidationSettings,
    answers: Mapping[str, Sequence[str]],
    shifted_dates: bool,
    folder: Path,
    wanted: EventFilter | None = None,
    by: Stratifiers = STANDARD,
    done: Collection[str] = (),
) -> dict[str, DataFrame]:
    """Each table, typed, with `broken`, `rejected_by` and `kept`.

    `answers` gives the labels that each phenotype allows. Only kept rows can be referred to, so
    a quarantined patient takes their encounters and events along. Medications and measurements
    are limited to the `wanted` rows. The tables that are `done` lie in `folder` already.
    """

    def check(name: str) -> DataFrame:
        table, rows = TABLES[name], native[name]
        if name in done:
            return read_parquet(rows.sparkSession, folder / name)
        own = [*table.column_names, "_file", "_line"]
        table = table.with_attributes(column for column in rows.columns if column not in own)
        rules, own_checks = rules_for(name), settings.conditions_on(name)
        if is_absent(rows):
            rows = flagged_none(rows.sparkSession, table, rules)
            return folded(with_conditions(rows, own_checks))
        if table.only_named and wanted is not None:
            rows = named_rows(rows, wanted)
        systems = settings.values.get("system", {})
        guide = code_guide(rows, table, systems) if table.is_coded else None
        rows = with_context(table, typed(rows, table, documented.result(), shifted_dates))
        if guide is not None:
            rows = with_systems(rows, table, guide, shifted_dates)
        rows = folded(with_conditions(flagged(rows, table, rules), own_checks))
        # The built-in rules cannot fail on a cell.
        where = "validation.checks, " + " or ".join(check.name for check in own_checks)
        return naming_cell_faults(where, lambda: materialise(rows, folder / name))

    def with_context(table: Table, rows: DataFrame) -> DataFrame:
        name = table.name
        if name == "patients":
            return (
                _one_account_each(rows, table)
                if repeats.result()
                else rows.withColumn("rows_disagree", F.lit(False))
            )
        others = {other: checked[other].result().where("kept") for other in checked_against(table)}
        if table.is_event:
            rows = rows.withColumnRenamed(str(table.time), "own_time")
            rows = run_sql("validation/events", None, rows=rows, **others)
            return rows.withColumnRenamed("settled_time", str(table.time))
        return run_sql(f"validation/{name}", values.get(name), rows=rows, **others)

    pairs = ",".join(f"{key} {label}" for key in answers for label in answers[key])
    values: dict[str, dict[str, object]] = {
        "denominators": {"age_groups": ",".join(by.age_groups)},
        "encounters": {"shifted_dates": shifted_dates},
        "labels": {"answers": pairs},
    }
    # Side by side, since planning a small table's job takes longer than running it.
    checked: dict[str, Future[DataFrame]] = {}
    with ThreadPoolExecutor(len(TABLES) + 2) as pool:
        pending = {name: rows for name, rows in native.items() if name not in done}
        documented = pool.submit(documented_values, pending, settings.values)
        repeats = pool.submit(lambda: "patients" in pending and _has_repeats(native["patients"]))
        for name in TABLES:
            checked[name] = pool.submit(check, name)
    return {name: future.result() for name, future in checked.items()}


def checked_against(table: Table) -> list[str]:
    """The tables whose keys this one's rows name."""
    keys = {"patients": "patient_id", "encounters": "encounter_id"}
    return [name for name, key in keys.items() if key in table.column_names and table.key != (key,)]


def _has_repeats(patients: DataFrame) -> bool:
    """Far quicker than merging every patient's one row with itself."""
    return not patients.groupBy(F.xxhash64("patient_id")).count().where("count > 1").isEmpty()


def _one_account_each(patients: DataFrame, table: Table) -> DataFrame:
    """Makes a patient's rows alike, as where a source has one for each race or address.

    Rows that differ in birth date or sex may be of two people, and are left to conflict.
    """
    # As `flagged` partitions them, so that the rows are shuffled once.
    same = "over (partition by xxhash64(patient_id), patient_id)"
    merged, disagreements = {}, []
    for name in table.column_names[1:]:
        empty = f"'{UNKNOWN}'" if name in SPELLINGS else "null"
        low, high = (f"{end}(nullif({name}, {empty})) {same}" for end in ("min", "max"))
        choices = {"race": "'multiple'", "death_date": low, "birth_date": name, "sex": name}
        merged[name] = f"if({low} <> {high}, {choices.get(name, empty)}, coalesce({low}, {empty}))"
        if name not in ("race", "birth_date", "sex"):
            disagreements.append(f"{low} <> {high}")
    merged["rows_disagree"] = " or ".join(disagreements)
    # Rows without an id are not one patient's.
    return patients.withColumns(
        {
            name: F.expr(
                f"if(patient_id is null, {name if name in patients.columns else 'false'}, {sql})"
            )
            for name, sql in merged.items()
        }
    )
