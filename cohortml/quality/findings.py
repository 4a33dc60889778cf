"""What validation found: the rows of `data_quality`."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    table_name: str
    rule: str
    description: str
    severity: str
    rows_checked: int
    rows_failed: int
    passed: bool

    @property
    def stops_run(self) -> bool:
        return self.severity == "fatal" and not self.passed


def rejected_count(findings: Sequence[Finding]) -> int:
    return sum(found.rows_failed for found in findings if found.rule == "bad_row_share")


def lesser_counts(findings: Sequence[Finding]) -> list[str]:
    """A sentence for the broken rules that only warn, and one for those that skip rows."""
    names = {"warning": "Data-quality warnings", "skipped": "Reasons for skipping rows"}
    broken = [found.severity for found in findings if not found.passed]
    return [f"{name}: {broken.count(kind)}." for kind, name in names.items() if kind in broken]


def describe(findings: Sequence[Finding], places: Mapping[tuple[str, str], str]) -> list[str]:
    """A line per broken rule, worst first, with where its first rows are."""
    lines = []
    for severity in ("fatal", "error", "warning", "skipped"):
        for found in findings:
            if found.passed or found.severity != severity:
                continue
            line = f"  {severity}: {found.table_name}: {found.description}"
            if found.rows_failed:
                place = places.get((found.table_name, found.rule))
                line += f" ({found.rows_failed:,} of {found.rows_checked:,} rows"
                line += f"; {place})" if place else ")"
            lines.append(line)
    return lines


def advice(findings: Sequence[Finding], own_checks: Collection[str]) -> list[str]:
    """What to do about the findings that stop a run."""
    lines = []
    for found in filter(lambda found: found.stops_run, findings):
        if found.rule in own_checks:
            lines.append(f"Fix the source, or change the check {found.rule} under [validation].")
        elif found.rule == "bad_row_share":
            lines.append("Fix the source, or raise max_bad_share under [validation].")
        elif found.rule != "empty_table":
            lines.append(
                "Fix the source or, to go on without those rows and cells, raise "
                "max_skipped_share under [validation]."
            )
        elif found.table_name == "codes" and not found.rows_checked:
            lines.append(
                "Phenotypes need a codes table. Add one or, to predict outcomes alone, set "
                "`phenotypes = []` in cohortml.toml."
            )
        elif not found.rows_checked:
            lines.append(f"Export the table {found.table_name} with its rows.")
    return list(dict.fromkeys(lines))
