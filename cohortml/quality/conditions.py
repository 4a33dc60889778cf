"""A project's own SQL conditions, which become rules."""

from collections.abc import Sequence

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from cohortml.quality.settings import Check
from cohortml.quality.validated import kept_rows
from cohortml.runtime.errors import SettingsError


def with_conditions(rows: DataFrame, checks: Sequence[Check]) -> DataFrame:
    """Flagged rows with a flag for each condition. As in SQL's CHECK, only false breaks one."""
    if not checks:
        return rows
    names = shown_names(rows)
    rows = rows.withColumnsRenamed(names)
    for check in checks:
        if check.condition is None:
            continue
        try:
            holds = F.expr(check.condition)
            # Tried on the documented columns first, so that a message suggests no others.
            if kept_rows(rows).select(holds).dtypes[0][1] != "boolean":
                raise SettingsError(f"{check.place}: the condition must be true or false.")
            # Spark refuses a window here. Below, one would also count repeats and rejected rows.
            rows.where(holds).schema  # noqa: B018
            broken = F.when(F.col("kept"), F.coalesce(~holds, F.lit(False))).otherwise(False)
            rows = rows.withColumn(check.rule.flag, broken.cast("int"))
        except AnalysisException as error:
            reason = error.getMessage().strip().partition("\n")[0]
            raise SettingsError(f"{check.place}: {reason}") from None
        if check.severity == "error":
            rejected = F.when(F.col(check.rule.flag) == 1, check.name).otherwise(
                F.col("rejected_by")
            )
            kept = F.expr(f"kept and {check.rule.flag} = 0")
            rows = rows.withColumns({"rejected_by": rejected, "kept": kept})
    return rows.withColumnsRenamed({shown: own for own, shown in names.items()})


def shown_names(rows: DataFrame) -> dict[str, str]:
    """A check that took a note's hash for its words would pass or fail without meaning."""
    return {"text": "text_hash"} if "text_bytes" in rows.columns else {}
