"""Great Expectations' verdict on the checked tables.

Expectations are set on the rules' 0/1 columns, never on the data's own: a result would otherwise
quote cells. Being sums and means, a table's expectations all run as one Spark job.
"""

import logging
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

import great_expectations as gx
import great_expectations.expectations as gxe
from great_expectations.core import ExpectationValidationResult
from great_expectations.data_context.types.base import ProgressBarsConfig
from pyspark.sql import DataFrame

from cohortml.quality.findings import Finding
from cohortml.quality.rules import rules_for

# Under Prefect, its notes about temporary folders would join the flow run's log.
logging.getLogger("great_expectations").setLevel(logging.WARNING)


@dataclass(frozen=True)
class _Result:
    passed: bool
    observed: float


def judge(
    checked: Mapping[str, DataFrame], max_bad_share: float, needed: Collection[str]
) -> list[Finding]:
    """One finding per table and rule. The `needed` tables must have a row left."""
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    asset = context.data_sources.add_spark("extract", persist=False).add_dataframe_asset("flags")
    whole = asset.add_batch_definition_whole_dataframe("whole")
    findings: list[Finding] = []
    for table, rows in checked.items():
        flags = rows.selectExpr(
            *(rule.flag for rule in rules_for(table)),
            "1 as listed",
            "int(kept) as kept",
            "int(rejected_by is not null) as rejected",
        )
        suite = gx.ExpectationSuite(table, _expectations(table, max_bad_share))
        outcome = whole.get_batch({"dataframe": flags}).validate(suite, result_format="BASIC")
        results = dict(map(_read, outcome.results))
        findings += _findings(table, results, max_bad_share, table in needed)
    return findings


def _expectations(table: str, max_bad_share: float) -> list[gxe.Expectation]:
    return [
        gxe.ExpectColumnSumToBeBetween(column="listed", min_value=1),
        gxe.ExpectColumnSumToBeBetween(column="kept", min_value=1),
        gxe.ExpectColumnMeanToBeBetween(column="rejected", max_value=max_bad_share),
        *(gxe.ExpectColumnSumToBeBetween(column=r.flag, max_value=0) for r in rules_for(table)),
    ]


def _read(result: ExpectationValidationResult) -> tuple[str, _Result]:
    # A metric that failed is reported, not raised, and would pass for an empty table.
    if result.expectation_config is None or "observed_value" not in result.result:
        raise RuntimeError("Great Expectations could not compute a metric")
    column = result.expectation_config.kwargs["column"]
    return column, _Result(bool(result.success), result.result["observed_value"] or 0)


def _findings(
    table: str, results: Mapping[str, _Result], max_bad_share: float, needed: bool
) -> Iterator[Finding]:
    total = round(results["listed"].observed)
    if needed:
        why = "the table is missing, or has no usable rows"
        yield Finding(table, "empty_table", why, "fatal", total, 0, results["kept"].passed)
    if total == 0:
        return
    share = results["rejected"]
    why = f"more than {max_bad_share * 100:g}% of the rows are quarantined"
    yield Finding(
        table, "bad_row_share", why, "fatal", total, round(share.observed * total), share.passed
    )
    for rule in rules_for(table):
        result = results[rule.flag]
        severity = "error" if rule.severity == "error" else "warning"
        counts = total, round(result.observed), result.passed
        yield Finding(table, rule.name, rule.description, severity, *counts)
