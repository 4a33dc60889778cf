"""Great Expectations' verdict on the checked tables.

Expectations are set on the rules' 0/1 columns, never on the data's own: a result would otherwise
quote cells. Being sums and means over one batch, they all run as a single Spark job.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import reduce

import great_expectations as gx
import great_expectations.expectations as gxe
from great_expectations.data_context.types.base import ProgressBarsConfig
from pyspark.sql import DataFrame

from cohortml.quality.findings import Finding
from cohortml.quality.rules import rules_for


@dataclass(frozen=True)
class _Result:
    passed: bool
    observed: float


def judge(
    checked: Mapping[str, DataFrame], max_bad_share: float, needed: Collection[str]
) -> list[Finding]:
    """One finding per table and rule. The `needed` tables must have a row left."""
    parts, suite = [], gx.ExpectationSuite("cohortml")
    expectations: list[gxe.Expectation] = []
    for table, rows in checked.items():
        counted = {rule.name: rule.flag for rule in rules_for(table)}
        counted |= {"rows": "1", "kept": "int(kept)", "bad": "int(rejected_by is not null)"}
        parts.append(rows.selectExpr(*(f"{sql} as {table}__{key}" for key, sql in counted.items())))
        expectations += [
            gxe.ExpectColumnSumToBeBetween(column=f"{table}__rows", min_value=1),
            gxe.ExpectColumnSumToBeBetween(column=f"{table}__kept", min_value=1),
            gxe.ExpectColumnMeanToBeBetween(column=f"{table}__bad", max_value=max_bad_share),
        ] + [
            gxe.ExpectColumnSumToBeBetween(column=f"{table}__{rule.name}", max_value=0)
            for rule in rules_for(table)
        ]
    suite.expectations = expectations
    flags = reduce(lambda left, right: left.unionByName(right, allowMissingColumns=True), parts)
    results = _validate(flags, suite)

    findings = []
    for table in checked:
        total = round(results[f"{table}__rows"].observed)
        if table in needed:
            filled = results[f"{table}__kept"].passed
            why = "the table has no usable rows"
            findings.append(Finding(table, "empty_table", why, "fatal", total, 0, filled))
        if total == 0:
            continue
        bad = results[f"{table}__bad"]
        why = f"more than {max_bad_share * 100:g}% of the rows are quarantined"
        rejected = round(bad.observed * total)
        findings.append(Finding(table, "bad_row_share", why, "fatal", total, rejected, bad.passed))
        for rule in rules_for(table):
            result = results[f"{table}__{rule.name}"]
            severity = "error" if rule.severity == "error" else "warning"
            counts = total, round(result.observed), result.passed
            findings.append(Finding(table, rule.name, rule.description, severity, *counts))
    return findings


def _validate(flags: DataFrame, suite: gx.ExpectationSuite) -> dict[str, _Result]:
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    asset = context.data_sources.add_spark("extract", persist=False).add_dataframe_asset("flags")
    batch = asset.add_batch_definition_whole_dataframe("all").get_batch({"dataframe": flags})
    results = {}
    for result in batch.validate(suite, result_format="BASIC").results:
        # A metric that failed is reported, not raised, and would pass for an empty table.
        if result.expectation_config is None or "observed_value" not in result.result:
            raise RuntimeError("Great Expectations could not compute a metric")
        column = result.expectation_config.kwargs["column"]
        results[column] = _Result(bool(result.success), result.result["observed_value"] or 0)
    return results
