"""A project's own checks that are Great Expectations' expectations.

Only a check's name, its description and counts reach a result.
"""

from collections.abc import Iterator, Mapping, Sequence

import great_expectations.expectations as gxe
from great_expectations.compatibility.pydantic import ValidationError
from pyspark.sql import DataFrame

from cohortml.config.strict import suggestion
from cohortml.quality.conditions import shown_names
from cohortml.quality.expectations import Validator
from cohortml.quality.findings import Finding
from cohortml.quality.settings import Check
from cohortml.quality.validated import kept_rows
from cohortml.runtime.errors import SettingsError


def expectation_findings(
    checked: Mapping[str, DataFrame], checks: Sequence[Check]
) -> Iterator[Finding]:
    """A finding for each expectation, on the rows that are kept."""
    for check in checks:
        if check.expectation is None:
            continue
        rows = checked[check.table]
        rows = kept_rows(rows.withColumnsRenamed(shown_names(rows)))
        expectation = _expectation(check, rows.columns)
        (result,) = Validator().results(rows, [expectation])
        if _faults(result.exception_info or {}):
            raise SettingsError(
                f"{check.place}: Great Expectations could not compute it. Check that it suits the "
                "column's type, and that it runs on Spark."
            )
        if "element_count" in result.result:
            total, failed = result.result["element_count"], result.result.get("unexpected_count")
        else:
            # An expectation of the table as a whole, such as of a mean, fails with every row.
            total = rows.count()
            failed = 0 if result.success else total
        counts = total, failed or 0, bool(result.success)
        yield Finding(check.table, check.name, check.rule.description, check.severity, *counts)


def _faults(info: Mapping[str, object]) -> bool:
    """A metric that failed is reported, not raised: at the top, or under the metric's name."""
    return bool(info.get("raised_exception")) or any(
        isinstance(inner, Mapping) and _faults(inner) for inner in info.values()
    )


def _expectation(check: Check, columns: Sequence[str]) -> gxe.Expectation:
    classes = (getattr(gxe, name) for name in dir(gxe) if "Expect" in name)
    known = {getattr(each, "expectation_type", None): each for each in classes}
    by_name = {name: each for name, each in known.items() if name}
    wanted = str(check.expectation)
    found = by_name.get(wanted) or next((c for c in by_name.values() if c.__name__ == wanted), None)
    if found is None:
        raise SettingsError(f"{check.place}: no such expectation; {suggestion(wanted, by_name)}")
    named = [check.kwargs[key] for key in ("column", "column_A", "column_B") if key in check.kwargs]
    for column in [*named, *check.kwargs.get("column_list", ())]:
        if column not in columns:
            raise SettingsError(
                f"{check.place}: {check.table} has no column '{column}'; "
                + suggestion(str(column), columns)
            )
    try:
        expectation: gxe.Expectation = found(**check.kwargs)
    except ValidationError as error:
        problems = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
        raise SettingsError(f"{check.place}: {'; '.join(problems)}") from None
    return expectation
