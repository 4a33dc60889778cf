"""The rows that a layout leaves out, as findings. Skipping has a limit too."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from cohortml.quality.findings import Finding
from cohortml.records.schema import TABLES
from cohortml.sources.layouts import Skipped


def skip_findings(skipped: Sequence[Skipped], max_share: float) -> Iterator[Finding]:
    """One for each reason, and one for each table that stops the run if too little is left."""
    for table, group in groupby(skipped, lambda each: each.table):
        reasons = list(group)
        total = reasons[0].rows_checked
        for each in reasons:
            rule = f"skipped_{each.reason}"
            yield Finding(table, rule, each.description, "skipped", total, each.rows_skipped, False)
        lost = sum(each.rows_skipped for each in reasons if each.lost)
        harmless = sum(each.rows_skipped for each in reasons) - lost
        if harmless == total and not TABLES[table].only_named:
            # Even for good reasons, nothing left is no extract to count on.
            lost, harmless = total, 0
        why = f"the layout skips more than {max_share * 100:g}% of the records"
        passed = lost <= max_share * (total - harmless)
        yield Finding(table, "skipped_row_share", why, "fatal", total - harmless, lost, passed)
