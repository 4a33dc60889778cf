"""Marking each row of the native tables with the rules that it breaks."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from cohortml.engine.queries import materialise, run_sql
from cohortml.quality.cells import typed
from cohortml.quality.rules import KEYS, rules_for
from cohortml.quality.settings import ValidationSettings
from cohortml.quality.spellings import documented_values
from cohortml.quality.systems import code_guide, with_systems
from cohortml.records.schema import TABLES
from cohortml.records.values import AGE_GROUPS

# Kept beside a table's own columns, which saves later steps a join with all encounters.
EXTRA_COLUMNS = {"codes": ["dated", "site"], "notes": ["dated", "encounter_type"]}


def check_tables(
    native: Mapping[str, DataFrame],
    settings: ValidationSettings,
    answers: Mapping[str, Sequence[str]],
    shifted_dates: bool,
    folder: Path,
) -> dict[str, DataFrame]:
    """Each table, typed, with a 0/1 column per rule, `rejected_by` and `kept`.

    `answers` gives the labels that each phenotype allows. Only kept rows can be referred to, so
    a quarantined patient takes their encounters, codes and notes along.
    """

    def check(name: str) -> DataFrame:
        rows = _flagged(name, with_context(name, typed(native[name], TABLES[name], documented)))
        return materialise(rows, folder / name)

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
        rows = run_sql("validation/entries", rows=rows, patients=patients, encounters=encounters)
        if name == "notes":
            return _dated(rows, "written_at")
        return with_systems(_dated(rows, "coded_at"), guide.result(), shifted_dates)

    # Side by side, since planning a small table's job takes longer than running it.
    checked = {}
    with ThreadPoolExecutor(len(TABLES) + 1) as pool:
        guide = pool.submit(code_guide, native["codes"])
        documented = documented_values(native, settings.values)
        for name in TABLES:
            checked[name] = pool.submit(check, name)
    return {name: future.result() for name, future in checked.items()}


def _dated(rows: DataFrame, column: str) -> DataFrame:
    return rows.withColumns(
        {"dated": F.isnotnull(column), column: F.coalesce(column, "encounter_started_at")}
    )


def _flagged(name: str, rows: DataFrame) -> DataFrame:
    columns, rules = TABLES[name].column_names, rules_for(name)
    # Rows are compared by hash, as numbers sort far faster than text.
    key = ", ".join(KEYS.get(name, ("content", columns[0])))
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
    kept_columns = ["_file", "_line", *columns, *EXTRA_COLUMNS.get(name, [])]
    return (
        rows.selectExpr(*kept_columns, *alone, f"xxhash64({content}) as content")
        .selectExpr("* except (content)", *together)
        .selectExpr("*", f"case {' '.join(errors)} end as rejected_by", f"{left_out} = 0 as kept")
    )
