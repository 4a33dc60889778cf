"""Great Expectations' verdict on the checked tables.

Spark counts the rows by the rules that they break, and the rules' expectations are set on those
counts, never on the data's own columns: a result would otherwise quote cells.
"""

import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce

import great_expectations as gx
import great_expectations.expectations as gxe
import pandas as pd
from great_expectations.core import ExpectationValidationResult
from great_expectations.data_context.types.base import ProgressBarsConfig
from pyspark.sql import DataFrame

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
        self._sources = context.data_sources

    def results(
        self, rows: DataFrame | pd.DataFrame, expectations: Sequence[gxe.Expectation]
    ) -> list[ExpectationValidationResult]:
        """Keep only the verdicts and counts of these: the rest can quote cells."""
        suite = gx.ExpectationSuite("suite", list(expectations))
        counts_only = {"result_format": "BASIC", "partial_unexpected_count": 0}
        name = f"table{len(self._sources.all())}"
        source = (
            self._sources.add_pandas(name)
            if isinstance(rows, pd.DataFrame)
            else self._sources.add_spark(name, persist=False)
        )
        whole = source.add_dataframe_asset("rows").add_batch_definition_whole_dataframe("whole")
        batch = whole.get_batch({"dataframe": rows})
        return batch.validate(suite, result_format=counts_only).results


def judge(
    checked: Mapping[str, DataFrame], settings: ValidationSettings, needed: Collection[str]
) -> list[Finding]:
    """One finding per table and rule. The `needed` tables must have a row left."""
    validator, tallies = Validator(), _tallies(checked)
    findings: list[Finding] = []
    for table, rows in checked.items():
        tally = tallies[tallies["table_name"] == table]
        if not (total := int(tally["count"].sum())):
            findings += [_has_rows(table, 0, False)] * (table in needed)
            # A project's own check must not vanish with its table.
            own = (check.rule for check in settings.conditions_on(table))
            findings += (Finding(table, r.name, r.description, r.severity, 0, 0, True) for r in own)
            continue
        rules = rules_for(table) + [check.rule for check in settings.conditions_on(table)]
        flags = {
            rule.flag: [rule.name in each.split() for each in tally["broken"]] for rule in rules
        }
        counts = tally[["kept", "rejected"]].assign(**flags).mul(tally["count"], axis=0)
        expectations = _expectations(rules, round(settings.max_bad_share * total, 6))
        results = dict(map(_read, validator.results(counts, expectations)))
        if table in needed:
            findings.append(_has_rows(table, total, results["kept"].passed))
        findings.append(_bad_share(table, total, results["rejected"], settings))
        findings += (
            _of_rule(table, total, rule, results[rule.flag], rows, settings) for rule in rules
        )
    return findings


def _tallies(checked: Mapping[str, DataFrame]) -> pd.DataFrame:
    columns = "coalesce(broken, '') as broken", "kept", "rejected_by is not null as rejected"
    parts = [rows.selectExpr(f"'{name}' as table_name", *columns) for name, rows in checked.items()]
    rows = reduce(lambda left, right: left.union(right), parts)
    return rows.groupBy(rows.columns).count().toArrow().to_pandas()


def _expectations(rules: Sequence[Rule], most_rejected: float) -> list[gxe.Expectation]:
    return [
        gxe.ExpectColumnSumToBeBetween(column="kept", min_value=1),
        gxe.ExpectColumnSumToBeBetween(column="rejected", max_value=most_rejected),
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
    rejected = round(share.observed)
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
        breaks = f"array_contains(split(broken, ' '), '{rule.name}')"
        sound = rows.where(f"({breaks}) is not true and ({rule.sound})").count()
        if failed > settings.max_skipped_share * (failed + sound):
            severity, why = "fatal", f"{why}; too few rows are otherwise"
    return Finding(table, rule.name, why, severity, total, failed, result.passed)
