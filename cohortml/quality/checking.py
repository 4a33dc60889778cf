"""Marking each row of the native tables with the rules that it breaks."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from cohortml.engine.queries import materialise, run_sql
from cohortml.quality.cells import typed
from cohortml.quality.rules import rules_for
from cohortml.quality.settings import ValidationSettings
from cohortml.quality.spellings import documented_values
from cohortml.quality.systems import code_guide, named_rows, with_systems
from cohortml.records.event_filter import EventFilter
from cohortml.records.schema import TABLES, Table
from cohortml.records.values import AGE_GROUPS

# Kept beside an event's own columns, which saves later steps a join with all encounters.
_OF_EVENTS = ["dated", "site", "encounter_type"]


def check_tables(
    native: Mapping[str, DataFrame],
    settings: ValidationSettings,
    answers: Mapping[str, Sequence[str]],
    shifted_dates: bool,
    folder: Path,
    wanted: EventFilter | None = None,
) -> dict[str, DataFrame]:
    """Each table, typed, with a 0/1 column per rule, `rejected_by` and `kept`.

    `answers` gives the labels that each phenotype allows. Only kept rows can be referred to, so
    a quarantined patient takes their encounters, codes and notes along. Medications and
    measurements are limited to the `wanted` rows, and left out if the source gave none.
    """
    given = {n: rows for n, rows in native.items() if not TABLES[n].only_named or rows.inputFiles()}

    def check(name: str) -> DataFrame:
        table, rows = TABLES[name], given[name]
        own = [*table.column_names, "_file", "_line"]
        table = table.with_attributes(column for column in rows.columns if column not in own)
        if table.only_named and wanted is not None:
            rows = named_rows(rows, wanted)
        rows = with_context(name, typed(rows, table, documented))
        return materialise(_flagged(table, rows), folder / name)

    def with_context(name: str, rows: DataFrame) -> DataFrame:
        if name == "patients":
            return rows
        if name == "denominators":
            groups = {"age_groups": ",".join(AGE_GROUPS)}
            return run_sql("validation/denominators", groups, rows=rows)
        patients = checked["patients"].result().where("kept")
        if name == "encounters":
            shift = {"shifted_dates": shifted_dates}
            return run_sql("validation/encounters", shift, rows=rows, patients=patients)
        if name == "labels":
            pairs = ",".join(f"{key} {label}" for key in answers for label in answers[key])
            return run_sql("validation/labels", {"answers": pairs}, rows=rows, patients=patients)
        encounters = checked["encounters"].result().where("kept")
        if name == "outcomes":
            return run_sql("validation/outcomes", rows=rows, encounters=encounters)
        rows = run_sql("validation/events", rows=rows, patients=patients, encounters=encounters)
        table = TABLES[name]
        rows = _dated(rows, str(table.time))
        if table.is_coded:
            return with_systems(rows, table, guides[name].result(), shifted_dates)
        return rows

    # Side by side, since planning a small table's job takes longer than running it.
    checked = {}
    with ThreadPoolExecutor(2 * len(given)) as pool:
        guides = {
            n: pool.submit(code_guide, given[n], TABLES[n]) for n in given if TABLES[n].is_coded
        }
        documented = documented_values(given, settings.values)
        for name in given:
            checked[name] = pool.submit(check, name)
    return {name: future.result() for name, future in checked.items()}


def _dated(rows: DataFrame, column: str) -> DataFrame:
    return rows.withColumns(
        {"dated": F.isnotnull(column), column: F.coalesce(column, "encounter_started_at")}
    )


def _flagged(table: Table, rows: DataFrame) -> DataFrame:
    columns, rules = table.column_names, rules_for(table.name)
    # Rows are compared by hash, as numbers sort far faster than text.
    key = ", ".join(table.key or ("content", columns[0]))
    same_key = f"partition by xxhash64({key}), {key} order by content, _file, _line"
    whole_key = f"{same_key} rows between unbounded preceding and unbounded following"
    among_rows = {
        "repeated": f"lag(content) over ({same_key}) = content",
        "conflicting": f"first(content) over ({whole_key}) <> last(content) over ({whole_key})",
    }
    alone = [
        f"int(coalesce({r.when}, false)) as {r.flag}" for r in rules if r.when not in among_rows
    ]
    together = [
        f"int(coalesce({among_rows[r.when]}, false)) as {r.flag}"
        for r in rules
        if r.when in among_rows
    ]
    # A repeat is only left out, so that no row counts twice.
    errors = ["when breaks_repeated_row = 1 then null"]
    errors += [f"when {r.flag} = 1 then '{r.name}'" for r in rules if r.severity == "error"]
    left_out = " + ".join(rule.flag for rule in rules if rule.severity != "warning")
    # Two cells that could not be read are the same only if they were written the same.
    as_written = [f"if({c} is null, {c}_written, null)" for c in columns if c != "text"]
    content = ", ".join(columns + as_written)
    kept_columns = ["_file", "_line", *columns, *(_OF_EVENTS if table.is_event else [])]
    kept_columns += ["text_bytes"] if "text" in columns else []
    return (
        rows.selectExpr(*kept_columns, *alone, f"xxhash64({content}) as content")
        .selectExpr("* except (content)", *together)
        .selectExpr("*", f"case {' '.join(errors)} end as rejected_by", f"{left_out} = 0 as kept")
    )
