"""Great Expectations' verdict on the checked tables.

The rules' expectations are set on their 0/1 columns, never on the data's own: a result would
otherwise quote cells. Being sums and means, a table's expectations all run as one Spark job.
"""

import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import great_expectations as gx
import great_expectations.expectations as gxe
from great_expectations.core import ExpectationValidationResult
from great_expectations.data_context.types.base import ProgressBarsConfig
from pyspark.sql import DataFrame

from cohortml.engine.queries import is_absent
from cohortml.quality.findings import Finding
from cohortml.quality.rules import Rule, rules_for
from cohortml.quality.settings import ValidationSettings

# Under Prefect, its notes about temporary folders would join the flow run's log.
logging.getLogger("great_expectations").setLevel(logging.WARNING)

# Fewer rows than this are no pattern, whatever their share.
_FEWEST_TO_STOP = 20


@dataclass(frozen=True)
class _Result:
    passed: bool
    observed: float


class Validator:
    def __init__(self) -> None:
        context = gx.get_context(mode="ephemeral")
        context.variables.progress_bars = ProgressBarsConfig(globally=False)
        asset = context.data_sources.add_spark("extract", persist=False).add_dataframe_asset("rows")
        self._whole = asset.add_batch_definition_whole_dataframe("whole")

    def results(
        self, rows: DataFrame, expectations: Sequence[gxe.Expectation]
    ) -> list[ExpectationValidationResult]:
        """Keep only the verdicts and counts of these: the rest can quote cells."""
        suite = gx.ExpectationSuite("suite", list(expectations))
        counts_only = {"result_format": "BASIC", "partial_unexpected_count": 0}
        batch = self._whole.get_batch({"dataframe": rows})
        return batch.validate(suite, result_format=counts_only).results


def judge(
    checked: Mapping[str, DataFrame], settings: ValidationSettings, needed: Collection[str]
) -> list[Finding]:
    """One finding per table and rule. The `needed` tables must have a row left."""
    validator = Validator()
    findings: list[Finding] = []
    for table, rows in checked.items():
        if is_absent(rows):
            findings += [_has_rows(table, 0, False)] * (table in needed)
            continue
        rules = rules_for(table) + [check.rule for check in settings.conditions_on(table)]
        flags = rows.selectExpr(
            *(rule.flag for rule in rules),
            "1 as listed",
            "int(kept) as kept",
            "int(rejected_by is not null) as rejected",
        )
        results = dict(
            map(_read, validator.results(flags, _expectations(rules, settings.max_bad_share)))
        )
        total = round(results["listed"].observed)
        if table in needed:
            findings.append(_has_rows(table, total, results["kept"].passed))
        if total:
            findings.append(_bad_share(table, total, results["rejected"], settings))
            findings += (
                _of_rule(table, total, rule, results[rule.flag], rows, settings) for rule in rules
            )
    return findings


def _expectations(rules: Sequence[Rule], max_bad_share: float) -> list[gxe.Expectation]:
    return [
        gxe.ExpectColumnSumToBeBetween(column="listed", min_value=1),
        gxe.ExpectColumnSumToBeBetween(column="kept", min_value=1),
        gxe.ExpectColumnMeanToBeBetween(column="rejected", max_value=max_bad_share),
        *(gxe.ExpectColumnSumToBeBetween(column=r.flag, max_value=0) for r in rules),
    ]


def _read(result: ExpectationValidationResult) -> tuple[str, _Result]:
    # A metric that failed is reported, not raised, and would pass for an empty table.
    if result.expectation_config is None or "observed_value" not in result.result:
        raise RuntimeError("Great Expectations could not compute a metric")
    column = result.expectation_config.kwargs["column"]
    return column, _Result(bool(result.success), result.result["observed_value"] or 0)


def _has_rows(table: str, total: int, passed: bool) -> Finding:
    why = "the table is missing, or has no usable rows"
    return Finding(table, "empty_table", why, "fatal", total, 0, passed)


def _bad_share(table: str, total: int, share: _Result, settings: ValidationSettings) -> Finding:
    why = f"more than {settings.max_bad_share * 100:g}% of the rows are quarantined"
    rejected = round(share.observed * total)
    return Finding(table, "bad_row_share", why, "fatal", total, rejected, share.passed)


def _of_rule(
    table: str,
    total: int,
    rule: Rule,
    result: _Result,
    rows: DataFrame,
    settings: ValidationSettings,
) -> Finding:
    failed, severity, why = round(result.observed), str(rule.severity), rule.description
    if rule.sound and failed >= _FEWEST_TO_STOP:
        sound = rows.where(f"{rule.flag} = 0 and ({rule.sound})").count()
        if failed > settings.max_skipped_share * (failed + sound):
            severity, why = "fatal", f"{why}; too few rows are otherwise"
    return Finding(table, rule.name, why, severity, total, failed, result.passed)
