"""A table's rules as 0/1 columns, and what follows from them for each row."""

from collections.abc import Sequence

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from cohortml.engine.queries import no_rows
from cohortml.quality.cells import sql_type
from cohortml.quality.rules import FLAG_PREFIX, Rule
from cohortml.records.schema import Table


def flagged(rows: DataFrame, table: Table, rules: Sequence[Rule]) -> DataFrame:
    """The table's columns and place, a flag for each rule, `rejected_by` and `kept`."""
    # Rows are compared by hash, as numbers sort far faster than text.
    key = ", ".join(table.key or ("content", table.columns[0].name))
    same_key = f"partition by xxhash64({key}), {key}, is_blank order by content, _file, _line"
    whole_key = f"{same_key} rows between unbounded preceding and unbounded following"
    among_rows = {
        "repeated": f"lag(content) over ({same_key}) = content",
        "conflicting": f"first(content) over ({whole_key}) <> last(content) over ({whole_key})",
    }
    alone = [rule for rule in rules if rule.when not in among_rows]
    together = [rule for rule in rules if rule.when in among_rows]
    # A row with nothing in it breaks no other rule.
    blank = " or ".join([f"({r.when})" for r in alone if r.severity == "skipped"] or ["false"])

    def breaks(rule: Rule) -> str:
        when = among_rows.get(rule.when, rule.when)
        counts = "true" if rule.severity == "skipped" and rule in alone else "not is_blank"
        return f"int(coalesce({when}, false) and {counts})"

    # As bits, since the flags would otherwise be most of what is shuffled and sorted.
    packed = " | ".join(f"shiftleft(bigint({breaks(rule)}), {n})" for n, rule in enumerate(alone))
    flags = [f"int(bit_get(_packed, {n})) as {rule.flag}" for n, rule in enumerate(alone)]
    flags += [f"{breaks(rule)} as {rule.flag}" for rule in together]

    # A repeat is only left out, so that no row counts twice.
    errors = ["when breaks_repeated_row = 1 then null"]
    errors += [f"when {r.flag} = 1 then '{r.name}'" for r in rules if r.severity == "error"]
    left_out = " + ".join(rule.flag for rule in rules if rule.severity != "warning")
    columns = list(_types(table))
    emptied = {r.empties: f"if({r.flag} = 1, null, {r.empties}) as {r.empties}" for r in rules}
    return (
        rows.selectExpr("*", f"coalesce({blank}, false) as is_blank")
        .selectExpr(*columns, "is_blank", f"{packed} as _packed", f"{_content(table)} as content")
        .selectExpr(*columns, *flags)
        .selectExpr(
            *(emptied.get(column, column) for column in columns),
            *(rule.flag for rule in rules),
            f"case {' '.join(errors)} end as rejected_by",
            f"{left_out} = 0 as kept",
        )
    )


def flagged_none(spark: SparkSession, table: Table, rules: Sequence[Rule]) -> DataFrame:
    """What `flagged` gives for a table without rows, at no cost in planning."""
    flags = {rule.flag: "int" for rule in rules} | {"rejected_by": "string", "kept": "boolean"}
    return no_rows(spark, (_types(table) | flags).items())


def folded(rows: DataFrame) -> DataFrame:
    """With `broken`, the names of the broken rules or NULL, which is far quicker to store."""
    flags = [column for column in rows.columns if column.startswith(FLAG_PREFIX)]
    names = ", ".join(f"if(`{f}` = 1, '{f.removeprefix(FLAG_PREFIX)}', null)" for f in flags)
    any_flag = " + ".join(f"`{flag}`" for flag in flags)
    broken = F.expr(f"if({any_flag} > 0, concat_ws(' ', {names}), null)")
    return rows.withColumn("broken", broken).drop(*flags)


def _types(table: Table) -> dict[str, str]:
    types = {"_file": "string", "_line": "bigint"} | {c.name: sql_type(c) for c in table.columns}
    if table.is_event:
        # These save later steps a join with all encounters.
        types |= {"dated": "boolean", "site": "string", "encounter_type": "string"}
    return types | ({"text": "bigint", "text_bytes": "int"} if "text" in types else {})


def _content(table: Table) -> str:
    # Two faults that reject a row are the same only if they were written the same.
    strict = [c.name for c in table.columns if c.required or c.name in ("code", "system")]
    as_written = [f"if({c} is null, {c}_written, null)" for c in strict if c != "text"]
    # The hash passes over NULLs, so a value could otherwise move to the next column unseen.
    gaps = [f"{c} is null" for c in table.column_names]
    return f"xxhash64({', '.join(table.column_names + as_written + gaps)})"
